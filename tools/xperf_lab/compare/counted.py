# SPDX-License-Identifier: GPL-2.0
"""What the paths of exact runs add to a comparison."""

import math
from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import cast

from xperf_lab.compare import chance, slow_paths
from xperf_lab.compare.net import ClassRow, Sides
from xperf_lab.compare.series import Point
from xperf_lab.compare.verdict import Change
from xperf_lab.results import costly, paths
from xperf_lab.results.recordings import PROGRAM
from xperf_lab.results.types import CountedPath, Probe, Run, Span


def with_one_usual_path(groups: Sequence[Sequence[Run]]) -> list[list[Run]]:
    """Where a run takes the first run's usual path about as often as its own, let that lead.

    Otherwise two paths that take turns would make identical boots differ.
    """
    first: dict[str, Probe] = {}

    def aligned(run: Run) -> Run:
        counted = {name: one for name, one in run.get("probes", {}).items() if one.get("paths")}
        if not counted:
            return run
        probes = {name: _led_by(first.setdefault(name, one), one) for name, one in counted.items()}
        return {**run, "probes": run["probes"] | probes}

    return [list(map(aligned, runs)) for runs in groups]


def _led_by(model: Probe, probe: Probe) -> Probe:
    own, wanted = probe["paths"], paths.identity(model["paths"][0])
    twin = next((path for path in own if paths.identity(path) == wanted), own[0])
    crossings = sum(path["count"] for path in own)
    if twin is own[0] or chance.differ((twin["count"], crossings), (own[0]["count"], crossings)):
        return probe
    spans = {}
    for name, span in probe["spans"].items():
        theirs = model["spans"].get(name, span)
        usual = {"net": theirs.get("net"), "rep_turns": theirs.get("rep_turns", 0)}
        spans[name] = cast(Span, span | usual)
    rest = [path for path in own if path is not twin]
    return probe | {"spans": spans, "costly": model.get("costly", {}), "paths": [twin, *rest]}


def paths_of(probe: str, side: Sequence[Point]) -> list[CountedPath]:
    """Return the paths of all a side's runs, or none unless each run has some."""
    measured = [point.run["probes"][probe] for point in side]
    return paths.pooled(measured) if all(one.get("paths") for one in measured) else []


def changes(probe: str, span: str, sides: Sides) -> tuple[Change, Change] | None:
    """Return the change of a span's mean and of its p99, if both sides' paths have the span."""
    base, new = (paths_of(probe, side) for side in sides)
    if not (base and new and span in base[0]["spans"] and span in new[0]["spans"]):
        return None
    lengths = paths.lengths(base, span), paths.lengths(new, span)
    return chance.mean_change(*lengths), chance.p99_change(*lengths)


def slow_path_changes(probe: str, sides: Sides) -> list[slow_paths.SlowPathChange]:
    """Return the slow paths of a probe that differ."""
    base, new = (paths_of(probe, side) for side in sides)
    return slow_paths.changed(base, new, probe) if base and new else []


def placed_thunks(probe: str, sides: Sides) -> Iterator[ClassRow]:
    """Yield a row if only one side runs placed thunks.  How many there are is no change."""
    counts = []
    for side in sides:
        holders = (p.run["recording"] if probe == PROGRAM else p.run["probes"][probe] for p in side)
        found = [holder.get("apart", {}).get("thunks") for holder in holders]
        if None in found:
            return
        counts.append(math.ceil(fmean(count or 0 for count in found)))
    if bool(counts[0]) != bool(counts[1]):
        yield ClassRow(probe, "total", costly.PLACED_THUNK, *counts)
