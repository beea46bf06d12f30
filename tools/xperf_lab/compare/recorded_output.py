# SPDX-License-Identifier: GPL-2.0
"""A comparison of recordings as text: the whole program, and then the rows that changed most."""

from collections.abc import Iterator

from xperf_lab.compare.comparison import Comparison
from xperf_lab.compare.row import Row
from xperf_lab.compare.verdict import FASTER, SAME, SLOWER, Change
from xperf_lab.results.recordings import PROGRAM, account
from xperf_lab.results.text import number, percent, plural, table, wrap

# Of the rows that did not change, only those with this share of the kernel's time are listed.
_LEAST_SHARE = 0.01
_JUDGED = ["change", "%", "95% interval", "verdict"]


def blocks(comparison: Comparison) -> Iterator[list[str]]:
    """Yield the sentences and the tables, or nothing unless recordings were compared."""
    rows = [row for row in comparison.rows if row.cost]
    if not rows:
        return
    sides = zip(("base:", "new: "), map(account, comparison.runs), strict=True)
    yield [
        line
        for name, one in sides
        if one
        for line in wrap(f"{name} {one.sentence()}", indent=" " * 6)
    ]
    if whole := [row for row in rows if row.probe == PROGRAM]:
        lines = [[_name(row), *_sums(row.lead), *_judged(row.lead)] for row in whole]
        yield table([[rows[0].unit, "base", "new", *_JUDGED], *lines], left=(0, 6))
    if calls := [row for row in rows if row.probe != PROGRAM]:
        yield _rows(calls)


def _rows(rows: list[Row]) -> list[str]:
    by_probe: dict[str | None, list[Row]] = {}
    for row in rows:
        by_probe.setdefault(row.probe, []).append(row)
    lines, unlisted = [], 0
    for spans in sorted(by_probe.values(), key=_weight, reverse=True):
        total = next((row for row in spans if row.span == "total"), None)
        if total is None:
            lines += [_line(_name(row), row) for row in spans]
        elif (total.share or 0) >= _LEAST_SHARE or any(row.lead.verdict != SAME for row in spans):
            lines.append(_line(_name(total), total))
            parts = (row for row in spans if row is not total and row.verdict in (SLOWER, FASTER))
            lines += [_line(f"  {row.span}", row, calls=False) for row in parts]
        else:
            unlisted += 1
    header = [rows[0].unit, "calls", "mean of a call", *_JUDGED]
    found = ["Each row's change is that of its calls times their mean."]
    found += table([header, *lines], left=(0, 6))
    if unlisted:
        found.append(f"and {plural(unlisted, 'small row')} with no change; --json lists them all")
    return found


def _weight(spans: list[Row]) -> tuple[bool, float]:
    """Put the largest sure change first, and then the largest row."""
    changes = [row.lead for row in spans if row.span != "asleep"]
    if sure := [abs(change.delta) for change in changes if change.verdict in (SLOWER, FASTER)]:
        return True, max(sure)
    return False, max((change.base for change in changes), default=0)


def _name(row: Row) -> str:
    return row.name if row.net or row.span == "asleep" else f"{row.name} (raw)"


def _line(name: str, row: Row, calls: bool = True) -> list[str]:
    assert row.calls
    counts = _both(*row.calls) if calls else ""
    return [name, counts, _both(row.base, row.new), *_judged(row.lead)]


def _both(base: float, new: float) -> str:
    before, after = (number(round(value, None if value >= 100 else 1)) for value in (base, new))
    return before if before == after else f"{before} -> {after}"


def _sums(change: Change) -> list[str]:
    return [number(round(change.base)), number(round(change.new))]


def _judged(change: Change) -> list[str]:
    size = number(round(change.delta), sign=True)
    return [size, percent(change.percent), change.certainty(), change.verdict]
