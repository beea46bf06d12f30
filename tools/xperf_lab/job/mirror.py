# SPDX-License-Identifier: GPL-2.0
"""The files of this machine that a user's program gets, each under its own path.

A mirror only reads.  A file that a program has merely seen, in a listing or through stat(), is
there with its size and without its contents.
"""

import hashlib
import os
import stat
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from xperf_lab import files
from xperf_lab.errors import UsageError

SIZE_LIMIT = 1024 * files.MIB
MOST_NODES = 200_000

# The other machine has these of its own.  Nothing below them is ever read here.
NOT_MIRRORED = (Path("/dev"), Path("/proc"), Path("/sys"))

_ROOT = Path("/")
_MOST_LINKS = 40


@dataclass(frozen=True)
class Node:
    """A file, folder or link.  A mode of 0 says that it has been removed."""

    path: Path
    mode: int
    owner: tuple[int, int] = (0, 0)
    size: int = 0
    mtime_ns: int = 0
    # Hard links to one file have the same device and inode.
    inode: tuple[int, int] = (0, 0)
    target: str = ""

    @classmethod
    def at(cls, path: Path) -> "Node | None":
        """Return what this machine has at a path now."""
        try:
            found = path.lstat()
            target = os.readlink(path) if stat.S_ISLNK(found.st_mode) else ""
        except OSError:
            return None
        owner, inode = (found.st_uid, found.st_gid), (found.st_dev, found.st_ino)
        return cls(path, found.st_mode, owner, found.st_size, found.st_mtime_ns, inode, target)

    @property
    def is_folder(self) -> bool:
        return stat.S_ISDIR(self.mode)

    @property
    def is_file(self) -> bool:
        return stat.S_ISREG(self.mode)


@dataclass(frozen=True)
class Change:
    """What a program has left at a path on the other machine."""

    node: Node
    contents: bytes = b""


@dataclass(frozen=True)
class Scouted:
    """What a scouting boot found, besides files: each program's status, and the bytes in use."""

    statuses: Sequence[int]
    memory: int


class Mirror:
    """It grows by what the user names, and by what a program looks up."""

    def __init__(self) -> None:
        root = Node.at(_ROOT)
        assert root
        self.nodes: dict[Path, Node] = {_ROOT: root}
        for path in NOT_MIRRORED:
            self.nodes[path] = replace(root, path=path)
        # A program has opened these files, which the user has not named.  Each has its SHA-256.
        self.opened: dict[Path, str] = {}
        # We may not read these, so they are left out.
        self.withheld: set[Path] = set()
        # This is how many bytes the files with contents have.
        self.size = 0
        # This is set once a boot has added what the programs look up.
        self.scouted: Scouted | None = None
        self._with_contents: set[tuple[int, int]] = set()
        self._place_in_listing: dict[Path, int] = {}

    def has_contents(self, node: Node) -> bool:
        """Say whether a node is a file that goes with its contents."""
        return node.is_file and node.inode in self._with_contents

    def in_order(self) -> list[Node]:
        """Return the nodes by their depth, and those of a folder as this machine lists them."""

        def key(path: Path) -> tuple[int, tuple[str, ...], int, str]:
            place = self._place_in_listing.get(path, -1)
            return len(path.parts), path.parts[:-1], place, path.name

        return [self.nodes[path] for path in sorted(self.nodes, key=key)]

    def add_name(self, path: Path) -> Node | None:
        """Add what lies in one of the mirror's folders.  Devices stay here."""
        if path in self.nodes:
            return self.nodes[path]
        if not self._is_open_folder(path.parent) or path.name == ".." or path in self.withheld:
            return None
        node = Node.at(path)
        if node is None or stat.S_ISCHR(node.mode) or stat.S_ISBLK(node.mode):
            return None
        if len(self.nodes) == MOST_NODES:
            raise UsageError(f"with {path}, the program has more than {MOST_NODES:,} files")
        self.nodes[path] = node
        return node

    def add_listing(self, folder: Path) -> list[Node]:
        """Add the names in one of the mirror's folders."""
        if not self._is_open_folder(folder):
            return []
        try:
            paths = [folder / name for name in os.listdir(folder)]
        except OSError:
            self.withheld.add(folder)
            return []
        self._place_in_listing |= {path: place for place, path in enumerate(paths)}
        return [node for node in map(self.add_name, paths) if node]

    def add_opened(self, path: Path) -> bytes | None:
        """Add the contents of one of the mirror's files, and return them if we may read them."""
        node = self.nodes.get(path)
        if node is None or not node.is_file:
            return None
        if not os.access(path, os.R_OK):
            self.withheld.add(path)
            del self.nodes[path]
            return None
        self._add_contents(node)
        contents = files.read_bytes(path, SIZE_LIMIT)
        self.opened[path] = hashlib.sha256(contents).hexdigest()
        return contents

    def add_path(self, path: Path) -> Node:
        """Add each folder and link on the way to what an absolute path names, and return that."""
        here, rest, links = self.nodes[_ROOT], list(path.parts[1:]), 0
        while rest:
            name = rest.pop(0)
            node = self.add_name(here.path.parent if name == ".." else here.path / name)
            if node and node.path in NOT_MIRRORED:
                raise UsageError(f"{path} cannot be copied: nothing in {node.path} is")
            if node is None or links > _MOST_LINKS:
                raise UsageError(f"{path} is not a file or folder that can be copied")
            if node.target:
                rest[:0] = (here.path / node.target).parts[1:]
                node, links = self.nodes[_ROOT], links + 1
            here = node
        return here

    def add_tree(self, path: Path) -> None:
        """Add what an absolute path names, with its contents and all that lies below it."""
        for node in self._below(self.add_path(path)):
            if not node.target and not os.access(node.path, os.R_OK):
                raise UsageError(f"cannot read {node.path}: no permission")
            if node.is_file:
                self._add_contents(node)

    def add_if_there(self, path: Path) -> None:
        """Add the way to a path that a program can do without."""
        with suppress(UsageError):
            self.add_path(path)

    def _below(self, top: Node) -> Iterator[Node]:
        waiting = [top]
        while waiting:
            node = waiting.pop()
            yield node
            waiting += self.add_listing(node.path)

    def _is_open_folder(self, path: Path) -> bool:
        return path in self.nodes and self.nodes[path].is_folder and path not in NOT_MIRRORED

    def _add_contents(self, node: Node) -> None:
        if node.inode in self._with_contents:
            return
        if self.size + node.size > SIZE_LIMIT:
            raise UsageError(
                f"with {node.path} ({files.format_size(node.size)}), the program's files "
                f"are larger than the limit of {files.format_size(SIZE_LIMIT)}"
            )
        self.size += node.size
        self._with_contents.add(node.inode)
