# SPDX-License-Identifier: GPL-2.0
"""Reading what an ELF file loads, and writing a vmlinux from segments and symbols."""

import io
import re
import struct
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from xperf_lab.kernel.images.model import BadImage, ForeignImage, Segment, Symbol

_MACHINES = {"x86_64": 62, "arm64": 183}
_ARCHES = {"EM_X86_64": "x86_64", "EM_AARCH64": "arm64"}
# With this note of Xen's, an x86 vmlinux has an entry point that QEMU can start.
_PVH_NOTE = re.compile(rb"\x04\0\0\0[\x04\x08]\0\0\0\x12\0\0\0Xen\0")

_HEADER = struct.Struct("<16sHHIQQQIHHHHHH")
_PROGRAM_HEADER = struct.Struct("<IIQQQQQQ")
_SECTION_HEADER = struct.Struct("<IIQQQQIIQQ")
_SYMBOL = struct.Struct("<IBBHQQ")
_NOTYPE, _OBJECT, _FUNC = 0, 1, 2
_GLOBAL = 0x10
_PROGBITS, _SYMTAB, _STRTAB = 1, 2, 3
_ALLOCATED, _EXECUTABLE = 2, 4

# Kallsyms has no sizes, so a symbol lasts until the next.  These only mark where a section or a
# group of functions begins or ends.
_BOUNDARY = re.compile(
    r"_text | _end | _[se](init|exit)?text | __\w+_text_(start|end) | __(start|stop|end)_\w+"
    r"| __\w+_(begin|end) | __(per_cpu|indirect_thunk|bss)_start",
    re.VERBOSE,
)
# These are labels inside a function of x86's entry code, which goes on behind them.
_INNER_LABEL = re.compile(
    r"entry_SYS\w+_(stack|after_hwframe|end) | syscall_return_via_sysret | native_irq_return_\w+"
    r"| (swapgs_)?restore_regs_and_return_to_\w+ | early_xen_iret_patch | asm_fred_exit_user"
    r"| \.\w+ | (nested|first|repeat|end_repeat)_nmi(_out)? | nmi_(swapgs|restore|no_fsgsbase)",
    re.VERBOSE,
)
# So is the thunk of each register, where the kernel has them in an array.
_THUNK = re.compile(r"(__x86_indirect_\w*thunk)_r\w+")


@dataclass(frozen=True)
class Loaded:
    """What an ELF file puts into memory.  end is the address behind its last variable."""

    arch: str
    segments: list[Segment]
    end: int
    has_symbols: bool
    has_pvh_entry: bool


def read(data: bytes) -> Loaded:
    """Read a vmlinux."""
    # A run of a built kernel does without pyelftools.
    from elftools.common.exceptions import ELFError
    from elftools.elf.elffile import ELFFile

    try:
        elf = ELFFile(io.BytesIO(data))
        headers = [segment.header for segment in elf.iter_segments()]
        has_symbols = any(section["sh_type"] == "SHT_SYMTAB" for section in elf.iter_sections())
    except (ELFError, ValueError, OverflowError, struct.error) as error:
        raise BadImage(f"is damaged or cut short: {error}") from None

    def contents(kind: str) -> Iterator[Segment]:
        for header in headers:
            if header.p_type == kind and header.p_filesz:
                found = data[header.p_offset : header.p_offset + header.p_filesz]
                if len(found) < header.p_filesz:
                    raise BadImage("is cut short: a part of its code is missing")
                yield Segment(header.p_vaddr, found)

    segments = list(contents("PT_LOAD"))
    if not any(b"Linux version " in segment.data for segment in segments):
        raise BadImage("is no kernel, but a program, a module or a file of debug information")
    arch = _ARCHES.get(elf["e_machine"])
    if arch is None or elf.elfclass != 64 or not elf.little_endian:
        machine = elf.get_machine_arch()
        raise ForeignImage(f"is a kernel for {machine}; xperf-lab boots x86_64 and arm64")
    end = max(header.p_vaddr + header.p_memsz for header in headers if header.p_type == "PT_LOAD")
    has_pvh_entry = any(_PVH_NOTE.search(notes.data) for notes in contents("PT_NOTE"))
    return Loaded(arch, segments, end, has_symbols, has_pvh_entry)


