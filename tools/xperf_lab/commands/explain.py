# SPDX-License-Identifier: GPL-2.0
"""xperf-lab explain: what did this change do to a crossing, and why?"""

import argparse
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from xperf_lab import files
from xperf_lab.commands import Subparsers, options
from xperf_lab.compare.verdict import FEWEST_REPLICATES
from xperf_lab.errors import UsageError
from xperf_lab.kernel import ARCHES, DEFAULT_LINE, KernelSpec
from xperf_lab.options import kinds
from xperf_lab.options.declared import BOOTS, BUILD, OPTIONS, from_command_line, keys
from xperf_lab.results import protect_inputs

if TYPE_CHECKING:
    from xperf_lab.explain.steps import Route

DESCRIPTION = """\
Say what a change does to a crossing, and why: the spans, the functions that did it, and the
source lines, commits and config options behind them. The change is one of these:

  [--kernel K] --patch FILE...        patches on top of a kernel
  --kernel DIR --base REV --new REV   two commits of a git repository, which is only read
  --base K --new K                    two kernels: a line, a tarball, a tree or an image

Instructions are counted in an emulator, on kernels without the series. With KVM, on a box or
on a place, the two sides are also timed, with the stamps."""

EPILOG = """\
examples:
  xperf-lab explain --patch my.patch --arch x86_64,arm64 --format changelog
  xperf-lab explain --kernel ~/linux --base v6.12 --new HEAD --each
  xperf-lab explain --base /boot/vmlinuz.old --new /boot/vmlinuz"""

FORMATS = ("text", "changelog", "markdown", "html", "json")
PROBES = ("syscall", "fault")
BOOTS_BY_DEFAULT = 5


def add_parser(subparsers: Subparsers) -> None:
    parser = subparsers.add_parser(
        "explain",
        help="say what a patch or another kernel does to a crossing, and why",
        description=DESCRIPTION,
        epilog=EPILOG,
    )
    add = parser.add_argument
    add("--patch", dest="patches", nargs="+", action="extend", type=kinds.FILE.parse,
        metavar="FILE", help="the patches to explain, in order")  # fmt: skip
    add("--base", type=kinds.filled, metavar="REV|K", help="the commit or kernel before the change")
    add("--new", type=kinds.filled, metavar="REV|K", help="the one after it")
    add("--each", action="store_true", help="add a row for each commit, or each patch")
    add("--arch", dest="arches", action="extend", type=_arches, metavar="A,...",
        help=f"{', '.join(ARCHES)} or both (default: the images', or this machine's)")  # fmt: skip
    replace(OPTIONS["probes"], help=f"the probes (default: {','.join(PROBES)})").add_to(parser)
    options.add(parser, ["with", "samples"])
    add("--format", choices=FORMATS, default="text", help="(default: text)")
    add("--all", action="store_true", help="cut no table short, and look for every source line")
    add("--instructions", action="store_true", help="also print the instructions that differ")
    add("-o", "--output", type=Path, metavar="FILE", help="write the answer to this file")
    text = "for timings, the boots of each side (default: %(default)s)"
    replace(BOOTS, help=text).add_to(parser, default=BOOTS_BY_DEFAULT)
    group = parser.add_argument_group("kernel options, for both sides")
    options.add(group, [key for key in keys(BUILD) if key not in ("arch", "patches")])
    options.add_boot_options(parser)
    options.add_target_options(parser, release=False)
    parser.set_defaults(func=main)


def _arches(text: str) -> list[str]:
    names = [kinds.arch_name(name) for name in kinds.filled(text).replace(",", " ").split()]
    for name in names:
        if name not in ARCHES:
            raise argparse.ArgumentTypeError(f"{name!r} is neither {' nor '.join(ARCHES)}")
    return names


