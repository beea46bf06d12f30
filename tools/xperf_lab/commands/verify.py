# SPDX-License-Identifier: GPL-2.0
"""xperf-lab verify: is this port, or this vendor's tree with the series, sound?"""

import argparse

from xperf_lab import vm
from xperf_lab.commands import Subparsers, options
from xperf_lab.errors import FailedError, UsageError
from xperf_lab.kernel import build
from xperf_lab.results.text import printable

DESCRIPTION = """\
Build a kernel, boot it under emulation, and check the hooks on every route through the
entry code:

  spans    syscalls, faults and traps are split, and the spans add up
  edges    nothing but the crossing itself lies outside the first and last stamp
  handler  no entry or exit work lies between the handler's stamps
  switch   each page-table switch lies between the stamps of --detail
  nops     NOPs planted in a second build grow their own span, by their number
  canary   an unarmed thread keeps its registers beside armed ones

It exits 0, or 4 with what is wrong."""

EPILOG = """\
example:
  xperf-lab verify --kernel ~/linux --arch arm64"""


def add_parser(subparsers: Subparsers) -> None:
    parser = subparsers.add_parser(
        "verify",
        help="check a port of the series, or a vendor's tree",
        description=DESCRIPTION,
        epilog=EPILOG,
    )
    options.add_build_options(parser)
    options.add_boot_options(parser)
    parser.set_defaults(func=main)


def main(args: argparse.Namespace) -> int:
    from xperf_lab.verify.checks import verify

    variant = options.variant(args)
    spec, boot = variant.kernel, variant.boot
    if not spec.stamps or boot.accel == "kvm":
        raise UsageError("verify counts stamps' instructions: it takes no --no-stamps, and no KVM")
    vm.check_boot(spec.arch, boot)
    kernel = build(spec)
    print(printable(f"Linux {kernel.release} {spec.arch}, {kernel.describe()['compiler']}"))
    failed = []
    for verdict in verify(spec, kernel, boot):
        outcome = f"skipped: {verdict.skipped}" if verdict.skipped else "passed"
        print(f"  {verdict.route:11}{verdict.check:9}{'FAILED' if verdict.problems else outcome}")
        for problem in verdict.problems:
            print(f"      {printable(problem)}")
        if verdict.problems:
            failed.append(verdict.check)
    if failed:
        raise FailedError(f"this kernel is not sound; it fails {', '.join(dict.fromkeys(failed))}")
    return 0
