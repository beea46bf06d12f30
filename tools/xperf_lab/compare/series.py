# SPDX-License-Identifier: GPL-2.0
"""Turn runs into series: for each probe's span and each metric, one point per run."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from xperf_lab.errors import UsageError
from xperf_lab.results.model import metric_unit, ordered_spans, time_factor
from xperf_lab.results.shapes import is_number
from xperf_lab.results.types import Clock, Metric, Probe, Run

# Two calibrations of one counter agree far better than this.
_SAME_RATE = 0.005
# Before method 3, these probes paid for the calls that xperf makes between two samples.
_WITH_UNTIMED_CALLS = re.compile(r"open|close|mmap|munmap|sys:.*")


class Point(NamedTuple):
    """What one run measured.  own is the instrument's share of value, where that is known."""

    run: Run
    value: float
    tail: float | None
    pace: float | None = None
    own: float | None = None
    rep_turns: float = 0
    costly: dict[str, float] | None = None
    # A net figure up to this size cannot be told from zero.
    near_zero: float = 0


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
        ("better directions", first.better, second.better),
    ):
        if one != other:
            raise UsageError(
                f"{first.name}: cannot mix {what} {where}: {one} and {other}. "
                "Measure both in the same way, with the same xperf"
            )


def tick_rate(run: Run) -> float | None:
    """Return the rate of a run's clock, if that is a real clock of a fixed, known rate."""
    clock = run.get("clock", {})
    hz = clock.get("hz") or 0
    return float(hz) if clock.get("unit") == "ticks" and hz >= 1 else None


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

    probes: dict[str, Probe] = {
        name: scaled(probe, "pace", "net_bound")
        | {
            "spans": {
                s: scaled(v, "estimate", "net", "p50", "p99") for s, v in probe["spans"].items()
            }
        }
        for name, probe in run.get("probes", {}).items()
    }
    clock: Clock = scaled(run["clock"], "step", "empty_span") | {"unit": "ns", "scale": scale}
    return {**run, "clock": clock, "probes": probes}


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
    clock = run.get("clock", {})
    step = clock.get("step") or 0.0
    for probe, measured in run.get("probes", {}).items():
        pace, split = measured.get("pace"), "u2k" in measured["spans"]
        near_zero = max(clock.get("empty_span", 0) / 4, measured.get("net_bound", 0) / 2)
        for span, figures in measured["spans"].items():
            name = f"{probe}/{span}"
            series = Series(
                name, clock["unit"], "lower", probe, span, run["method"], step=step, split=split
            )
            value, net = figures["estimate"], figures.get("net")
            own, costly = None if net is None else value - net, measured.get("costly", {}).get(span)
            turns = figures.get("rep_turns", 0)
            yield series, Point(run, value, figures.get("p99"), pace, own, turns, costly, near_zero)
    for name, metric in run.get("metrics", {}).items():
        unit = metric_unit(run, metric)
        series = Series(name, unit, metric["better"], summary=bool(metric.get("summary")))
        yield series, Point(run, metric["value"], None)
