# SPDX-License-Identifier: GPL-2.0
"""What an arm64 Image leaves unsaid: where it was linked, and where the KPTI trampoline is."""

import re
import struct

from xperf_lab.kernel.images import formats, kallsyms
from xperf_lab.kernel.images.model import BadImage, ForeignImage, Segment, Symbol

# An Image begins at a multiple of the first, and its text at a multiple of the second.
_IMAGE_ALIGNMENT, _TEXT_ALIGNMENT = 2 << 20, 64 << 10
_BIG_ENDIAN = 1
_PAGE_SIZES = {2: 16 << 10, 3: 64 << 10}
# No configuration leaves these out of the table of syscalls.
_HANDLERS = tuple(f"__arm64_sys_{name}" for name in ("read", "write", "close", "getpid", "exit"))

# In each of the trampoline's tables of vectors, the kernel's own half is empty, and the other
# begins with `msr tpidrro_el0, x30`.
_TRAMPOLINE_TABLE = bytes(0x400) + struct.pack("<I", 0xD51BD07E)
_TABLE_SIZE = 0x800


def read(image: bytes) -> tuple[Segment, list[Symbol]]:
    """Return an Image at the address at which it was linked, and its symbols."""
    text_offset, size, flags = formats.fields("<QQQ", image, 8)
    if flags & _BIG_ENDIAN:
        raise ForeignImage("is a big-endian kernel, and xperf runs on little-endian ones")
    symbols = linked_symbols(image)
    if not symbols:
        return Segment(0, image), []
    start = symbols[0].address // _IMAGE_ALIGNMENT * _IMAGE_ALIGNMENT + text_offset
    segment = Segment(start, image)
    ends = [symbol.address for symbol in symbols if symbol.name in ("_edata", "_einittext")]
    if max(ends, default=start) > start + len(image):
        raise BadImage(f"is cut short: it ends after {len(image)} bytes, and its symbols go on")
    page = _PAGE_SIZES.get(flags >> 1 & 3, 4 << 10)
    known = {symbol.name for symbol in symbols}
    if "_end" not in known:
        symbols.append(Symbol(start + size, "B", "_end"))
    if "tramp_vectors" not in known:
        symbols += _trampoline(segment, page)
    return segment, symbols


def linked_symbols(image: bytes) -> list[Symbol]:
    """Return what /proc/kallsyms would list without KASLR."""
    symbols = kallsyms.read(Segment(0, image))
    if not symbols or symbols[0].address >> 63:
        return symbols
    shift = _shift(image, symbols)
    return [Symbol(address + shift, kind, name) for address, kind, name in symbols]


def _shift(image: bytes, symbols: list[Symbol]) -> int:
    """Return what to add to the symbols, so that the image has a pointer to each handler.

    The pointers are in the table of syscalls, or in the relocations that will fill it.
    """
    shifts = []
    for symbol in symbols:
        if symbol.name in _HANDLERS:
            low = (symbol.address % _TEXT_ALIGNMENT).to_bytes(2, "little")
            pointers = re.finditer(re.escape(low) + b"(?=(....\xff\xff))", image, re.DOTALL)
            found = (int.from_bytes(low + pointer[1], "little") for pointer in pointers)
            shifts.append({pointer - symbol.address for pointer in found})
    common = set.intersection(*shifts) if shifts else set()
    if len(common) != 1:
        raise BadImage("is damaged: its symbols do not fit its table of syscalls")
    return common.pop()


def _trampoline(segment: Segment, page: int) -> list[Symbol]:
    """Find the trampoline by its code.  It lies outside the text, so only KALLSYMS_ALL names it."""
    image = segment.data
    pages = range(0, len(image), page)
    start = next((at for at in pages if image.startswith(_TRAMPOLINE_TABLE, at)), None)
    if start is None:
        return []
    way_out = start
    while image.startswith(_TRAMPOLINE_TABLE, way_out):
        way_out += _TABLE_SIZE
    end = way_out // page * page + page
    places = [
        (start, "T", "__entry_tramp_text_start"),
        (start, "t", "tramp_vectors"),
        (way_out, "t", "tramp_exit"),
        (end, "T", "__entry_tramp_text_end"),
    ]
    return [Symbol(segment.address + at, kind, name) for at, kind, name in places]
