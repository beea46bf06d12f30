# SPDX-License-Identifier: GPL-2.0
"""xperf-lab bisect: since which commit is a crossing more expensive?"""

import argparse
from dataclasses import replace

from xperf_lab.commands import Subparsers, options
from xperf_lab.errors import FailedError, UsageError
from xperf_lab.job import split_probes
from xperf_lab.options.declared import BOOTS
from xperf_lab.results import costly, recordings

DESCRIPTION = """\
Find the commit that changed the cost of a probe, and show its change per span and the
instructions that differ. --kernel names a git repository, which is only read.

In exact mode each commit is judged by its mean count over all paths, and with KVM or on a box
by timed boots. With a PROGRAM, each commit records it, and --probe names a row of the recording,
or is "program" with --span kernel, crossing or user.
Commits that do not build or boot are skipped. If the series does not apply to one, all are
counted without it. After an interruption, the same command goes on where it stopped."""

EPILOG = """\
example:
  xperf-lab bisect --kernel ~/linux --good v6.12 --bad HEAD --probe syscall --span entry
  xperf-lab bisect --kernel ~/linux --good v6.12 --bad HEAD --probe sys:futex -- ./server --test

exit status:
  0  it found the commit, or the ends do not differ
  4  an end does not build or boot, or skipped commits leave several suspects"""

SPANS = ("u2k", "entry", "handler", "exit", "k2u", "instrument", "total", *recordings.PARTS)
FEWEST_BOOTS = 3


def add_parser(subparsers: Subparsers) -> None:
    parser = subparsers.add_parser(
        "bisect",
        help="find the commit that made a crossing more expensive",
        description=DESCRIPTION,
        epilog=EPILOG,
    )
    add = parser.add_argument
    add("--good", required=True, metavar="REV", help="a commit before the change")
    add("--bad", required=True, metavar="REV", help="a commit after it")
    add("-p", "--probe", required=True, metavar="P", help="the probe, such as syscall or fault")
    options.add(parser, ["with"])
    add("--span", default="total", choices=SPANS, help="what to judge by (default: total)")
    add("--costly", metavar="CLASS", help="count only these instructions, such as barrier")
    text = "for timings, the boots of each commit; close calls get more (default: %(default)s)"
    replace(BOOTS, help=text).add_to(parser, default=5)
    add("--restart", action="store_true", help="forget what an interrupted run has measured")
    options.add_build_options(parser)
    options.add_boot_options(parser)
    options.add_target_options(parser, release=False)
    options.add_program(parser, "*")
    parser.set_defaults(func=main)


def main(args: argparse.Namespace) -> int:
    from xperf_lab.bisect.bisection import Hunt, bisect
    from xperf_lab.target import Lab
    from xperf_lab.trace.probe import find_sites

    if not args.kernel:
        raise UsageError("bisect needs --kernel GITDIR, the kernel's git repository")
    if args.boots < FEWEST_BOOTS:
        raise UsageError(f"--boots must be at least {FEWEST_BOOTS}, for an interval")
    if len(split_probes(args.probe)) > 1 or args.probe == "all":
        raise UsageError("bisect judges by one probe")
    kind = None if args.costly is None else costly.named(args.costly)
    variant = options.variant(args)
    if kind and (variant.box or args.accel == "kvm"):
        raise UsageError("--costly counts instructions, which takes an emulator")
    job = options.job(args, options.program(args))
    if kind and job.program:
        raise UsageError("--costly takes a probe, since a recording is not traced")
    if not job.program:
        job = replace(job, probes=(args.probe,))
        if not variant.box:
            find_sites(variant.kernel.arch, job.probes)
    hunt = Hunt(variant, job, args.good, args.bad, args.probe, args.span, args.boots, kind)
    Lab().target(variant, job).check()
    report, finding = bisect(hunt, Lab(), args.restart)
    print(report, end="")
    return FailedError.status if len(finding.suspects) > 1 else 0
