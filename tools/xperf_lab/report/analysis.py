# SPDX-License-Identifier: GPL-2.0
"""The numbers of a report, before any format has had its say."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from statistics import fmean, geometric_mean

from xperf_lab import compare, results
from xperf_lab.compare import environment
from xperf_lab.compare.comparison import NANOSECONDS_NOTE
from xperf_lab.compare.counted import with_one_usual_path
from xperf_lab.compare.design import arrange, replicates
from xperf_lab.compare.effect import NOT_IN_EFFECT, NOTHING, changed_nothing
from xperf_lab.compare.interval import centre, uncertainty
from xperf_lab.compare.net import ClassRow
from xperf_lab.compare.notes import net_notes
from xperf_lab.compare.rows import ALPHA
from xperf_lab.compare.series import (
    Point,
    Series,
    collect,
    in_nanoseconds,
    in_one_time_unit,
    in_order,
    rates_differ,
    require_alike,
)
from xperf_lab.compare.slow_paths import SlowPathChange
from xperf_lab.compare.verdict import (
    FASTER,
    FEWEST_REPLICATES,
    SAME,
    SLOWER,
    Change,
    Question,
    describe,
    judge,
)
from xperf_lab.report import TITLE
from xperf_lab.report.grouping import MOST_COLUMNS, Grouping, Groups
from xperf_lab.results import points
from xperf_lab.results.model import (
    EMULATED,
    EXACT,
    NET_NOTE,
    boot_of,
    caveats,
    setup_notes,
    study_mark,
    tick_rate,
    warnings,
)
from xperf_lab.results.recordings import Account, account
from xperf_lab.results.types import Run


@dataclass(frozen=True)
class Figure:
    """One row of one group. error is half of a 95% interval, over the replicates."""

    series: Series
    replicates: list[float]
    value: float
    error: float | None
    p99: float | None
    net: float | None = None
    rep_turns: float = 0
    # This is the net mean over all of a probe's paths.
    mean: float | None = None
    # A recorded row's figures are those of one call, out of so many.
    calls: float = 1

    @property
    def cost(self) -> float:
        """What all the calls took together."""
        return self.calls * self.lead

    @property
    def lead(self) -> float:
        """What tables show: the net figure, where that is known."""
        return self.value if self.net is None else self.net


@dataclass(frozen=True)
class Column:
    """One group: its figures, and by row and by kind of row its changes from the baseline.

    idle: why its changes say nothing of what its name promises, if that is so.
    """

    name: str
    runs: list[Run]
    figures: dict[str, Figure]
    changes: dict[str, compare.Row]
    means: dict[str, Change]
    costly: list[ClassRow] = field(default_factory=list)
    idle: str = ""
    slow_paths: list[SlowPathChange] = field(default_factory=list)

    @cached_property
    def account(self) -> Account | None:
        """The recorded program, if there is one."""
        return account(self.runs)

    def costly_in(self, probe: str | None) -> list[ClassRow]:
        """Return the classes of costly instructions that changed in a probe."""
        return [one for one in self.costly if one.probe == probe]


@dataclass(frozen=True)
class Section:
    """Groups that can be set side by side. Unless by_machine, the first is the baseline."""

    name: str
    rows: dict[str, Series]
    columns: list[Column]
    differences: list[environment.Difference]
    common: dict[str, str]

    def nanoseconds(self, series: Series, value: float) -> float | None:
        """Return a figure in ticks as nanoseconds.  A section's ticks all have one rate."""
        if series.unit != "ticks" or series.probe is None:
            return None
        rate = tick_rate(series.points[0].run)
        return value * 1e9 / rate if rate else None


@dataclass(frozen=True)
class Report:
    """What every format is written from."""

    title: str
    sections: list[Section]
    by_machine: bool
    notes: list[str]


def analyse(grouping: Grouping, title: str | None) -> Report:
    """Work out every figure, and every change from the baseline.  A study has its own title."""
    notes: list[str] = []
    sections = [
        _section(name, groups, grouping.by_machine, notes)
        for name, groups in grouping.sections.items()
    ]
    mark = study_mark(run for section in sections for run in section.columns[0].runs)
    recorded = sections[0].columns[0].account
    title = title or str(mark.get("title") or (recorded and recorded.command) or TITLE)
    return Report(title, sections, grouping.by_machine, list(dict.fromkeys(notes)))


def kind(series: Series) -> str:
    """Name the part of the overhead table in which a row belongs."""
    if series.unit == EXACT:
        return "Instruction counts"
    if series.unit.startswith(EMULATED):
        return "Emulated time" if series.better == "lower" else "Emulated throughput"
    return "Latency" if series.better == "lower" else "Throughput"


def is_headline(series: Series) -> bool:
    """Tell a whole crossing or a metric from a part of a crossing, and from a recorded row."""
    return series.span in (None, "total") and not series.recorded