def write(arch: str, segments: Sequence[Segment], symbols: Sequence[Symbol]) -> bytes:
    """Return a vmlinux that trace/elf.py, gdb and objdump can read."""
    known = {symbol.name: symbol.address for symbol in symbols}
    parts = sorted(_cut(segments, known["_stext"], known["_etext"]))
    table, strings = _symbol_table(symbols, [part.address for part in parts])
    names = b"\0.text\0.data\0.symtab\0.strtab\0.shstrtab\0"

    body = bytearray(_HEADER.size + len(parts) * _PROGRAM_HEADER.size)
    sections = [bytes(_SECTION_HEADER.size)]

    def add(name: bytes, kind: int, data: bytes, flags: int = 0, address: int = 0) -> int:
        body.extend(bytes(-len(body) % 8))
        offset = len(body)
        # The symbols' names are in the next section, and only the first symbol is local.
        link, info, row = (len(sections) + 1, 1, _SYMBOL.size) if kind == _SYMTAB else (0, 0, 0)
        place = (names.index(name), kind, flags, address, offset, len(data))
        sections.append(_SECTION_HEADER.pack(*place, link, info, 1, row))
        body.extend(data)
        return offset

    for number, (address, data) in enumerate(parts):
        if address == known["_stext"]:
            offset = add(b".text", _PROGBITS, data, _ALLOCATED | _EXECUTABLE, address)
        else:
            offset = add(b".data", _PROGBITS, data, _ALLOCATED, address)
        row = _HEADER.size + number * _PROGRAM_HEADER.size
        _PROGRAM_HEADER.pack_into(
            body, row, 1, 5, offset, address, address, len(data), len(data), 1
        )
    add(b".symtab", _SYMTAB, table)
    add(b".strtab", _STRTAB, strings)
    add(b".shstrtab", _STRTAB, names)
    body.extend(bytes(-len(body) % 8))
    _HEADER.pack_into(
        body, 0, b"\x7fELF\2\1\1", 2, _MACHINES[arch], 1, known["_stext"], _HEADER.size, len(body),
        0, _HEADER.size, _PROGRAM_HEADER.size, len(parts), _SECTION_HEADER.size, len(sections),
        len(sections) - 1,
    )  # fmt: skip
    return b"".join([body, *sections])


def _cut(segments: Sequence[Segment], *addresses: int) -> Iterator[Segment]:
    """Yield the segments, in parts that begin at these addresses."""
    for start, data in segments:
        inside = (address - start for address in addresses if 0 < address - start < len(data))
        for first, last in pairwise((0, *inside, len(data))):
            yield Segment(start + first, data[first:last])


def _inner_labels(names: set[str]) -> set[str]:
    thunks = filter(None, map(_THUNK.fullmatch, names))
    in_arrays = {thunk[0] for thunk in thunks if f"{thunk[1]}_array" in names}
    return in_arrays | set(filter(_INNER_LABEL.fullmatch, names))


def _symbol_table(symbols: Sequence[Symbol], sections: Sequence[int]) -> tuple[bytes, bytes]:
    """Return the contents of .symtab and .strtab, given the address of each section."""
    inner = _inner_labels({symbol.name for symbol in symbols})
    starts = sorted({symbol.address for symbol in symbols if symbol.name not in inner})
    # Per-CPU variables may lie at low addresses, and the last of them is not half of memory.
    sizes = {start: end - start for start, end in pairwise(starts) if end - start < 1 << 32}
    rows, strings = [bytes(_SYMBOL.size)], bytearray(1)
    for address, kind, name in symbols:
        if name in inner or _BOUNDARY.fullmatch(name):
            what, size = _NOTYPE, 0
        else:
            what, size = _FUNC if kind in "tTwW" else _OBJECT, sizes.get(address, 0)
        section = max(bisect_right(sections, address), 1)
        rows.append(_SYMBOL.pack(len(strings), _GLOBAL | what, 0, section, address, size))
        strings += name.encode("latin-1") + b"\0"
    return b"".join(rows), bytes(strings)
