# SPDX-License-Identifier: GPL-2.0
"""Real machines: install a kernel beside the usual one, boot it once, and come back."""

from xperf_lab.box.driver import CommandOutput, Driver, FellBackError, Outcome, drive
from xperf_lab.box.kernels import install, remove
from xperf_lab.box.shell import Shell, UnreachableError
from xperf_lab.box.spec import Boot, BoxSpec, Limits

__all__ = [
    "Boot",
    "BoxSpec",
    "CommandOutput",
    "Driver",
    "FellBackError",
    "Limits",
    "Outcome",
    "Shell",
    "UnreachableError",
    "drive",
    "install",
    "remove",
]
