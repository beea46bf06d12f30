#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0
"""Rehearse xperf record on this CPU, in user mode, and exit 0 only if every target holds.

The real xperf records a loop of calls into the stand-in, which has the series' own stamps and
its recording code. The same loop without stamps, timed as a whole, gives the truth. On x86-64
all is done again with a counter of 25 MHz or slower. No figure here is a kernel's cost.

A recording cannot take turns with its truth, as a probe does, and on a shared host the truth
itself moves by more than the targets from one moment to the next. So the median error is judged.
"""

import argparse
import platform
import statistics
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from rehearsal import BASE_MULTIPLICATIONS, FAST_HZ, pair
from stand_in import SPANS, build
from stand_in.recording import RECORDING, WITH_SLOW_COUNTER, record

# A recording's means come from other moments than its baseline, so they get twice the
# error of a probe's total.
ERROR_TICKS, ERROR_SHARE = 20, 0.1
PLANTED_MULTIPLICATIONS = 80
USER_TURNS = 160
PLANTED_SPANS = ("entry", "handler", "exit")


@dataclass(frozen=True)
class Round:
    """One call and the user code after it, in the targets' ticks."""

    parts: dict[str, float]  # by recording.totals
    truth: float


def measure(program: Path, variant: str, turns: int = 0, probed: str = "base") -> Round:
    """Record one loop."""
    run, truth = record(program, variant, turns, probed)
    if run["clock"]["unit"] != "ticks":
        sys.exit("The rehearsal needs a real CPU, and this one is emulated.")
    hz = run["clock"]["hz"]
    scale = 1 if hz >= FAST_HZ / 2 else FAST_HZ / hz
    calls = run["probes"]["sys:getppid"]["calls"]
    parts = {part: time / calls * scale for part, time in run["recording"]["totals"].items()}
    return Round(parts, truth * scale)


def compare(program: Path) -> Iterator[tuple[str, float, float]]:
    """Yield what is measured, the recording's figure for it, and the truth."""
    plain = measure(program, "sound", probed="sound")
    yield "A whole call, as the sum of the totals", sum(plain.parts.values()), plain.truth

    base = measure(program, "base")
    # The work in exit lies in the last assembly, where only the probes can find it.
    grown = [
        ("entry", "crossing", measure(program, "entry")),
        ("the handler", "kernel", measure(program, "handler")),
        ("the end of exit", "crossing", measure(program, "exit", probed="exit")),
        ("user code", "user", measure(program, "base", USER_TURNS)),
    ]
    for place, part, more in grown:
        charged = more.parts[part] - base.parts[part]
        yield f"Work in {place}, as totals.{part}", charged, more.truth - base.truth


def rehearse(counter: str, program: Path, runs: int) -> bool:
    """Print a row for each figure, and return whether all are near enough to the truth."""
    errors, truths = defaultdict(list), defaultdict(list)
    for _ in range(runs):
        for row, figure, truth in compare(program):
            errors[row].append(figure - truth)
            truths[row].append(truth)

    print(f"\n{counter:46}{'truth':>8}{'error:':>8}{'least':>8}{'median':>8}{'most':>8}")
    all_hold = True
    for row, found in errors.items():
        truth, error = statistics.median(truths[row]), statistics.median(found)
        holds = abs(error) <= max(ERROR_TICKS, ERROR_SHARE * truth)
        cells = f"{truth:8.1f}{min(found):16.1f}{error:8.1f}{max(found):8.1f}"
        print(f"{row:46}{cells}  {'held' if holds else 'MISSED'}", flush=True)
        all_hold &= holds
    return all_hold


def main() -> int:
    """Run the rehearsal."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=20, help="each takes about 4 s (default 20)")
    runs = parser.parse_args().runs
    if runs < 1:
        parser.error("--runs must be at least 1")

    base = dict.fromkeys(SPANS, BASE_MULTIPLICATIONS)
    variants = pair("sound") + pair("base", work=base)
    for span in PLANTED_SPANS:
        variants += pair(span, work=base | {span: PLANTED_MULTIPLICATIONS})
    counters = {"This CPU's counter": RECORDING}
    if platform.machine() == "x86_64":
        counters["A counter of 25 MHz or slower"] = WITH_SLOW_COUNTER

    print("Ticks of a stand-in in user mode. None of these is a kernel's cost.")
    print(f"A median error must be within {ERROR_TICKS} ticks, or {ERROR_SHARE:.0%} of the truth.")
    held = []
    for counter, addition in counters.items():
        with tempfile.TemporaryDirectory(prefix="xperf-rehearsal-") as folder:
            program = build(variants, platform.machine(), Path(folder), addition)
            held.append(rehearse(counter, program, runs))
    return 0 if all(held) else 1


if __name__ == "__main__":
    sys.exit(main())