def _section(name: str, groups: Groups, by_machine: bool, notes: list[str]) -> Section:
    described = list(groups.values())
    everything = [run for runs in described for run in runs]
    if rates_differ(everything):
        groups = {group: list(map(in_nanoseconds, runs)) for group, runs in groups.items()}
        notes.append(NANOSECONDS_NOTE)
    alike = with_one_usual_path(in_one_time_unit(list(groups.values())))
    groups = dict(zip(groups, alike, strict=True))
    columns = [Column(group, runs, _figures(runs), {}, {}) for group, runs in groups.items()]
    rows: dict[str, Series] = {}
    for column in columns:
        for row, figure in column.figures.items():
            require_alike(rows.setdefault(row, figure.series), figure.series, "in one report")
    rows = in_order(rows)
    first = columns[0]
    shown = (one for one in first.figures.values() if one.series.recorded or not first.account)
    if len(columns) == 1 and any(figure.net for figure in shown):
        notes.append(NET_NOTE)
    if len(columns) == 1 and columns[0].account:
        notes += columns[0].account.notes()
    for column in columns:
        whose = f'In "{column.name}", ' if len(columns) > 1 else ""
        notes += (f"{whose}{said}." for said in points.remarks(column.runs))
    notes += caveats(series.unit for series in rows.values()) + setup_notes(everything)
    if not by_machine:
        columns[1:] = [_against(columns[0], one, len(columns) - 1, notes) for one in columns[1:]]
    notes += (f"A run warned: {text}" for text in warnings(everything))
    if by_machine or len(columns) > 4 * MOST_COLUMNS:
        return Section(name, rows, columns, [], {})
    return Section(name, rows, columns, *environment.split(described))


def _figures(runs: list[Run]) -> dict[str, Figure]:
    by_boot = len({boot_of(run) for run in runs}) > 1
    figures = {}
    for name, series in collect(runs).items():
        groups = replicates(series.points, by_boot)
        values = [fmean([point.value for point in one]) for one in groups]
        tails = [point.tail for point in series.points if point.tail is not None]
        error = uncertainty(values, ALPHA) if len(values) >= FEWEST_REPLICATES else None
        shares = [point.value - point.net for point in series.points if point.net is not None]
        value, turns = centre(values), fmean(point.rep_turns for point in series.points)
        net = value - fmean(shares) if len(shares) == len(series.points) else None
        means = [point.mean for point in series.points if point.mean is not None]
        mean = fmean(means) if len(means) == len(series.points) else None
        calls = fmean(point.calls for point in series.points)
        tail = centre(tails) if tails else None
        figures[name] = Figure(series, values, value, error, tail, net, turns, mean, calls)
    return figures


def _against(base: Column, column: Column, tables: int, notes: list[str]) -> Column:
    if not base.figures.keys() & column.figures.keys():
        notes.append(f"{column.name} has no row in common with {base.name}.")
        return column
    comparison = compare.compare(results.new(base.runs), results.new(column.runs), tables=tables)
    notes += [*net_notes(comparison.rows), *comparison.design_notes]
    in_study = base.runs[0].get("baseline") and study_mark(column.runs)
    idle = NOT_IN_EFFECT if study_mark(column.runs).get("in_effect") is False else ""
    if in_study and not idle and changed_nothing(base.runs, column.runs):
        idle = "no effect"
        # In the words of the warning that the first release stored, so that it shows once.
        notes.append(f"A run warned: {column.name} {NOTHING}")
    changes = {row.name: row for row in comparison.rows}
    means = dict(_means(base, column, changes, tables))
    costly = [one for one in comparison.costly if one.delta]
    slow = comparison.slow_paths
    return replace(column, changes=changes, means=means, costly=costly, idle=idle, slow_paths=slow)


def _means(
    base: Column, column: Column, changes: dict[str, compare.Row], tables: int
) -> Iterator[tuple[str, Change]]:
    """Yield the geometric mean of each kind, unless a row of the baseline's is lacking."""
    kinds: dict[str, list[str]] = {}
    for name, figure in base.figures.items():
        if is_headline(figure.series) and not figure.series.summary and figure.value > 0:
            kinds.setdefault(kind(figure.series), []).append(name)
    for title, names in kinds.items():
        if all(name in changes and min(changes[name].sizes) > 0 for name in names):
            rows = [changes[name] for name in names]
            yield title, _mean(base, column, rows, ALPHA / tables / len(kinds))


def _mean(base: Column, column: Column, rows: list[compare.Row], alpha: float) -> Change:
    """Take the geometric mean of the rows' ratios, with an interval where there can be one.

    Rows of one run move together, so their errors do not average out. Each run is therefore
    reduced to one figure, its mean level over the rows, and those figures are compared.
    """
    ratio = geometric_mean(row.sizes[1] / row.sizes[0] for row in rows)
    point = describe(Question([1.0], [ratio]))
    if all(row.lead.exact for row in rows):
        bounds = (point.percent or 0.0, point.percent or 0.0)
        verdict = SAME
        if ratio != 1:
            verdict = SLOWER if ratio > 1 else FASTER
        return replace(point, ci95_percent=bounds, exact=True, verdict=verdict)
    old = _levels(base, {row.name: (row.base - row.sizes[0], row.sizes[0]) for row in rows})
    new = _levels(
        column, {row.name: (row.new - row.sizes[1], row.sizes[1] / ratio) for row in rows}
    )
    if not old or not new or rows[0].unit == EMULATED:
        return point
    design = arrange(old, new)
    question = Question(*design.values(), design.paired, rows[0].better, step=1e-4)
    return replace(judge(question, alpha, compare.RESOLUTION.size / 100), percent=point.percent)


def _levels(column: Column, scales: dict[str, tuple[float, float]]) -> list[Point]:
    """Return each run's mean of (value - share) / scale, for the runs that have every row."""
    levels: dict[int, list[Point]] = {}
    for name, (share, scale) in scales.items():
        for point in column.figures[name].series.points:
            level = point._replace(value=(point.value - share) / scale)
            levels.setdefault(id(point.run), []).append(level)
    return [_level(points) for points in levels.values() if len(points) == len(scales)]


def _level(points: list[Point]) -> Point:
    paces = [point.pace for point in points if point.pace is not None]
    value = fmean([point.value for point in points])
    return Point(points[0].run, value, None, fmean(paces) if paces else None)
