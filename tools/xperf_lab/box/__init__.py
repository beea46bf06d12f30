# SPDX-License-Identifier: GPL-2.0
"""Real machines: install a kernel beside the usual one, boot it once, and come back."""

from xperf_lab.box.kernels import install, remove
from xperf_lab.box.measurement import Boot, CommandOutput, Outcome
from xperf_lab.box.shell import Shell, UnreachableError
from xperf_lab.box.visits import FellBackError, Limits, Visit, visit

__all__ = [
    "Boot",
    "CommandOutput",
    "FellBackError",
    "Limits",
    "Outcome",
    "Shell",
    "UnreachableError",
    "Visit",
    "install",
    "remove",
    "visit",
]
