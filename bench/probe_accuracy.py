# SPDX-License-Identifier: GPL-2.0
"""Each probe's corrected round trip on this machine's own kernel, against a plain C loop.

The two take turns on one CPU. Other work only ever adds time, so each side's least is compared.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from xperf_lab.results.text import table

HERE = Path(__file__).resolve().parent
XPERF = HERE.parent / "build/bin/xperf"
MOST_ERROR = 0.05

SYSCALLS = ["syscall", "syscall-null", "syscall-libc", "read", "write", "fstat", "select"]
LONGER = ["sigaction", "open-close", "mmap-munmap", "sleep", "signal"]
EXCEPTIONS = ["fault", "fault-prot", "trap"]
# Each loop, and the probes that one of its turns consists of.
CASES = [
    *((name, [name]) for name in SYSCALLS + LONGER + EXCEPTIONS),
    ("open-close", ["open", "close"]),
    ("mmap-munmap", ["mmap", "munmap"]),
    ("signal-sigreturn", ["signal", "sigreturn"]),
]


def probes_ns(probes: list[str], seconds: float) -> float:
    """Return the sum of their corrected round trips."""
    options = ["--probe", ",".join(probes), "--time", str(seconds), "--no-split", "--json"]
    run = json.loads(subprocess.check_output([str(XPERF), *options]))["runs"][0]
    if run["clock"]["unit"] != "ticks":
        sys.exit("this benchmark needs real hardware")
    ticks = sum(probe["spans"]["total"]["corrected"] for probe in run["probes"].values())
    return float(1e9 * ticks / run["clock"]["hz"])


def loop_ns(program: Path, name: str, seconds: float) -> float:
    return float(subprocess.check_output([str(program), name, str(seconds)]))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=10)
    parser.add_argument("--seconds", type=float, default=0.2)
    args = parser.parse_args()
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})

    print(f"load {os.getloadavg()[0]:.1f}; the least of {args.runs} runs of {args.seconds} s")
    ours: list[list[float]] = [[] for _ in CASES]
    plain: list[list[float]] = [[] for _ in CASES]
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder, "plain_loops")
        source = HERE / "plain_loops.c"
        flags = ["-O2", "-D_GNU_SOURCE", "-static", "-pthread"]
        subprocess.run(["cc", *flags, "-o", str(program), str(source)], check=True)
        for _ in range(args.runs):
            for index, (loop, probes) in enumerate(CASES):
                ours[index].append(probes_ns(probes, args.seconds))
                plain[index].append(loop_ns(program, loop, args.seconds))

    rows = [["ns", "xperf", "plain loop", "error"]]
    missed = []
    for (_, probes), figures, references in zip(CASES, ours, plain, strict=True):
        name, error = " + ".join(probes), min(figures) / min(references) - 1
        rows.append([name, f"{min(figures):.1f}", f"{min(references):.1f}", f"{error:+.1%}"])
        if abs(error) > MOST_ERROR:
            missed.append(name)
    print(*table(rows), sep="\n")
    print(f"beyond the target of {MOST_ERROR:.0%}: {', '.join(missed) or 'none'}")
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
