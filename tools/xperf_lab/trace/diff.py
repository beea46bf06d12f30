# SPDX-License-Identifier: GPL-2.0
"""What changed between two traces: by span, by function and instruction by instruction."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from xperf_lab.compare.output import class_table, price_of
from xperf_lab.compare.prices import Prices
from xperf_lab.errors import UsageError
from xperf_lab.results.model import EXACT, ordered_spans
from xperf_lab.results.text import MISSING, number, plural, printable, table
from xperf_lab.results.text import listing as named
from xperf_lab.trace import listing
from xperf_lab.trace.align import Pair, align, function_of
from xperf_lab.trace.isa import ISAS
from xperf_lab.trace.model import Trace
from xperf_lab.trace.store import load_all

_CONTEXT = 2

_Counts = Mapping[str, int]


def load_pairs(base: Path, new: Path) -> list[tuple[Trace, Trace]]:
    """Read two trace files that can be compared.  Several traces pair up by their probes."""
    before, after = load_all(base), load_all(new)
    if len(before) + len(after) > 2:
        order = [trace.probe for trace in before]
        if sorted(order) != sorted(others := [trace.probe for trace in after]):
            raise UsageError(f"{base} traces {named(order)}, but {new} {named(others)}")
        after.sort(key=lambda trace: order.index(trace.probe))
    for one, other in (pairs := list(zip(before, after, strict=True))):
        if one.arch != other.arch:
            raise UsageError(
                f"{base} is a trace of {one.arch} and {new} of {other.arch}: "
                "their instructions cannot be compared"
            )
    return pairs


def render(base: Trace, new: Trace, prices: Prices | None = None) -> str:
    """Show what differs in the setting, the change per span, and then the instructions."""
    blocks = []
    if differences := _differences(base, new):
        cells = [[key, before or MISSING, after or MISSING] for key, before, after in differences]
        blocks.append(table([["differs", "base", "new"], *cells], left=(0, 1, 2)))
    rows = _spans(base, new)
    if is_net := bool(base.own() and new.own()):
        kept = (row for row in rows if row[0] != "instrument")
        rows = [(span, a and base.net(span), b and new.net(span)) for span, a, b in kept]
    blocks.append(_table("span, net" if is_net else "span", rows))
    return "\n\n".join(map("\n".join, blocks)) + "\n\n" + render_instructions(base, new, prices)


def render_instructions(base: Trace, new: Trace, prices: Prices | None = None) -> str:
    """Show the aligned diff, and the functions and costly instructions whose counts changed."""
    pairs = align(base, new)
    blocks = [_hunk(base.arch, hunk) for hunk in _hunks(pairs)]
    if functions := _changed(_by_function(base), _by_function(new)):
        blocks.append(_table("function", functions))
    if costly := _changed(base.costly(), new.costly()):
        blocks.append(class_table([(row[0], *row) for row in costly], prices))
    notes = [] if blocks else ["No instruction was added or removed."]
    if others := sum(pair.operands_differ and not pair.changed for pair in pairs):
        notes.append(f"{plural(others, 'instruction')} changed in operands only (~); see --json.")
    if any(pair.changed and pair.line.instruction.symbol == "its_return_thunk" for pair in pairs):
        notes.append(
            "Which returns take its_return_thunk depends on where the code lies. "
            "Boot with indirect_target_selection=off to leave that out."
        )
    if base.stamps != new.stamps:
        notes.append("Only one side has stamps, so the two sides' spans start at other places.")
    return "\n\n".join(map("\n".join, [*blocks, [*notes, listing.CAVEAT]])) + "\n"


def to_json(base: Trace, new: Trace, prices: Prices | None = None) -> dict[str, Any]:
    """Return the comparison as JSON-shaped data. Its "rows" are like those for two results."""

    def counts(rows: Sequence[tuple[str, int, int]]) -> list[dict[str, Any]]:
        return [{"name": name, "base": a, "new": b, "delta": b - a} for name, a, b in rows]

    return {
        "rows": [
            _row(f"{new.probe}/{span}", before, after)
            for span, before, after in _spans(base, new)
            if before is not None and after is not None
        ],
        "differences": [{"name": k, "base": a, "new": b} for k, a, b in _differences(base, new)],
        "functions": counts(_changed(_by_function(base), _by_function(new))),
        "costly": [
            row | price_of(row["name"], prices)
            for row in counts(_changed(base.costly(), new.costly()))
        ],
        "changes": [
            _change(base.arch, pair)
            for pair in align(base, new)
            if pair.changed or pair.operands_differ
        ],
    }


def _row(name: str, base: int, new: int) -> dict[str, Any]:
    delta = new - base
    return {
        "name": name,
        "unit": EXACT,
        "base": base,
        "new": new,
        "delta": delta,
        "percent": 100 * delta / base,
        "ci95": [delta, delta],
        "verdict": "slower" if delta > 0 else "faster" if delta < 0 else "same",
    }


def _change(arch: str, pair: Pair) -> dict[str, Any]:
    instruction = pair.line.instruction
    return {
        "symbol": instruction.symbol,
        "offset": instruction.offset,
        "span": instruction.span,
        "source": instruction.source,
        "base_text": pair.base.instruction.text if pair.base else None,
        "new_text": pair.new.instruction.text if pair.new else None,
        "base": pair.times[0],
        "new": pair.times[1],
        "costly": ISAS[arch].cost(instruction.text),
    }


def _differences(base: Trace, new: Trace) -> list[tuple[str, str | None, str | None]]:
    before, after = (
        {"probe": trace.probe, **trace.environment, "stamps": "yes" if trace.stamps else "no"}
        for trace in (base, new)
    )
    return [
        (k, before.get(k), after.get(k))
        for k in {**before, **after}
        if before.get(k) != after.get(k)
    ]


def _spans(base: Trace, new: Trace) -> list[tuple[str, int | None, int | None]]:
    before, after = base.counts(), new.counts()
    return [(span, before.get(span), after.get(span)) for span in ordered_spans([*before, *after])]


def _by_function(trace: Trace) -> Counter[str]:
    return Counter(map(function_of, trace.instructions))


def _changed(base: _Counts, new: _Counts) -> list[tuple[str, int, int]]:
    rows = [(name, base.get(name, 0), new.get(name, 0)) for name in {**base, **new}]
    return sorted((r for r in rows if r[1] != r[2]), key=lambda row: -abs(row[2] - row[1]))


def _table(title: str, rows: Sequence[tuple[str, int | None, int | None]]) -> list[str]:
    body = [
        [name, number(a), number(b), number(None if a is None or b is None else b - a, sign=True)]
        for name, a, b in rows
    ]
    return table([[title, "base", "new", "change"], *body])


def _hunks(pairs: Sequence[Pair]) -> Iterator[Sequence[Pair]]:
    """Group the changed pairs, with their context."""
    start = end = 0
    for place, pair in enumerate(pairs):
        if pair.changed:
            if place - _CONTEXT > end:
                if end:
                    yield pairs[start:end]
                start = place - _CONTEXT
            end = place + 1 + _CONTEXT
    if end:
        yield pairs[start:end]


def _hunk(arch: str, pairs: Sequence[Pair]) -> list[str]:
    spans = dict.fromkeys(pair.line.instruction.span for pair in pairs if pair.changed)
    change = sum(pair.times[1] - pair.times[0] for pair in pairs)
    rows = []
    for pair in pairs:
        before, after = pair.times
        mark = (
            "+"
            if after > before
            else "-"
            if after < before
            else "~"
            if pair.operands_differ
            else " "
        )
        turns = f"{before}x->{after}x" if pair.changed and before and after else None
        rows.append([mark, *listing.cells(arch, pair.line, turns)])
    return [
        printable(f"@@ {', '.join(spans)}: {number(change, sign=True)}"),
        *listing.columns(rows),
    ]
