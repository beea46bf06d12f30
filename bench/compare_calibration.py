# SPDX-License-Identifier: GPL-2.0
"""Calibrate `xperf-lab compare` on this machine's own kernel.

Each trial interleaves runs of xperf for three sides, in a shuffled order:

  base    as it is
  twin    the same again: any verdict against base is a false alarm
  slowed  under a seccomp filter, which makes every syscall really slower

The filter's cost is what it happens to be, so the twin's figures are also scaled by
exactly 1.10, one probe at a time: a known slowdown in the machine's real noise.
"""

import argparse
import copy
import ctypes
import random
import statistics
import struct
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

from scipy.stats import binomtest

from xperf_lab import compare, results
from xperf_lab.results import Result
from xperf_lab.results.text import table

XPERF = Path(__file__).resolve().parent.parent / "build/bin/xperf"
PROBES = ("fault", "syscall", "syscall-null")
SIDES = ("base", "twin", "slowed")
SLOWDOWN = 1.10
SWAPS = 25
MOST_FALSE_ALARMS = 0.05
LEAST_CAUGHT = 0.90

PR_SET_SECCOMP, PR_SET_NO_NEW_PRIVS, SECCOMP_MODE_FILTER = 22, 38, 2
# Load the first argument, then allow. The kernel skips a filter that reads no argument.
FILTER = struct.pack("HBBI", 0x20, 0, 0, 16) + struct.pack("HBBI", 0x06, 0, 0, 0x7FFF0000)


