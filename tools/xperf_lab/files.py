# SPDX-License-Identifier: GPL-2.0
"""Reading the user's files, and writing files that are never left half done."""

import fcntl
import gzip
import hashlib
import io
import lzma
import math
import os
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from xperf_lab.errors import UsageError

MIB = 1 << 20

# How each kind of packed file begins, its name, and how to open it.
_PACKED: dict[bytes, tuple[str, Callable[[io.BytesIO], io.BufferedIOBase]]] = {
    b"\x1f\x8b": ("gzip", lambda stream: gzip.GzipFile(fileobj=stream)),
    b"\xfd7zXZ\0": ("xz", lzma.LZMAFile),
}


def format_size(size: float) -> str:
    """Return a number of bytes in the largest unit that keeps it above one."""
    for unit in ("bytes", "KiB", "MiB", "GiB"):
        if size < 1024 or unit == "GiB":
            break
        size /= 1024
    return f"{size:.1f}".removesuffix(".0") + f" {unit}"


def read_bytes(path: Path | str, limit: int = 16 * MIB) -> bytes:
    """Read a user's file, or refuse one that is longer than the limit."""
    try:
        with open(path, "rb") as stream:
            data = stream.read(limit + 1)
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from error
    if len(data) > limit:
        raise UsageError(f"{path} is larger than the limit of {format_size(limit)}")
    return data


def read_unpacked(path: Path | str, limit: int) -> bytes:
    """Read a user's file that may be packed with gzip or xz.  The limit holds for both sizes."""
    data = read_bytes(path, limit)
    for magic, (kind, unpack) in _PACKED.items():
        if data.startswith(magic):
            try:
                data = unpack(io.BytesIO(data)).read(limit + 1)
            except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
                raise UsageError(f"{path} is a damaged {kind} file: {error}") from error
            if len(data) > limit:
                raise UsageError(f"{path} unpacks to more than the limit of {format_size(limit)}")
    return data


def decode_text(data: bytes, name: Path | str) -> str:
    """Decode UTF-8, UTF-16 with a byte order mark or Windows-1252, and end every line with LF."""
    from charset_normalizer import from_bytes

    # The library would judge by how plausible the text looks, and then misreads some UTF-8.
    # With a sample of one byte, the first encoding that decodes the whole file wins.
    decoded = from_bytes(
        data,
        cp_isolation=["utf_8", "utf_16", "cp1252"],
        steps=1,
        chunk_size=1,
        threshold=math.inf,
        preemptive_behaviour=False,
    ).best()
    if decoded is None:
        raise UsageError(f"{name} is not text in UTF-8, UTF-16 or Windows-1252; save it as UTF-8")
    text = str(decoded)
    # A serial line drops in a NUL now and then; a binary file, or UTF-16, is full of them.
    if text.count("\0") > len(text) // 20:
        raise UsageError(f"{name} is not text: it holds NUL bytes; save it as UTF-8")
    return text.replace("\0", "").replace("\r\n", "\n").replace("\r", "\n")


def read_text(path: Path | str, limit: int = 16 * MIB) -> str:
    """Read a user's text file, however an editor saved it."""
    return decode_text(read_bytes(path, limit), path)


def check_writable(path: Path | str) -> None:
    """Refuse an output file now, before the long job that would fill it."""
    target = Path(os.path.realpath(path))
    if target.is_dir():
        raise UsageError(f"cannot write {path}: it is a directory")
    if is_stream(path):
        return
    if not target.parent.is_dir():
        raise UsageError(f"cannot write {path}: there is no directory {target.parent}")
    if not os.access(target.parent, os.W_OK):
        raise UsageError(f"cannot write {path}: no permission to write in {target.parent}")


def write_atomic(path: Path | str, data: str | bytes, mode: int | None = None) -> None:
    """Replace a file in one step.  Devices and pipes are written in place."""
    content = data.encode() if isinstance(data, str) else data
    target = Path(os.path.realpath(path))
    partial = target.with_name(f".{target.name}.{os.getpid()}.tmp")
    try:
        if is_stream(path):
            with open(path, "ab") as stream:
                stream.write(content)
            return
        try:
            partial.write_bytes(content)
            sync(partial)
            if mode is not None or target.exists():
                partial.chmod(target.stat().st_mode if mode is None else mode)
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror}") from error


def sync(path: Path) -> None:
    """Have a file's content on the disk, before a rename says that it is whole."""
    with path.open("rb") as stream:
        os.fsync(stream.fileno())


def write_output(path: Path | str | None, text: str) -> None:
    """Write a command's result to its -o file, or else to standard output."""
    if path is None or str(path) == "-":
        sys.stdout.write(text)
    else:
        write_atomic(path, text)


@contextmanager
def claim_folder(path: Path) -> Iterator[None]:
    """Create a folder for results, and keep other commands out of it."""
    try:
        path.mkdir(parents=True, exist_ok=True)
        lock = (path / ".lock").open("w")
    except OSError as error:
        raise UsageError(f"cannot keep results in {path}: {error.strerror}") from None
    with lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise UsageError(f"another xperf-lab is using {path}") from None
        yield


def sha256_file(path: Path) -> str:
    """Return the hexadecimal SHA-256 of a file."""
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def is_stream(path: Path | str) -> bool:
    """Whether a path is a device, a pipe or an open descriptor, and so must not be replaced."""
    descriptor = str(path).startswith(("/dev/stdout", "/dev/stderr", "/dev/fd/", "/proc/self/fd/"))
    return descriptor or (os.path.exists(path) and not os.path.isfile(path))
