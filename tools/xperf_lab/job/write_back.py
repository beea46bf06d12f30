# SPDX-License-Identifier: GPL-2.0
"""Bringing home the files that a program has changed on another machine.

The program ran as root, and maybe on a broken kernel.  So its changes are made here only where
the user has sent it to work, never through a link, and never so that anything is lost.
"""

import os
import shutil
import stat
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from xperf_lab.job.mirror import Change, Mirror, Node

# Neither set-user-ID nor set-group-ID comes back.
_PERMISSIONS = 0o1777


@dataclass(frozen=True)
class Bounds:
    """Any change may be made at or below `own`, but at or below `new` only a new file."""

    own: Sequence[Path] = ()
    new: Sequence[Path] = ()

    @classmethod
    def of(cls, folder: Path, named: Sequence[Path], arguments: Sequence[str]) -> "Bounds":
        """Return those of a program that works in a folder, on named files and its arguments."""
        words = [*arguments, *(word.partition("=")[2] for word in arguments)]
        given = [folder / word for word in words if word.startswith(("/", "../"))]
        return cls(_resolved([folder, *named]), _resolved(given))

    def allow(self, path: Path, is_new: bool) -> bool:
        """Say whether a change is within them."""
        places = [*self.own, *self.new] if is_new else self.own
        return any(path.is_relative_to(place) for place in places)


def _resolved(paths: Sequence[Path]) -> list[Path]:
    """The root is left out: to work in it is not to ask for changes anywhere."""
    found = (Path(os.path.realpath(path)) for path in paths)
    return [path for path in found if path != path.parent]


@dataclass
class WriteBack:
    """Makes changes, and lists the paths by what became of them."""

    mirror: Mirror
    bounds: Bounds
    # These were written, replaced or removed in place.
    made: list[Path] = field(default_factory=list)
    # What was at these before is now in `before`.
    displaced: list[Path] = field(default_factory=list)
    # These are in `written`, and not in place.
    kept_apart: list[Path] = field(default_factory=list)
    # The program has removed these, but they are still here.
    not_removed: list[Path] = field(default_factory=list)

    @cached_property
    def _aside(self) -> Path:
        return Path(tempfile.mkdtemp(prefix="xperf-files-"))

    @property
    def before(self) -> Path:
        """The folder that has what was replaced or removed, by its whole path."""
        return self._aside / "before"

    @property
    def written(self) -> Path:
        """The folder that has what could not be put in place, by its whole path."""
        return self._aside / "written"

    def apply(self, changes: Sequence[Change]) -> None:
        """Remove what the program has removed, and then write what it has written."""
        changes = sorted(_real(changes, self.mirror), key=lambda change: change.node.path)
        for change in reversed(changes):
            if not change.node.mode and not self._remove(change.node.path):
                self.not_removed.append(change.node.path)
        writer, apart = _Writer(), []
        for change in changes:
            if change.node.mode and not self._write(writer, change):
                apart.append(change)
        writer.finish()
        if apart:
            export(apart, self.mirror, self.written)
            self.kept_apart = [change.node.path for change in apart]

    def _may_change(self, path: Path) -> bool:
        """The path must be within bounds, and as it was when the program got it."""
        sent, now = self.mirror.nodes.get(path), Node.at(path)
        if not self.bounds.allow(path, sent is None):
            return False
        if Path(os.path.realpath(path.parent)) != path.parent:
            return False
        if sent and now and sent.is_folder:
            return sent.inode == now.inode
        return sent == now

    def _displace(self, path: Path) -> None:
        if path.is_dir() and not path.is_symlink():
            path.rmdir()
            return
        place = self.before / path.relative_to("/")
        place.parent.mkdir(parents=True, exist_ok=True)
        shutil.move(path, place)
        self.displaced.append(path)

    def _remove(self, path: Path) -> bool:
        if not self._may_change(path):
            return False
        try:
            self._displace(path)
        except OSError:
            return False
        self.made.append(path)
        return True

    def _write(self, writer: "_Writer", change: Change) -> bool:
        path, sent = change.node.path, self.mirror.nodes.get(change.node.path)
        if not self._may_change(path):
            return False
        partial = path.with_name(f".xperf-lab.{os.getpid()}.tmp")
        try:
            if change.node.is_folder:
                if sent and not sent.is_folder:
                    self._displace(path)
                writer.create(change, path)
            else:
                writer.create(change, partial)
                if sent:
                    self._displace(path)
                writer.move(change, partial, path)
        except OSError:
            if os.path.lexists(partial):
                partial.unlink()
            return False
        self.made.append(path)
        return True


def export(changes: Sequence[Change], mirror: Mirror, folder: Path) -> None:
    """Put all that a program has written in a new folder, each file under its whole path."""
    writer = _Writer()
    links: set[Path] = set()
    for change in sorted(_real(changes, mirror), key=lambda change: change.node.path):
        path = change.node.path
        if not change.node.mode or links.intersection(path.parents):
            continue
        if change.node.target:
            links.add(path)
        place = folder / path.relative_to("/")
        place.parent.mkdir(parents=True, exist_ok=True)
        writer.create(change, place)
    writer.finish()


def _real(changes: Sequence[Change], mirror: Mirror) -> list[Change]:
    """Leave out a folder that only has other members now, and sockets and devices."""
    real = []
    for change in changes:
        node, sent = change.node, mirror.nodes.get(change.node.path)
        if node.is_folder and sent and sent.mode == node.mode:
            continue
        if stat.S_IFMT(node.mode) not in (stat.S_IFSOCK, stat.S_IFCHR, stat.S_IFBLK):
            real.append(change)
    return real


class _Writer:
    """Creates files, with their hard links.  A folder gets its mode and its time last."""

    def __init__(self) -> None:
        self._first_name: dict[tuple[int, int], Path] = {}
        self._folders: list[tuple[Node, Path]] = []

    def create(self, change: Change, path: Path) -> None:
        node = change.node
        if node.is_folder:
            path.mkdir(exist_ok=True)
            self._folders.append((node, path))
            return
        if node.target:
            path.symlink_to(node.target)
        elif not node.is_file:
            os.mkfifo(path)
        elif (first := self._first_name.get(node.inode)) and first.exists():
            path.hardlink_to(first)
        else:
            with path.open("xb") as stream:
                stream.write(change.contents)
            self._first_name[node.inode] = path
        _set_attributes(node, path)

    def move(self, change: Change, source: Path, path: Path) -> None:
        source.rename(path)
        if change.node.is_file:
            self._first_name[change.node.inode] = path

    def finish(self) -> None:
        for node, path in reversed(self._folders):
            if path.stat().st_uid == os.geteuid():
                _set_attributes(node, path)


def _set_attributes(node: Node, path: Path) -> None:
    if not node.target:
        path.chmod(node.mode & _PERMISSIONS)
    os.utime(path, ns=(node.mtime_ns, node.mtime_ns), follow_symlinks=False)
