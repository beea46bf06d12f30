# SPDX-License-Identifier: GPL-2.0
"""Turns executed addresses and bytes into named instructions, with symbols for operands."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache

import capstone

from xperf_lab.trace.elf import Image
from xperf_lab.trace.isa import ISAS
from xperf_lab.trace.locate import Locator, slide_of
from xperf_lab.trace.model import UNKNOWN_SYMBOL

_WORD = (1 << 64) - 1
_NUMBER = r"-?(?:0x[0-9a-f]+|\d+)"

# Instructions that the entry code uses and Capstone may not know.  Debian 12 has version 4.
_NEWER = {
    b"\x0f\x01\xc6": "wrmsrns",
    b"\x0f\x01\xe8": "serialize",
    b"\x0f\x01\xef": "wrpkru",
    b"\xf3\x0f\x01\xca": "eretu",
}
# The mask and the bits of arm64's LDADD and its kin, SWP, CAS and CASP.
_ATOMICS = (
    (0x3F208C00, 0x38200000),
    (0x3F20FC00, 0x38208000),
    (0x3FA07C00, 0x08A07C00),
    (0xBFA07C00, 0x08207C00),
)

# The function that runs between the two stamps of the span "instrument".
COPY = "xperf_copy_record"
# With call depth tracking, a function's first instructions lie in the padding that aligns it.
_PADDING = 16

# The thunks against Indirect Target Selection.  Those that boot allocates have no symbol.
_THUNK = re.compile(r"its_return_thunk|__x86_indirect_its_thunk_\w+")
_UNNAMED_THUNK = re.compile(r"jmpq? \*%\w+$")


@dataclass(frozen=True, eq=False)
class Decoded:
    """One executed instruction.  address is where it was linked; see Instruction for the rest."""

    address: int
    size: int
    symbol: str
    offset: int
    text: str
    own: bool = False
    placed: bool = False
    point: str | None = None
    # It is one of the instructions of a point.
    in_point: bool = False


@cache
def _disassembler(arch: str) -> capstone.Cs:
    if arch == "arm64":
        return capstone.Cs(capstone.CS_ARCH_ARM64, capstone.CS_MODE_ARM)
    disassembler = capstone.Cs(capstone.CS_ARCH_X86, capstone.CS_MODE_64)
    disassembler.syntax = capstone.CS_OPT_SYNTAX_ATT
    return disassembler


def disassemble(arch: str, address: int, code: bytes) -> tuple[int, str]:
    """Return the size and text of the first instruction in code, in the kernel's syntax."""
    for start, text in _NEWER.items():
        if arch == "x86_64" and code.startswith(start):
            return len(start), text
    for _, size, mnemonic, operands in _disassembler(arch).disasm_lite(code, address, 1):
        return size, f"{mnemonic} {operands}".strip()
    if arch == "arm64":
        return 4, _arm64_refused(int.from_bytes(code, "little"))
    return 1, ".byte " + ", ".join(f"{byte:#04x}" for byte in code[:4])


def _arm64_refused(word: int) -> str:
    # Capstone takes get_user()'s LDTR for invalid if it loads into its own base register.
    target, base = word & 31, word >> 5 & 31
    if word & 0x3B200C00 == 0x38000800 and target == base != 31:
        other = (word & ~31 | (target + 1) % 31).to_bytes(4, "little")
        for _, _, mnemonic, operands in _disassembler("arm64").disasm_lite(other, 0, 1):
            return f"{mnemonic} {operands[0]}{target},{operands.partition(',')[2]}"
    if any(word & mask == bits for mask, bits in _ATOMICS):
        return f".inst {word:#010x} // atomic"
    return f".inst {word:#010x}"


def linked_code(arch: str, image: Image, address: int) -> Iterator[tuple[int, int, str]]:
    """Yield the address, size and text of each instruction of a file, from an address on."""
    while code := image.code(address, ISAS[arch].longest):
        size, text = disassemble(arch, address, code)
        yield address, size, text
        address += size


def guess_slide(arch: str, image: Image, path: Sequence[int], code: Mapping[int, bytes]) -> int:
    """Work out from a path how far KASLR has moved the kernel."""
    is_call = {pc: ISAS[arch].call.match(disassemble(arch, pc, code[pc])[1]) for pc in set(path)}
    # With call depth tracking, a call lands in the padding, an instruction or two early.
    calls = (place for place, pc in enumerate(path) if is_call[pc])
    return slide_of(image, (to for place in calls for to in path[place + 1 : place + 4]))


