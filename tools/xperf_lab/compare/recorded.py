# SPDX-License-Identifier: GPL-2.0
"""Judge the counts of recordings, of which no two are the same.

A program's addresses are drawn anew in each boot.  They decide how many faults it takes and how
many page tables it needs, and which call has to refill a cache.  One boot a side cannot measure
that scatter, so each figure gets an allowance for it.
tests/compare/test_real_boots.py holds them against identical boots.
"""

import math
import re
from collections.abc import Iterator, Sequence
from statistics import fmean

from xperf_lab.compare.net import Sides
from xperf_lab.compare.series import Point, points_of_row
from xperf_lab.compare.verdict import Change, with_chance
from xperf_lab.results.recordings import raw_mean, rows_of
from xperf_lab.results.types import Run

# Chance moves the work of all a row's calls by up to a few page allocations, and this fraction.
_WORK = 30_000
_WORK_FRACTION = 0.01
# It moves the code on the way in or out by a reschedule or a signal's check.
_EXIT_WORK = 3_000
# It moves the number of faults by so many, and this fraction.
_FAULTS = 8
_FAULTS_FRACTION = 0.01
# The rows' luck mostly cancels, and moves the whole program by this fraction.
_PROGRAM_FRACTION = 0.002
# With so many calls, their own scatter says how far their sum can move: by so many deviations.
_FEWEST_CALLS = 8
_DEVIATIONS = 4
# How often a program makes these calls depends on which of its tasks ran first.
_WAITING = re.compile(
    r"sys(32)?:(futex\w*|sched_yield|p?poll|p?select6?|epoll_p?wait2?|wait(4|id))"
)
_STAMPED = ("entry", "handler", "exit")
_SPANS_OF = {"kernel": ("handler",), "crossing": ("entry", "exit"), "user": ()}
_FAULT, _SLEPT = "page-fault", ":slept"


def row_changes(probe: str, span: str, sides: Sides) -> tuple[Change, Change]:
    """Return the change of one call's mean, and that of calls times mean."""
    calls = [[point.calls for point in side] for side in sides]
    means = [[point.value for point in side] for side in sides]
    points = [*sides[0], *sides[1]]
    fewest = max(1, min(point.calls for point in points))
    mean = _beyond(means[0], means[1], _work_allowance(span, sides) / fewest)
    if span == "total" and not mean.suspected:
        # A change that is lost in the handler's luck may still be certain in another span.
        sure = sum(part.beyond_chance or 0 for part, _ in _parts(probe, _STAMPED, sides))
        mean = with_chance(mean.base, mean.new, sure, sure)
    count = _beyond(calls[0], calls[1], max(_calls_allowance(p.run, probe) for p in points))

    def growth(of_mean: float | None, of_calls: float | None) -> float:
        return (of_mean or 0) * (count.base + (of_calls or 0)) + (of_calls or 0) * mean.base

    base, new = (fmean(point.cost for point in side) for side in sides)
    sure = growth(mean.beyond_chance, count.beyond_chance)
    return mean, with_chance(base, new, sure, growth(mean.suspected, count.suspected))


def program_change(part: str, sides: Sides) -> Change:
    """Return the change of one part of the whole program."""
    base, new = ([point.value for point in side] for side in sides)
    change = _beyond(base, new, max(_program_allowance(part, point) for point in sides[0]))
    if change.suspected:
        return change
    # A change that is lost in the whole program's luck may still be certain in its rows.
    parts = (_parts(name, _SPANS_OF[part], sides) for name in rows_of(sides[0][0].run))
    sure = sum(cost.beyond_chance or 0 for of_row in parts for _, cost in of_row)
    return with_chance(change.base, change.new, sure, sure)


def _parts(name: str, spans: Sequence[str], sides: Sides) -> Iterator[tuple[Change, Change]]:
    """Yield the changes of some spans of a row, as far as every run has them."""
    base, new = (
        [dict(points_of_row(p.run, rows_of(p.run).get(name, {"spans": {}}))) for p in side]
        for side in sides
    )
    for span in spans:
        if all(span in found for found in base + new):
            yield row_changes(name, span, ([one[span] for one in base], [one[span] for one in new]))


def _beyond(base: Sequence[float], new: Sequence[float], allowance: float) -> Change:
    """Judge a figure that chance moves by allowance, and by what the base's own boots show."""
    before, after = fmean(base), fmean(new)
    allowance += max(base) - min(base)
    sure = after - before if abs(after - before) > allowance else 0
    # A slowdown may strike only some boots.
    worst = max(new) - max(base)
    suspected = max(worst, sure) if worst > allowance else sure
    return with_chance(before, after, round(sure, 9), round(suspected, 9))


def _work_allowance(span: str, sides: Sides) -> float:
    """Return how far chance moves the sum of a row's calls in a span."""
    lump = _EXIT_WORK if span in ("entry", "exit") else _WORK
    most = lump + _WORK_FRACTION * fmean(point.cost for point in sides[0])
    variance = 0.0
    for side in sides:
        if any(point.stddev is None or point.calls < _FEWEST_CALLS for point in side):
            return most
        variance += max(point.calls * (point.stddev or 0) ** 2 for point in side)
    return min(most, _DEVIATIONS * math.sqrt(variance))


def _calls_allowance(run: Run, name: str) -> float:
    """Return how far chance moves the number of a row's calls."""
    rows, awake = rows_of(run), name.removesuffix(_SLEPT)
    allowance = 0.0
    if awake == _FAULT:
        allowance += _FAULTS + _FAULTS_FRACTION * rows[name]["calls"]
    if _WAITING.fullmatch(awake):
        allowance += _DEVIATIONS * math.sqrt(2 * rows[name]["calls"])
    elif slept := rows.get(awake + _SLEPT):
        allowance += _DEVIATIONS * math.sqrt(2 * slept["calls"])
    return allowance


def _program_allowance(part: str, point: Point) -> float:
    """Return how far chance moves a part of the program, mostly through the rows' calls."""
    lump = _WORK if part == "kernel" else _EXIT_WORK
    variance = 0.0
    for name, row in rows_of(point.run).items():
        if part != "user" and {"handler", "total"} <= row["spans"].keys():
            handler, total = (raw_mean(row["spans"][span]) for span in ("handler", "total"))
            size = handler if part == "kernel" else total - handler
            variance += (_calls_allowance(point.run, name) * size) ** 2
    return math.sqrt(lump**2 + variance) + _PROGRAM_FRACTION * point.value


def occasional(sides: tuple[Sequence[Run], Sequence[Run]]) -> set[str]:
    """Return the rows that some boots lack by luck: those that slept, or have few calls."""
    recordings = [rows_of(run) for side in sides for run in side if rows_of(run)]
    names = {name for rows in recordings for name in rows}
    lacking = {name for name in names if not all(name in rows for rows in recordings)}
    return {
        name
        for name in lacking
        if name.endswith(_SLEPT)
        or all(rows[name]["calls"] < _FEWEST_CALLS for rows in recordings if name in rows)
    }
