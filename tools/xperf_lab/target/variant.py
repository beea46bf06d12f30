# SPDX-License-Identifier: GPL-2.0
"""A kernel, how to boot it, and where."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from xperf_lab.box import BoxSpec
from xperf_lab.errors import UsageError
from xperf_lab.job import Condition, Job
from xperf_lab.kernel import KernelSpec
from xperf_lab.vm import BootSpec
from xperf_lab.vm.accel import likely_accel

# These are xperf's default probes, less the one that needs stamps.
_IMAGE_PROBES = ("fault", "syscall", "syscall-null")


@dataclass(frozen=True)
class Variant:
    """Without a box, it runs in an emulator.  Of `boot`, a box takes only `append`."""

    name: str
    kernel: KernelSpec
    boot: BootSpec
    box: BoxSpec | None = None
    # These are added to the job's conditions.
    conditions: tuple[Condition, ...] = ()
    # Each command runs without caches, for at most so many seconds.
    caches_off: int = 0
    # The kernel's report of its mitigations must match this pattern, for the name to be true.
    expect: str = ""
    # A reader of its figures should know this.
    note: str = ""

    def __post_init__(self) -> None:
        if self.box is None:
            return
        if self.kernel.image:
            raise UsageError("an image boots in an emulator, not on a box")
        if self.boot != BootSpec(self.boot.append):
            raise UsageError("of the boot options, a box takes only append")
        if not self.builds and self.kernel != KernelSpec(arch=self.kernel.arch):
            raise UsageError("release boots a kernel that is installed, so give no kernel options")

    @property
    def builds(self) -> bool:
        """Whether its kernel is built, and is neither an image nor one that a box has installed."""
        return self.box.builds if self.box else not self.kernel.image

    @property
    def counts_instructions(self) -> bool:
        """Whether it is sure to run in exact mode."""
        return not self.box and likely_accel(self.kernel.arch, self.boot) == "exact"

    @property
    def has_plugin(self) -> bool:
        """Whether QEMU's plugin counts its instructions."""
        return self.counts_instructions and self.boot.emulator == "qemu"

    def counting(self) -> "Variant":
        """Return it in exact mode, unless it is on a box or asks for an accelerator."""
        if self.box or self.boot.accel != "auto":
            return self
        return replace(self, boot=replace(self.boot, accel="exact"))

    def job(self, shared: Job) -> Job:
        """Return the job that this variant runs."""
        if self.kernel.image:
            shared = _without_stamps(shared)
        return replace(
            shared,
            conditions=shared.conditions + self.conditions,
            no_split=shared.no_split or bool(shared.program and not self.kernel.stamps),
            caches_off=self.caches_off or shared.caches_off,
        )


def _without_stamps(job: Job) -> Job:
    """An image may have stamps, but not the marks that tell their instructions from the rest."""
    if job.split or job.detail:
        raise UsageError("split and detail need stamps, and an image is measured without")
    probes = job.probes if job.probes or job.program else _IMAGE_PROBES
    return replace(job, probes=probes, no_split=True)


def with_kernels_for(job: Job, variants: Sequence[Variant]) -> list[Variant]:
    """If one variant's kernel needs entry-work.config, all get it, so that they still compare.

    For the same reason, all count instructions if one is an image, or records without stamps.
    """
    unstamped = job.program and not all(variant.kernel.stamps for variant in variants)
    if unstamped or any(variant.kernel.image for variant in variants):
        variants = [variant.counting() for variant in variants]
    if unstamped and not all(one.kernel.stamps or one.has_plugin for one in variants):
        raise UsageError("a recording needs a kernel with stamps, or else QEMU's exact mode")
    if not any(variant.job(job).needs_entry_work for variant in variants):
        return list(variants)
    return [replace(one, kernel=replace(one.kernel, entry_work=one.builds)) for one in variants]
