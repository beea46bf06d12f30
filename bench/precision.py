# SPDX-License-Identifier: GPL-2.0
"""How steady xperf is on this machine's own kernel, beside perf bench and stress-ng.

Every tool gets the same CPU and about the same time, in a shuffled order in each round.
Then come the time and memory of the default run, and of ten times the samples.
"""

import argparse
import json
import os
import random
import re
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from xperf_lab.results.text import table

XPERF = Path(__file__).resolve().parents[1] / "build/bin/xperf"
MOST_CV_RATIO = 0.75
MOST_SECONDS, MOST_MIB = 3, 64

Figures = dict[str, float]  # nanoseconds for one operation, by row


def output(*command: object) -> str:
    words = [str(word) for word in command]
    return subprocess.check_output(words, stderr=subprocess.STDOUT, text=True)


def find(pattern: str, text: str) -> float:
    if match := re.search(pattern, text, re.MULTILINE):
        return float(match[1])
    sys.exit(f"no {pattern!r} in:\n{text}")


def xperf(probe: str, seconds: float) -> Figures:
    run: dict[str, Any] = json.loads(
        output(XPERF, "--probe", probe, "--time", seconds, "--no-split", "--json")
    )["runs"][0]
    if run["clock"]["unit"] != "ticks":
        sys.exit("this benchmark needs real hardware")
    total = run["probes"][probe]["spans"]["total"]
    keys = ("estimate", "corrected", "mean")
    return {f"xperf {probe} {key}": 1e9 * total[key] / run["clock"]["hz"] for key in keys}


def perf(loops: int) -> Figures:
    text = output("perf", "bench", "syscall", "basic", "--loop", loops)
    return {"perf bench syscall": 1e3 * find(r"([\d.]+) usecs/op", text)}


def stress_ng(seconds: int, folder: str) -> Figures:
    """One of its operations is several faults and the file calls around them."""
    text = output("stress-ng", "--fault", 1, "-t", seconds, "--metrics", "--temp-path", folder)
    return {"stress-ng --fault": 1e9 / find(r"\] fault +\d+(?: +[\d.]+){3} +([\d.]+)", text)}


def interleave(runs: int, seconds: int, folder: str) -> dict[str, list[float]]:
    loops = int(seconds * 1e9 / min(perf(200_000)["perf bench syscall"] for _ in range(3)))
    tools: list[Callable[[], Figures]] = [
        lambda: xperf("syscall", seconds),
        lambda: perf(loops),
        lambda: xperf("fault", seconds),
        lambda: stress_ng(seconds, folder),
    ]
    rows: dict[str, list[float]] = {}
    shuffler = random.Random(1)
    for index in range(runs):
        for tool in shuffler.sample(tools, len(tools)) if index else tools:
            for name, value in tool().items():
                rows.setdefault(name, []).append(value)
    return rows


def cv(values: list[float]) -> float:
    return statistics.stdev(values) / statistics.mean(values)


def cost(*args: object) -> tuple[float, float]:
    """Return the seconds and the peak MiB of one run."""
    seconds, kib = output("/usr/bin/time", "-f", "%e %M", XPERF, *args).split()[-2:]
    return float(seconds), int(kib) / 1024


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=30)
    parser.add_argument("--seconds", type=int, default=1)
    args = parser.parse_args()
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    os.environ["LC_ALL"] = "C"

    print(f"load {os.getloadavg()[0]:.1f}; {args.runs} runs of {args.seconds} s")
    with tempfile.TemporaryDirectory() as folder:
        rows = interleave(args.runs, args.seconds, folder)
    cells = [
        [name, *(f"{pick(v):.1f}" for pick in (min, statistics.median, max)), f"{cv(v):.1%}"]
        for name, v in rows.items()
    ]
    print(*table([["ns", "least", "median", "most", "CV"], *cells]), sep="\n")
    ratio = cv(rows["xperf syscall estimate"]) / cv(rows["perf bench syscall"])
    print(f"CV of the syscall estimate over perf's: {ratio:.2f} (target: {MOST_CV_RATIO} at most)")

    seconds, mib = cost()
    print(f"default run: {seconds:.2f} s, {mib:.1f} MiB (target: {MOST_SECONDS} s, {MOST_MIB} MiB)")
    for samples in (200_000, 2_000_000):
        print("--samples {}: {:.2f} s, {:.1f} MiB".format(samples, *cost("--samples", samples)))
    missed = ratio > MOST_CV_RATIO or seconds > MOST_SECONDS or mib > MOST_MIB
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
