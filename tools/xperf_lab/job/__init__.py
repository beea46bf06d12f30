# SPDX-License-Identifier: GPL-2.0
"""What a boot runs, on any kind of machine.

A Measurement turns a Job into a Request, and reads the machine's Reply.
"""

from xperf_lab.job.caller import Caller
from xperf_lab.job.exchange import Command, CommandResult, Program, Reply, Request, Traits
from xperf_lab.job.measurement import XPERF, Booted, Measurement
from xperf_lab.job.model import Condition, Job, Workload, split_probes

__all__ = [
    "XPERF",
    "Booted",
    "Caller",
    "Command",
    "CommandResult",
    "Condition",
    "Job",
    "Measurement",
    "Program",
    "Reply",
    "Request",
    "Traits",
    "Workload",
    "split_probes",
]
