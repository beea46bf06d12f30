# SPDX-License-Identifier: GPL-2.0
"""xperf-lab patch: put the series into a kernel tree, or take it out."""

import argparse
from pathlib import Path

from xperf_lab.commands import Subparsers, options
from xperf_lab.errors import UsageError
from xperf_lab.kernel import PatchMismatch, in_place, series, source
from xperf_lab.results.text import printable

EPILOG = """\
examples:
  xperf-lab patch ~/linux --check
  xperf-lab patch ~/linux
"""


def add_parser(subparsers: Subparsers) -> None:
    """Add the subcommand."""
    parser = subparsers.add_parser(
        "patch",
        help="apply the series to a kernel tree",
        description="Place each hook by the code around it.  If any has no place, or more than\n"
        "one, nothing is changed.  Applying twice is harmless.  This is the only\n"
        "command that writes to your tree.",
        epilog=EPILOG,
    )
    parser.add_argument("directory", type=Path, metavar="DIR", help="the top of a kernel tree")
    how = parser.add_mutually_exclusive_group().add_argument
    how("--check", action="store_true", help="only say whether it would work")
    how("--reject", action="store_true", help="apply what fits, and save the rest as *.rej")
    parser.add_argument("--reverse", action="store_true", help="take the series out again")
    options.add_series(parser)
    parser.set_defaults(func=main)


def main(args: argparse.Namespace) -> int:
    """Run the subcommand."""
    tree = args.directory
    if not tree.is_dir():
        raise UsageError(f"{tree} is not a directory")
    version = source.tree_version(tree)
    name = printable(f"{tree} (Linux {version})")
    present = series.is_in(tree)
    if args.reverse and not present:
        print(f"{name} does not have the series; nothing to do")
        return 0

    try:
        changes = series.changes(tree, version, reverse=present, port=args.series)
    except PatchMismatch as mismatch:
        if args.reject and not present and isinstance(mismatch, series.Misfit):
            in_place.commit(tree, mismatch.partial)
            left = f"The other hunks are applied, and those are in {tree}/*.patch.rej."
            raise PatchMismatch(f"{mismatch}\n{left}") from mismatch
        why = " It has the series, but in part, edited or in another version." if present else ""
        raise PatchMismatch(f"{mismatch}\nNothing in {tree} was changed.{why}") from mismatch

    if present and not args.reverse:
        print(f"{name} has the series already; nothing to do")
    elif args.check:
        action = "can be taken out of" if args.reverse else "fits"
        print(f"The series {action} {name}: {len(changes)} files would change")
    else:
        in_place.commit(tree, changes)
        action = "Took the series out of" if args.reverse else "Applied the series to"
        print(f"{action} {name}: {len(changes)} files changed")
    return 0
