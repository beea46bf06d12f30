# SPDX-License-Identifier: GPL-2.0
"""Compare two results, row by row."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import cached_property

from xperf_lab.compare.amount import Amount
from xperf_lab.compare.design import Design, arrange
from xperf_lab.compare.environment import Difference, split
from xperf_lab.compare.interval import centre
from xperf_lab.compare.series import (
    Series,
    collect,
    in_nanoseconds,
    rates_differ,
    require_alike,
    tick_rate,
)
from xperf_lab.compare.verdict import Change, Question, describe, judge
from xperf_lab.errors import UsageError
from xperf_lab.results import model
from xperf_lab.results.model import (
    EMULATED,
    EXACT,
    Result,
    Run,
    boot_of,
    caveats,
    host,
    warnings,
)
from xperf_lab.results.text import listing, plural

# The chance of any false alarm in a whole table, and the part of it spent on tails.
ALPHA = 0.05
TAIL_ALPHA = 0.01

RESOLUTION = Amount(5, "%")

NANOSECONDS_NOTE = "The clocks tick at different rates, so ticks are shown as nanoseconds."


@dataclass(frozen=True, kw_only=True)
class Row(Change):
    """The change of one probe's span, or of one metric."""

    name: str
    unit: str
    better: str
    probe: str | None
    span: str | None
    hz: float | None
    replicate: str
    replicates: tuple[int, int]
    paired: bool
    paced: bool
    p99: Change | None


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
    notes = []
    if repeats := len(base["runs"]) + len(new["runs"]) - sum(map(len, runs)):
        notes.append(f"Left out {plural(repeats, 'run')} that appeared twice.")
    convert = rates_differ(runs[0] + runs[1])
    left, right = (collect(map(in_nanoseconds, side) if convert else side) for side in runs)
    if convert:
        notes.append(NANOSECONDS_NOTE)
    if only:
        left, right = _select(left, right, only)
    _require_common(left, right)
    designs = {n: arrange(left[n].points, right[n].points, pace) for n in left if n in right}
    rows = _rows(left, designs, resolution, tables)
    only_base = [name for name in left if name not in right]
    only_new = [name for name in right if name not in left]
    for side, names in (("base", only_base), ("new result", only_new)):
        if names:
            notes.append(f"Only in the {side}, so not compared: {listing(names)}.")
    doubts = list(dict.fromkeys([*_design_notes(rows, designs), *_setup_notes(rows, *runs)]))
    notes += doubts + caveats(row.unit for row in rows) + model.setup_notes(runs[0] + runs[1])
    notes += (f"A run warned: {text}" for text in warnings(runs[0] + runs[1]))
    return Comparison(rows, runs, notes, doubts, only_base, only_new, resolution)


def distinct(runs: Sequence[Run]) -> list[Run]:
    """Drop copies of a timed run: counted twice, it would pass for a perfect repeat."""
    seen: dict[tuple[str, str | None], list[Run]] = {}
    kept = []
    for run in runs:
        if run.get("started") and (run.get("clock") or {}).get("unit") != EXACT:
            twins = seen.setdefault((str(run["started"]), boot_of(run)), [])
            if run in twins:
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


def _rows(
    series: dict[str, Series], designs: dict[str, Design], resolution: Amount, tables: int
) -> list[Row]:
    centres: dict[str, Question] = {}
    tails: dict[str, Question] = {}
    for name, design in designs.items():
        counts = series[name].unit == EXACT
        centres[name] = Question(*design.values(), design.paired, series[name].better, counts)
        if p99 := design.tails():
            tails[name] = replace(centres[name], base=p99[0], new=p99[1], step=series[name].step)
    tail_tests = sum(question.testable for question in tails.values())
    tests = sum(question.testable for question in centres.values())
    alpha = (ALPHA - TAIL_ALPHA if tail_tests else ALPHA) / max(1, tests) / tables
    tail_alpha = TAIL_ALPHA / max(1, tail_tests) / tables

    rows = []
    for name, design in designs.items():
        one = series[name]
        hz = tick_rate(one.points[0].run) if one.unit == "ticks" else None
        tail = _judge(one, tails[name], tail_alpha, resolution, hz) if name in tails else None
        rows.append(
            Row(
                **vars(_judge(one, centres[name], alpha, resolution, hz)),
                name=name,
                unit=one.unit,
                better=one.better,
                probe=one.probe,
                span=one.span,
                hz=hz,
                replicate=design.replicate,
                replicates=(len(design.base), len(design.new)),
                paired=design.paired,
                paced=bool(design.paced),
                p99=tail,
            )
        )
    return rows


def _judge(
    series: Series, question: Question, alpha: float, resolution: Amount, hz: float | None
) -> Change:
    if series.unit == EMULATED:
        return describe(question)
    margin = resolution.within(centre(question.base), series.unit, hz)
    if margin is None:
        raise UsageError(
            f"{series.name} is in {series.unit}, which cannot be set against {resolution}. "
            "Use a percentage, or choose rows with --only"
        )
    return judge(question, alpha, margin)


def _design_notes(rows: list[Row], designs: dict[str, Design]) -> Iterator[str]:
    for row in rows:
        design = designs[row.name]
        if row.exact or row.unit == EMULATED:
            continue
        if row.unit == EXACT:
            yield "Some counts differ from boot to boot, so their rows have an interval."
            continue
        if design.left_out:
            yield f"Left out {plural(design.left_out, design.replicate)} with no partner."
        if any(len(one) > 1 for one in design.base + design.new):
            yield (
                "Runs of one boot count as one replicate, since boots differ by more than runs do."
            )
        if row.ci95 is None:
            continue
        if design.paced:
            yield (
                "The core's pace in user mode varied from run to run, and timings that "
                "followed it are compared at equal pace."
            )
        if not design.paired:
            yield (
                "The sides were not interleaved, as far as the files tell, "
                "so a drift of the machine would look like a change."
            )
        if any(boot_of(one[0].run) is None for one in design.base + design.new):
            yield (
                "Some runs do not name their boot, and each counts as a replicate. "
                "If a reboot lay between the sides only, the intervals are too narrow."
            )


def _setup_notes(rows: list[Row], base: list[Run], new: list[Run]) -> Iterator[str]:
    for probe in dict.fromkeys(row.probe for row in rows if row.probe):
        stamps = {
            frozenset(run["probes"][probe]["spans"])
            for run in base + new
            if probe in (run.get("probes") or {})
        }
        if len(stamps) > 1:
            yield (
                f"The runs do not all split {probe} in the same way. "
                "Stamps have a cost of their own, which is part of the change shown."
            )
    for key, what in (("cpu_model", "CPUs"), ("kernel", "kernels")):
        for runs in (base, new):
            if len({str(host(run)[key]) for run in runs if key in host(run)}) > 1:
                yield f"One side pools runs from different {what}."
