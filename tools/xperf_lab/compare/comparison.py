# SPDX-License-Identifier: GPL-2.0
"""Compare two results, row by row."""

from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from functools import cached_property
from itertools import chain

from xperf_lab.compare.amount import Amount
from xperf_lab.compare.design import Design, arrange
from xperf_lab.compare.environment import Difference, split
from xperf_lab.compare.interval import centre
from xperf_lab.compare.net import ClassRow, class_rows, has_classes, net_change, rep_turns
from xperf_lab.compare.series import (
    Series,
    collect,
    in_nanoseconds,
    in_one_time_unit,
    rates_differ,
    require_alike,
    tick_rate,
)
from xperf_lab.compare.verdict import SLOWER, Change, Question, describe, judge
from xperf_lab.errors import UsageError
from xperf_lab.results import model
from xperf_lab.results.model import EMULATED, EXACT, boot_of, caveats, host, identity, warnings
from xperf_lab.results.text import listing, plural
from xperf_lab.results.types import Result, Run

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
    values: tuple[Sequence[float], Sequence[float]] = ((), ())
    net: Change | None = None
    rep_turns: tuple[float, float] = (0, 0)

    @property
    def lead(self) -> Change:
        """What tables show: the net change, where that is known."""
        return self.net or self

    @property
    def sizes(self) -> tuple[float, float]:
        """The two figures that the leading percentage compares."""
        turns = self.rep_turns if self.net else (0, 0)
        return self.lead.base - turns[0], self.lead.new - turns[1]

    def slow_replicates(self, margin: float) -> int:
        """Count the new replicates that are worse, by over margin, than the base can explain.

        A trimmed mean sets them aside, though a slowdown may strike only some boots.
        """
        sign = 1 if self.better == "lower" else -1
        base, new = ([sign * value for value in side] for side in self.values)
        if self.paired and self.unit != EXACT:
            changes = [after - before for before, after in zip(base, new, strict=True)]
            return sum(change > max(0, -min(changes)) + margin for change in changes)
        return sum(value > max(base) + margin for value in new)

    def one_sided(self, margin: float) -> bool:
        """Whether those are too many for chance. A count has no noise, so one is enough."""
        fewest = 1 if self.unit == EXACT else max(2, len(self.values[1]) // 10)
        return self.slow_replicates(margin) >= fewest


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
    left, right = (
        collect(map(in_nanoseconds, side) if convert else side) for side in in_one_time_unit(runs)
    )
    if convert:
        notes.append(NANOSECONDS_NOTE)
    everything = len({**left, **right})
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
    doubts += _outlier_notes(rows, resolution)
    notes += net_notes(rows) + doubts + caveats(row.unit for row in rows)
    notes += [*model.setup_notes(runs[0] + runs[1]), *_warnings(*runs)]
    unselected = everything - len({**left, **right})
    comparison = Comparison(rows, runs, notes, doubts, only_base, only_new, resolution, unselected)
    for row in filter(lambda row: row.unit == EXACT and not _is_covered(row, designs), rows):
        sides = left[row.name].points, right[row.name].points
        if not has_classes(sides[0]):
            comparison.classes_unknown.append(row.name)
        elif not has_classes(sides[1]):
            comparison.classes_lost.append(row.name)
        else:
            comparison.costly.extend(class_rows(row.probe or "", row.span or "", sides))
    return comparison


def _is_covered(row: Row, names: Container[str]) -> bool:
    """Say whether a row has no instructions of the kernel's that other rows do not show."""
    if row.span == "total":
        return all(f"{row.probe}/{part}" in names for part in model.PARTS)
    whole, dot, _ = (row.span or "").partition(".")
    return whole in ("", "refill", "instrument") or bool(dot and f"{row.probe}/{whole}" in names)


def net_notes(rows: Sequence[Row]) -> list[str]:
    """Say what the figures that lead are."""
    if not any(row.net for row in rows):
        return []
    if any(any(row.rep_turns) for row in rows):
        return [f"{model.NET_NOTE} Percentages also leave out the turns of rep."]
    return [model.NET_NOTE]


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
        change = _judge(one, centres[name], alpha, resolution, hz)
        sides = list(chain(*design.base)), list(chain(*design.new))
        rows.append(
            Row(
                **vars(change),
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
                values=design.values(),
                net=net_change(change, sides, one.unit == EXACT),
                rep_turns=rep_turns(sides),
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


def _outlier_notes(rows: list[Row], resolution: Amount) -> Iterator[str]:
    names = [
        row.name
        for row in rows
        if row.ci95
        and row.verdict != SLOWER
        and row.one_sided(resolution.within(row.base, row.unit, row.hz) or 0)
    ]
    if names:
        yield f"The slow outliers all lie on the new side, which the mean hides: {listing(names)}."


def _warnings(base: list[Run], new: list[Run]) -> Iterator[str]:
    before, after = warnings(base), warnings(new)
    for text in dict.fromkeys([*before, *after]):
        side = "" if text in before and text in after else "base " if text in before else "new "
        yield f"A {side}run warned: {text}"


def _setup_notes(rows: list[Row], base: list[Run], new: list[Run]) -> Iterator[str]:
    for probe in dict.fromkeys(row.probe for row in rows if row.probe):
        splits = {frozenset(model.spans_of(run, probe)) - {"asleep"} for run in base + new}
        if len(splits - {frozenset()}) > 1:
            yield (
                f"The runs do not all split {probe} in the same way. "
                "Stamps have a cost of their own, which is part of the change shown."
            )
    for key, what in (("cpu_model", "CPUs"), ("kernel", "kernels")):
        for runs in (base, new):
            if len({str(host(run)[key]) for run in runs if key in host(run)}) > 1:
                yield f"One side pools runs from different {what}."
