# SPDX-License-Identifier: GPL-2.0
"""What tracing knows about each instruction set. All patterns match an instruction's text."""

import re
from dataclasses import dataclass

_TABLES = "switches page tables"
_SYSTEM = "writes a system register"
_BARRIER = "barrier"
_TLB = "invalidates TLB entries"
_RETURN = "returns to user mode"
_COUNTER = "reads the counter"
_ATOMIC = "atomic"


@dataclass(frozen=True)
class Isa:
    """One instruction set.

    pc_offset: where the program counter lies in gdb's "g" reply.
    counted_entry: ways into the kernel that exact mode counts. A store that faults is not one.
    addresses: what changes when code or data merely moves, and its replacement.
    costly: instructions that cost far more than one, and why. The first match counts.
    """

    pc_offset: int
    longest: int
    call: re.Pattern[str]
    counter_read: re.Pattern[str]
    counted_entry: re.Pattern[str]
    addresses: tuple[tuple[re.Pattern[str], str], ...]
    costly: tuple[tuple[re.Pattern[str], str], ...]

    def cost(self, text: str) -> str | None:
        """Say why an instruction is costly, or return None for an ordinary one."""
        return next((why for pattern, why in self.costly if pattern.match(text)), None)

    def normalise(self, text: str) -> str:
        """Remove from an instruction what depends on where things were linked."""
        for pattern, replacement in self.addresses:
            text = pattern.sub(replacement, text)
        return text


def _table(*rows: tuple[str, str]) -> tuple[tuple[re.Pattern[str], str], ...]:
    return tuple((re.compile(pattern), value) for pattern, value in rows)


# The offset in <symbol+0x1c>, and the number that gcc gives a clone or a static variable.
_SYMBOLS = ((r"\+0x[0-9a-f]+>", ">"), (r"\.\d+>", ">"))

_X86_COUNTER = r"rdtscp?$"
_ARM64_COUNTER = r"mrs \w+, (cntvct|cntvctss|pmccntr)_el0$"

ISAS = {
    "x86_64": Isa(
        pc_offset=16 * 8,
        longest=15,
        call=re.compile(r"(notrack )?callq? "),
        counter_read=re.compile(_X86_COUNTER),
        counted_entry=re.compile("syscall|ud2"),
        addresses=_table(*_SYMBOLS, (r"0xffff[0-9a-f]{12}", "ADDRESS")),
        costly=_table(
            (r"movq? %\w+, %cr3$", _TABLES),
            (r"movq? %\w+, %[cd]r\d+$", _SYSTEM),
            (r"verw", "clears CPU buffers"),
            (r"wrmsr", "writes an MSR"),
            (r"rdmsr", "reads an MSR"),
            (r"[lms]fence|serialize|cpuid", _BARRIER),
            (r"invlpg|invpcid", _TLB),
            (r"sysret|iret|eretu", _RETURN),
            (r"lock |xchg\w* .*[(<]", _ATOMIC),
            (r"rep", "string operation"),
            (r"xsave|xrstor|fxsave|fxrstor", "moves FPU state"),
            (r"rdrand|rdseed", "hardware random number"),
            (_X86_COUNTER, _COUNTER),
        ),
    ),
    "arm64": Isa(
        pc_offset=32 * 8,
        longest=4,
        call=re.compile(r"bl(r\w*)? "),
        counter_read=re.compile(_ARM64_COUNTER),
        counted_entry=re.compile("svc|udf"),
        addresses=_table(*_SYMBOLS, (r"^(adrp \w+), .*", r"\1, PAGE")),
        costly=_table(
            (r"msr ttbr[01]_el1", _TABLES),
            (r"msr (sctlr|tcr|vbar|mdscr|cpacr|contextidr|ap\w+key\w+)_el1|msr ssbs", _SYSTEM),
            (r"(isb|dsb|dmb|sb|ssbb|pssbb)\b", _BARRIER),
            (r"clrbhb|hint #(0x16|22)$", "clears branch history"),
            (r"(hvc|smc) ", "calls firmware"),
            (r"tlbi ", _TLB),
            (r"(dc|ic) ", "cache operation"),
            (r"eret", _RETURN),
            (r"cas|swp|(ld|st)(add|clr|set|eor)|stl?x[rp]", _ATOMIC),
            (_ARM64_COUNTER, _COUNTER),
        ),
    ),
}
