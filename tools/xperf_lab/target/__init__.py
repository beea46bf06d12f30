# SPDX-License-Identifier: GPL-2.0
"""A job on a machine.  Lab gives each variant an emulator, a box or a labgrid place."""

from xperf_lab.box import BoxSpec
from xperf_lab.job import Booted, Condition, Job, Workload
from xperf_lab.target.lab import Lab
from xperf_lab.target.target import Machine, Target
from xperf_lab.target.variant import Variant

__all__ = [
    "Booted",
    "BoxSpec",
    "Condition",
    "Job",
    "Lab",
    "Machine",
    "Target",
    "Variant",
    "Workload",
]
