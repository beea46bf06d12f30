# SPDX-License-Identifier: GPL-2.0
"""xperf-lab setup: install the system packages, for those who have no checkout to run make in."""

import argparse
import subprocess

from xperf_lab import resources
from xperf_lab.commands import Subparsers
from xperf_lab.errors import UnsupportedError
from xperf_lab.kernel import ARCHES, host_arch

# The list in tools/deps that each feature needs.
FEATURES = {"bochs": "bochs.full.txt", "harden": "plugin.txt"}

EPILOG = """\
examples:
  xperf-lab setup
  xperf-lab setup --arch arm64 --for bochs
"""


def add_parser(subparsers: Subparsers) -> None:
    """Add the subcommand."""
    parser = subparsers.add_parser(
        "setup",
        help="install the compiler, QEMU and the other system packages",
        description="Name the system packages that are missing, and install them with apt or\n"
        "dnf, through sudo unless you are root.  On other systems, only name them.",
        epilog=EPILOG,
    )
    parser.add_argument(
        "--arch",
        action="append",
        choices=list(ARCHES),
        help="the guest's architecture; repeatable (default: this machine's)",
    )
    parser.add_argument(
        "--for",
        dest="features",
        action="append",
        default=[],
        choices=list(FEATURES),
        help="also what --emulator bochs or --harden needs; repeatable",
    )
    parser.set_defaults(func=main)


def main(args: argparse.Namespace) -> int:
    """Run the subcommand."""
    names = ["build.txt", "run.txt"]
    names += [f"run-{arch}.txt" for arch in args.arch or [host_arch()]]
    names += [FEATURES[feature] for feature in args.features]
    tools = resources.ROOT / "tools"
    rows = [row for name in names for row in (tools / "deps" / name).read_text().splitlines()]
    # Python is running, and pip has brought its libraries.
    wanted = "\n".join(row for row in rows if not row.startswith("python3"))
    command = ["/bin/sh", str(tools / "install-deps"), "-"]
    if subprocess.run(command, input=wanted, text=True, check=False).returncode:
        raise UnsupportedError("some system packages are still missing")
    print("The system packages are installed.")
    return 0
