# SPDX-License-Identifier: GPL-2.0
"""A study, with everything that its variants inherit worked out."""

from dataclasses import dataclass

from xperf_lab.results.published import Published
from xperf_lab.target import Job, Variant

TIMED_BOOTS = 10


@dataclass(frozen=True)
class Study:
    """The first variant is the baseline."""

    title: str
    variants: tuple[Variant, ...]
    job: Job
    boots: int | None = None
    # These are the names of all variants in the file, though only some may be run.
    order: tuple[str, ...] = ()
    published: Published | None = None

    @property
    def rounds(self) -> int:
        """How often each variant boots.  Counts need one boot; a workload's times do not."""
        exact = all(one.counts_instructions for one in self.variants) and not self.job.workloads
        return self.boots or (1 if exact else TIMED_BOOTS)
