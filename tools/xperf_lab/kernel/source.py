# SPDX-License-Identifier: GPL-2.0
"""From --kernel to an unpacked tree that nothing here ever changes."""

import os
import re
import shutil
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from xperf_lab import files, process, ui
from xperf_lab.errors import FailedError, UsageError
from xperf_lab.kernel import cache, download, images, index

VERSION = re.compile(r"\d+\.\d+(\.\d+)?")


@dataclass(frozen=True)
class Source:
    """An unpatched tree: one in the cache, or the user's own directory."""

    tree: Path
    version: str
    identity: str  # stays the same while the user edits a directory
    # Empty for a tree in the cache, whose identity already names its contents.
    fingerprints: dict[str, str] = field(default_factory=dict, repr=False)


def line_of(version: str) -> str:
    """Return 6.12 for 6.12.3-rc1."""
    return ".".join(version.split(".")[:2])


def line_numbers(version: str) -> tuple[int, ...]:
    """Return (6, 12) for 6.12.3-rc1, to put lines in order."""
    return tuple(map(int, re.findall(r"\d+", version)[:2]))


def tree_version(tree: Path, name: Path | None = None) -> str:
    """Return the version in a tree's Makefile, or refuse what is not a kernel tree."""
    makefile = tree / "Makefile"
    text = files.read_bytes(makefile).decode(errors="replace") if makefile.is_file() else ""
    pattern = r"^(VERSION|PATCHLEVEL|SUBLEVEL|EXTRAVERSION) *= *(\S*)"
    parts = dict(re.findall(pattern, text, re.MULTILINE))
    version = ".".join(parts.get(part, "") for part in ("VERSION", "PATCHLEVEL", "SUBLEVEL"))
    if not VERSION.fullmatch(version) or not (tree / "arch").is_dir():
        raise UsageError(
            f"{name or tree} is not a Linux source tree: "
            "its top needs arch/ and a Makefile with the version"
        )
    return version + str(parts.get("EXTRAVERSION", ""))


def resolve(kernel: str, origins: download.Origins | None = None) -> Source:
    """Return the source that a line, a release, a directory or a tarball stands for."""
    if VERSION.fullmatch(kernel):
        return _obtain(
            f"Linux {kernel}", lambda: _chosen(kernel), lambda: _download(kernel, origins)
        )
    path = Path(os.path.expanduser(kernel))
    if kernel and path.is_dir():
        tree = path.resolve()
        version = tree_version(tree, path)
        if cache.root().is_relative_to(tree):
            raise UsageError(
                f"the cache {cache.root()} is inside {path}; set XPERF_CACHE elsewhere"
            )
        return Source(tree, version, cache.digest(str(tree)), index.fingerprints(tree))
    if images.is_image(path):
        raise UsageError(
            f"{path} is a compiled kernel or a package, not a source; run, trace and record "
            "take a compiled kernel with --image"
        )
    if path.is_file():
        checksum = files.sha256_file(path)
        return _obtain(
            path.name, lambda: _cached(_entry(checksum)), lambda: _unpack(path, checksum)
        )
    if near := re.match(r"(?:v|linux-)?(\d+\.\d+)", kernel):
        raise UsageError(
            f"--kernel {kernel!r}: no such directory or tarball. For that line write {near[1]}; "
            "a distribution's kernel or a release candidate needs its source tree"
        )
    raise UsageError(
        f"--kernel {kernel!r} is not a version such as 6.12, and there is no such "
        "directory or tarball"
    )


def pristine_source(kernel: str) -> Path:
    """Return the unpatched tree, to be read only."""
    return resolve(kernel).tree


def _entry(checksum: str) -> Path:
    return cache.section("sources") / checksum[:16]


def _cached(entry: Path) -> Source | None:
    record = cache.use(entry, "linux/Makefile")
    return Source(entry / "linux", record["release"], entry.name) if record else None


def _chosen(version: str) -> Source | None:
    for entry, record in cache.entries("sources"):
        source = _cached(entry) if version in record.get("stands_for", ()) else None
        if source and _is(source, version):
            return source
    return None


def _is(source: Source, version: str) -> bool:
    return version in (source.version, line_of(source.version))


def _obtain(name: str, find: Callable[[], Source | None], get: Callable[[], Source]) -> Source:
    """Find a source in the cache, or else get it, unless another process does so meanwhile."""
    while not (source := find()):
        with (
            suppress(cache.NoLongerNeeded),
            cache.lock("source", "another download", unless=find) as lock,
        ):
            lock.announce(f"getting and unpacking {name}, which usually takes a minute or two")
            return get()
    return source


def _download(version: str, origins: download.Origins | None) -> Source:
    """A line keeps the release that it first got, so that results stay comparable."""
    with cache.scratch("sources") as folder:
        tarball = download.fetch(version, folder, origins or download.Origins.from_environment())
        source = _unpack(tarball.path, files.sha256_file(tarball.path))
        if not _is(source, tarball.version):
            # A signature does not cover the file's name, so an old release could pose as a new one.
            raise FailedError(
                f"{tarball.path.name} holds Linux {source.version}, not {tarball.version}"
            )
        entry = source.tree.parent
        record = cache.read_record(entry) or {}
        names = [*record.get("stands_for", ()), version]
        cache.write_record(entry, record | {"stands_for": names})
        return source


def _unpack(tarball: Path, checksum: str) -> Source:
    entry = _entry(checksum)
    if source := _cached(entry):
        return source
    cache.sweep("sources")
    with cache.scratch("sources") as folder, ui.progress(f"Unpacking {tarball.name}"):
        unpacked = folder / "unpacked"
        unpacked.mkdir()
        # --touch: a file dated in the future would be compiled again by every make.
        command = ["tar", "--extract", "--touch", "--no-same-owner", "--no-same-permissions"]
        try:
            process.output(
                [*command, "--file", tarball.resolve()], unpacked, os.environ | {"XZ_OPT": "-T0"}
            )
        except FailedError as error:
            raise UsageError(f"cannot unpack {tarball}: {error}") from error
        tops = [path for path in unpacked.iterdir() if path.is_dir() and not path.is_symlink()]
        top = tops[0] if len(tops) == 1 and not (unpacked / "Makefile").exists() else unpacked
        version = tree_version(top, tarball)
        top.rename(folder / "linux")
        shutil.rmtree(unpacked, ignore_errors=True)
        record = {"title": f"{version} from {tarball.name}", "release": version, "sha256": checksum}
        cache.publish(folder, entry, record)
    return Source(entry / "linux", version, entry.name)
