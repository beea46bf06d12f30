# SPDX-License-Identifier: GPL-2.0
"""Time `xperf-lab explain` on a one-line patch with a warm cache, and on two stock images.

The patch differs on every run, so its kernel is always compiled.  The images are Debian's cloud
kernels of 6.1 and 6.12, or the two that are given as arguments.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from stock import debian

ROOT = Path(__file__).resolve().parent.parent
PATCH_SECONDS, IMAGES_SECONDS = 15, 30

PATCH = """\
--- a/arch/x86/entry/common.c
+++ b/arch/x86/entry/common.c
@@ -75,2 +75,3 @@

+\tasm volatile("lfence # {salt}");
 \tinstrumentation_begin();
"""


def explain(title: str, target: int, *words: str | Path) -> bool:
    """Run the command, and print its time.  CPU time also holds on a busy machine."""
    command = [f"{ROOT}/build/bin/xperf-lab", "explain", "--arch", "x86_64", "--accel", "exact"]
    command += ["--timeout", "600"]
    before, began = os.times(), time.monotonic()
    subprocess.run([*command, *words], check=True, stdout=subprocess.DEVNULL)
    seconds, after = time.monotonic() - began, os.times()
    cpu = sum(after[2:4]) - sum(before[2:4])
    if title:
        print(f"{title}: {seconds:.1f} s, and {cpu:.1f} s of CPU time (target {target} s)")
    return seconds <= target


def one_line(folder: Path, title: str) -> bool:
    """Explain a patch that the cache has not seen."""
    patch = folder / "one-line.patch"
    patch.write_text(PATCH.format(salt=time.time_ns()))
    return explain(title, PATCH_SECONDS, "--patch", patch)


def main() -> int:
    """Time both cases."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        one_line(folder, "")
        held = [one_line(folder, "a one-line patch")]
        packages = (debian.package(line, "x86_64", folder / line) for line in ("6.1", "6.12"))
        base, new = sys.argv[1:] or packages
        held.append(explain("two stock images", IMAGES_SECONDS, "--base", base, "--new", new))
    print(f"on {len(os.sched_getaffinity(0))} cores at a load of {os.getloadavg()[0]:.1f}")
    return 0 if all(held) else 1


if __name__ == "__main__":
    sys.exit(main())
