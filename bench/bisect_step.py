# SPDX-License-Identifier: GPL-2.0
"""Time the steps of `xperf-lab bisect`, on the tests' history of Linux 6.12.

A step is all that one commit takes: checkout, incremental build, boot and trace. A patch
that differs on every run keeps finished kernels in the cache from being used.
"""

import os
import subprocess
import sys
import tempfile
import time
import uuid
from pathlib import Path
from statistics import median

from xperf_lab.results.text import table

ROOT = Path(__file__).resolve().parent.parent
TARGET = "60 s a step on 2 cores"


def main() -> int:
    """Bisect once, and time each step by the messages that begin and end it."""
    maker = [sys.executable, str(ROOT / "tests/bisect/kernel_history.py")]
    history = subprocess.check_output(maker, text=True).strip()
    rows, seconds, log = [["commit", "verdict", "seconds"]], [], []
    with tempfile.NamedTemporaryFile("w", suffix=".patch") as salt:
        salt.write(f"--- /dev/null\n+++ b/salt\n@@ -0,0 +1 @@\n+{uuid.uuid4()}\n")
        salt.flush()
        command = [str(ROOT / "build/bin/xperf-lab"), "bisect", "--kernel", history]
        command += ["--good", "good", "--bad", "main", "--probe", "syscall", "--patch", salt.name]
        command += ["--arch", "x86_64", "--accel", "exact"]
        with subprocess.Popen(
            command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
        ) as child:
            began, commit = time.monotonic(), ""
            for line in child.stderr or ():
                log.append(line)
                if " left, testing " in line:
                    began, commit = time.monotonic(), line.partition(" testing ")[2].strip()
                elif (verdict := line.partition(":")[0]) in ("good", "bad", "skip"):
                    seconds.append(time.monotonic() - began)
                    rows.append([commit, verdict, f"{seconds[-1]:.0f}"])
    if child.returncode:
        print(*log, sep="", file=sys.stderr)
        return 1
    print(*table(rows, left=(0, 1)), sep="\n")
    cores, load = len(os.sched_getaffinity(0)), os.getloadavg()[0]
    print(f"median {median(seconds):.0f} s, longest {max(seconds):.0f} s")
    print(f"on {cores} cores at a load of {load:.1f}; the target is {TARGET}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
