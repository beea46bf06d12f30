# SPDX-License-Identifier: GPL-2.0
"""xperf-lab import: turn other benchmarks' output into a result file."""

import argparse
import hashlib
from dataclasses import replace
from pathlib import Path

from xperf_lab import files, results, ui
from xperf_lab.commands import Subparsers
from xperf_lab.errors import UsageError
from xperf_lab.results.text import listing, plural

DESCRIPTION = """\
Convert benchmark output into a result file for compare and report. The format is recognised:
UnixBench, lmbench (raw, single lines or summary), Phoronix Test Suite XML, perf bench,
mode-switch-stat, LEBench, will-it-scale, hyperfine's JSON, or a CSV of name, value and unit.
Each file is at least one run, so give the repeats of one setup together.
A file may have 16 MiB and 200,000 lines."""

EPILOG = """\
example:
  xperf-lab import unixbench-before-*.txt -o before.json
  xperf-lab import --variant pti=on lat_syscall.log -o after.json"""

_MARKS = {"point": ".", "comma": ","}


def add_parser(subparsers: Subparsers) -> None:
    parser = subparsers.add_parser(
        "import", help="import other benchmarks' output", description=DESCRIPTION, epilog=EPILOG
    )
    add = parser.add_argument
    add("files", metavar="FILE", type=Path, nargs="+", help="a report; - is standard input")
    add("-o", "--output", metavar="FILE", type=Path, help="the result file (default: stdout)")
    add("--variant", metavar="NAME", help="the name of these runs' column in reports")
    add(
        "--better",
        choices=("higher", "lower"),
        help="the better direction for CSV rows whose unit is not a time or other cost",
    )
    add("--decimal", choices=tuple(_MARKS), help="a CSV's decimal mark, if its numbers do not tell")
    add("--passes", action="store_true", help="make a run of each pass of a Phoronix test")
    parser.set_defaults(func=main)


def main(args: argparse.Namespace) -> int:
    from xperf_lab import importers

    results.protect_inputs(args.output, args.files)
    options = importers.Options(args.better, _MARKS.get(args.decimal), args.passes)
    found = []
    seen: dict[str, Path] = {}
    for path in args.files:
        text = files.read_text("/dev/stdin" if str(path) == "-" else path, importers.SIZE_LIMIT)
        digest = hashlib.sha256(text.encode()).hexdigest()
        if digest in seen:
            ui.warn(f"left out {path}: it is a copy of {seen[digest]}, and so no repeat")
            continue
        seen[digest] = path
        in_file = importers.find(text, str(path), options)
        for number, one in enumerate(in_file, 1):
            source = one.run["source"] | {"sha256": digest, "run": number}
            found.append(replace(one, run=one.run | {"source": source}))
        metrics = {name for one in in_file for name in one.run["metrics"]}
        tool = in_file[0].run["source"]["tool"]
        ui.note(f"{path}: {tool}, {plural(len(metrics), 'metric')}, {plural(len(in_file), 'run')}")

    runs = importers.with_variants(found)
    if setups := list(dict.fromkeys(f'"{run["variant"]}"' for run in runs if "variant" in run)):
        if args.variant:
            raise UsageError(
                f"--variant would pool the setups {listing(setups)}; import each alone"
            )
        ui.note(
            f"These setups are no repeats of each other, and become variants: {listing(setups)}"
        )
    result = results.new(runs)
    if args.variant:
        result = results.label(result, variant=args.variant)
    files.write_output(args.output, results.dumps(result))
    return 0
