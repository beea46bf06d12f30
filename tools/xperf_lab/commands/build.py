# SPDX-License-Identifier: GPL-2.0
"""xperf-lab build: make a kernel image, or a package for a lab box."""

import argparse

from xperf_lab import kernel
from xperf_lab.commands import Subparsers, options, package

EPILOG = """\
example:
  xperf-lab build --kernel 6.1 --arch arm64 --patch my-change.patch
"""


def add_parser(subparsers: Subparsers) -> None:
    """Add the subcommand."""
    parser = subparsers.add_parser(
        "build",
        help="build a kernel with the stamps",
        description="Get the source, apply the series, configure and build, and print the path\n"
        "of the image.  Its vmlinux, config and build.log lie beside it.  Only what\n"
        "changed since an earlier build is compiled.",
        epilog=EPILOG,
    )
    options.add_build_options(parser)
    package.add(parser)
    parser.set_defaults(func=main)


def main(args: argparse.Namespace) -> int:
    """Run the subcommand."""
    spec = options.kernel_spec(args)
    if package.wanted(args):
        return package.main(args, spec)
    print(kernel.build(spec).image)
    return 0
