# SPDX-License-Identifier: GPL-2.0
"""xperf-lab run: build a kernel, boot it and measure in it."""

import argparse
import sys

from xperf_lab import files, process, results, ui
from xperf_lab.campaign import effect
from xperf_lab.campaign.result_file import ResultFile
from xperf_lab.campaign.runner import Campaign
from xperf_lab.commands import Subparsers, options
from xperf_lab.errors import UsageError
from xperf_lab.job import programs
from xperf_lab.options.declared import XPERF, keys
from xperf_lab.results import charts
from xperf_lab.results.model import annotated, setup_notes
from xperf_lab.target import Job, Lab, Variant
from xperf_lab.target.variant import with_kernels_for
from xperf_lab.vm.machine import preview

EPILOG = """\
examples:
  xperf-lab run
  xperf-lab run --append pti=off --probe syscall --detail -o pti-off.json
  xperf-lab run --with seccomp,audit --probe 'signal,sys:read(file:/dev/zero,buf,64)'
  xperf-lab run --emulator bochs --append pti=on
  xperf-lab run --host lab1 --isolate 3 --boots 5 -o lab1.json
"""


def add_parser(subparsers: Subparsers) -> None:
    """Add the subcommand."""
    parser = subparsers.add_parser(
        "run",
        help="build a kernel, boot it and print the split",
        description="Build a kernel or take it from the cache, boot it in an emulator or once\n"
        "on a lab box, run xperf in it, and print the spans of each probe.",
        epilog=EPILOG,
    )
    options.add_kernel_options(parser)
    options.add_boot_options(parser)
    options.add_target_options(parser)
    group = parser.add_argument_group("options for xperf")
    options.add(group, keys(XPERF))
    group.add_argument("--histogram", action="store_true", help="draw each distribution")
    options.add_result_options(parser)
    add = parser.add_argument
    add("--no-control", action="store_true", help="skip the boots that check each --append option")
    add("--dry-run", action="store_true", help="print the commands; build and boot nothing")
    parser.set_defaults(func=main)


def main(args: argparse.Namespace) -> int:
    """Run the subcommand."""
    variant, job = options.variant(args), options.job(args)
    kept = ResultFile(options.output(args))
    if args.histogram and args.json:
        raise UsageError("--histogram goes with the table; the JSON always holds the histograms")
    if args.dry_run:
        _describe(variant, job)
        return 0
    with Lab() as lab:
        _measure(args, lab, variant, job, kept)
    return 0


def _measure(
    args: argparse.Namespace, lab: Lab, variant: Variant, job: Job, kept: ResultFile
) -> None:
    target = lab.target(variant, job)
    target.check()
    with kept:
        Campaign({"": target}, kept, args.boots).run()
        if args.json:
            for text in setup_notes(kept.runs):
                ui.note(text)
        if not args.no_control:
            for warning in effect.idle_options(lab, variant, job, kept.runs):
                kept.runs = [annotated(run, {"warnings": [warning]}) for run in kept.runs]
                # A table on the terminal shows the warning anyway.
                if args.json or not ui.is_terminal(sys.stdout):
                    ui.warn(warning)
    result = kept.result
    files.write_output(None, results.dumps(result) if args.json else results.render(result))
    if args.histogram:
        files.write_output(None, charts.render(result))


def _describe(variant: Variant, job: Job) -> None:
    if variant.box:
        raise UsageError("--dry-run is for an emulator; `xperf-lab box plan` looks at a box")
    programs.check_options(job)
    (variant,) = with_kernels_for(job, [variant])
    state, command = preview(variant.kernel, variant.boot, job.boot_options, job.cpus_needed)
    print(f"# {state}.\n{process.quote(command)}\n# The initramfs would run:")
    print(process.quote(Lab().target(variant, job).measurement.command().argv))
