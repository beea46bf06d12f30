# SPDX-License-Identifier: GPL-2.0
"""The one class that measures, on every kind of machine."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Protocol

from xperf_lab import results
from xperf_lab.job import Booted, Job, Measurement, Reply, Request, Traits, programs
from xperf_lab.kernel import Kernel
from xperf_lab.results.model import uncounted
from xperf_lab.trace.model import Trace
from xperf_lab.vm import BootSpec


class Machine(Protocol):
    """An emulator or a box, with a kernel and its boot options.  It knows nothing of xperf."""

    def check(self, options: str, cpus: int) -> None:
        """Refuse a boot with these options and CPUs, without building or contacting anything."""

    def traits(self) -> Traits:
        """Describe it.  Before prepare(), this is what is likely."""

    def identity(self, files: Sequence[str]) -> dict[str, str]:
        """Name its kernel without building it, itself, and those of the files that are its own."""

    def prepare(self) -> None:
        """Build the kernel, and put it in place.  A second call does nothing."""

    def title(self) -> str:
        """Say what boots where."""

    def code(self) -> str:
        """Return a name that differs if the kernel's code does."""

    def boot(self, request: Request) -> Reply:
        """Boot once, and do what is requested."""

    def emulated(self) -> tuple[Kernel, BootSpec]:
        """Return its kernel and how that boots, or refuse if it is no emulator."""

    def discard(self) -> None:
        """Free the room that the kernel takes on a box."""


class Target:
    """A job on a machine.  xperf is the static program, if not our own."""

    def __init__(self, machine: Machine, job: Job, xperf: Path | None = None) -> None:
        self.machine, self.job, self._xperf = machine, job, xperf
        self._measurement = cache(lambda traits: Measurement(job, traits, xperf))

    @property
    def measurement(self) -> Measurement:
        """The job as commands for the machine."""
        return self._measurement(self.machine.traits())

    def check(self) -> None:
        """Refuse what cannot work, without building a kernel or contacting a machine."""
        if self._xperf is None:
            programs.check_options(self.job)
        self.measurement.files()
        self.machine.check(self.job.boot_options, self.job.cpus_needed)

    def boot(self, net: bool = True) -> Booted:
        """Boot once, and run the job.  With net, exact mode also gives net counts and paths."""
        self.machine.prepare()
        measurement = self.measurement
        if not net or measurement.traits.clock != "exact":
            return measurement.read(self.machine.boot(measurement.request()))
        try:
            # Counting needs Capstone and pyelftools, which a boot does without.
            from xperf_lab import count
        except ModuleNotFoundError as error:
            why = f"that takes the Python library {error.name}, which `make` installs"
            booted = self.boot(net=False)
            runs = (uncounted(run, why) for run in booted.result["runs"])
            return replace(booted, result=results.new(runs))
        return count.measure(*self.machine.emulated(), measurement, self.machine.boot)

    def trace(self, probes: Sequence[str]) -> list[Trace]:
        """Boot once, and return the paths of each probe, under the job's conditions."""
        from xperf_lab import count

        job = Job(conditions=self.job.conditions, samples=self.job.samples)
        return count.traces(*self.machine.emulated(), probes, job)
