# SPDX-License-Identifier: GPL-2.0
"""Turn runs into series: for each probe's span and each metric, one point per run."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from xperf_lab.errors import UsageError
from xperf_lab.results import points, recordings
from xperf_lab.results.model import EXACT, metric_unit, ordered_spans, tick_rate, time_factor
from xperf_lab.results.shapes import is_number
from xperf_lab.results.types import Clock, Metric, Probe, Run

# Two calibrations of one counter agree far better than this.
_SAME_RATE = 0.005
# Before method 3, these probes paid for the calls that xperf makes between two samples.
_WITH_UNTIMED_CALLS = re.compile(r"open|close|mmap|munmap|sys:.*")
_KINDS = {False: "a probe", True: "a recording"}


class Point(NamedTuple):
    """What one run measured.  net is value without the instrument's share, if that is known."""

    run: Run
    value: float
    tail: float | None = None
    pace: float | None = None
    net: float | None = None
    rep_turns: float = 0
    costly: dict[str, float] | None = None
    # A net figure up to this size cannot be told from zero.
    near_zero: float = 0
    # A recorded row's value is the mean of so many calls, with this standard deviation.
    calls: float = 1
    stddev: float | None = None
    # This is the net mean over all of a probe's paths.
    mean: float | None = None

    @property
    def cost(self) -> float:
        """What all the calls took together."""
        return self.calls * self.value


@dataclass(frozen=True)
class Series:
    """One row's figures on one side. A metric has no probe, span or method."""

    name: str
    unit: str
    better: str = "lower"
    probe: str | None = None
    span: str | None = None
    method: int | None = None
    summary: bool = False
    step: float = 0.0
    split: bool = False
    recorded: bool = False
    points: list[Point] = field(default_factory=list)


def collect(runs: Iterable[Run]) -> dict[str, Series]:
    """Gather every series of some runs, in the order in which tables show them."""
    found: dict[str, Series] = {}
    for run in runs:
        for series, point in _figures(run):
            first = found.setdefault(series.name, series)
            require_alike(first, series, "among the runs of one side")
            first.points.append(point)
    return in_order(found)


def in_order(found: dict[str, Series]) -> dict[str, Series]:
    """Put each probe's spans together, as a crossing passes them, and the metrics last."""
    spans: dict[str, list[str]] = {}
    for series in found.values():
        if series.probe is not None and series.span is not None:
            spans.setdefault(series.probe, []).append(series.span)
    order = [f"{probe}/{span}" for probe in spans for span in ordered_spans(spans[probe])]
    return {name: found[name] for name in [*order, *found]}


def _same_without_stamps(first: Series, second: Series) -> bool:
    """Say whether both are round trips that their methods time in the same way."""
    if first.split or second.split:
        return False
    if _WITH_UNTIMED_CALLS.fullmatch(first.probe or ""):
        return {first.method, second.method} <= {1, 2}
    return {first.method, second.method} <= {1, 2, 3}


def require_alike(first: Series, second: Series, where: str) -> None:
    """Refuse to set two series side by side unless they measure the same thing."""
    same_way = _same_without_stamps(first, second)
    for what, one, other in (
        ("units", first.unit, second.unit),
        ("measuring methods", first.method, first.method if same_way else second.method),
        ("kinds of row", _KINDS[first.recorded], _KINDS[second.recorded]),
        ("better directions", first.better, second.better),
    ):
        if one != other:
            raise UsageError(
                f"{first.name}: cannot mix {what} {where}: {one} and {other}. "
                "Measure both in the same way, with the same xperf"
            )


def rates_differ(runs: Iterable[Run]) -> bool:
    """Tell whether a tick is longer in some of these runs than in others."""
    rates = [rate for run in runs if (rate := tick_rate(run))]
    return bool(rates) and max(rates) > min(rates) * (1 + _SAME_RATE)


