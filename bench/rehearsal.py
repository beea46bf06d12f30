#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0
"""Rehearse the split on this CPU, in user mode, and exit 0 only if every target holds.

The real xperf times a stand-in for the kernel's syscall path, which has the series' own
stamps. The same path without stamps, timed in the same run, gives the truth. No figure here
is a kernel's cost: the stand-in has no SYSCALL, no page tables and no mitigation.
"""

import argparse
import json
import math
import os
import platform
import statistics
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

from stand_in import MACHINES, POINT_SPANS, SPANS, Variant, broken_variants, build

SHARE_TO_HOLD = 19 / 20
SECONDS_A_PROBE = 0.1
# The places in a cache line at which a kernel can have its entry point. The runs take turns.
SHIFTS = (0, 16, 32, 48)

# The targets are in ticks of a counter that runs at about the core's rate. A slow counter,
# as arm64's often is, gets the time that so many ticks take at this rate.
FAST_HZ = 2.5e9
WORK_TICKS = (20, 40, 200)
WORK_ERROR, WORK_SHARE, STRAY_ERROR = 4, 0.1, 4
BARRIER_ERROR, LOWEST_NET, TOTAL_ERROR = 5, -4, 10
LOOSE_WORK_TICKS = 40
POINT_ERROR, POINT_WORK_TICKS = 10, 40
SIZING_MULTIPLICATIONS = 100
# Two fences hide the first few cycles between them, so the baseline has a short chain too.
BASE_MULTIPLICATIONS = 4

Probes = dict[str, Any]


@dataclass(frozen=True)
class Finding:
    """One run's figure for one row of the report."""

    row: str
    figure: float
    holds: bool | None  # None for a figure that has no target


class Rehearsal:
    """One build of xperf with the stand-in."""

    def __init__(self, variants: Sequence[Variant], folder: Path) -> None:
        folder.mkdir()
        self.program = build([Variant("sound"), *variants], platform.machine(), folder)

    def measure(self, variants: Sequence[Variant]) -> tuple[Probes, float]:
        """Interleave variants named GROUP:NAME, and return their results by NAME.

        Also return how many of the targets' ticks one count is.
        """
        probes = ",".join(f"sys:{variant.name}" for variant in variants)
        command = [str(self.program), "--json", "--time", str(SECONDS_A_PROBE), "--probe", probes]
        run = json.loads(subprocess.check_output(command))["runs"][0]
        if run["clock"]["unit"] != "ticks":
            sys.exit("The rehearsal needs a real CPU, and this one is emulated.")
        hz = run["clock"]["hz"]
        by_name = {name.partition(":")[2]: probe for name, probe in run["probes"].items()}
        return by_name, 1 if hz >= FAST_HZ / 2 else FAST_HZ / hz

    def failed_checks(self, variant: str) -> list[str]:
        """Run xperf check on a variant, and return the names of the checks that it fails."""
        done = subprocess.run(
            [self.program, "check", "--json"],
            env=os.environ | {"STAND_IN": variant},
            capture_output=True,
            check=False,
        )
        checks = json.loads(done.stdout)["checks"]
        failed = [check["check"] for check in checks if check["verdict"] == "failed"]
        if done.returncode and not failed:
            sys.exit(f"xperf check could not run: {done.stderr.decode()}")
        return failed


def pair(name: str, **changes: Any) -> list[Variant]:
    """Return a variant, and its twin without stamps."""
    return [Variant(name, **changes), Variant(f"{name}/bare", stamps=False, **changes)]


def truth(probes: Probes, name: str) -> float:
    """Return the round trip of a variant's twin, less the two reads that timed it."""
    twin = probes[f"{name}/bare"]
    return float(twin["spans"]["total"]["estimate"] - twin["brackets"]["empty"])


def net(probes: Probes, name: str, span: str) -> float:
    """Return what xperf says of one span of a variant."""
    return float(probes[name]["spans"][span]["net"])


def ticks_a_multiplication(folder: Path) -> float:
    """Time a long chain, so that the planted ones can be given their lengths."""
    variants = pair("size:none", work={})
    variants += pair("size:long", work={"handler": SIZING_MULTIPLICATIONS})
    probes, scale = Rehearsal(variants, folder).measure(variants)
    return (truth(probes, "long") - truth(probes, "none")) * scale / SIZING_MULTIPLICATIONS


def plain_variants(shift: int) -> list[Variant]:
    """Return the path as it is, and with a barrier where page tables would be switched."""
    variants = pair(f"at{shift}:plain", shift=shift)
    for side in ("entry", "exit"):
        variants += pair(f"at{shift}:{side}", shift=shift, barrier=side)
    return variants


