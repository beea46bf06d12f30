# SPDX-License-Identifier: GPL-2.0
"""What tracing knows about each instruction set. All patterns match an instruction's text."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property

from xperf_lab.results import costly


@dataclass(frozen=True)
class Isa:
    """One instruction set.

    longest: the most bytes that an instruction takes.
    counted_entry: ways into the kernel that exact mode counts. A store that faults is not one.
    addresses: what changes when code or data merely moves, and its replacement.
    costly: instructions that cost far more than one, and their class. The first match counts.
    """

    longest: int
    call: re.Pattern[str]
    counter_read: re.Pattern[str]
    counted_entry: re.Pattern[str]
    addresses: tuple[tuple[re.Pattern[str], str], ...]
    costly: tuple[tuple[re.Pattern[str], str], ...]

    @cached_property
    def cost(self) -> Callable[[str], str | None]:
        """The function that gives a costly instruction's class, and None for an ordinary one."""
        return cache(
            lambda text: next((why for pattern, why in self.costly if pattern.match(text)), None)
        )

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
        longest=15,
        call=re.compile(r"(notrack )?callq? "),
        counter_read=re.compile(_X86_COUNTER),
        counted_entry=re.compile("syscall|ud2|call"),
        addresses=_table(*_SYMBOLS, (r"0xffff[0-9a-f]{12}", "ADDRESS")),
        costly=_table(
            (r"movq? %\w+, %cr3$", costly.TABLES),
            (r"movq? %\w+, %[cd]r\d+$|wrpkru|wr[fg]sbase", costly.SYSTEM),
            (r"verw", costly.BUFFERS),
            (r"wrmsr", costly.MSR_WRITE),
            (r"rdmsr", costly.MSR_READ),
            (r"[lms]fence|serialize|cpuid", costly.BARRIER),
            (r"invlpg|invpcid", costly.TLB),
            (r"sysret|iret|eretu", costly.RETURN),
            # With one CPU, the kernel turns each LOCK prefix into DS.
            (r"(?!call|j|notrack|rep|movs|cmps|lods)\w+ .*%ds:", costly.ATOMIC),
            (r"lock |xchg\w* .*[(<]", costly.ATOMIC),
            (r"(notrack )?(call|jmp)q? \*", costly.INDIRECT),
            # Each register's thunk starts at a multiple of 32, and has a call within itself.
            (r"(call|j)\w* <\w*indirect_(?!its_)\w*thunk\w*(\+\w+0)?>", costly.INDIRECT_THUNK),
            (r"j\w+ <\w*return_thunk>", costly.RETURN_THUNK),
            (r"callq? <clear_bhb_loop>", costly.HISTORY),
            (r"vmm?call", costly.FIRMWARE),
            (r"clflush|clwb|wbinvd", costly.CACHE),
            (r"stac|clac", costly.USER_ACCESS),
            (r"popf", costly.FLAGS),
            (r"i?div[bwlq]? ", costly.DIVISION),
            (r"rep\w* (movs|stos|cmps|scas|lods|ins|outs)", costly.STRING),
            (r"xsave|xrstor|fxsave|fxrstor", costly.FPU),
            (r"rdrand|rdseed", costly.RANDOM),
            (_X86_COUNTER, costly.COUNTER),
        ),
    ),
    "arm64": Isa(
        longest=4,
        call=re.compile(r"bl(r\w*)? "),
        counter_read=re.compile(_ARM64_COUNTER),
        counted_entry=re.compile("svc|udf|bl "),
        addresses=_table(*_SYMBOLS, (r"^(adrp \w+), .*", r"\1, PAGE")),
        costly=_table(
            (r"msr ttbr[01]_el1", costly.TABLES),
            (
                r"msr (sctlr|tcr|vbar|mdscr|cpacr|contextidr|ap\w+key\w+)_el1|msr ssbs",
                costly.SYSTEM,
            ),
            (r"(isb|dsb|dmb|sb|ssbb|pssbb|csdb)\b", costly.BARRIER),
            # Capstone 4's words for pointer keys and SSBS, CSDB and SB, DC, and LSE.
            (r"msr s3_0_c2_c[123]_\d,|\.inst 0xd5034[01]3f", costly.SYSTEM),
            (r"hint #0x14$|msr s3_3_c3_c0_7,", costly.BARRIER),
            (r"sys #3, c7, c(4|1[23]),", costly.CACHE),
            (r"\.inst \w+ // atomic", costly.ATOMIC),
            (r"clrbhb|hint #(0x16|22)$", costly.HISTORY),
            (r"(hvc|smc) ", costly.FIRMWARE),
            (r"bl?r(a[ab]z?)? ", costly.INDIRECT),
            (r"pac[id][ab]|aut[id][ab]|reta[ab]|hint #(0x1[9d]|25|29)$", costly.POINTER_AUTH),
            (r"msr pan", costly.USER_ACCESS),
            (r"[su]div ", costly.DIVISION),
            (r"tlbi ", costly.TLB),
            (r"(dc|ic) ", costly.CACHE),
            (r"eret", costly.RETURN),
            (r"cas|swp|(ld|st)(add|clr|set|eor)|stl?x[rp]", costly.ATOMIC),
            (_ARM64_COUNTER, costly.COUNTER),
        ),
    ),
}
