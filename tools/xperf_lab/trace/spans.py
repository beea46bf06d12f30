# SPDX-License-Identifier: GPL-2.0
"""Cuts one stay in the kernel into spans: at the stamps if it has them, else at symbols."""

import re
from collections.abc import Sequence
from itertools import pairwise

from xperf_lab.errors import FailedError
from xperf_lab.trace.decode import COPY, Decoded
from xperf_lab.trace.isa import Isa

# The parts of the two ways, by their number.  Several come only with --detail.
_ENTRY = {
    1: ("entry",),
    2: ("entry.asm", "entry.c"),
    3: ("entry.pagetable", "entry.asm", "entry.c"),
    4: ("entry.asm", "entry.pagetable", "entry.asm", "entry.c"),
}
_EXIT_PARTS = {
    1: ("exit",),
    2: ("exit.c", "exit.asm"),
    4: ("exit.c", "exit.asm", "exit.pagetable", "exit.asm"),
}
_UNSTAMPED = ("entry", "handler", "exit")
# The two that stamp the span "asleep".
SLEEP, WAKE = "xperf_fall_asleep", "xperf_wake_up"
ASLEEP = "asleep"

# The first of these to run is the handler. Some are there for when the compiler has
# inlined the one that calls them.
HANDLER = re.compile(
    r"""(x64_sys_call | __x64_sys_\w+ | __arm64_sys_\w+ | do_ni_syscall | sys_ni_syscall
    | handle_page_fault | do_user_addr_fault | do_mem_abort | handle_mm_fault
    | handle_invalid_op | do_error_trap | do_int3_user | do_el0_undef | do_undefinstr
    | __sysvec_\w+ | do_interrupt_handler
    )(\.|$)""",
    re.VERBOSE,
)
# x86's exceptions call this, and have their handler inline from its return on.
ENTRY_WORK = "irqentry_enter"
# Where the exit starts at the latest, in a crossing that calls no handler.
EXIT = re.compile(r"\w*exit_to_user\w*|irqentry_exit|error_return|ret_to_user")


def label(stay: Sequence[Decoded], isa: Isa) -> tuple[list[str], bool]:
    """Name the span of each instruction of a stay, and say whether that was by stamps."""
    sleeps = _sleeps(stay, isa)
    awake = list(stay)
    for sleep in reversed(sleeps):
        del awake[sleep.start : sleep.stop]
    stamps = stamps_in(awake, isa)
    names = by_stamps(awake, *stamps) if stamps else by_symbols(awake, isa)
    for sleep in sleeps:
        names[sleep.start : sleep.start] = [ASLEEP] * len(sleep)
    return names, bool(stamps)


def _sleeps(stay: Sequence[Decoded], isa: Isa) -> list[range]:
    """Return what the stamps leave out because the probe slept."""
    sleeps, start = [], None
    for place, step in enumerate(stay):
        if step.symbol in (SLEEP, WAKE) and isa.counter_read.match(step.text):
            if step.symbol == SLEEP:
                start = place
            elif start is not None:
                sleeps.append(range(start, place))
                start = None
    return sleeps


def stamps_in(stay: Sequence[Decoded], isa: Isa) -> tuple[list[int], list[int]] | None:
    """Return the places of the stamps before the copy and after it, if the stay was stamped.

    The kernel reads the counter for its clocks too, so only reads that are marked as ours count.
    """
    ours = [(place, step) for place, step in enumerate(stay) if step.own and not step.in_point]
    copy = [place for place, step in ours if step.symbol.startswith(COPY)]
    if not copy:
        return None
    reads = [p for p, step in ours if isa.counter_read.match(step.text) and step.symbol != WAKE]
    before = [place for place in reads if place < copy[0]]
    after = [place for place in reads if place > copy[-1]]
    if len(before) - 2 not in _ENTRY or len(after) - 1 not in _EXIT_PARTS:
        found = ", ".join(step.symbol for step in stay if isa.counter_read.match(step.text))
        raise FailedError(
            "the crossing does not have the five stamps of the series: "
            f"it reads the counter in {found}. Trace it with --no-stamps"
        )
    return before, after


def by_stamps(stay: Sequence[Decoded], before: list[int], after: list[int]) -> list[str]:
    """Name each instruction's span. A span starts with its opening counter read."""
    names = ["u2k", *_ENTRY[len(before) - 2], "handler", "instrument", *_EXIT_PARTS[len(after) - 1]]
    return _label([*names, "k2u"], before + after, len(stay))


def by_symbols(stay: Sequence[Decoded], isa: Isa) -> list[str]:
    """Name each instruction's span. The handler lasts from its call until it has returned."""
    # Counting calls and returns would not do: retpolines and thunks unbalance them.
    returns: list[int] = []
    after_entry = None
    for start, step in enumerate(stay):
        if step.address in returns:
            del returns[returns.index(step.address) :]
        inline = step.address == after_entry
        if inline or HANDLER.match(step.symbol):
            ends = (
                place
                for place in range(start, len(stay))
                if stay[place].address in returns or (inline and EXIT.match(stay[place].symbol))
            )
            return _label(_UNSTAMPED, (start, next(ends, len(stay))), len(stay))
        if EXIT.match(step.symbol):
            return _label(_UNSTAMPED, (start, start), len(stay))
        if (step.symbol, step.offset) == (ENTRY_WORK, 0) and returns:
            after_entry = returns[-1]
        if isa.call.match(step.text):
            returns.append(step.address + step.size)
    return ["kernel"] * len(stay)


def _label(names: Sequence[str], cuts: Sequence[int], length: int) -> list[str]:
    labels: list[str] = []
    for name, (start, end) in zip(names, pairwise((0, *cuts, length)), strict=True):
        labels += [name] * (end - start)
    return labels
