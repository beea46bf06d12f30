# SPDX-License-Identifier: GPL-2.0
"""The instructions that differ between two traces, as the hunks of a diff."""

from collections.abc import Iterator, Sequence

from xperf_lab.results.text import number, plural, printable
from xperf_lab.trace import listing
from xperf_lab.trace.align import Pair
from xperf_lab.trace.change import Change

_CONTEXT = 2


def render(change: Change) -> str:
    """Show each run of instructions that came or went.  The hunks add up to the change."""
    blocks = ["\n".join(_hunk(change, hunk)) for hunk in _hunks(change.pairs)]
    notes = [] if blocks else [printable(f"{change.probe}: no instruction was added or removed.")]
    if others := sum(pair.operands_differ and not pair.delta for pair in change.pairs):
        notes.append(f"{plural(others, 'instruction')} changed in operands only (~).")
    if notes:
        blocks.append("\n".join(notes))
    return "\n\n".join(blocks)


def _hunks(pairs: Sequence[Pair]) -> Iterator[Sequence[Pair]]:
    """Group the changed pairs, with their context."""
    start = end = 0
    for place, pair in enumerate(pairs):
        if pair.delta:
            if place - _CONTEXT > end:
                if end:
                    yield pairs[start:end]
                start = place - _CONTEXT
            end = place + 1 + _CONTEXT
    if end:
        yield pairs[start:end]


def _hunk(change: Change, pairs: Sequence[Pair]) -> list[str]:
    spans = ", ".join(dict.fromkeys(pair.line.instruction.span for pair in pairs if pair.delta))
    delta = number(sum(pair.delta for pair in pairs), sign=True)
    rows = []
    for pair in pairs:
        before, after = pair.times
        turns = f"{before}x->{after}x" if pair.delta and not pair.alone else None
        rows.append([_mark(pair), *listing.cells(change.arch, pair.line, turns)])
    return [printable(f"@@ {change.probe} {spans}: {delta}"), *listing.columns(rows)]


def _mark(pair: Pair) -> str:
    if pair.delta:
        return "+" if pair.delta > 0 else "-"
    return "~" if pair.operands_differ else " "
