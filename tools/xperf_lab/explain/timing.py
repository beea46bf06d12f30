# SPDX-License-Identifier: GPL-2.0
"""Times the two ends of a route, where there is a real clock."""

import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

from xperf_lab import compare, results, ui
from xperf_lab.campaign.folder import Folder
from xperf_lab.campaign.runner import Campaign
from xperf_lab.explain.steps import Route, Step
from xperf_lab.kernel import Kernel, PatchMismatch
from xperf_lab.target import Job, Lab, Variant
from xperf_lab.vm.accel import resolve_accel


@dataclass(frozen=True)
class Timed:
    """The comparison of the boots.  If they had no stamps, no_stamps says why."""

    comparison: compare.Comparison
    no_stamps: str = ""


def has_clock(variant: Variant, kernel: Kernel) -> bool:
    """Say whether a variant runs on a box or under KVM.  Finding out may boot the kernel."""
    return bool(variant.box) or resolve_accel(kernel, variant.boot).accel == "kvm"


def time(route: Route, variant: Variant, job: Job, boots: int) -> Timed:
    """Boot the ends in turn.  Both have the stamps, or neither has."""
    arch = variant.kernel.arch
    ends = {"base": route.steps[0], "new": route.steps[-1]}
    no_stamps = next(filter(None, (obstacle(step, arch) for step in ends.values())), "")
    if no_stamps:
        ui.warn(no_stamps)
    stamps = variant.kernel.stamps and not no_stamps
    with Lab() as lab, tempfile.TemporaryDirectory(prefix="xperf-explain-") as name:
        targets = {}
        for side, step in ends.items():
            targets[side] = lab.target(replace(variant, kernel=step.ready(arch, stamps)), job)
            targets[side].machine.prepare()
        folder = Folder(Path(name))
        Campaign(targets, folder, boots).run()
        base, new = (results.new(folder.runs(side)) for side in ends)
    return Timed(compare.compare(base, new), no_stamps)


def obstacle(step: Step, arch: str) -> str:
    """Say why a kernel cannot have the stamps, if it cannot."""
    if step.spec.image:
        return "An image has no stamps, so only round trips are timed."
    if not step.spec.stamps:
        return ""
    cause = f"The series of xperf does not fit {step.title if step.commit else step.spec.kernel}"
    try:
        replace(step, spec=replace(step.spec, patches=())).source(arch, stamps=True)
        cause = "The patch fits the pristine tree, but conflicts with the series of xperf"
        step.source(arch, stamps=True)
    except PatchMismatch as error:
        detail = str(error).splitlines()[0].rstrip(".:")
        return f"{cause} ({detail}). So only round trips are timed, without the stamps."
    return ""
