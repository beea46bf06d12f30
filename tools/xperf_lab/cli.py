# SPDX-License-Identifier: GPL-2.0
"""The command line: parse it, call one subcommand, turn errors into exit statuses."""

import argparse
import importlib
import io
import os
import signal
import sys
import traceback
from collections.abc import Sequence
from types import FrameType
from typing import Any

from xperf_lab import __version__, ui
from xperf_lab.errors import FailedError, LabError, UnsupportedError

COMMANDS = (
    "patch", "build", "run", "record", "trace", "explain", "compare", "bisect", "verify",
    "box", "study", "import_", "report", "cache", "setup",
)  # fmt: skip

EPILOG = """\
example:
  xperf-lab run --arch arm64 --append kpti=1 -o kpti.json

exit status:
  0  done
  1  a regression past --fail-above
  2  bad usage or bad input
  3  this machine or kernel cannot do what was asked
  4  a build, boot or measurement failed

environment:
  XPERF_CACHE          where sources and kernels are kept (default: $XDG_CACHE_HOME/xperf)
  XPERF_KERNEL_MIRROR  a URL laid out like kernel.org's pub/linux/kernel, to download from
  XPERF_KERNEL_KEYS    a URL laid out like the folder keys of kernel.org's pgpkeys.git
  NO_COLOR             if set, there is no colour even on a terminal
"""


class Parser(argparse.ArgumentParser):
    """Keeps the layout of examples, and takes no abbreviations that a new option could break."""

    def __init__(self, **options: Any) -> None:
        options.setdefault("formatter_class", argparse.RawDescriptionHelpFormatter)
        options.setdefault("allow_abbrev", False)
        super().__init__(**options)


class _PrintCompletion(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_args: object, **_more: object) -> None:
        import shtab

        print(shtab.complete(parser, shell="bash"))
        print("complete -o default -F _shtab_xperf_lab xperf-lab  # else offer file names")
        parser.exit()


def make_parser() -> Parser:
    """Return the parser of the whole program."""
    parser = Parser(
        prog="xperf-lab",
        description="Build, boot and compare kernels that split a user/kernel crossing.",
        epilog=EPILOG,
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    parser.add_argument(
        "--completion",
        action=_PrintCompletion,
        nargs=0,
        help="print the completion script for bash",
    )
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name in COMMANDS:
        importlib.import_module(f"xperf_lab.commands.{name}").add_parser(subparsers)
    return parser


def _unwind(number: int, _frame: FrameType | None) -> None:
    """Leave through every ``finally``, so that no QEMU or make outlives the command."""
    raise SystemExit(128 + number)


def _open_streams() -> None:
    """Make every write to standard output whole or an error, and none to the other fatal."""
    if sys.stderr is None:
        sys.stderr = io.StringIO()
    if sys.stdout is None:
        raise FailedError("standard output is closed")
    if sys.__stdout__ and sys.stdout is sys.__stdout__ and isinstance(sys.stdout.buffer, io.FileIO):
        # Under PYTHONUNBUFFERED, the rest of a short write would be dropped in silence.
        sys.stdout = os.fdopen(sys.stdout.fileno(), "w", buffering=1, closefd=False)
    if isinstance(sys.stdout, io.TextIOWrapper):
        # The locale may be plain ASCII.
        sys.stdout.reconfigure(errors="backslashreplace")


def _drop_unwritten() -> None:
    """Python would try again as it exits, and put a status of its own in place of ours."""
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def main(argv: Sequence[str] | None = None) -> int:
    """Run one subcommand and return its exit status."""
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, _unwind)
    try:
        _open_streams()
        args = make_parser().parse_args(argv)
        status: int = args.func(args)
        sys.stdout.flush()
    except LabError as error:
        ui.error(str(error))
        return error.status
    except ModuleNotFoundError as error:
        ui.error(
            f"this command needs the Python library {str(error.name).partition('.')[0]}; "
            "in the checkout, 'make' installs all that xperf-lab uses"
        )
        return UnsupportedError.status
    except KeyboardInterrupt:
        ui.note("xperf-lab: interrupted")
        return 128 + signal.SIGINT
    except BrokenPipeError:
        return 128 + signal.SIGPIPE
    except OSError as error:
        ui.error(str(error))
        return FailedError.status
    except Exception:
        # Python's own status for this is 1, which means a regression.
        ui.note(traceback.format_exc().rstrip())
        return FailedError.status
    finally:
        _drop_unwritten()
    return status
