# SPDX-License-Identifier: GPL-2.0
"""The symbols and code of an ELF file: vmlinux, or xperf itself."""

import struct
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from elftools.common.exceptions import ELFError
from elftools.elf.elffile import ELFFile

from xperf_lab.errors import FailedError

# Elf64_Sym. pyelftools takes seconds over a kernel's table, and this a few milliseconds.
_SYMBOL = struct.Struct("<IBBHQQ")
_MARK = struct.Struct("<QQ")
_POINT = struct.Struct("<QQQ32s")
_NOTYPE, _OBJECT, _FUNC = 0, 1, 2
_FIRST_RESERVED_SECTION = 0xFF00
# Mapping symbols, assembler temporaries and the padding before a function.
_NOISE = ("$", ".L", "__pfx_", "__cfi_")
# A label without a size, as in assembly, names no more than this.
_LABEL_REACH = 0x2000


class Symbol(NamedTuple):
    """A name for the addresses from start on. A plain label has size 0."""

    start: int
    size: int
    name: str


class Point(NamedTuple):
    """The instructions of a user's point, and the address of its stamp among them."""

    begin: int
    end: int
    read: int
    name: str


class Image:
    """Looks up names and addresses in one file."""

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            with path.open("rb") as stream:
                self._read(ELFFile(stream))
        except (OSError, ELFError) as error:
            raise FailedError(f"cannot read the symbols of {path}: {error}") from None

    def _read(self, elf: ELFFile) -> None:
        table, strings = elf.get_section_by_name(".symtab"), elf.get_section_by_name(".strtab")
        if table is None or strings is None:
            raise ELFError("it is stripped")
        self.has_lines = elf.get_section_by_name(".debug_line") is not None
        self.points = [
            Point(begin, end, read, name.rstrip(b"\0").decode(errors="replace"))
            for begin, end, read, name in _rows(elf, ".debug_xperf_points", _POINT)
        ]
        marks = Counter(_rows(elf, ".debug_xperf", _MARK))
        marks -= Counter(mark for one in self.points for mark in ((one.begin, 1), (one.end, 0)))
        # Where the hooks' instructions begin (True) and end.  See linux/xperf_marks.h.
        self.marks = {at: bool(kind) for at, kind in sorted(marks)}
        self._segments = [
            (segment["p_vaddr"], segment["p_filesz"], segment["p_offset"])
            # Ubuntu 22.04's pyelftools cannot choose segments by type.
            for segment in elf.iter_segments()
            if segment["p_type"] == "PT_LOAD"
        ]
        names = strings.data()
        self.addresses: dict[str, int] = {}
        self.functions: list[int] = []
        sized: dict[int, Symbol] = {}
        labels: dict[int, Symbol] = {}
        for at, info, _, section, start, size in _SYMBOL.iter_unpack(table.data()):
            name = names[at : names.index(0, at)].decode(errors="replace")
            if not name or name.startswith(_NOISE) or info & 15 not in (_NOTYPE, _OBJECT, _FUNC):
                continue
            self.addresses[name] = start
            if info & 15 == _FUNC:
                self.functions.append(start)
            if 0 < section < _FIRST_RESERVED_SECTION:
                # Of aliases, take the same one in every build: memset, not __memset.
                kind, symbol = sized if size else labels, Symbol(start, size, name)
                kind[start] = min(kind.get(start, symbol), symbol, key=_preference)
        self._sized = sorted(sized.values())
        self._labels = sorted(labels.values())

    def find(self, address: int) -> Symbol | None:
        """Return the function or object that holds an address, or else the label before it."""
        holder = _last_before(self._sized, address)
        if holder and address < holder.start + holder.size:
            return holder
        label = _last_before(self._labels, address)
        if label and address - label.start < _LABEL_REACH and (not holder or label > holder):
            return label
        return None

    def code(self, address: int, size: int) -> bytes:
        """Return the bytes at an address as they were linked, before any patching."""
        for start, length, offset in self._segments:
            if start <= address < start + length:
                with self.path.open("rb") as stream:
                    stream.seek(offset + address - start)
                    return stream.read(min(size, start + length - address))
        return b""


def _rows(elf: ELFFile, name: str, row: struct.Struct) -> Iterator[tuple[Any, ...]]:
    section = elf.get_section_by_name(name)
    return row.iter_unpack(section.data() if section else b"")


def _preference(symbol: Symbol) -> tuple[bool, int, str]:
    # Every unimplemented syscall and every getter without arguments has such aliases.
    alias = symbol.name.startswith(("__ia32_", "__do_sys_", "__pi_"))
    return alias, len(symbol.name), symbol.name


def _last_before(symbols: list[Symbol], address: int) -> Symbol | None:
    index = bisect_right(symbols, address, key=lambda symbol: symbol.start)
    return symbols[index - 1] if index else None
