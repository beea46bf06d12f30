# SPDX-License-Identifier: GPL-2.0
"""xperf-lab trace: which instructions does a crossing execute?"""

import argparse
from dataclasses import replace
from pathlib import Path

from xperf_lab import files
from xperf_lab.commands import Subparsers, options
from xperf_lab.errors import UsageError
from xperf_lab.options.declared import OPTIONS
from xperf_lab.target import Lab
from xperf_lab.trace import listing, store, tree
from xperf_lab.trace.model import Trace

DESCRIPTION = """\
List every kernel instruction of a crossing, as executed after boot-time patching, with
its symbol, its span and, if the kernel has debug information, its source line. The guest
is always emulated. With --no-stamps it works on any kernel that builds, and with --image
on one that is built already.

One boot finds all the paths that a probe takes. The usual one is listed, unless --path
chooses another. A trace file has them all, and `xperf-lab trace FILE` lists it again.
`xperf-lab compare` shows the difference between two trace files."""

EPILOG = """\
example:
  xperf-lab trace --probe fault -o fault.json
  xperf-lab trace fault.json --path slowest --format tree
  xperf-lab trace fault.json --format folded > fault.folded"""

_SLOWEST = "slowest"


def add_parser(subparsers: Subparsers) -> None:
    parser = subparsers.add_parser(
        "trace",
        help="list the kernel instructions of a crossing",
        description=DESCRIPTION,
        epilog=EPILOG,
    )
    add = parser.add_argument
    add("saved", nargs="?", type=Path, metavar="FILE", help="list this trace file, and do not boot")
    replace(OPTIONS["probes"], help="probes, such as syscall or fault").add_to(parser)
    options.add(parser, ["with", "samples"])
    add(
        "--path", type=_path_choice, metavar="N|slowest",
        help="show the Nth commonest path, or the longest (default: 1)",
    )  # fmt: skip
    add(
        "--format", choices=("listing", "tree", "folded"),
        help="the instructions (default), a call tree, or stacks for a flame graph; "
        "without --path, folded has all paths",
    )  # fmt: skip
    add("--json", action="store_true", help="print the trace file in place of the listing")
    add("-o", "--output", type=Path, metavar="FILE", help="write the trace file, and print totals")
    options.add_kernel_options(parser)
    options.add_boot_options(parser)
    options.add(parser, ["emulator"])
    parser.set_defaults(func=main, without_options=parser.parse_args([]))


def _path_choice(text: str) -> int | str:
    if text == _SLOWEST:
        return text
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"must be a number from 1 on or {_SLOWEST}, not {text!r}")
    return int(text)


def main(args: argparse.Namespace) -> int:
    output = options.output(args)
    traces = _saved(args) if args.saved else _booted(args)
    if output:
        files.write_atomic(output, store.dumps(*traces))
    if args.json:
        print(store.dumps(*traces), end="")
    elif output and not (args.path or args.format):
        print("\n".join(map(listing.summary, traces)), end="")
    elif args.format == "folded":
        for trace in traces:
            print(tree.folded([_chosen(trace, args.path)] if args.path else trace.paths), end="")
    else:
        print("\n".join(_shown(trace, args) for trace in traces), end="")
    return 0


def _booted(args: argparse.Namespace) -> list[Trace]:
    from xperf_lab.trace.probe import find_sites

    if args.accel == "kvm":
        raise UsageError("trace counts instructions under emulation, so it cannot use --accel kvm")
    job = options.job(args)
    if not job.probes:
        raise UsageError("trace needs --probe, or a trace file to list")
    variant = options.variant(args)
    variant = replace(variant, boot=replace(variant.boot, accel="exact"))
    find_sites(variant.kernel.arch, job.probes)
    target = Lab().target(variant, job)
    target.check()
    return target.trace(job.probes)


def _saved(args: argparse.Namespace) -> list[Trace]:
    job = options.job(args)
    booting = options.variant(args), replace(job, probes=())
    if booting != (options.variant(args.without_options), options.job(args.without_options)):
        raise UsageError(f"{args.saved} is listed without a boot, so give no options for one")
    traces = {trace.probe: trace for trace in store.load_all(args.saved)}
    for probe in job.probes:
        if probe not in traces:
            raise UsageError(f"{args.saved} has no trace of {probe}, only of {', '.join(traces)}")
    return [traces[probe] for probe in job.probes or traces]


def _chosen(trace: Trace, choice: int | str | None) -> Trace:
    if isinstance(choice, str):
        return max(trace.paths, key=Trace.net)
    number = choice or 1
    if number > len(trace.paths):
        raise UsageError(f"there is no path {number}: {trace.probe} has {len(trace.paths)}")
    return trace.paths[number - 1]


def _shown(trace: Trace, args: argparse.Namespace) -> str:
    path = _chosen(trace, args.path)
    body = tree.render(path) if args.format == "tree" else listing.instructions(path)
    return f"{body}\n{listing.summary(trace, path)}"
