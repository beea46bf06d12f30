# SPDX-License-Identifier: GPL-2.0
"""xperf-lab compare: did a kernel, a patch or a boot option make crossings dearer?"""

import argparse
import json
from pathlib import Path
from typing import TYPE_CHECKING

from xperf_lab import results, ui
from xperf_lab.commands import Subparsers
from xperf_lab.errors import FailedError, UsageError
from xperf_lab.results.text import listing

if TYPE_CHECKING:
    from xperf_lab.compare import Amount, Gate

DESCRIPTION = """\
Compare two results: for each probe, span and metric the change, its 95% interval and a
verdict, below what differs between the environments. A replicate is a boot, or a run where
both sides share one boot. Timings need three a side; instruction counts need one.

Given two traces, print the instructions that differ."""

EPILOG = """\
example:
  xperf-lab compare before.json after.json
  xperf-lab compare base/ new/ --only '*/total' --fail-above 3%

exit status with --fail-above:
  0  every row rules out a regression past AMOUNT
  1  a row is slower, by more than AMOUNT
  4  neither: the gate needs more runs"""

REGRESSION = 1


def add_parser(subparsers: Subparsers) -> None:
    parser = subparsers.add_parser(
        "compare", help="compare two results or traces", description=DESCRIPTION, epilog=EPILOG
    )
    add = parser.add_argument
    add("base", metavar="BASE", type=Path, help="a result file, a folder of them, or a trace")
    add("new", metavar="NEW", type=Path, help="the same, after the change")
    add("--json", action="store_true", help="print JSON in place of the table")
    add(
        "--fail-above",
        metavar="AMOUNT",
        help="exit 1 if a row is worse by more than this: 3%%, 20 (in the rows' unit) or 5ns",
    )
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
    from xperf_lab.compare import Amount
    from xperf_lab.compare.gate import FAIL, PASS

    limit = None if args.fail_above is None else Amount.parse(args.fail_above)
    traces = [path for path in (args.base, args.new) if _is_trace(path)]
    if len(traces) == 1:
        raise UsageError(f"{traces[0]} is a trace, and can be compared only with another trace")
    gate = _compare_traces(args, limit) if traces else _compare_results(args, limit)
    if gate is None:
        return 0
    if gate.outcome in (PASS, FAIL):
        ui.note(gate.explain())
        return REGRESSION if gate.outcome == FAIL else 0
    if not args.allow_undecided:
        raise FailedError(f"{gate.explain()}. Add runs, or pass --allow-undecided")
    ui.warn(gate.explain())
    return 0


def _is_trace(path: Path) -> bool:
    # A pipe can be read only once, so it is taken for a result.
    return path.is_file() and results.read_document(path).get("format") == "xperf-trace"


def _compare_results(args: argparse.Namespace, limit: "Amount | None") -> "Gate | None":
    from xperf_lab import compare

    resolution = limit if limit and limit.size else compare.RESOLUTION
    if args.resolution is not None:
        resolution = compare.Amount.parse(args.resolution)
    base = _side(args.base, args.base_variant, "--base-variant")
    new = _side(args.new, args.new_variant, "--new-variant")
    try:
        comparison = compare.compare(
            base, new, only=args.only, resolution=resolution, pace=not args.no_pace
        )
    except UsageError as error:
        raise UsageError(f"{args.base} against {args.new}: {error}") from None
    gate = compare.apply_gate(comparison, limit) if limit else None
    if args.json:
        print(json.dumps(compare.as_json(comparison, gate), indent=1), flush=True)
    else:
        print(compare.render(comparison), end="", flush=True)
    return gate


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


def _compare_traces(args: argparse.Namespace, limit: "Amount | None") -> "Gate | None":
    from xperf_lab.compare import gate_counts
    from xperf_lab.trace.diff import compare_files

    if args.only or args.resolution or args.no_pace or args.base_variant or args.new_variant:
        raise UsageError("of the options, only --json and --fail-above apply to traces")
    output, base, new = compare_files(args.base, args.new, args.json)
    print(output, end="", flush=True)
    return gate_counts("the crossing", base, new, limit) if limit else None