def judge_plain(probes: Probes, scale: float) -> Iterator[Finding]:
    """Hold the net figures against the path without stamps."""
    for span in SPANS:
        figure = net(probes, "plain", span) * scale
        yield Finding(f"Net {span}, not below {LOWEST_NET}", figure, figure >= LOWEST_NET)

    yield Finding("The round trip without stamps", truth(probes, "plain") * scale, None)
    error = (net(probes, "plain", "total") - truth(probes, "plain")) * scale
    yield Finding(f"Net total less that, within {TOTAL_ERROR}", error, abs(error) <= TOTAL_ERROR)
    bound = probes["plain"]["net_bound"] * scale
    yield Finding("The printed error, which must cover it", bound, bound >= abs(error))

    for side in ("entry", "exit"):
        cost = (truth(probes, side) - truth(probes, "plain")) * scale
        charged = (net(probes, side, side) - net(probes, "plain", side)) * scale
        yield Finding(f"A barrier in {side}, without stamps", cost, None)
        row = f"  charged to {side} beyond that, within {BARRIER_ERROR}"
        yield Finding(row, charged - cost, abs(charged - cost) <= BARRIER_ERROR)


def fenced_variants(ticks: int, multiplication: float) -> list[Variant]:
    """Return the path with work in each span. Fences keep other code from hiding any of it."""
    length = round(ticks / multiplication)
    base = dict.fromkeys(SPANS, BASE_MULTIPLICATIONS)
    variants = pair(f"{ticks}:none", work=base)
    for span in SPANS:
        variants += pair(f"{ticks}:{span}", work=base | {span: BASE_MULTIPLICATIONS + length})
    return variants


def judge_fenced(ticks: int, probes: Probes, scale: float) -> Iterator[Finding]:
    """Work must show in its own span, at what it costs without stamps, and in no other."""
    # The chain is the same in every span, but one copy of the path can lie at an unlucky address.
    size = (statistics.median(truth(probes, s) for s in SPANS) - truth(probes, "none")) * scale
    for span in SPANS:
        moved = {s: (net(probes, span, s) - net(probes, "none", s)) * scale for s in SPANS}
        error = moved.pop(span) - size
        stray = max(moved.values(), key=abs)
        limit = max(WORK_ERROR, WORK_SHARE * ticks)
        row = f"Work of {ticks} in {span}: error, within {limit:g}"
        yield Finding(row, error, abs(error) <= limit)
        row = f"  most that {ticks} in {span} moves another, within {STRAY_ERROR}"
        yield Finding(row, stray, abs(stray) <= STRAY_ERROR)


def loose_variants(multiplication: float) -> list[Variant]:
    """Return the path with work that the code around it is free to run beside."""
    length = round(LOOSE_WORK_TICKS / multiplication)
    variants = pair("loose:none", work={}, work_is_fenced=False)
    for span in SPANS:
        variants += pair(f"loose:{span}", work={span: length}, work_is_fenced=False)
    return variants


def judge_loose(probes: Probes, scale: float) -> Iterator[Finding]:
    """A stamp ends the overlap between two spans, so such work can look dearer than it is."""
    for span in SPANS:
        cost = truth(probes, span) - truth(probes, "none")
        charged = net(probes, span, span) - net(probes, "none", span)
        row = f"Unfenced work of {LOOSE_WORK_TICKS} in {span}: charged beyond its cost"
        yield Finding(row, (charged - cost) * scale, None)


def point_variants(shift: int, multiplication: float) -> list[Variant]:
    """Return the path with points, as it is and with more work between each two of them."""
    base = dict.fromkeys(SPANS, BASE_MULTIPLICATIONS)
    length = BASE_MULTIPLICATIONS + round(POINT_WORK_TICKS / multiplication)
    longer = base | dict.fromkeys(POINT_SPANS, length)
    return [
        *pair(f"at{shift}:none", shift=shift, work=base),
        Variant(f"at{shift}:longer/bare", shift=shift, work=longer, stamps=False),
        Variant(f"at{shift}:base", shift=shift, work=base, points=True),
        Variant(f"at{shift}:longer", shift=shift, work=longer, points=True),
        Variant(f"at{shift}:adjacent", shift=shift, points=True),
    ]


