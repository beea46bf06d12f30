# SPDX-License-Identifier: GPL-2.0
"""The groups of options that several subcommands share."""

import argparse
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from xperf_lab import files
from xperf_lab.errors import UsageError
from xperf_lab.kernel import KernelSpec
from xperf_lab.options import specs
from xperf_lab.options.declared import (
    BOOT,
    BOOTS,
    BOX,
    BUILD,
    EMULATOR,
    KERNEL,
    OPTIONS,
    WHERE,
    from_command_line,
    keys,
)
from xperf_lab.target import Job, Variant, Workload


def add(parser: argparse._ActionsContainer, names: Iterable[str]) -> None:
    """Add the options that have these keys."""
    for name in names:
        OPTIONS[name].add_to(parser)


def add_build_options(parser: argparse.ArgumentParser) -> None:
    """Add the options that say which kernel to build."""
    add(parser.add_argument_group("kernel options"), keys(BUILD))


def add_kernel_options(parser: argparse.ArgumentParser) -> None:
    """Add the options that say which kernel to boot: one to build, or an image."""
    add(parser.add_argument_group("kernel options"), keys(KERNEL))


def add_series(parser: argparse.ArgumentParser) -> None:
    """Add the option for a port that lives outside the project."""
    add(parser, ["series"])


def add_boot_options(parser: argparse.ArgumentParser) -> None:
    """Add the options that say how to boot it."""
    names = [name for name in keys(BOOT, EMULATOR) if name != "emulator"]
    add(parser.add_argument_group("boot options"), names)


def add_target_options(parser: argparse.ArgumentParser, release: bool = True) -> None:
    """Add the options that say where to boot it."""
    group = parser.add_argument_group("where to boot (default: in QEMU)")
    add(group.add_mutually_exclusive_group(), ["emulator", *keys(WHERE)])
    add(group, [name for name in keys(BOX) if release or name != "release"])


def add_result_options(parser: argparse.ArgumentParser) -> None:
    """Add the options of a command that boots one variant for one result file."""
    replace(BOOTS, help="boot so many times").add_to(parser, default=1)
    parser.add_argument("--json", action="store_true", help="print the result file")
    parser.add_argument("-o", "--output", type=Path, metavar="FILE", help="save the result file")


def add_program(parser: argparse.ArgumentParser, count: str) -> None:
    """Add the program to record, whose count of words is "+" or "*"."""
    parser.add_argument(
        "--file", action="append", default=[], metavar="PATH",
        help="copy this file, folder or program there whole, whether it is looked up or not; "
        "repeatable",
    )  # fmt: skip
    parser.add_argument(
        "program", nargs=count, metavar="PROGRAM", help="after --, a program and its arguments"
    )


def kernel_spec(args: argparse.Namespace) -> KernelSpec:
    """Return what the kernel options ask for."""
    return specs.kernel_spec(from_command_line(args))


def variant(args: argparse.Namespace) -> Variant:
    """Return what the kernel, boot and target options ask for."""
    return specs.variant("", from_command_line(args))


def job(args: argparse.Namespace, program: Workload | None = None) -> Job:
    """Return what xperf's options ask for."""
    return specs.job(from_command_line(args), program=program)


def program(args: argparse.Namespace) -> Workload | None:
    """Return the program to record, if there is one.  It gets no time beyond --timeout."""
    if args.file and not args.program:
        raise UsageError("--file is for a program to record, which comes after --")
    if not args.program:
        return None
    return Workload(args.program[0], tuple(args.program), tuple(args.file), timeout=0)


def output(args: argparse.Namespace) -> Path | None:
    """Return the result file, which can be written.  "-" turns into --json."""
    if str(args.output) == "-":
        args.output, args.json = None, True
    path: Path | None = args.output
    if path:
        files.check_writable(path)
    return path
