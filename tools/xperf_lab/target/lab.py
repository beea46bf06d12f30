# SPDX-License-Identifier: GPL-2.0
"""Gives each variant its target."""

import threading
from collections.abc import Sequence
from contextlib import ExitStack

from xperf_lab.box import BoxSpec
from xperf_lab.box.held import Box
from xperf_lab.box.local import LocalBox
from xperf_lab.box.machine import BoxMachine
from xperf_lab.box.place import Place
from xperf_lab.errors import UsageError
from xperf_lab.job import Job
from xperf_lab.target.target import Machine, Target
from xperf_lab.target.variant import Variant, with_kernels_for
from xperf_lab.vm.machine import GuestMachine

# Each kind of box stands here under the field of BoxSpec that asks for it.
_BOXES = {"host": Box, "local": LocalBox, "place": Place, "place_tags": Place}


class Lab(ExitStack):
    """The machines of one command.  On the way out, each is left as it was.

    Once stop is set, no further boot begins on a box.
    """

    def __init__(self, stop: threading.Event | None = None) -> None:
        super().__init__()
        self._stop = stop
        self._boxes: dict[str, Box] = {}

    def box(self, spec: BoxSpec) -> Box:
        """Return the box that a spec names."""
        kind = next(kind for field, kind in _BOXES.items() if getattr(spec, field))
        box = self._boxes.setdefault(spec.name, kind(spec, self, self._stop))
        if box.spec.ssh_config != spec.ssh_config:
            raise UsageError(f"all variants on {spec.name} must have the same ssh_config")
        return box

    def machine(self, variant: Variant) -> Machine:
        """Return what boots a variant."""
        if variant.box is None:
            return GuestMachine(variant.kernel, variant.boot)
        return BoxMachine(self.box(variant.box), variant.box, variant.kernel, variant.boot.append)

    def target(self, variant: Variant, job: Job) -> Target:
        """Return the means to run a job on a variant.  No machine is contacted yet."""
        (variant,) = with_kernels_for(job, [variant])
        xperf = variant.box.xperf if variant.box else None
        return Target(self.machine(variant), variant.job(job), xperf)

    def targets(self, variants: Sequence[Variant], job: Job) -> dict[str, Target]:
        """Return the targets of variants that are to be compared, by their names."""
        return {one.name: self.target(one, job) for one in with_kernels_for(job, variants)}
