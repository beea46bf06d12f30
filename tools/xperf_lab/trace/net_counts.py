# SPDX-License-Identifier: GPL-2.0
"""Adds to an exact run what only stepping can tell: net counts, and the costly instructions."""

from dataclasses import replace

from xperf_lab import vm
from xperf_lab.errors import FailedError
from xperf_lab.job import Job
from xperf_lab.kernel import Kernel
from xperf_lab.results import Run
from xperf_lab.results.types import Probe, Span
from xperf_lab.trace.model import Trace
from xperf_lab.trace.probe import find_sites
from xperf_lab.trace.record import follow

_NOT_STEPPED = ("refill", "asleep")


def _steppable(run: Run) -> dict[str, str]:
    """Return each probe's name in the run by its name in --probe.  Recorded calls are left out."""
    found = run["probes"].items()
    return {probe.get("call", name): name for name, probe in found if "calls" not in probe}


def traces_of(kernel: Kernel, boot: vm.BootSpec, job: Job, run: Run) -> list[Trace]:
    """Boot again, and step through each probe as the run measured it."""
    cycles = run["clock"]["source"] == "pmccntr"
    spans = {probe: run["probes"][name]["spans"] for probe, name in _steppable(run).items()}
    sites = []
    for site in find_sites(kernel.arch, list(spans), cycles):
        total = spans[site.probe].get("total")
        sites.append(replace(site, median=total["estimate"] if total else None))
    stepped = Job(
        conditions=job.conditions,
        counter="cycles" if cycles else "timer",
        detail=run["settings"]["detail"],
        no_split=not run["stamps"]["used"],
    )
    traces = follow(kernel, boot, sites, stepped)
    for trace in traces:
        if trace.stamps != ("entry" in spans[trace.probe]):
            raise FailedError(f"the trace of {trace.probe} does not have the spans of the run")
    return traces


def added(run: Run, traces: list[Trace]) -> Run:
    """Return the run with what its traces tell."""
    names, probes = _steppable(run), dict(run["probes"])
    for trace in traces:
        probes[names[trace.probe]] = _with_net(probes[names[trace.probe]], trace)
    return {**run, "probes": probes}


def _with_net(probe: Probe, trace: Trace) -> Probe:
    spans = dict(probe["spans"])
    costly: dict[str, dict[str, float]] = {}
    for name, raw in probe["spans"].items():
        if name in _NOT_STEPPED:
            continue
        stepped = name.replace("trampoline", "pagetable")
        costly[name] = dict(trace.costly(stepped))
        span: Span = {**raw, "net": raw["estimate"] - trace.own(stepped)}
        turns = trace.rep_turns(stepped)
        spans[name] = {**span, "rep_turns": turns} if turns else span
    return {**probe, "spans": spans, "costly": costly}