def install_filter() -> None:
    """Put this process, and so the xperf that it becomes, under the filter."""
    code = ctypes.create_string_buffer(FILTER)
    program = struct.pack("HP", len(FILTER) // 8, ctypes.addressof(code))
    prctl, word = ctypes.CDLL(None, use_errno=True).prctl, ctypes.c_ulong
    if prctl(PR_SET_NO_NEW_PRIVS, word(1), word(0), word(0), word(0)) or prctl(
        PR_SET_SECCOMP, word(SECCOMP_MODE_FILTER), program
    ):
        raise OSError(ctypes.get_errno(), "cannot install a seccomp filter")


def trial(args: argparse.Namespace, order: random.Random) -> dict[str, Result]:
    """Measure each side args.runs times, in rounds."""
    found: dict[str, list[Result]] = {side: [] for side in SIDES}
    command = [args.xperf, "--json", "--probe", ",".join(PROBES), "--time", str(args.time)]
    for _ in range(args.runs):
        for side in order.sample(SIDES, len(SIDES)):
            prepare = install_filter if side == "slowed" else None
            text = subprocess.check_output(command, text=True, preexec_fn=prepare)
            found[side].append(results.parse(text, "xperf"))
    return {side: results.merge(runs) for side, runs in found.items()}


def scaled(result: Result, probe: str) -> Result:
    """Return a copy in which one probe is slower by SLOWDOWN."""
    result = copy.deepcopy(result)
    for run in result["runs"]:
        spans = run["probes"][probe]["spans"]
        estimate, p99 = spans["total"]["estimate"], spans["total"]["p99"] or 0
        spans["total"] = {**spans["total"], "estimate": estimate * SLOWDOWN, "p99": p99 * SLOWDOWN}
    return result


def rows(base: Result, new: Result, pace: bool = True) -> dict[str | None, compare.Row]:
    """Compare, and return the rows by probe."""
    return {row.probe: row for row in compare.compare(base, new, pace=pace).rows}


def alarm(base: Result, new: Result) -> bool:
    """Tell whether any row of a comparison, or its p99, is called slower or faster."""
    changes = [change for row in rows(base, new).values() for change in (row, row.p99) if change]
    return any(change.verdict in ("slower", "faster") for change in changes)


def swapped(sides: dict[str, Result], coin: random.Random) -> tuple[Result, Result]:
    """Deal each round's base and twin anew. The order was shuffled, so any deal is as likely."""
    rounds = zip(sides["base"]["runs"], sides["twin"]["runs"], strict=True)
    base, twin = zip(*(coin.sample(pair, 2) for pair in rounds), strict=True)
    return results.new(base), results.new(twin)


def line(what: str, count: int, trials: int, target: str, met: bool | None) -> list[str]:
    """One rate, with the interval that so few trials allow."""
    low, high = binomtest(count, trials).proportion_ci()
    outcome = "" if met is None else "met" if met else "MISSED"
    rate = f"{count / trials:.1%}"
    return [what, f"{count}/{trials}", rate, f"{low:.0%} to {high:.0%}", target, outcome]


def summarise(trials: list[dict[str, Result]]) -> list[list[str]]:
    """Count false alarms and catches over the trials."""
    counts: Counter[str] = Counter()
    costs = []
    coin = random.Random(1)
    for sides in trials:
        counts["alarms"] += alarm(sides["base"], sides["twin"])
        counts["swapped"] += sum(alarm(*swapped(sides, coin)) for _ in range(SWAPS))
        for probe in PROBES:
            dearer = scaled(sides["twin"], probe)
            for key, pace in ((probe, True), ("unpaced", False)):
                counts[key] += rows(sides["base"], dearer, pace)[probe].verdict == "slower"
        slowed = rows(sides["base"], sides["slowed"])["syscall"]
        counts["filter"] += slowed.verdict == "slower"
        costs.append(slowed.percent or 0.0)
    total = len(trials)
    quiet = counts["alarms"] <= MOST_FALSE_ALARMS * total
    lines = [line("same against same: any verdict", counts["alarms"], total, "at most 5%", quiet)]
    # A few dozen trials cannot tell 4% from 9%. Further deals reuse the runs, so no interval.
    count, deals = counts["swapped"], SWAPS * total
    dealt = line(
        "  with each round dealt anew",
        count,
        deals,
        "at most 5%",
        count <= MOST_FALSE_ALARMS * deals,
    )
    lines.append([*dealt[:3], "-", *dealt[4:]])
    for probe in PROBES:
        met = counts[probe] >= LEAST_CAUGHT * total
        lines.append(
            line(f"{probe} scaled by +10%: caught", counts[probe], total, "at least 90%", met)
        )
    lines.append(line("  all three, with --no-pace", counts["unpaced"], 3 * total, "", None))
    what = f"syscall under seccomp ({statistics.median(costs):+.1f}%): caught"
    return [*lines, line(what, counts["filter"], total, "", None)]


def main() -> int:
    parser = argparse.ArgumentParser(description=(__doc__ or "").partition("\n")[0])
    parser.add_argument("--trials", type=int, default=60)
    parser.add_argument("--budget", type=float, default=240, help="start no trial after so long")
    parser.add_argument("--runs", type=int, default=10, help="runs a side in each trial")
    parser.add_argument("--time", type=float, default=0.03, help="seconds a probe in each run")
    parser.add_argument("--xperf", type=Path, default=XPERF)
    parser.add_argument("--keep", type=Path, metavar="DIR", help="save the results here")
    args = parser.parse_args()

    order = random.Random(0)
    deadline = time.monotonic() + args.budget
    trials = [trial(args, order)]
    while len(trials) < args.trials and time.monotonic() < deadline:
        trials.append(trial(args, order))
    if args.keep:
        args.keep.mkdir(parents=True, exist_ok=True)
        for number, sides in enumerate(trials):
            for side, result in sides.items():
                results.save(result, args.keep / f"{number}-{side}.json")
    runs = [run for sides in trials for run in sides["base"]["runs"]]
    load = statistics.median(run["environment"]["load"] or 0 for run in runs)
    print(f"compare: {args.runs} interleaved runs a side, {args.time} s a probe")
    print(f"{runs[0]['host']['cpu_model']}, median load {load:.1f}")
    header = ["", "trials", "rate", "95% interval", "target", ""]
    print("\n".join(table([header, *summarise(trials)])))
    return 0


if __name__ == "__main__":
    sys.exit(main())
