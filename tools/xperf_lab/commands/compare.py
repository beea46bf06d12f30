# SPDX-License-Identifier: GPL-2.0
"""xperf-lab compare: did a kernel, a patch or a boot option make crossings more expensive?"""

import argparse
import json
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any, cast

from xperf_lab import compare, files, results, ui
from xperf_lab.commands import Subparsers
from xperf_lab.compare import Amount, Gate, ci
from xperf_lab.compare.gate import FAIL, PASS
from xperf_lab.compare.prices import CPUS, Prices
from xperf_lab.errors import FailedError, UsageError
from xperf_lab.results import costly
from xperf_lab.results.model import host, machine_of
from xperf_lab.results.text import listing, printable
from xperf_lab.trace import diff
from xperf_lab.trace.gate import apply_gate

# This is the text, the means to make the JSON, and the gate.
_Compared = tuple[str, Callable[[], dict[str, Any]], Gate | None]

DESCRIPTION = """\
Compare two results: for each probe, span and metric the change, its 95% interval and a
verdict, below what differs between the environments. A replicate is a boot, or a run where
both sides share one boot. Timings need three a side; instruction counts need one.

Given two traces, say which spans, functions and config options differ, as `explain` does."""

EPILOG = """\
example:
  xperf-lab compare before.json after.json
  xperf-lab compare base/ new/ --only '*/total' --fail-above 3%

exit status with --fail-above:
  0  every row rules out a regression past AMOUNT
  1  a row is slower, by more than AMOUNT, or more costly instructions ran
  2  the sides were not measured alike
  4  neither 0 nor 1: the gate needs more runs, or whole ones"""

REGRESSION = 1


def add_parser(subparsers: Subparsers) -> None:
    parser = subparsers.add_parser(
        "compare", help="compare two results or traces", description=DESCRIPTION, epilog=EPILOG
    )
    add = parser.add_argument
    add("base", metavar="BASE", type=Path, help="a result file, a folder of them, or a trace")
    add("new", metavar="NEW", type=Path, help="the same, after the change")
    add("--json", action="store_true", help="print JSON in place of the table")
    add("--instructions", action="store_true", help="for traces, add the instructions that differ")
    add(
        "--fail-above",
        metavar="AMOUNT",
        help="exit 1 if a row is worse by more than this: 3%%, 20 (in the rows' unit) or 5ns",
    )
    add("--tails", action="store_true", help="gate each row's p99 too, by the same amount")
    add(
        "--fail-on-change",
        action="store_true",
        help="also fail if the kernel is faster or its mitigations differ, as when one is lost",
    )
    add(
        "--allow",
        metavar="CLASS",
        action="append",
        default=[],
        help="let this class of costly instructions grow, such as barrier (repeatable)",
    )
    add(
        "--prices",
        metavar="CPU",
        help=f"show published prices beside the classes that changed: {', '.join(CPUS)}",
    )
    add("--junit", type=Path, metavar="FILE", help="write the gate's outcome as JUnit XML")
    add("--markdown", type=Path, metavar="FILE", help="write a summary for a CI job's page")
    add(
        "--allow-undecided",
        action="store_true",
        help="only warn when there are too few runs for --fail-above to decide",
    )
    add(
        "--only",
        metavar="PATTERN",
        action="append",
        default=[],
        help="compare only the rows that match, such as 'syscall/*' (repeatable)",
    )
    add(
        "--resolution",
        metavar="AMOUNT",
        help='the change that "same" must rule out (default: --fail-above, or 5%%)',
    )
    add(
        "--no-pace",
        action="store_true",
        help="take timings as they are, even where the core's own pace explains their scatter",
    )
    add("--base-variant", metavar="NAME", help="take only this variant's runs from BASE")
    add("--new-variant", metavar="NAME", help="take only this variant's runs from NEW")
    parser.set_defaults(func=main)


