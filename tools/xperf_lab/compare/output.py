# SPDX-License-Identifier: GPL-2.0
"""A comparison as text and as JSON."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any

from xperf_lab.compare import recorded_output, slow_paths
from xperf_lab.compare.comparison import Comparison
from xperf_lab.compare.environment import Difference
from xperf_lab.compare.gate import Gate
from xperf_lab.compare.interval import trimmed
from xperf_lab.compare.prices import Prices
from xperf_lab.compare.row import Row
from xperf_lab.compare.verdict import FASTER, FEWEST_REPLICATES, INCONCLUSIVE, SLOWER, Change
from xperf_lab.results.model import EMULATED
from xperf_lab.results.paths import SlowPath
from xperf_lab.results.recordings import PROGRAM
from xperf_lab.results.text import MISSING, average, listing, number, percent, plural, table, wrap

FORMAT = "xperf-comparison"
VERSION = 1

_MOST_OPTIONS = 20


def as_json(
    comparison: Comparison, gate: Gate | None = None, prices: Prices | None = None
) -> dict[str, Any]:
    """Return what `compare --json` prints."""
    return {
        "format": FORMAT,
        "version": VERSION,
        "rows": [{"name": row.name, "unit": row.unit, **asdict(row)} for row in comparison.rows],
        "costly": [
            {"name": one.name, **asdict(one), "delta": one.delta}
            | price_of(one.kind, prices if one.delta else None)
            for one in comparison.costly
        ],
        "slow_paths": [
            {"name": one.name, "probe": one.probe, "change": one.what}
            | {"base": _slow_path(one.base), "new": _slow_path(one.new)}
            for one in comparison.slow_paths
        ],
        "environment": [
            {"name": fact.name, "base": fact.values[0], "new": fact.values[1]}
            for fact in comparison.differences
        ],
        "only_base": comparison.only_base,
        "only_new": comparison.only_new,
        "resolution": str(comparison.resolution),
        "notes": comparison.notes,
        "gate": gate and asdict(gate),
    }


def _slow_path(path: SlowPath | None) -> dict[str, object] | None:
    if path is None:
        return None
    counts = {"count": path.count, "crossings": path.crossings}
    return {**counts, "extra": path.extra, "functions": path.functions}


def price_of(kind: str, prices: Prices | None) -> dict[str, object]:
    """Return the key that a class's price adds to its row, if one is published."""
    price = prices and prices.find(kind)
    return {"price": price} if price else {}


def render(comparison: Comparison, prices: Prices | None = None) -> str:
    """Return the environments' differences, the table, and what a reader needs to know."""
    notes = [
        *_method(comparison),
        *_chance(comparison),
        *_shortfalls(comparison),
        *comparison.notes,
    ]
    shown = [row for row in comparison.rows if not (row.span == "instrument" and row.net)]
    shown = [row for row in shown or comparison.rows if not row.cost]
    if any(row.cost for row in comparison.rows):
        # A recording's probes only measured its fixed part.
        shown = [row for row in shown if not row.probe or row.lead.verdict in (SLOWER, FASTER)]
    blocks = [
        list(_environment(comparison.differences)),
        *recorded_output.blocks(comparison),
        _table(shown),
        slow_paths.table(comparison.slow_paths),
        class_table([(one.name, one.kind, one.base, one.new) for one in comparison.costly], prices),
        [line for note in notes for line in wrap(note)],
    ]
    return "\n\n".join("\n".join(block) for block in blocks if block) + "\n"


def class_table(rows: Sequence[tuple[str, str, float, float]], prices: Prices | None) -> list[str]:
    """Show the classes that changed, given each one's name, class, and count on both sides."""
    lines = []
    for name, kind, base, new in rows:
        if base != new:
            price = prices.cell(kind) if prices else ""
            lines.append([name, number(base), number(new), number(new - base, sign=True), price])
    header = ["costly instructions [!]", "base", "new", "change", ""]
    source = wrap(prices.note()) if prices and any(line[-1] for line in lines) else []
    return table([header, *lines], left=(0, 4)) + source if lines else []


def _environment(differences: list[Difference]) -> Iterator[str]:
    if not differences:
        yield "The files record no difference between the environments."
        return
    yield "Environment (- base, + new):"
    options = [fact.name for fact in differences if fact.name.startswith("CONFIG_")]
    hidden = set(options[_MOST_OPTIONS:])
    rows = []
    for fact in differences:
        if fact.name not in hidden:
            base, new = fact.brief()
            rows += [[f"  {fact.name}", f"- {base}"], ["", f"+ {new}"]]
    yield from table(rows, left=(0, 1))
    if hidden:
        yield f"  and {plural(len(hidden), 'more config option')}; --json lists them all"


