# SPDX-License-Identifier: GPL-2.0
"""Time the first answer for a stock kernel, from its .deb to the table (docs/images.md).

The cache has xperf and the plugin, as after any earlier run, and has not seen the kernel.
"""

import argparse
import os
import sys
import tempfile
import time
from pathlib import Path

from stock import debian

from xperf_lab import process
from xperf_lab.kernel import ARCHES, cache, image_spec
from xperf_lab.results.text import table

TARGET_SECONDS = 15


def timed_run(package: Path) -> tuple[float, float]:
    """Return the seconds that a default run takes: on the clock, and of CPU time."""
    before, start = os.times(), time.monotonic()
    process.output([sys.executable, "-m", "xperf_lab", "run", "--image", package])
    after = os.times()
    busy = sum(after[2:4]) - sum(before[2:4])
    return time.monotonic() - start, busy


def forget_kernels() -> None:
    """Empty this benchmark's cache of all but the programs."""
    for entry, _ in cache.entries("kernels"):
        cache.remove(entry)


def main() -> int:
    """Print each kernel's time beside the target."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("images", nargs="*", type=Path, help="these, in place of Debian's six")
    images = parser.parse_args().images
    rows, slowest = [["kernel", "first, s", "its CPU time", "again, s", "its CPU time"]], 0.0
    with tempfile.TemporaryDirectory(prefix="xperf-bench-", dir="/var/tmp") as name:
        os.environ["XPERF_CACHE"] = f"{name}/cache"
        images = images or [
            debian.package(line, arch, Path(name, f"{line}-{arch}"))
            for line in debian.LINES
            for arch in ARCHES
        ]
        # The first run for an architecture also compiles xperf.
        for image in {image_spec(image).arch: image for image in images}.values():
            timed_run(image)
        forget_kernels()
        for image in images:
            first, again = timed_run(image), timed_run(image)
            slowest = max(slowest, first[0])
            rows.append([image.name.partition("_")[0], *(f"{s:.1f}" for s in (*first, *again))])
    print(*table(rows, left=(0,)), sep="\n")
    print(f"target for the first: {TARGET_SECONDS} s; load {os.getloadavg()[0]:.1f}")
    return int(slowest > TARGET_SECONDS)


if __name__ == "__main__":
    sys.exit(main())
