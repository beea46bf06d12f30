# SPDX-License-Identifier: GPL-2.0
"""xperf-lab trace: which instructions does one crossing execute?"""

import argparse
from dataclasses import replace
from pathlib import Path

from xperf_lab import files, ui
from xperf_lab.commands import Subparsers, options
from xperf_lab.errors import UsageError
from xperf_lab.options.declared import OPTIONS
from xperf_lab.target import Lab
from xperf_lab.vm import kernel_options

DESCRIPTION = """\
List every kernel instruction of one crossing, as executed after boot-time patching, with
its symbol, its span and, if the kernel has debug information, its source line. The guest
is always emulated. With --no-stamps it works on any kernel that builds.

`xperf-lab compare` shows the difference between two trace files."""

EPILOG = """\
example:
  xperf-lab trace --probe syscall --append pti=off -o off.json
  xperf-lab trace --probe syscall --append pti=on -o on.json
  xperf-lab compare off.json on.json"""


def add_parser(subparsers: Subparsers) -> None:
    parser = subparsers.add_parser(
        "trace",
        help="list the kernel instructions of one crossing",
        description=DESCRIPTION,
        epilog=EPILOG,
    )
    add = parser.add_argument
    replace(OPTIONS["probes"], help="probes, such as syscall or fault").add_to(
        parser, required=True
    )
    options.add(parser, ["with"])
    add("--json", action="store_true", help="print the trace file in place of the listing")
    add("-o", "--output", type=Path, metavar="FILE", help="write the trace file, and print totals")
    options.add_kernel_options(parser)
    options.add_boot_options(parser)
    options.add(parser, ["emulator"])
    parser.set_defaults(func=main)


def main(args: argparse.Namespace) -> int:
    from xperf_lab.trace import listing, store
    from xperf_lab.trace.probe import find_sites

    if args.accel == "kvm":
        raise UsageError("trace counts instructions under emulation, so it cannot use --accel kvm")
    to_file = args.output is not None and str(args.output) != "-"
    if to_file:
        files.check_writable(args.output)
    variant, job = options.variant(args), options.job(args)
    variant = replace(variant, boot=replace(variant.boot, accel="exact"))
    find_sites(variant.kernel.arch, job.probes)
    target = Lab().target(variant, job)
    target.check()
    traces = target.trace(job.probes)
    for text in kernel_options.notes(variant.kernel.arch, variant.boot):
        ui.note(text)
    if to_file:
        files.write_atomic(args.output, store.dumps(*traces))
    if args.json or (args.output and not to_file):
        print(store.dumps(*traces), end="")
    else:
        print("\n".join(map(listing.summary if to_file else listing.render, traces)), end="")
    return 0