class Decoder:
    """Decodes the paths of one boot.  code is as for Locator."""

    def __init__(self, arch: str, image: Image, code: Mapping[int, bytes], slide: int) -> None:
        self._arch, self._image, self._code = arch, image, code
        self._locator = Locator(image, code, slide)
        self._namer = _Namer(image, self._locator)
        self._plain = cache(lambda pc: (pc, *disassemble(arch, pc, code[pc])))
        self._known: dict[int, Decoded] = {}
        self._thunks: set[int] = set()
        # Each variant exists once, so that long paths take little memory.
        self._variant = cache(replace)

    def decode(self, path: Sequence[int]) -> list[Decoded]:
        """Return the instructions at these addresses of the kernel, which ran in this order."""
        if not self._known.keys() >= set(path):
            self._learn(path)
        decoded: list[Decoded] = []
        own, marks, after_copy = False, self._image.marks, None
        for pc in path:
            step = self._known[pc]
            # The copy can be preempted, and the marks of the scheduler's hooks must not end it.
            if step.address == after_copy:
                after_copy = None
            elif own and after_copy is None and step.symbol.startswith(COPY):
                after_copy = decoded[-1].address + decoded[-1].size
            if after_copy is None:
                own = marks.get(step.address, own)
            if own:
                step = self._variant(step, own=True)
            if pc in self._thunks and decoded:
                decoded[-1], step = self._through_thunk(decoded[-1], step)
            decoded.append(step)
        return decoded

    def _through_thunk(self, caller: Decoded, thunk: Decoded) -> tuple[Decoded, Decoded]:
        """Make a pair count as it would elsewhere in the cache line, where it needs no thunk.

        There the thunk's instruction stands in the place of the jump.  A call stays as many
        instructions, since a NOP then follows it.
        """
        if not (caller.own or ISAS[self._arch].call.match(caller.text)):
            caller = self._variant(caller, placed=True)
        place = {"address": caller.address, "symbol": caller.symbol, "offset": caller.offset}
        return caller, self._variant(thunk, **place)

    def _learn(self, path: Sequence[int]) -> None:
        steps = list(map(self._plain, path))
        if self._arch == "arm64":
            texts = _arm64_texts(steps, self._namer.name)
        else:
            steps = [step for step in dict.fromkeys(steps) if step[0] not in self._known]
            texts = _x86_texts(steps, self._namer)
        for (pc, size, _), text in zip(steps, texts, strict=True):
            if pc not in self._known:
                self._known[pc] = self._named(pc, size, text)

    def _named(self, pc: int, size: int, text: str) -> Decoded:
        address = self._locator.linked(pc)
        symbol = self._image.find(address) or self._image.find(address + -address % _PADDING)
        name, start = (symbol.name, symbol.start) if symbol else (UNKNOWN_SYMBOL, address & ~0xFFF)
        if _THUNK.fullmatch(name) if symbol else _UNNAMED_THUNK.match(text):
            self._thunks.add(pc)
        step = Decoded(address, size, name, address - start, text)
        for point in self._image.points:
            if point.begin <= address < point.end:
                stamp = point.name if address == point.read else None
                return replace(step, own=True, point=stamp, in_point=True)
        return step


class _Namer:
    """Writes an address as <symbol+offset>, where it has a symbol."""

    def __init__(self, image: Image, locator: Locator) -> None:
        self._image, self._locator = image, locator

    def name(self, address: int) -> str | None:
        return self._linked(self._locator.linked(address)) if address >> 63 else None

    def per_cpu(self, offset: int) -> str | None:
        # Until Linux 6.15, x86 links per-CPU variables from address 0, and KASLR leaves them.
        if offset < self._image.addresses.get("__per_cpu_end", 0) < 1 << 32:
            return self._linked(offset)
        return self.name(offset)

    def _linked(self, address: int) -> str | None:
        symbol = self._image.find(address)
        if symbol is None:
            return None
        offset = address - symbol.start
        return f"<{symbol.name}+{offset:#x}>" if offset else f"<{symbol.name}>"


_Step = tuple[int, int, str]
_X86_OPERAND = re.compile(rf"(?<![\w%])(%gs:)?({_NUMBER})(\(%rip\))?")


def _x86_texts(steps: Sequence[_Step], namer: _Namer) -> Iterator[str]:
    def named(pc: int, size: int, text: str) -> str:
        def operand(match: re.Match[str]) -> str:
            segment, number, relative = match.groups("")
            address = (int(number, 0) + (pc + size if relative else 0)) & _WORD
            name = namer.per_cpu(address) if segment else namer.name(address)
            if name is None and relative:
                name = f"{address:#x}"
            if name is None and address >> 63 and number.isdecimal():
                name = f"{address - _WORD - 1:#x}"  # Capstone writes -38 with twenty digits
            return segment + name + relative if name else match[0]

        return _X86_OPERAND.sub(operand, text)

    return (named(*step) for step in steps)


_ARM64_PAGE = re.compile(r"adrp (\w+), #(0x[0-9a-f]+)$")
_ARM64_LOW = re.compile(rf"(add \w+, |.*\[)(x\d+)(?:, #({_NUMBER}))?(\]?)$")
_ARM64_TARGET = re.compile(r"#(0xffff[0-9a-f]{12})$")
_ARM64_WRITES = re.compile(r"(?!st|cb|tb|cmp|cmn|tst|ccm|b)\w+ [xw](\d+)")


def _arm64_texts(steps: Sequence[_Step], name: Callable[[int], str | None]) -> Iterator[str]:
    """Name branch targets, and the variables that adrp and a later instruction address."""
    pages: dict[str, int] = {}
    for _, _, plain in steps:
        text = plain
        if page := _ARM64_PAGE.match(plain):
            pages[page[1]] = int(page[2], 16)
            yield text
            continue
        if (low := _ARM64_LOW.match(plain)) and low[2] in pages:
            if variable := name(pages[low[2]] + int(low[3] or "0", 0)):
                text = f"{low[1]}{low[2]}, :lo12:{variable}{low[4]}"
        elif target := _ARM64_TARGET.search(plain):
            text = plain[: target.start()] + (name(int(target[1], 16)) or target[0])
        if written := _ARM64_WRITES.match(plain):
            pages.pop(f"x{written[1]}", None)
        if pair := re.match(r"ldp \w+, [xw](\d+)", plain):
            pages.pop(f"x{pair[1]}", None)
        yield text
