# SPDX-License-Identifier: GPL-2.0
"""From a kernel to what its guest printed."""

from xperf_lab.job import XPERF, CommandResult
from xperf_lab.job.programs import xperf_binary
from xperf_lab.vm.accel import check_accel, resolve_accel
from xperf_lab.vm.guest import Guest, GuestError, GuestOutput
from xperf_lab.vm.machine import check_boot
from xperf_lab.vm.shortcuts import (
    boot_for,
    check_arguments,
    measure,
    result_of,
    run_guest,
    start_guest,
    xperf_command,
)
from xperf_lab.vm.spec import BootSpec

__all__ = [
    "XPERF",
    "BootSpec",
    "CommandResult",
    "Guest",
    "GuestError",
    "GuestOutput",
    "boot_for",
    "check_accel",
    "check_arguments",
    "check_boot",
    "measure",
    "resolve_accel",
    "result_of",
    "run_guest",
    "start_guest",
    "xperf_binary",
    "xperf_command",
]
