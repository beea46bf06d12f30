# SPDX-License-Identifier: GPL-2.0
"""Puts what a trace tells into a probe of the result: net counts, paths and costly classes."""

from collections.abc import Collection

from xperf_lab.count.witness import NOT_COUNTED, traced_name
from xperf_lab.results.model import ordered_spans
from xperf_lab.results.types import CountedPath, Probe, Span
from xperf_lab.trace.model import Trace

# The spans that symbols give.
_UNSTAMPED = ("entry", "handler", "exit")


def with_symbol_spans(probe: Probe, trace: Trace) -> Probe:
    """Give a probe of a kernel without stamps the spans that xperf could not measure."""
    spans: dict[str, Span] = {
        name: {"estimate": trace.counts().get(name, 0)} for name in _UNSTAMPED
    }
    if "kernel" in trace.counts():
        # None of its symbols marks the handler or the exit.
        spans = {}
    spans |= probe["spans"]
    return {**probe, "spans": {name: spans[name] for name in ordered_spans(spans)}}


def with_net(probe: Probe, trace: Trace) -> Probe:
    """Add what the usual path tells."""
    spans = dict(probe["spans"])
    costly: dict[str, dict[str, float]] = {}
    for name in _counted(probe):
        traced = traced_name(name)
        costly[name] = dict(trace.costly(traced))
        span: Span = {**spans[name], "net": trace.net(traced)}
        turns = trace.rep_turns(traced)
        spans[name] = {**span, "rep_turns": turns} if turns else span
    found: Probe = {**probe, "spans": spans, "costly": costly}
    if "points" in probe:
        distances = trace.point_distances()
        points = dict(probe["points"])
        for name in points.keys() & distances.keys():
            points[name] = {**points[name], "net": distances[name].net}
        return {**found, "points": points}
    return found


def with_paths(probe: Probe, trace: Trace) -> Probe:
    """Add what all paths tell."""
    spans, names = dict(probe["spans"]), _counted(probe)
    for name in names:
        spans[name] = {**spans[name], "net_mean": round(trace.net_mean(traced_name(name)), 4)}
    dropped = dict(probe["dropped"])
    if preempted := probe["samples"] - trace.crossings:
        dropped["scheduled"] = dropped.get("scheduled", 0) + preempted
    paths = [counted_path(path, names) for path in trace.paths]
    return {**probe, "samples": trace.crossings, "dropped": dropped, "spans": spans, "paths": paths}


def _counted(probe: Probe) -> list[str]:
    return [name for name in probe["spans"] if name not in NOT_COUNTED]


def counted_path(path: Trace, spans: Collection[str] = ()) -> CountedPath:
    """Return a path as a result has it: with these spans, or else with its own."""
    return {
        "count": path.count,
        "spans": {
            name: path.net(traced_name(name)) for name in [*(spans or path.counts()), "total"]
        },
        "functions": dict(path.functions().most_common()),
        "costly": dict(path.costly()),
        "rep_turns": path.rep_turns(),
    }
