# SPDX-License-Identifier: GPL-2.0
"""From a kernel to what its guest printed."""

from xperf_lab.vm.accel import check_accel, resolve_accel
from xperf_lab.vm.guest import (
    XPERF,
    boot_for,
    check_boot,
    measure,
    result_of,
    run_guest,
    start_guest,
    xperf_command,
)
from xperf_lab.vm.machine import CommandResult, Guest, GuestError, GuestOutput
from xperf_lab.vm.programs import check_arguments, xperf_binary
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
