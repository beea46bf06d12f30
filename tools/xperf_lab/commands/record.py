# SPDX-License-Identifier: GPL-2.0
"""xperf-lab record: split every syscall and page fault of a program, in a guest or on a box."""

import argparse
import sys

from xperf_lab import files, results
from xperf_lab.campaign.result_file import ResultFile
from xperf_lab.campaign.runner import Campaign
from xperf_lab.commands import Subparsers, options
from xperf_lab.target import Booted, Lab

DESCRIPTION = """\
Build a kernel that can record, boot it, and run PROGRAM in it under `xperf record`. The
program goes there with its libraries. Its output and its exit status come back, and the
table goes to standard error."""

EPILOG = """\
examples:
  xperf-lab record --file /usr/include -o ls.json -- ls -lR /usr/include >/dev/null
  xperf-lab record --host lab1 --boots 5 --file bench.sql -- sqlite3 db '.read bench.sql'
"""


def add_parser(subparsers: Subparsers) -> None:
    """Add the subcommand."""
    parser = subparsers.add_parser(
        "record",
        help="split every syscall and page fault of a program",
        description=DESCRIPTION,
        epilog=EPILOG,
    )
    options.add_kernel_options(parser)
    options.add_boot_options(parser)
    options.add_target_options(parser)
    options.add_result_options(parser)
    options.add_program(parser, "+")
    parser.set_defaults(func=main)


class _Relaying(Campaign):
    """Passes on what each boot printed.  With --json, standard output is the result's."""

    json = False

    def runs_of(self, variant: str, number: int, booted: Booted) -> list[results.Run]:
        assert booted.recorded
        if self.json:
            sys.stderr.write(booted.recorded.stdout)
        else:
            sys.stdout.buffer.write(booted.recorded.stdout_bytes)
            sys.stdout.flush()
        sys.stderr.write(booted.recorded.stderr + booted.table)
        return booted.result["runs"]


def main(args: argparse.Namespace) -> int:
    """Run the subcommand."""
    variant = options.variant(args)
    kept = ResultFile(options.output(args))
    with Lab() as lab, kept:
        target = lab.target(variant, options.job(args, options.program(args)))
        target.check()
        campaign = _Relaying({"": target}, kept, args.boots)
        campaign.json = args.json
        campaign.run()
    if args.json:
        files.write_output(None, results.dumps(kept.result))
    return max(run["recording"]["status"] for run in kept.runs)
