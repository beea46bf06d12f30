# SPDX-License-Identifier: GPL-2.0
"""Builds and traces the kernels of a route, without the series, and compares them."""

from collections.abc import Collection, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial

from xperf_lab import ui
from xperf_lab.errors import FailedError, LabError
from xperf_lab.explain import frames, reasons
from xperf_lab.explain.edits import BASE, NEW, Sources
from xperf_lab.explain.steps import Route, Step
from xperf_lab.kernel import Kernel, index
from xperf_lab.target import Job, Lab, Variant
from xperf_lab.trace.change import Change
from xperf_lab.trace.model import Trace
from xperf_lab.trace.settings import differing_options
from xperf_lab.vm import BootSpec

# Each object takes about a second to compile for its lines.
_MOST_OBJECTS = 8


@dataclass(frozen=True)
class Counted:
    """What one architecture shows.

    each has the changes that every step after the base makes, or else why it could not be counted.
    Its share then goes to the next step.
    """

    kernels: tuple[Kernel, Kernel]
    changes: list[Change]
    each: list[list[Change] | LabError]


def count(route: Route, arch: str, boot: BootSpec, job: Job, whole: bool) -> Counted:
    """Compare the ends of a route, and each step with the one before.  whole finds every line."""
    # Only KVM has the CPU model "host".
    model = None if (boot.cpu_model or "").partition(",")[0] == "host" else boot.cpu_model
    boot = replace(boot, accel="exact", cpu_model=model)
    kernels, traces = _trace_all(route.steps, arch, boot, job)
    each: list[list[Change] | LabError] = []
    before = traces[0]
    for after in traces[1:]:
        if isinstance(after, LabError):
            each.append(after)
        else:
            each.append(_compare(before, after))
            before = after
    counted = Counted((kernels[0], kernels[-1]), _compare(traces[0], traces[-1]), each)
    if not any(step.spec.image for step in route.steps):
        _add_lines(route, arch, counted, None if whole else _MOST_OBJECTS)
    return counted


def _compare(base: list[Trace] | LabError, new: list[Trace] | LabError) -> list[Change]:
    assert not isinstance(base, LabError) and not isinstance(new, LabError)
    return [Change(one, other) for one, other in zip(base, new, strict=True)]


def _trace_all(
    steps: Sequence[Step], arch: str, boot: BootSpec, job: Job
) -> tuple[list[Kernel], list[list[Trace] | LabError]]:
    """Trace each kernel while the next one builds.  Only one between the ends may fail."""
    kernels, ends = [], (0, len(steps) - 1)
    begun: list[Future[list[Trace]] | LabError] = []
    with ThreadPoolExecutor(2) as background:
        for place, step in enumerate(steps):
            if len(steps) > 2:
                ui.note(f"{place + 1} of {len(steps)}: {step.title}")
            target = Lab().target(Variant("", step.ready(arch), boot), job)
            try:
                kernels.append(target.machine.emulated()[0])
                begun.append(background.submit(target.trace, job.probes))
            except FailedError as error:
                begun.append(_excuse(step, error, place in ends))
        traces: list[list[Trace] | LabError] = []
        for place, one in enumerate(begun):
            try:
                traces.append(one if isinstance(one, LabError) else one.result())
            except FailedError as error:
                traces.append(_excuse(steps[place], error, place in ends))
    return kernels, traces


def _excuse(step: Step, error: FailedError, is_end: bool) -> LabError:
    named = FailedError(f"{step.title}: {error}")
    if is_end:
        raise named from None
    ui.warn(str(named))
    return error


def _add_lines(route: Route, arch: str, counted: Counted, most: int | None) -> None:
    costs = [list(reasons.costs_of(change)) for change in counted.changes]
    ends = route.steps[0], route.steps[-1]
    found = [frames.Frames(), frames.Frames()]
    # The new kernel was built last, so its objects are at hand.
    for side in (NEW, BASE):
        if wanted := reasons.wanted(costs, side):
            spec = partial(ends[side].ready, arch)
            found[side] = frames.look_up(counted.kernels[side], spec, wanted, most)
    files = found[BASE].files | found[NEW].files
    sources = Sources(*(_read(end, arch, files) for end in ends))
    options = differing_options(counted.changes[0])
    finder = reasons.Reasons(found, sources, options, route.diffs)
    for change, its_costs in zip(counted.changes, costs, strict=True):
        change.looked_up = finder.lines(its_costs)


def _read(step: Step, arch: str, files: Collection[str]) -> dict[str, str]:
    if not files:
        return {}
    plan = step.source(arch)
    contents = {name: index.read(plan.source.tree / name) for name in files} | plan.changes
    return {
        name: content.data.decode(errors="replace") for name in files if (content := contents[name])
    }