def _table(rows: list[Row]) -> list[str]:
    if not rows:
        return []
    lines = [["", "unit", "base", "new", "change", "%", "95% interval", "verdict", "p99"]]
    for row in rows:
        lead, (before, after) = row.lead, row.rep_turns
        figures = [number(lead.base), number(lead.new), number(lead.delta, sign=True)]
        judged = [percent(lead.percent), lead.certainty(), lead.verdict, _tail(row.p99)]
        lines.append([row.name, row.unit, *figures, *judged])
        if row.mean and not row.mean.exact:
            mean = row.mean
            means = [average(mean.base), average(mean.new), average(mean.delta, sign=True)]
            judged = [percent(mean.percent), mean.certainty(), mean.verdict, ""]
            lines.append(["  mean of all paths", "", *means, *judged])
        if before or after:
            turns = [number(before), number(after), number(after - before, sign=True)]
            lines.append(["  of that, turns of rep", "", *turns, "", "", "", ""])
    if not any(row.p99 for row in rows):
        lines = [line[:-1] for line in lines]
    if len({row.unit for row in rows}) > 1:
        return table(lines, left=(0, 1, 7, 8))
    lines[0][0] = rows[0].unit
    return table([[line[0], *line[2:]] for line in lines], left=(0, 6, 7))


def _tail(tail: Change | None) -> str:
    if tail is None:
        return MISSING
    if tail.beyond_chance == 0 and tail.delta:
        return "chance"
    size = number(tail.delta, sign=True) if tail.percent is None else percent(tail.percent)
    return f"{size} {tail.verdict}" if tail.verdict in (SLOWER, FASTER) else size


def _method(comparison: Comparison) -> Iterator[str]:
    tested = [row for row in comparison.rows if row.lead.detectable is not None and row.lead.ci95]
    if not tested:
        return
    designs = dict.fromkeys(
        f"{row.replicates[0]} interleaved pairs of {row.replicate}s"
        if row.paired
        else f"{row.replicates[0]} against {row.replicates[1]} {row.replicate}s"
        for row in tested
    )
    means = "Trimmed means" if any(trimmed(max(row.replicates)) for row in tested) else "Means"
    yield (
        f"{means} of {listing(list(designs))}. The intervals hold for all rows at once; "
        f'"same" rules out a change of {comparison.resolution}.'
    )


def _chance(comparison: Comparison) -> Iterator[str]:
    changes = (change for row in comparison.rows for change in (row.cost, row.mean) if change)
    if any(change.beyond_chance is not None and not change.exact for change in changes):
        yield (
            'Counts marked "chance" differ by no more than those of identical boots may. '
            "Only what lies beyond chance has a verdict, and only that is gated."
        )


def _shortfalls(comparison: Comparison) -> Iterator[str]:
    """Say, for the rows with no verdict, what could have been seen and what is needed."""
    reasons: dict[str, list[str]] = {}
    # For a recording, a line for each span of each row would bury the table.
    whole = [row for row in comparison.rows if row.cost and row.probe == PROGRAM]
    for row in whole or comparison.rows:
        if row.judged[0].verdict == INCONCLUSIVE and row.lead.beyond_chance is None:
            reasons.setdefault(_shortfall(row, str(comparison.resolution)), []).append(row.name)
    for reason, names in reasons.items():
        rows = "Every row" if len(names) == len(comparison.rows) > 1 else listing(names)
        yield f"{rows}: {reason}"


def _shortfall(row: Row, resolution: str) -> str:
    if row.unit == EMULATED:
        return "an emulator's clock supports no verdict. Count instructions: --accel exact."
    had = plural(min(row.replicates), row.replicate)
    change = row.judged[0]
    if change.detectable is None:
        return (
            f"with {had} on a side the noise is unknown, so no change, however large, could "
            f"have been told from it. At least {FEWEST_REPLICATES} {row.replicate}s a side "
            "are needed."
        )
    if change.percent is None:
        smallest = f"{number(change.detectable)} {row.unit}"
    else:
        smallest = f"{change.detectable / abs(change.base) * 100:.1f}%"
    remedy = f"about {change.needed} a side are needed" if change.needed else "no number is enough"
    return f"{had} a side can show a change of {smallest} or more; for {resolution}, {remedy}."
