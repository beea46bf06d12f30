# SPDX-License-Identifier: GPL-2.0
"""Which files a source directory holds, and a fingerprint of each."""

import hashlib
import os
import stat
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from xperf_lab.kernel import cache

NOT_SOURCE = {".git", ".pc", "__pycache__"}
GENERATED_AT_TOP = (".config", ".version", ".tmp_", "vmlinux", "System.map", "Module.symvers")

# A file this young can change again without its timestamps showing it.
SETTLED_NS = 2_000_000_000


@dataclass(frozen=True)
class Content:
    """What a file holds.  The data of a symbolic link is its target."""

    data: bytes
    kind: str = "file"  # or "program" or "link"

    @property
    def fingerprint(self) -> str:
        """A name that equal contents share."""
        return self.kind[0] + hashlib.sha256(self.data).hexdigest()[:20]


def read(path: Path) -> Content | None:
    """Return what is at a path, or None if it is no file."""
    try:
        mode = path.lstat().st_mode
    except (FileNotFoundError, NotADirectoryError):
        return None
    if stat.S_ISLNK(mode):
        return Content(os.fsencode(os.readlink(path)), "link")
    if not stat.S_ISREG(mode):
        return None
    return Content(path.read_bytes(), "program" if mode & stat.S_IXUSR else "file")


def write(path: Path, content: Content | None) -> None:
    """Replace or delete a file.  Its old inode, which other trees may share, is left alone."""
    path.unlink(missing_ok=True)
    if content is None:
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    if content.kind == "link":
        path.symlink_to(os.fsdecode(content.data))
        return
    path.write_bytes(content.data)
    if content.kind == "program":
        path.chmod(0o755)


def walk(tree: Path, folder: str = "") -> Iterator[tuple[str, "os.DirEntry[str]"]]:
    """Yield a tree's source files, leaving out whatever a build in that tree produced."""
    with os.scandir(tree / folder) as listing:
        found = {entry.name: entry for entry in listing}
    if folder and ".config" in found and "source" in found:
        return  # the O= folder of some build
    for name, entry in found.items():
        path = folder + name
        if name in NOT_SOURCE or path.startswith(GENERATED_AT_TOP):
            continue
        if entry.is_dir(follow_symlinks=False):
            if path != "include/config" and not path.endswith("include/generated"):
                yield from walk(tree, path + "/")
        # Kbuild records in .NAME.cmd how it made NAME.
        elif f".{name}.cmd" not in found and not (name[0] == "." and name.endswith(".cmd")):
            yield path, entry


def fingerprints(tree: Path) -> dict[str, str]:
    """Fingerprint every source file, reading only those that changed since the last time."""
    entry = cache.section("indexes") / cache.digest(str(tree))
    known = (cache.use(entry) or {}).get("files", {})
    settled = time.time_ns() - SETTLED_NS
    current = {}
    for path, found in walk(tree):
        status = found.stat(follow_symlinks=False)
        signature = f"{status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
        if path in known and known[path][0] == signature:
            current[path] = known[path]
        elif content := read(tree / path):
            current[path] = [signature if status.st_ctime_ns < settled else "", content.fingerprint]
    if current != known:
        entry.mkdir(exist_ok=True)
        cache.write_record(entry, {"title": str(tree), "files": current})
    return {path: fingerprint for path, (_, fingerprint) in current.items()}