def in_nanoseconds(run: Run) -> Run:
    """Return a run in ticks of a known rate as one in nanoseconds, and any other as it is.

    Histograms stay in ticks, and the clock's "scale" converts them.
    """
    rate = tick_rate(run)
    if rate is None:
        return run
    scale = 1e9 / rate

    def scaled(figures: Any, *keys: str) -> Any:
        return figures | {k: figures[k] * scale for k in keys if is_number(figures.get(k))}

    def each(found: Mapping[str, Any]) -> Any:
        keys = "estimate", "net", "mean", "net_mean", "p50", "p99"
        return {name: scaled(figures, *keys) for name, figures in found.items()}

    probes: dict[str, Probe] = {
        name: scaled(probe, "pace", "net_bound")
        | {"spans": each(probe["spans"]), "points": each(probe.get("points", {}))}
        for name, probe in run.get("probes", {}).items()
    }
    clock: Clock = scaled(run["clock"], "step", "empty_span") | {"unit": "ns", "scale": scale}
    converted: Run = {**run, "clock": clock, "probes": probes}
    if totals := run.get("recording", {}).get("totals"):
        return {**converted, "recording": {**run["recording"], "totals": scaled(totals, *totals)}}
    return converted


def in_one_time_unit(groups: Sequence[Sequence[Run]]) -> list[list[Run]]:
    """Give each metric that is a time the unit in which it first appears."""
    first: dict[str, str] = {}

    def convert(name: str, metric: Metric) -> Metric:
        unit = first.setdefault(name, metric["unit"])
        factor = unit != metric["unit"] and time_factor(metric["unit"], unit)
        if not factor:
            return metric
        return metric | {"unit": unit, "value": float(f"{metric['value'] * factor:.12g}")}

    return [
        [
            run | {"metrics": {n: convert(n, m) for n, m in run["metrics"].items()}}
            if run.get("metrics")
            else run
            for run in runs
        ]
        for runs in groups
    ]


def _figures(run: Run) -> Iterator[tuple[Series, Point]]:
    def series(probe: str, span: str, split: bool, recorded: bool = False) -> Series:
        unit, step = run["clock"]["unit"], run["clock"].get("step") or 0.0
        return Series(
            f"{probe}/{span}", unit, "lower", probe, span, run["method"],
            step=step, split=split, recorded=recorded,
        )  # fmt: skip

    if recordings.rows_of(run):
        for part, point in _of_program(run):
            yield series(recordings.PROGRAM, part, split=True, recorded=True), point
    for probe, measured in run.get("probes", {}).items():
        recorded = "calls" in measured
        split = "u2k" in measured["spans"]
        for span, point in points_of_row(run, measured) if recorded else _of_probe(run, measured):
            yield series(probe, span, split, recorded), point
    for name, metric in run.get("metrics", {}).items():
        unit, summary = metric_unit(run, metric), bool(metric.get("summary"))
        yield Series(name, unit, metric["better"], summary=summary), Point(run, metric["value"])


def _of_probe(run: Run, probe: Probe) -> Iterator[tuple[str, Point]]:
    near_zero = max(run["clock"].get("empty_span", 0) / 4, probe.get("net_bound", 0) / 2)
    shared = Point(run, 0, pace=probe.get("pace"), near_zero=near_zero)
    for span, figures in probe["spans"].items():
        point = shared._replace(
            value=figures["estimate"],
            tail=figures.get("p99"),
            net=figures.get("net"),
            mean=figures.get("net_mean"),
            rep_turns=figures.get("rep_turns", 0),
            costly=probe.get("costly", {}).get(span),
        )
        yield span, point
    for name, stamp in probe.get("points", {}).items():
        value = stamp.get("estimate", stamp.get("net"))
        if stamp["status"] == "once" and value is not None:
            yield points.PREFIX + name, shared._replace(value=value, net=stamp.get("net"))


def points_of_row(run: Run, row: Probe) -> Iterator[tuple[str, Point]]:
    """Yield each span of a recorded row, with the mean of one call."""
    counts = run["clock"]["unit"] == EXACT
    for span, figures in row["spans"].items():
        point = Point(
            run,
            recordings.raw_mean(figures),
            # The p99 of a recorded count only says which calls an interrupt hit.
            tail=None if counts else figures.get("p99"),
            net=figures.get("net_mean"),
            calls=row["calls"],
            stddev=figures.get("net_stddev", figures.get("stddev")),
        )
        yield span, point


def _of_program(run: Run) -> Iterator[tuple[str, Point]]:
    raw, net = recordings.raw_totals(run), recordings.net_totals(run)
    for part in recordings.PARTS:
        value = raw.get(part, net.get(part))
        if value is not None:
            yield part, Point(run, value, net=net.get(part))
