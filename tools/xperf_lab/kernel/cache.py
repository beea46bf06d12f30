# SPDX-License-Identifier: GPL-2.0
"""The cache: folders named after what went into them, that appear whole or not at all.

Each entry is SECTION/NAME/ with an entry.json, whose modification time is its last use.
"""

import fcntl
import hashlib
import json
import os
import re
import shutil
import stat
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from xperf_lab import files, ui
from xperf_lab.errors import UsageError

SECTIONS = ("sources", "indexes", "configs", "objects", "kernels", "programs", "bisections")
RECORD = "entry.json"
FORMAT = {"format": "xperf-cache-entry", "version": 1}
SCRATCH_PREFIX = ".partial-"
POLL_SECONDS = 0.5

Record = dict[str, Any]

# Kbuild puts paths into makefiles and shell commands without quoting them.
_KBUILD_SAFE = re.compile(r"[\w/.+-]+")


def root() -> Path:
    """Return the cache's folder, which may not exist yet."""
    base = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    return Path(os.environ.get("XPERF_CACHE") or Path(base, "xperf")).expanduser().resolve()


def section(name: str) -> Path:
    """Return the folder of one section, creating it if need be."""
    parent = root()
    if name == "objects" and not _KBUILD_SAFE.fullmatch(str(parent)):
        parent = _stand_in(parent)
    return _make_folder(parent / name)


def _make_folder(path: Path) -> Path:
    try:
        path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UsageError(
            f"cannot create {path}: {error.strerror}; set XPERF_CACHE to a folder you can write"
        ) from error
    return path


def _stand_in(cache: Path) -> Path:
    """Return a private folder to build in, for a cache whose path kbuild cannot take."""
    path = Path("/var/tmp", f"xperf-{os.getuid()}-{digest(str(cache))}")
    path.mkdir(mode=0o700, exist_ok=True)
    found = path.lstat()
    if not stat.S_ISDIR(found.st_mode) or found.st_uid != os.getuid() or found.st_mode & 0o077:
        raise UsageError(
            f"the kernel cannot be built under {cache}, and {path} is not private to you; "
            "set XPERF_CACHE to a path without spaces or punctuation"
        )
    return path


def digest(*inputs: object) -> str:
    """Return a short name for some JSON-shaped inputs."""
    return hashlib.sha256(json.dumps(inputs, sort_keys=True).encode()).hexdigest()[:16]


def read_record(entry: Path) -> Record | None:
    """Return what an entry says about itself, or None if it is not a whole entry."""
    try:
        record = json.loads((entry / RECORD).read_bytes())
    except (OSError, ValueError):
        return None
    return record if isinstance(record, dict) and FORMAT.items() <= record.items() else None


def write_record(entry: Path, record: Record) -> None:
    """Store what an entry says about itself."""
    files.write_atomic(entry / RECORD, json.dumps(FORMAT | record))


def use(entry: Path, *contents: str) -> Record | None:
    """Return the record of an entry that has these contents, whole, and note that it was used."""
    record = read_record(entry)
    if record is None or not all((entry / name).exists() for name in contents):
        return None
    sizes = record.get("sizes", {})
    if any((entry / name).stat().st_size != sizes[name] for name in contents if name in sizes):
        return None
    with suppress(OSError):
        os.utime(entry / RECORD)
    return record


def entries(name: str) -> Iterator[tuple[Path, Record]]:
    """Yield the whole entries of a section."""
    for entry in sorted(section(name).iterdir()):
        if not entry.name.startswith(".") and (record := read_record(entry)):
            yield entry, record


@contextmanager
def scratch(name: str) -> Iterator[Path]:
    """Yield a temporary folder in a section.  It is locked, which tells it from a leftover."""
    with lock("scratch"):
        folder = Path(tempfile.mkdtemp(prefix=SCRATCH_PREFIX, dir=section(name)))
        descriptor = os.open(folder, os.O_RDONLY)
        fcntl.flock(descriptor, fcntl.LOCK_EX)
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)
        os.close(descriptor)


def sweep(name: str) -> None:
    """Delete the temporary folders that killed processes left in a section."""
    with lock("scratch"):
        for folder in section(name).glob(f"{SCRATCH_PREFIX}*"):
            with suppress(OSError):
                descriptor = os.open(folder, os.O_RDONLY)
                try:
                    fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    shutil.rmtree(folder)
                finally:
                    os.close(descriptor)


def publish(folder: Path, entry: Path, record: Record) -> None:
    """Turn a finished temporary folder into an entry, in place of any damaged one."""
    contents = [path for path in folder.iterdir() if path.is_file()]
    for path in contents:
        files.sync(path)
    write_record(folder, record | {"sizes": {path.name: path.stat().st_size for path in contents}})
    folder.chmod(0o755)
    remove(entry)
    folder.rename(entry)


def remove(entry: Path) -> None:
    """Delete an entry so that no half of it can be taken for the whole."""
    if entry.exists():
        with scratch(entry.parent.name) as trash:
            entry.rename(trash / entry.name)


class NoLongerNeeded(Exception):
    """Another process has done what a lock was wanted for."""


@dataclass(frozen=True)
class Lock:
    """One of the cache's locks.  Its file holds a line that says what the holder is doing."""

    descriptor: int

    def announce(self, activity: str) -> None:
        """Tell those who wait what they are waiting for."""
        line = f"process {os.getpid()}: {activity}\n"
        with suppress(OSError):  # The work itself will report a full disk.
            os.pwrite(self.descriptor, line.encode(errors="replace"), 0)

    def activity(self) -> str:
        """Return what the holder last announced."""
        return os.pread(self.descriptor, 4096, 0).decode(errors="replace").partition("\n")[0]


@contextmanager
def lock(
    name: str,
    waiting_for: str = "",
    before_waiting: Callable[[], object] = lambda: None,
    unless: Callable[[], object] = lambda: False,
) -> Iterator[Lock]:
    """Hold one of the cache's locks, or raise NoLongerNeeded as soon as unless() is true."""
    descriptor = os.open(_make_folder(root()) / f"{name}.lock", os.O_RDWR | os.O_CREAT, 0o666)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            before_waiting()
            if waiting_for:
                _wait(Lock(descriptor), waiting_for, unless)
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        os.ftruncate(descriptor, 0)
        if unless():
            raise NoLongerNeeded
        yield Lock(descriptor)
    finally:
        os.close(descriptor)


def _wait(wanted: Lock, waiting_for: str, unless: Callable[[], object]) -> None:
    """Queue for a lock in a thread.  Polling would lose every turn to a series of builds."""

    def queue(descriptor: int) -> None:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        os.close(descriptor)  # This frees the lock again if the caller has stopped waiting.

    thread = threading.Thread(target=queue, args=[os.dup(wanted.descriptor)], daemon=True)
    thread.start()
    with ui.progress(f"Waiting for {waiting_for} to finish") as advance:
        while thread.is_alive():
            if unless():
                raise NoLongerNeeded
            advance(0, wanted.activity())
            thread.join(POLL_SECONDS)