def main(args: argparse.Namespace) -> int:
    if args.fail_on_change and args.fail_above is None:
        args.fail_above = "0"
    limit = None if args.fail_above is None else Amount.parse(args.fail_above)
    for option in ("tails", "allow", "junit"):
        if limit is None and getattr(args, option):
            raise UsageError(f"--{option} is part of the gate, so it needs --fail-above")
    args.allow = list(map(costly.named, args.allow))
    args.prices = None if args.prices is None else Prices.of(args.prices)
    traces = [path for path in (args.base, args.new) if _is_trace(path)]
    if len(traces) == 1:
        raise UsageError(f"{traces[0]} is a trace, and can be compared only with another trace")
    for path in filter(None, (args.junit, args.markdown)):
        results.protect_inputs(path, [args.base, args.new])
        files.check_writable(path)

    text, document, gate = (_compare_traces if traces else _compare_results)(args, limit)
    if gate and args.base.samefile(args.new) and args.base_variant == args.new_variant:
        raise UsageError(f"{args.base} is on both sides, so the gate would compare nothing")
    print(json.dumps(document(), indent=1) + "\n" if args.json else text, end="", flush=True)
    if args.markdown:
        files.write_atomic(args.markdown, ci.markdown(gate, text))
    if gate is None:
        return 0
    if args.junit:
        files.write_atomic(args.junit, ci.junit(gate, text))
    said = printable(gate.explain())
    if gate.outcome in (PASS, FAIL):
        ui.note(said)
        return REGRESSION if gate.outcome == FAIL else 0
    if not args.allow_undecided:
        raise FailedError(f"{said}. Add or repeat runs, or pass --allow-undecided")
    ui.warn(said)
    return 0


def _is_trace(path: Path) -> bool:
    # A pipe can be read only once, so it is taken for a result.
    return path.is_file() and results.read_document(path).get("format") == "xperf-trace"


def _compare_results(args: argparse.Namespace, limit: Amount | None) -> _Compared:
    if args.instructions:
        raise UsageError("--instructions is for two traces")
    resolution = limit if limit and limit.size else compare.RESOLUTION
    if args.resolution is not None:
        resolution = compare.Amount.parse(args.resolution)
    base = _side(args.base, args.base_variant, "--base-variant")
    new = _side(args.new, args.new_variant, "--new-variant")
    if args.base.samefile(args.new):
        # A study on several places has a baseline on each, and times of two machines do not mix.
        machines = set(map(machine_of, new["runs"]))
        base["runs"] = [run for run in base["runs"] if machine_of(run) in machines] or base["runs"]
    try:
        comparison = compare.compare(
            base, new, only=args.only, resolution=resolution, pace=not args.no_pace
        )
        rules = {"tails": args.tails, "either_way": args.fail_on_change, "allowed": args.allow}
        gate = compare.apply_gate(comparison, limit, **rules) if limit else None
    except UsageError as error:
        raise UsageError(f"{args.base} against {args.new}: {error}") from None
    prices = _prices(args, *(host(run).get("arch") for run in base["runs"] + new["runs"]))
    text = compare.render(comparison, prices)
    return text, lambda: compare.as_json(comparison, gate, prices), gate


def _prices(args: argparse.Namespace, *arches: str | None) -> Prices | None:
    if args.prices and "arm64" in arches:
        ui.warn("the published prices are of x86-64 instructions, so none is shown")
        return None
    return cast(Prices | None, args.prices)


def _side(path: Path, variant: str | None, option: str) -> results.Result:
    runs = results.load(path)["runs"]
    names = list(dict.fromkeys(run["variant"] for run in runs if run.get("variant")))
    if variant is None:
        if len(names) > 1:
            raise UsageError(f"{path} holds the variants {listing(names)}: choose with {option}")
        return results.new(runs)
    if variant not in names:
        raise UsageError(f"{path} has no variant {variant!r}; it has {listing(names)}")
    return results.new(run for run in runs if run.get("variant") == variant)


def _compare_traces(args: argparse.Namespace, limit: Amount | None) -> _Compared:
    for option in ("only", "resolution", "no_pace", "tails", "base_variant", "new_variant"):
        if getattr(args, option):
            raise UsageError(f"--{option.replace('_', '-')} does not apply to traces")
    pairs = diff.load_pairs(args.base, args.new)
    gate = apply_gate(pairs, limit, args.allow, args.fail_on_change) if limit else None
    prices = _prices(args, pairs[0][0].arch)

    def document() -> dict[str, Any]:
        first, *more = (diff.to_json(*pair, prices) for pair in pairs)
        return first | {"gate": gate and asdict(gate)} | ({"more": more} if more else {})

    return diff.render(pairs, prices, args.instructions), document, gate
