# SPDX-License-Identifier: GPL-2.0
"""xperf-lab cache: see what the cache holds, and free its space."""

import argparse
import json

from xperf_lab import files
from xperf_lab.commands import Subparsers
from xperf_lab.kernel import cache, inventory
from xperf_lab.results.text import table

DEFAULT_DAYS = 30

EPILOG = """\
examples:
  xperf-lab cache list
  xperf-lab cache prune --older-than 7
  xperf-lab cache prune --all --section objects
"""


def _days(text: str) -> float:
    if not text.replace(".", "", 1).isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is not a number of days")
    return float(text)


def add_parser(subparsers: Subparsers) -> None:
    """Add the subcommand."""
    parser = subparsers.add_parser(
        "cache",
        help="list or prune the cached sources and kernels",
        description="List or prune the cache, which is $XPERF_CACHE or else ~/.cache/xperf.\n"
        "Whatever is pruned is fetched or built again when it is next needed.",
        epilog=EPILOG,
    )
    add = parser.add_argument
    add("action", nargs="?", choices=["list", "prune"], default="list", help="(default: list)")
    add("--section", action="append", choices=cache.SECTIONS, help="only this part; repeatable")
    age = parser.add_mutually_exclusive_group()
    age.add_argument(
        "--older-than",
        type=_days,
        metavar="DAYS",
        help=f"only what has not been used for so long (default for prune: {DEFAULT_DAYS})",
    )
    age.add_argument("--all", action="store_true", help="whatever its age")
    add("--dry-run", action="store_true", help="only list what prune would delete")
    add("--json", action="store_true", help="print the entries as JSON")
    parser.set_defaults(func=main)


def main(args: argparse.Namespace) -> int:
    """Run the subcommand."""
    pruning = args.action == "prune"
    days = args.older_than
    if days is None:
        days = DEFAULT_DAYS if pruning and not args.all else float("-inf")
    select = inventory.prune if pruning and not args.dry_run else inventory.unused
    entries = select(days, args.section or list(cache.SECTIONS))

    if args.json:
        rows = [vars(entry) | {"path": str(entry.path)} for entry in entries]
        print(json.dumps({"format": "xperf-cache", "version": 1, "entries": rows}, indent=2))
        return 0
    cells = [
        [e.section, e.path.name, files.format_size(e.size), f"{e.idle_days:.0f} d", e.title]
        for e in entries
    ]
    if cells:
        print(
            "\n".join(table([["section", "name", "size", "idle", "what"], *cells], left=(0, 1, 4)))
        )
    size = files.format_size(sum(entry.size for entry in entries))
    verb = ""
    if pruning:
        verb = "Would delete " if args.dry_run else "Deleted "
    print(f"{verb}{len(entries)} entries, {size}, in {cache.root()}")
    return 0