def main(args: argparse.Namespace) -> int:
    from xperf_lab.explain import counting, output, timing
    from xperf_lab.explain.explanation import Explanation
    from xperf_lab.target import Lab
    from xperf_lab.target.variant import with_kernels_for
    from xperf_lab.trace.probe import find_sites

    destination = _check(args)
    job = options.job(args)
    job = replace(job, probes=tuple(dict.fromkeys(job.probes or PROBES)))
    (asked,) = with_kernels_for(job, [options.variant(args)])
    with _route(args, asked.kernel) as route:
        arches = _chosen_arches(args.arches, route)
        for step in route.steps:
            if step.spec.image:
                asked = replace(asked, kernel=step.spec).counting()
        if asked.box and len(arches) > 1:
            raise UsageError("a box has one architecture, so give only that one to --arch")
        variants = {one: replace(asked, kernel=replace(asked.kernel, arch=one)) for one in arches}
        for arch, variant in variants.items():
            find_sites(arch, job.probes)
            Lab().target(variant, job).check()
        counted = {one: counting.count(route, one, asked.boot, job, args.all) for one in arches}
        command = _command(args, route, arches)
        answer = Explanation(route, counted, {}, command, args.each, args.all, args.instructions)
        try:
            for arch, variant in variants.items():
                if timing.has_clock(variant, counted[arch].kernels[0]):
                    answer.timed[arch] = timing.time(route, variant, job, args.boots)
        finally:
            # The counts stand, even if a box is out of reach.
            files.write_output(destination, output.FORMATS[args.format](answer))
    return 0


def _check(args: argparse.Namespace) -> Path | None:
    """Refuse options that do not go together, and return the file to write."""
    if bool(args.base) != bool(args.new):
        raise UsageError("--base and --new go together")
    if bool(args.patches) == bool(args.base):
        raise UsageError("give either --patch FILE, or --base and --new")
    if args.each and args.base and not args.kernel:
        raise UsageError("--each takes patches, or --kernel GITDIR with two of its commits")
    if args.instructions and args.format == "changelog":
        raise UsageError("--instructions do not fit a changelog's 72 columns")
    if args.boots < FEWEST_REPLICATES:
        raise UsageError(f"--boots must be at least {FEWEST_REPLICATES}, for an interval")
    if args.output is None or str(args.output) == "-":
        return None
    sides = [Path(name) for name in (args.base, args.new) if name]
    protect_inputs(args.output, [*sides, *(args.patches or ())])
    files.check_writable(args.output)
    return Path(args.output)


def _route(args: argparse.Namespace, spec: KernelSpec) -> AbstractContextManager["Route"]:
    from xperf_lab.explain import steps

    if args.patches:
        return nullcontext(steps.Patches(spec, args.each))
    if args.kernel:
        return steps.commits(spec, args.base, args.new, args.each)
    return nullcontext(steps.Kernels(spec, *map(kinds.kernel_name, (args.base, args.new))))


def _chosen_arches(given: Sequence[str] | None, route: "Route") -> list[str]:
    arches = list(dict.fromkeys(given or ()))
    for step in route.steps:
        if step.spec.image:
            if arches not in ([], [step.spec.arch]):
                raise UsageError(f"{step.title} is for {step.spec.arch}, so leave out --arch")
            return [step.spec.arch]
    return arches or [route.steps[0].spec.arch]


def _command(args: argparse.Namespace, route: "Route", arches: Sequence[str]) -> list[str]:
    """Return the command that repeats the measurement, here or on another machine."""
    words = ["xperf-lab", "explain"]
    for key, value in from_command_line(args).items():
        option = OPTIONS[key]
        if key == "boots" and value == BOOTS_BY_DEFAULT:
            continue
        for one in value if option.kind.many else [value]:
            if option.kind.parse is None:
                words.append(option.flag)
            elif str(one).startswith("-"):
                words.append(f"{option.flag}={one}")
            else:
                words += [option.flag, str(one)]
    if args.patches and not args.kernel:
        words += ["--kernel", DEFAULT_LINE]
    if args.base:
        # A branch moves on, and a commit does not.
        base, new = route.steps[0].commit, route.steps[-1].commit
        words += ["--base", base[1][:12] if base else args.base]
        words += ["--new", new[1][:12] if new else args.new]
    if args.each:
        words.append("--each")
    return [*words, "--arch", ",".join(arches)]
