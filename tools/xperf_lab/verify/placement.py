# SPDX-License-Identifier: GPL-2.0
"""What a trace says about where the hooks are."""

import re
from collections.abc import Iterator

from xperf_lab.results import costly
from xperf_lab.trace.isa import ISAS
from xperf_lab.trace.model import Instruction, Trace

# All that the kernel must do before it can save a register, and after it has restored the last.
_OUTSIDE = {
    "u2k": re.compile(r"endbr64|swapgs|msr tpidrro_el0"),
    "k2u": re.compile(r"sysret|iret|testb|jne|jmp|eret"),
}
_MASKS_INTERRUPTS = re.compile(r"cli|sti|msr daif")


def _named(trace: Trace, step: Instruction) -> str:
    return f"{trace.probe}: `{step.text}` at {step.symbol}+{step.offset:#x} lies in {step.span}"


def edges(trace: Trace) -> Iterator[str]:
    """Yield the first of the kernel's own instructions that each outer stamp fails to enclose."""
    for span, allowed in _OUTSIDE.items():
        stray = [step for step in trace.within(span) if step.net and not allowed.match(step.text)]
        yield from (_named(trace, step) for step in stray[:1])


def handler(trace: Trace) -> Iterator[str]:
    """Entry and exit work turn interrupts on and off; the handler of a null probe does not."""
    masking = [step for step in trace.within("handler") if _MASKS_INTERRUPTS.match(step.text)]
    yield from (_named(trace, step) for step in masking[:1])


def switches(trace: Trace) -> list[Instruction]:
    """Return the instructions that switch page tables."""
    return [s for s in trace.instructions if ISAS[trace.arch].cost(s.text) == costly.TABLES]


def finer_stamps(trace: Trace) -> Iterator[str]:
    """With --detail, each switch must lie between the two stamps that are meant for it."""
    yield from (_named(trace, s) for s in switches(trace) if not s.span.endswith(".pagetable"))
