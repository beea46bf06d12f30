# SPDX-License-Identifier: GPL-2.0
"""Judge each row of a comparison, in the way that suits its kind of figure."""

from dataclasses import dataclass, replace
from statistics import fmean

from xperf_lab.compare import counted, recorded
from xperf_lab.compare.amount import Amount
from xperf_lab.compare.design import Design, Figures, arrange
from xperf_lab.compare.interval import centre
from xperf_lab.compare.net import rep_turns, timed_net, with_percentages
from xperf_lab.compare.row import Row
from xperf_lab.compare.series import Point, Series
from xperf_lab.compare.verdict import FASTER, SLOWER, Change, Question, describe, judge, with_chance
from xperf_lab.errors import UsageError
from xperf_lab.results.model import EMULATED, EXACT, tick_rate
from xperf_lab.results.recordings import PROGRAM, raw_totals, rows_of

# The chance of any false alarm in a whole table, and the part of it spent on tails.
ALPHA = 0.05
TAIL_ALPHA = 0.01


def design_of(base: Series, new: Series, pace: bool) -> Design:
    """Arrange a row's replicates.  A recorded row is net throughout, or else raw throughout."""
    sides = [base.points, new.points]
    if base.recorded and all(point.net is not None for side in sides for point in side):
        sides = [[point._replace(value=point.net or 0) for point in side] for side in sides]
    return arrange(sides[0], sides[1], pace)


@dataclass(frozen=True)
class _Judge:
    """Judges any figure of one row."""

    series: Series
    design: Design
    resolution: Amount

    @property
    def hz(self) -> float | None:
        return tick_rate(self.series.points[0].run) if self.series.unit == "ticks" else None

    def question(self, figures: Figures, step: float = 0) -> Question:
        counts = self.series.unit == EXACT
        return Question(*figures, self.design.paired, self.series.better, counts, step)

    def change(self, figures: Figures, alpha: float, step: float = 0, calls: float = 1) -> Change:
        series, question = self.series, self.question(figures, step)
        if series.unit == EMULATED:
            return describe(question)
        margin = self.resolution.within(centre(question.base) / calls, series.unit, self.hz)
        if margin is None:
            raise UsageError(
                f"{series.name} is in {series.unit}, which cannot be set against "
                f"{self.resolution}. Use a percentage, or choose rows with --only"
            )
        return judge(question, alpha, margin * calls)

    def row(self, change: Change, tail: Change | None) -> Row:
        series, design = self.series, self.design
        return Row(
            **vars(change),
            name=series.name,
            unit=series.unit,
            better=series.better,
            probe=series.probe,
            span=series.span,
            hz=self.hz,
            replicate=design.replicate,
            replicates=(len(design.base), len(design.new)),
            paired=design.paired,
            paced=bool(design.paced),
            p99=tail,
            values=design.values(),
            rep_turns=rep_turns(design.points()),
        )


def judge_rows(
    series: dict[str, Series], designs: dict[str, Design], resolution: Amount, tables: int
) -> list[Row]:
    """Return a row for each design, with intervals that hold for all of them at once."""
    judges = [_Judge(series[name], design, resolution) for name, design in designs.items()]
    tails = [one.design.of("tail") for one in judges]
    pairs = list(zip(judges, tails, strict=True))
    tail_tests = sum(one.question(p99).testable for one, p99 in pairs if p99)
    tests = sum(one.question(one.design.values()).testable for one in judges)
    alpha = (ALPHA - TAIL_ALPHA if tail_tests else ALPHA) / max(1, tests) / tables
    tail_alpha = TAIL_ALPHA / max(1, tail_tests) / tables

    rows = []
    for one, p99 in pairs:
        tail = one.change(p99, tail_alpha, one.series.step) if p99 else None
        if one.series.recorded:
            rows.append(_recorded(one, tail, alpha))
            continue
        row = one.row(change := one.change(one.design.values(), alpha), tail)
        if one.series.unit == EXACT:
            rows.append(_counted(one, row, alpha))
        else:
            rows.append(replace(row, net=timed_net(change, one.design.points())))
    return rows


def _counted(one: _Judge, row: Row, alpha: float) -> Row:
    """Add the net counts of the usual path, and of all paths where the runs have them."""
    nets = one.design.of("net")
    if nets is None:
        return row
    net = with_percentages(one.change(nets, alpha), row.rep_turns)
    row = replace(row, net=net, lead_values=nets)
    of_paths = counted.changes(row.probe or "", row.span or "", one.design.points())
    if of_paths is None:
        return row
    mean, p99 = of_paths
    means = one.design.of("mean")
    if means and not net.exact:
        # Whole boots differ, so their paths cannot be pooled.
        mean = one.change(means, alpha)
    elif means and one.question(means).testable and mean.suspected != mean.beyond_chance:
        # Several boots show how large their luck is, and so settle a suspicion.
        is_real = one.change(means, alpha).verdict in (SLOWER, FASTER)
        sure = (mean.suspected if is_real else mean.beyond_chance) or 0
        mean = with_chance(mean.base, mean.new, sure, sure)
    return replace(row, mean=with_percentages(mean, row.rep_turns), p99=p99)


def _recorded(one: _Judge, tail: Change | None, alpha: float) -> Row:
    """Judge one call, and calls times mean."""
    probe, span, sides = one.series.probe or "", one.series.span or "", one.design.points()
    base_calls, new_calls = (fmean(_calls(probe, point) for point in side) for side in sides)
    costs = one.design.of("cost")
    assert costs
    if one.series.unit != EXACT:
        cost = one.change(costs, alpha, calls=max(base_calls, 1))
        mean = cost if probe == PROGRAM else one.change(one.design.values(), alpha)
    elif probe == PROGRAM:
        mean = cost = recorded.program_change(span, sides)
    else:
        mean, cost = recorded.row_changes(probe, span, sides)
    whole = fmean(sum(raw_totals(point.run).values()) for point in sides[0])
    return replace(
        one.row(mean, tail),
        net=mean if one.design.of("net") else None,
        calls=(base_calls, new_calls),
        cost=cost,
        share=cost.base / whole if whole > 0 else None,
        lead_values=costs,
    )


def _calls(probe: str, point: Point) -> float:
    if probe == PROGRAM:
        return sum(row["calls"] for row in rows_of(point.run).values())
    return point.calls
