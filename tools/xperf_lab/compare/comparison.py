# SPDX-License-Identifier: GPL-2.0
"""Compare two results, row by row."""

from collections.abc import Container, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cached_property

from xperf_lab.compare import counted, notes
from xperf_lab.compare.amount import Amount
from xperf_lab.compare.design import Design
from xperf_lab.compare.environment import Difference, split
from xperf_lab.compare.net import ClassRow, class_rows, has_classes
from xperf_lab.compare.row import Row
from xperf_lab.compare.rows import design_of, judge_rows
from xperf_lab.compare.series import (
    Series,
    collect,
    in_nanoseconds,
    in_one_time_unit,
    rates_differ,
    require_alike,
)
from xperf_lab.compare.slow_paths import SlowPathChange
from xperf_lab.errors import UsageError
from xperf_lab.results import model, points
from xperf_lab.results.model import EXACT, caveats, identity
from xperf_lab.results.recordings import PROGRAM
from xperf_lab.results.text import listing, plural
from xperf_lab.results.types import Result, Run

RESOLUTION = Amount(5, "%")

NANOSECONDS_NOTE = "The clocks tick at different rates, so ticks are shown as nanoseconds."


@dataclass(frozen=True)
class Comparison:
    """Everything that `compare` prints. design_notes are the notes on how sound it is."""

    rows: list[Row]
    runs: tuple[list[Run], list[Run]]
    notes: list[str]
    design_notes: list[str]
    only_base: list[str]
    only_new: list[str]
    resolution: Amount
    # No pattern matched so many rows.
    unselected: int = 0
    costly: list[ClassRow] = field(default_factory=list)
    # The rows for which only the base, or not even that, has counted the costly instructions.
    classes_lost: list[str] = field(default_factory=list)
    classes_unknown: list[str] = field(default_factory=list)
    slow_paths: list[SlowPathChange] = field(default_factory=list)

    @cached_property
    def differences(self) -> list[Difference]:
        """What differs between the two environments."""
        return split(self.runs)[0]


def compare(
    base: Result,
    new: Result,
    *,
    only: Sequence[str] = (),
    resolution: Amount = RESOLUTION,
    tables: int = 1,
    pace: bool = True,
) -> Comparison:
    """Compare the rows that both results have, or those of them that match a pattern in only.

    A row is "same" when a change as large as resolution is ruled out. A caller that shows
    several comparisons together says how many in tables, and the intervals allow for it.
    Without pace, timings are taken as they are, whatever the core's pace in each run.
    """
    runs = distinct(base["runs"]), distinct(new["runs"])
    said = []
    if repeats := len(base["runs"]) + len(new["runs"]) - sum(map(len, runs)):
        said.append(f"Left out {plural(repeats, 'run')} that appeared twice.")
    sides = counted.with_one_usual_path(in_one_time_unit(runs))
    if rates_differ(runs[0] + runs[1]):
        sides = [list(map(in_nanoseconds, side)) for side in sides]
        said.append(NANOSECONDS_NOTE)
    left, right = map(collect, sides)
    everything = len({**left, **right})
    if only:
        left, right = _select(left, right, only)
    _require_common(left, right)
    designs = {name: design_of(left[name], right[name], pace) for name in left if name in right}
    rows = judge_rows(left, designs, resolution, tables)
    only_base = [name for name in left if name not in right]
    only_new = [name for name in right if name not in left]
    for side, names in (("base", only_base), ("new result", only_new)):
        if names:
            said.append(f"Only in the {side}, so not compared: {listing(names)}.")
    doubts = [*notes.design_notes(rows, designs), *notes.setup_notes(rows, *runs)]
    doubts = [*dict.fromkeys(doubts), *notes.outlier_notes(rows, resolution)]
    said += [*notes.point_notes(*runs), *notes.net_notes(rows), *doubts]
    said += caveats(row.unit for row in rows)
    said += [*model.setup_notes(runs[0] + runs[1]), *notes.warning_notes(*runs)]
    unselected = everything - len({**left, **right})
    comparison = Comparison(rows, runs, said, doubts, only_base, only_new, resolution, unselected)
    _add_classes_and_paths(comparison, designs)
    return comparison


def _add_classes_and_paths(comparison: Comparison, designs: dict[str, Design]) -> None:
    seen = set()
    for row in comparison.rows:
        if row.unit != EXACT or row.probe is None or (row.cost and row.probe != PROGRAM):
            continue
        sides = designs[row.name].points()
        if row.probe not in seen:
            seen.add(row.probe)
            comparison.costly.extend(counted.placed_thunks(row.probe, sides))
        if row.cost:
            continue
        if row.span == "total":
            comparison.slow_paths.extend(counted.slow_path_changes(row.probe, sides))
        # With stamps and without, the same instruction may lie in different spans.
        cuts = {"u2k" in model.spans_of(point.run, row.probe) for side in sides for point in side}
        if len(cuts) > 1:
            if row.span != "total":
                continue
        elif _is_covered(row, sides[0][0].run, designs):
            continue
        if not has_classes(sides[0]):
            comparison.classes_unknown.append(row.name)
        elif not has_classes(sides[1]):
            comparison.classes_lost.append(row.name)
        else:
            comparison.costly.extend(class_rows(row.probe, row.span or "", sides))


def _is_covered(row: Row, run: Run, names: Container[str]) -> bool:
    """Say whether a row has no instructions of the kernel's that other rows do not show."""
    span = row.span or ""
    if span == "total":
        parts = [part for part in model.spans_of(run, row.probe or "") if part in model.PARTS]
        whole = {"entry", "handler", "exit"} <= set(parts)
        return whole and all(f"{row.probe}/{part}" in names for part in parts)
    outer, dot, _ = span.partition(".")
    if outer in ("refill", "instrument") or span.startswith(points.PREFIX):
        return True
    return bool(dot and f"{row.probe}/{outer}" in names)


def distinct(runs: Sequence[Run]) -> list[Run]:
    """Drop copies of a timed run: counted twice, it would pass for a perfect repeat."""
    seen: dict[str, list[Run]] = {}
    kept = []
    for run in runs:
        if (name := identity(run)) and run.get("clock", {}).get("unit") != EXACT:
            twins = seen.setdefault(name, [])
            # An imported file may have been copied under another name.
            if run in twins or (twins and run.get("source")):
                continue
            twins.append(run)
        kept.append(run)
    return kept


def _require_common(left: dict[str, Series], right: dict[str, Series]) -> None:
    if not left.keys() & right.keys():
        raise UsageError(
            f"nothing to compare: the base has {listing(list(left))}, "
            f"and the new result has {listing(list(right))}"
        )
    for name in left:
        if name in right:
            require_alike(left[name], right[name], "between the two sides")


def _select(
    left: dict[str, Series], right: dict[str, Series], patterns: Sequence[str]
) -> tuple[dict[str, Series], dict[str, Series]]:
    names = list({**left, **right})
    chosen: set[str] = set()
    for pattern in patterns:
        matches = {name for name in names if name == pattern or fnmatchcase(name, pattern)}
        if not matches:
            raise UsageError(f"no row matches {pattern!r}; there are {listing(names)}")
        chosen |= matches
    base, new = ({n: s for n, s in side.items() if n in chosen} for side in (left, right))
    return base, new
