# SPDX-License-Identifier: GPL-2.0
"""Cuts one stay in the kernel into spans: at the stamps if it has them, else at symbols."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

from xperf_lab.errors import FailedError
from xperf_lab.trace.decode import Decoded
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
# The function that runs between the two stamps of the span "instrument".
_COPY = "xperf_copy_record"
# The two that stamp the span "asleep".
SLEEP, WAKE = "xperf_fall_asleep", "xperf_wake_up"

# The first of these to run is the handler. Some are there for when the compiler has
# inlined the one that calls them.
_HANDLER = re.compile(
    r"""(x64_sys_call | __x64_sys_\w+ | __arm64_sys_\w+ | do_ni_syscall | sys_ni_syscall
    | handle_page_fault | do_user_addr_fault | do_mem_abort | handle_mm_fault
    | handle_invalid_op | do_error_trap | do_int3_user | do_el0_undef | do_undefinstr
    | __sysvec_\w+ | do_interrupt_handler
    )(\.|$)""",
    re.VERBOSE,
)
# Where the exit starts at the latest, in a crossing that calls no handler.
_EXIT = re.compile(r"\w*exit_to_user\w*|irqentry_exit|error_return|ret_to_user")


def awake(path: Iterable[Decoded | None], isa: Isa) -> Iterator[Decoded | None]:
    """Leave out what ran while the probe slept, as the stamps do.  None stands for user mode."""
    asleep = False
    for step in path:
        if step and step.symbol in (SLEEP, WAKE) and isa.counter_read.match(step.text):
            asleep = step.symbol == SLEEP
        if not asleep:
            yield step


def stamps_in(stay: Sequence[Decoded], isa: Isa) -> tuple[list[int], list[int]] | None:
    """Return the places of the stamps before the copy and after it, if the stay was stamped.

    The kernel reads the counter for its clocks too, so only reads that are marked as ours count.
    """
    reads = [place for place, step in enumerate(stay) if isa.counter_read.match(step.text)]
    reads = [place for place in reads if stay[place].symbol != WAKE]
    copy = [place for place, step in enumerate(stay) if step.symbol.startswith(_COPY)]
    if not copy:
        return None
    before = [place for place in reads if stay[place].own and place < copy[0]]
    after = [place for place in reads if stay[place].own and place > copy[-1]]
    if len(before) - 2 not in _ENTRY or len(after) - 1 not in _EXIT_PARTS:
        found = ", ".join(stay[place].symbol for place in reads)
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
    returns: set[int] = set()
    for start, step in enumerate(stay):
        if _HANDLER.match(step.symbol):
            later = range(start, len(stay))
            end = next((place for place in later if stay[place].address in returns), len(stay))
            return _label(_UNSTAMPED, (start, end), len(stay))
        if _EXIT.match(step.symbol):
            return _label(_UNSTAMPED, (start, start), len(stay))
        returns.discard(step.address)
        if isa.call.match(step.text):
            returns.add(step.address + step.size)
    return ["kernel"] * len(stay)


def _label(names: Sequence[str], cuts: Sequence[int], length: int) -> list[str]:
    bounds = pairwise((0, *cuts, length))
    return [
        name for name, (start, end) in zip(names, bounds, strict=True) for _ in range(start, end)
    ]
