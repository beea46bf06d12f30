# SPDX-License-Identifier: GPL-2.0
"""The distributions that result files keep, as arrays of (value, count) rows."""

from collections.abc import Iterable, Mapping
from itertools import chain
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from xperf_lab.errors import UsageError
from xperf_lab.results.model import spans_of
from xperf_lab.results.shapes import LARGEST
from xperf_lab.results.types import Run, Span

Histogram = NDArray[np.float64]


def lighten(run: Run, origin: str) -> Run:
    """Return a run without the histograms that no plot shows, which are most of its weight."""
    light: dict[str, Any] = {key: value for key, value in run.items() if key != "bounds"}
    if probes := run.get("probes"):
        light["probes"] = {
            name: {**probe, "spans": _light_spans(probe["spans"], f"{origin}: {name}")}
            for name, probe in probes.items()
        }
    return cast(Run, light)


def _light_spans(spans: Mapping[str, Span], where: str) -> dict[str, dict[str, Any]]:
    light = {}
    for name, span in spans.items():
        light[name] = {key: value for key, value in span.items() if key != "histogram"}
        if name == "total" and (stored := span.get("histogram")):
            # Bytes are compact, and unlike arrays they let two runs be compared with ==.
            light[name]["histogram"] = _array(stored, f"{where}/total").tobytes()
    return light


def pooled(runs: Iterable[Run], probe: str) -> Histogram:
    """Join the histograms of a probe's total, in the unit of each run's clock."""
    parts = [np.empty((0, 2))]
    for run in runs:
        total = spans_of(run, probe).get("total")
        if total and (stored := total.get("histogram")):
            parts.append(_array(stored, f"{probe}/total") * (run["clock"].get("scale", 1), 1))
    joined = np.concatenate(parts)
    joined = joined[joined[:, 1] > 0]
    return joined[np.argsort(joined[:, 0], kind="stable")]


def quantile(histogram: Histogram, share: float) -> float:
    """Return the least value that at least this share of the samples do not exceed."""
    counts = np.cumsum(histogram[:, 1])
    return float(histogram[np.searchsorted(counts, share * counts[-1]), 0])


def _array(stored: Any, where: str) -> Histogram:
    if isinstance(stored, bytes):
        return np.frombuffer(stored).reshape(-1, 2)
    try:
        pairs = set(map(type, stored)) == {list} and set(map(len, stored)) == {2}
        # Quicker than np.array(), which first has to find the shape.
        array = np.fromiter(chain.from_iterable(stored), np.float64)
    except (TypeError, ValueError, OverflowError):
        pairs = False
    if not pairs or not (abs(array) < LARGEST).all():
        raise UsageError(f"{where}: the histogram is not a list of [value, count] pairs")
    return array.reshape(-1, 2)
