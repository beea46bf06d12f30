# SPDX-License-Identifier: GPL-2.0
"""What counting with the plugin costs, in time and in memory (docs/benchmarks.md)."""

import os
import subprocess
import sys
import time
from pathlib import Path

from xperf_lab.kernel import ARCHES, KernelSpec
from xperf_lab.target import Job, Lab, Target, Variant
from xperf_lab.vm import BootSpec

TOP = Path(__file__).parents[1]
ROUNDS = 5
MOST_SLOWDOWN = 1.3
WARM_RUN_SECONDS = 3
SAMPLES = (1_000, 100_000)
# The guest's own memory is the same, so this is what a hundred times the samples may add.
MOST_GROWTH_MIB = 8


def target(arch: str) -> Target:
    """Return the default run, on a kernel that has booted once."""
    found = Lab().target(Variant("", KernelSpec(arch=arch), BootSpec(accel="exact")), Job())
    found.boot()
    return found


def boot_seconds(one: Target, net: bool) -> tuple[float, float]:
    """Return the CPU time of one boot: QEMU's, and xperf-lab's own."""
    before = os.times()
    one.boot(net)
    user, system, child_user, child_system = (
        b - a for a, b in zip(before[:4], os.times()[:4], strict=True)
    )
    return child_user + child_system, user + system


def slowdown(arch: str) -> bool:
    """Compare boots with the plugin and without, in turns."""
    one = target(arch)
    rounds = [(boot_seconds(one, False), boot_seconds(one, True)) for _ in range(ROUNDS)]
    (plain, _), (counted, reading) = (min(side) for side in zip(*rounds, strict=True))
    print(
        f"{arch}: QEMU takes {plain:.2f} s, and {counted:.2f} s with the plugin "
        f"({counted / plain - 1:+.0%}, target {MOST_SLOWDOWN - 1:+.0%}); "
        f"preparing and reading its counts takes {reading:.2f} s"
    )
    return bool(counted <= plain * MOST_SLOWDOWN)


def warm_run() -> bool:
    """Time `make run` with everything in the cache."""
    times = []
    for _ in range(ROUNDS):
        start = time.monotonic()
        command = ["make", "-C", str(TOP), "run", "ARGS=--accel exact"]
        subprocess.run(command, check=True, capture_output=True)
        times.append(time.monotonic() - start)
    print(f"a warm make run: {min(times):.2f} s (target {WARM_RUN_SECONDS} s)")
    return min(times) <= WARM_RUN_SECONDS


def peak_mib(samples: int) -> float:
    """Return the memory of the largest process of a run, which is QEMU."""
    words = ["run", "--accel", "exact", "--probe", "syscall,fault", "--samples", str(samples)]
    child = subprocess.Popen([sys.executable, "-m", "xperf_lab", *words], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit("the run failed")
    return usage.ru_maxrss / 1024


def memory() -> bool:
    """Compare few samples with many."""
    few, many = map(peak_mib, SAMPLES)
    print(f"memory: {few:.0f} MiB for {SAMPLES[0]:,} samples, and {many:.0f} for {SAMPLES[1]:,}")
    return many - few <= MOST_GROWTH_MIB


if __name__ == "__main__":
    held = [*map(slowdown, ARCHES), warm_run(), memory()]
    sys.exit(0 if all(held) else 1)
