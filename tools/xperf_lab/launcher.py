# SPDX-License-Identifier: GPL-2.0
"""The xperf command that pip installs: compile the program on first use, then become it.

A wheel with a compiled xperf would fit one architecture, and building it would need the
compiler that only xperf-lab setup installs.
"""

import os
import signal
import sys
from pathlib import Path

from xperf_lab import ui
from xperf_lab.errors import FailedError, LabError
from xperf_lab.job.programs import xperf_binary
from xperf_lab.kernel import host_arch


def _original_environment() -> dict[bytes, bytes]:
    """Python sets LC_CTYPE in the C locale, which would change what a recorded program does."""
    entries = (
        entry.partition(b"=") for entry in Path("/proc/self/environ").read_bytes().split(b"\0")
    )
    return {name: value for name, _, value in entries if name}


def main() -> int:
    """Replace this process with xperf, or return the status of a failure to."""
    try:
        program = xperf_binary(host_arch())
        # Python ignores these two signals, and exec would pass that on.
        for number in (signal.SIGPIPE, signal.SIGXFSZ):
            signal.signal(number, signal.SIG_DFL)
        os.execve(program, ["xperf", *sys.argv[1:]], _original_environment())
    except LabError as error:
        ui.error(str(error))
        return error.status
    except OSError as error:
        ui.error(f"cannot start xperf: {error}")
        return FailedError.status
