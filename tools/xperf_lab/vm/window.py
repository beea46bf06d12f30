# SPDX-License-Identifier: GPL-2.0
"""A guest's memory, shared with us, and the buffer in it that takes answers (init/window.c)."""

import os
import struct
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property

from xperf_lab import files
from xperf_lab.errors import FailedError

_BLOCK = 4096
_BLOCKS = 256
_MARK = struct.Struct("<16sII")
_SIZE = struct.Struct("<I")

# An answer of this size says that there is more.
CAPACITY = _BLOCK * _BLOCKS - _SIZE.size


class Window:
    """The memory takes room here only where the guest has used it."""

    def __init__(self, descriptor: int, mebibytes: int) -> None:
        self._memory, self._mebibytes = descriptor, mebibytes
        os.ftruncate(descriptor, mebibytes * files.MIB)

    @property
    def qemu_options(self) -> list[str]:
        """What has QEMU use this memory."""
        path = f"/proc/{os.getpid()}/fd/{self._memory}"
        backend = f"memory-backend-file,id=shared,size={self._mebibytes}M,mem-path={path},share=on"
        return ["-object", backend, "-machine", "memory-backend=shared"]

    def write(self, answer: bytes | memoryview) -> None:
        """Put an answer in the window, while the guest waits for it."""
        data = _SIZE.pack(len(answer)) + answer
        for start, offset in zip(range(0, len(data), _BLOCK), self._offsets, strict=False):
            os.pwrite(self._memory, data[start : start + _BLOCK], offset)

    @cached_property
    def _offsets(self) -> list[int]:
        found = []
        for offset in self._used_blocks():
            text, index, complement = _MARK.unpack(os.pread(self._memory, _MARK.size, offset))
            if text == b"xperf-lab window" and index ^ complement == 0xFFFFFFFF:
                found.append((index, offset))
        found.sort()
        if [index for index, _ in found] != list(range(_BLOCKS)):
            raise FailedError("the guest's memory does not have the buffer for the program's files")
        return [offset for _, offset in found]

    def _used_blocks(self) -> Iterator[int]:
        end = 0
        # Past the last data, lseek() fails.
        with suppress(OSError):
            while True:
                start = os.lseek(self._memory, end, os.SEEK_DATA)
                end = os.lseek(self._memory, start, os.SEEK_HOLE)
                yield from range(start, end, _BLOCK)


@contextmanager
def shared_memory(mebibytes: int) -> Iterator[Window]:
    """Yield the memory for one guest."""
    with open(os.memfd_create("xperf-guest"), "r+b") as memory:
        yield Window(memory.fileno(), mebibytes)
