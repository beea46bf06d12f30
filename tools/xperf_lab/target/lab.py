# SPDX-License-Identifier: GPL-2.0
"""Gives each variant its target."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace

from xperf_lab.target import box, place
from xperf_lab.target.base import Job, Target, Variant
from xperf_lab.target.guest import GuestTarget

# Each way to a box, by the field of a variant that asks for it.
_WAYS: dict[str, box.Connect] = {
    "host": box.by_ssh,
    "place": place.acquire,
    "place_tags": place.acquire,
}


class Lab(ExitStack):
    """The machines of one command. On the way out, each is left as it was."""

    def __init__(self) -> None:
        super().__init__()
        self._boxes: dict[str | None, box.Box] = {}

    def target(self, variant: Variant, job: Job) -> Target:
        """Return the means to boot a variant. No machine is contacted yet."""
        for field, connect in _WAYS.items():
            if getattr(variant, field):
                machine = self._boxes.setdefault(variant.box, box.Box(connect, variant, self))
                return box.BoxTarget(variant, job, machine)
        return GuestTarget(variant, job)

    def targets(self, variants: Sequence[Variant], job: Job) -> dict[str, Target]:
        """If one kernel of a box is built, all are: they must differ by their variant alone."""
        building = {variant.box for variant in variants if variant.builds}
        return {v.name: self.target(replace(v, builds=v.box in building), job) for v in variants}
