# SPDX-License-Identifier: GPL-2.0
"""The seven ways in which kbuild can compress a kernel."""

import subprocess
import tempfile
from typing import NamedTuple

from xperf_lab import files, process
from xperf_lab.kernel.images.model import SIZE_LIMIT, BadImage


class Method(NamedTuple):
    """The program that undoes a compression, and the Debian package that has it."""

    program: str
    package: str


GZIP = b"\x1f\x8b"
_METHODS = {
    GZIP: Method("gzip", "gzip"),
    b"\xfd7zXZ\0": Method("xz", "xz-utils"),
    b"\x5d\0\0": Method("xz", "xz-utils"),
    b"BZh": Method("bzip2", "bzip2"),
    b"\x28\xb5\x2f\xfd": Method("zstd", "zstd"),
    b"\x02\x21\x4c\x18": Method("lz4", "lz4"),
    b"\x04\x22\x4d\x18": Method("lz4", "lz4"),
    b"\x89LZO": Method("lzop", "lzop"),
}


def method_of(data: bytes) -> Method | None:
    """Return how some data is compressed, if it is."""
    return next((method for magic, method in _METHODS.items() if data.startswith(magic)), None)


def peek(data: bytes, size: int) -> bytes:
    """Return the first bytes of what the start of a compressed stream unpacks to."""
    return _run(data, size)[0]


def unpack(data: bytes) -> bytes:
    """Return what a compressed stream holds."""
    unpacked, complaint = _run(data, SIZE_LIMIT + 1)
    if len(unpacked) > SIZE_LIMIT:
        raise BadImage(f"unpacks to more than the limit of {files.format_size(SIZE_LIMIT)}")
    # Some of kbuild's rules append the unpacked size, and the programs take that for garbage.
    if complaint and unpacked and len(unpacked) == int.from_bytes(data[-4:], "little"):
        unpacked, complaint = _run(data[:-4], SIZE_LIMIT)
    if complaint:
        raise BadImage(f"is damaged or cut short: {complaint}")
    return unpacked


def _run(data: bytes, most: int) -> tuple[bytes, str]:
    """Return at most so many unpacked bytes, and the program's complaint if it failed."""
    method = method_of(data)
    if method is None:
        raise BadImage("is damaged, or compressed in a way that kbuild does not offer")
    process.require(method.program, method.package, "this kernel's compression")
    pipe = subprocess.PIPE
    with tempfile.TemporaryFile() as packed:
        packed.write(data)
        packed.seek(0)
        with process.spawn([method.program, "-dc"], stdin=packed, stdout=pipe, stderr=pipe) as run:
            assert run.stdout and run.stderr
            unpacked = run.stdout.read(most)
            if len(unpacked) == most:
                return unpacked, ""
            said = " ".join(run.stderr.read().decode(errors="replace").split())
            return unpacked, (said or f"{method.program} failed") if run.wait() else ""