def judge_points(probes: Probes, scale: float) -> Iterator[Finding]:
    """Points must measure the work between them, and leave no trace in the net spans."""

    def place(name: str, point: str) -> float:
        return float(probes[name]["points"][point]["net"])

    def gap(name: str, span: str) -> float:
        return place(name, f"{span}_to") - place(name, f"{span}_from")

    def finding(row: str, error: float, limit: int) -> Finding:
        return Finding(f"{row}, within {limit}", error * scale, abs(error * scale) <= limit)

    size = (truth(probes, "longer") - truth(probes, "none")) / len(POINT_SPANS)
    for span in POINT_SPANS:
        yield finding(f"Two adjacent points in {span}", gap("adjacent", span), WORK_ERROR)
        error = gap("longer", span) - gap("base", span) - size
        yield finding(
            f"  {POINT_WORK_TICKS} of work between them in {span}: error", error, WORK_ERROR
        )
        moved = net(probes, "base", span) - net(probes, "none", span)
        yield finding(f"  what they add to net {span}", moved, POINT_ERROR)

    # Only a return lies between this point and the stamp that ends the handler.
    spans = net(probes, "none", "entry") + net(probes, "none", "handler")
    error = place("base", "handler_to") - spans
    yield finding("The fourth point less net entry and handler", error, POINT_ERROR)


def judge_checks(rehearsal: Rehearsal, broken: Sequence[Variant]) -> Iterator[Finding]:
    """xperf check must pass the series' stamps, and fail each broken copy."""
    failed = rehearsal.failed_checks("sound")
    yield Finding("xperf check passes sound stamps: checks failed", len(failed), not failed)
    for variant in broken:
        failed = rehearsal.failed_checks(variant.name)
        yield Finding(f"xperf check fails {variant.name}: checks failed", len(failed), bool(failed))


def rehearse_points(runs: int, folder: Path, multiplication: float) -> Iterator[Finding]:
    """Points get a build of their own, since xperf reads them after every crossing."""
    groups = [point_variants(shift, multiplication) for shift in SHIFTS]
    rehearsal = Rehearsal([*chain(*groups)], folder / "points")
    for run in range(runs):
        print(f"Points, run {run + 1} of {runs}", file=sys.stderr)
        yield from judge_points(*rehearsal.measure(groups[run % len(groups)]))


def rehearse_spans(runs: int, folder: Path, multiplication: float) -> Iterator[Finding]:
    """Build every variant without points, and yield the findings of all runs."""
    plain = [plain_variants(shift) for shift in SHIFTS]
    loose = loose_variants(multiplication)
    fenced = {ticks: fenced_variants(ticks, multiplication) for ticks in WORK_TICKS}
    broken = broken_variants(platform.machine())
    rehearsal = Rehearsal([*chain(*plain, *fenced.values(), loose, broken)], folder / "all")

    for run in range(runs):
        print(f"Run {run + 1} of {runs}", file=sys.stderr)
        yield from judge_plain(*rehearsal.measure(plain[run % len(plain)]))
        for ticks, group in fenced.items():
            yield from judge_fenced(ticks, *rehearsal.measure(group))
        yield from judge_loose(*rehearsal.measure(loose))
        yield from judge_checks(rehearsal, broken)


def report(findings: Sequence[Finding], runs: int) -> bool:
    """Print a row for each figure, and return whether every target held often enough."""
    rows: dict[str, list[Finding]] = defaultdict(list)
    for finding in findings:
        rows[finding.row].append(finding)

    print("Ticks of a stand-in in user mode. None of these is a kernel's cost.\n")
    print(f"{'':62}{'least':>8}{'median':>8}{'most':>8}  held")
    missed = 0
    for row, found in rows.items():
        figures = [finding.figure for finding in found]
        cells = (min(figures), statistics.median(figures), max(figures))
        verdict = ""
        if found[0].holds is not None:
            held = sum(bool(finding.holds) for finding in found)
            verdict = f"  {held} of {runs}"
            if held < math.ceil(SHARE_TO_HOLD * runs):
                verdict += "  MISSED"
                missed += 1
        print(f"{row:62}" + "".join(f"{cell:8.1f}" for cell in cells) + verdict)
    print(f"\nTargets missed: {missed}")
    return not missed


def main() -> int:
    """Run the rehearsal."""
    parts = {"spans": rehearse_spans, "points": rehearse_points}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=20, help="each takes about 15 s (default 20)")
    parser.add_argument("--only", choices=parts, help="rehearse one part")
    arguments = parser.parse_args()
    runs = arguments.runs
    if runs < 1:
        parser.error("--runs must be at least 1")
    if platform.machine() not in MACHINES:
        parser.error(f"the series has no stamps for {platform.machine()}")
    with tempfile.TemporaryDirectory(prefix="xperf-rehearsal-") as folder:
        multiplication = ticks_a_multiplication(Path(folder, "sizing"))
        findings: list[Finding] = []
        for name, rehearse in parts.items():
            if arguments.only in (None, name):
                findings += rehearse(runs, Path(folder), multiplication)
    return 0 if report(findings, runs) else 1


if __name__ == "__main__":
    sys.exit(main())
