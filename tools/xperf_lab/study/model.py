# SPDX-License-Identifier: GPL-2.0
"""A study, with everything that its variants inherit worked out."""

from dataclasses import dataclass
from pathlib import Path

from xperf_lab.results.published import Published
from xperf_lab.target import Job, Variant, Workload


@dataclass(frozen=True)
class Study:
    """The first variant is the baseline. Relative paths start from folder.

    order: the names of all variants in the file, though only some may be run.
    program: what is recorded, in place of probes.
    """

    title: str
    folder: Path
    variants: tuple[Variant, ...]
    xperf_args: tuple[str, ...]
    workloads: tuple[Workload, ...] = ()
    boots: int | None = None
    order: tuple[str, ...] = ()
    program: Workload | None = None
    published: Published | None = None

    @property
    def job(self) -> Job:
        """What each boot runs."""
        return Job(self.xperf_args, self.workloads, self.folder, program=self.program)
