# SPDX-License-Identifier: GPL-2.0
"""Real machines: install a kernel beside the usual one, boot it once, and come back."""

from xperf_lab.box.driver import Driver, FellBackError, Limits, drive
from xperf_lab.box.kernels import install, remove
from xperf_lab.box.measurement import Boot, CommandOutput, Outcome
from xperf_lab.box.shell import Shell, UnreachableError

# The names under which these were first released.
Visit, visit = Driver, drive

__all__ = [
    "Boot",
    "CommandOutput",
    "Driver",
    "FellBackError",
    "Limits",
    "Outcome",
    "Shell",
    "UnreachableError",
    "Visit",
    "drive",
    "install",
    "remove",
    "visit",
]
