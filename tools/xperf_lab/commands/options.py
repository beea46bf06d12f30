# SPDX-License-Identifier: GPL-2.0
"""The kernel, boot and target options that several subcommands share."""

import argparse
import math
import shlex
from pathlib import Path

from xperf_lab import files
from xperf_lab.campaign.runner import MOST_BOOTS
from xperf_lab.errors import UsageError
from xperf_lab.kernel import ARCHES, DEFAULT_LINE, KernelSpec, harden, host_arch
from xperf_lab.kernel.arch import ALIASES
from xperf_lab.kernel.source import VERSION
from xperf_lab.target import Variant, Workload
from xperf_lab.target.base import BOX_SETTINGS
from xperf_lab.vm.emulators import EMULATORS
from xperf_lab.vm.spec import DEFAULT_TIMEOUT, MOST_CPUS, BootSpec

WITH_HELP = (
    "measure with entry or exit work in force: seccomp, seccomp=FILE, audit, ptrace, rseq, "
    "signal-pending or tracepoints"
)


def positive_int(text: str) -> int:
    """Parse a count for argparse."""
    if not (text.isascii() and text.isdigit() and int(text) > 0):
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


def boot_count(text: str) -> int:
    """Parse --boots for argparse."""
    if positive_int(text) > MOST_BOOTS:
        raise argparse.ArgumentTypeError(f"the limit is {MOST_BOOTS} boots")
    return int(text)


def seconds(text: str) -> float:
    """Parse a time limit for argparse."""
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if not 0 < value < math.inf:
        raise argparse.ArgumentTypeError(f"{text!r} is not a number of seconds above 0")
    return value


def arch_name(text: str) -> str:
    """Parse an architecture for argparse, under any of its names."""
    return ALIASES.get(text, text)


def _kernel_name(text: str) -> str:
    """Take a tag such as v6.12 for its version, unless a file has that name."""
    is_tag = VERSION.fullmatch(text.removeprefix("v")) and not Path(text).exists()
    return text.removeprefix("v") if is_tag else text


def add_kernel_options(parser: argparse.ArgumentParser) -> None:
    """Add the options that say which kernel to build."""
    group = parser.add_argument_group("kernel options")
    group.add_argument(
        "--kernel",
        default=DEFAULT_LINE,
        type=_kernel_name,
        metavar="LINE|DIR|TARBALL",
        help="a line or release to fetch, or your own source, which is only read "
        f"(default: {DEFAULT_LINE}; bisect has none)",
    )
    group.add_argument(
        "--arch",
        default=host_arch(),
        type=arch_name,
        choices=list(ARCHES),
        help="the architecture (default: this machine's)",
    )
    group.add_argument(
        "--config",
        type=Path,
        metavar="FILE",
        help="start from this .config, plain, gzip or xz, not from the small VM configuration",
    )
    group.add_argument(
        "--slim",
        action="store_true",
        help="leave out of --config the drivers and file systems that the guest cannot use",
    )
    group.add_argument(
        "--entry-work",
        action="store_true",
        help="build in seccomp, audit and tracepoints even where nothing needs them, "
        "for a baseline on the same kernel",
    )
    group.add_argument(
        "--fragment",
        type=Path,
        action="append",
        default=[],
        metavar="FILE",
        help="merge this config fragment and check that it took effect; repeatable",
    )
    group.add_argument(
        "--patch",
        type=Path,
        action="append",
        default=[],
        metavar="FILE",
        help="apply this patch on top of the series; repeatable",
    )
    group.add_argument(
        "--harden",
        action="append",
        default=[],
        metavar="NAME,...",
        help=f"compile with transforms of kR^X, to price them: {', '.join(harden.NAMES)}",
    )
    group.add_argument(
        "--harden-seed",
        type=int,
        default=0,
        metavar="N",
        help="the seed of their random choices (default: 0)",
    )
    add_series(group)
    group.add_argument(
        "--no-stamps", action="store_true", help="leave the series out, and measure totals only"
    )
    group.add_argument(
        "--cflags", default="", metavar="FLAGS", help="more compiler flags, as in --cflags=-O1"
    )
    group.add_argument(
        "--cc",
        default="",
        metavar="COMPILER",
        help="compile with this, not gcc; clang means LLVM=1 where LLVM's binutils are installed",
    )


def add_series(parser: argparse._ActionsContainer) -> None:
    """Add the option for a port that lives outside the project."""
    parser.add_argument(
        "--series", type=Path, metavar="DIR", help="your own port: patches and a quilt series file"
    )


def kernel_spec(args: argparse.Namespace) -> KernelSpec:
    """Return what the kernel options ask for."""
    return KernelSpec(
        kernel=args.kernel,
        arch=args.arch,
        config=args.config,
        fragments=tuple(args.fragment),
        patches=tuple(args.patch),
        stamps=not args.no_stamps,
        cflags=args.cflags,
        cc=args.cc,
        slim=args.slim,
        series=args.series,
        entry_work=args.entry_work,
        harden=harden.parse(args.harden),
        harden_seed=args.harden_seed,
    )


def add_boot_options(parser: argparse.ArgumentParser) -> None:
    """Add the options that say how to boot it."""
    group = parser.add_argument_group("boot options")
    models = ", ".join(arch.cpu_model for arch in ARCHES.values())
    group.add_argument(
        "--append",
        action="append",
        default=[],
        metavar="TEXT",
        help="add this to the kernel command line; repeatable",
    )
    group.add_argument(
        "--cpu-model", metavar="MODEL", help=f"the CPU (default: {models}; host with KVM)"
    )
    group.add_argument(
        "--cpus",
        type=positive_int,
        default=1,
        metavar="N",
        help=f"give the guest so many CPUs, up to {MOST_CPUS}; xperf measures on the last",
    )
    group.add_argument(
        "--accel",
        default="auto",
        choices=["auto", "kvm", "exact"],
        help="exact is emulation with a counter that advances once per instruction; "
        "auto, the default, is KVM where that works and exact elsewhere",
    )
    group.add_argument(
        "--timeout",
        type=seconds,
        default=DEFAULT_TIMEOUT,
        metavar="SECONDS",
        help="give up on a guest after this long (default: %(default)g)",
    )


def boot_spec(args: argparse.Namespace) -> BootSpec:
    """Return what the boot options ask for."""
    return BootSpec(
        append=" ".join(args.append),
        cpu_model=args.cpu_model,
        accel=args.accel,
        cpus=args.cpus,
        timeout=args.timeout,
        emulator=getattr(args, "emulator", None) or BootSpec.emulator,
    )


def add_target_options(parser: argparse.ArgumentParser) -> None:
    """Add the options that say where to boot it."""
    group = parser.add_argument_group("where to boot (default: in QEMU)")
    one = group.add_mutually_exclusive_group().add_argument
    one("--emulator", choices=list(EMULATORS),
        help="Bochs has PCID and IBRS, and its own names for --cpu-model")  # fmt: skip
    one("--host", metavar="SSH-DESTINATION", help="on this lab box")
    one("--place", metavar="NAME", help="on this labgrid place, once it is free")
    one("--place-tags", action="append", metavar="KEY=VALUE",
        help="on a labgrid place with this tag; a study spreads over all")  # fmt: skip
    add = group.add_argument
    add("--ssh-config", type=Path, metavar="FILE", help="use this in place of ~/.ssh/config")
    add("--isolate", type=int, metavar="CPU", help="keep a box's other work off this CPU")
    add("--lease", type=positive_int, metavar="SECONDS",
        help="a box reboots itself after this long without word (default: 300)")  # fmt: skip
    add("--reboot-timeout", type=positive_int, metavar="SECONDS",
        help="wait this long for a box to return (default: 900)")  # fmt: skip
    add("--no-tune", action="store_true", help="leave a box's frequency governor and turbo alone")
    add("--reset-command", metavar="COMMAND", help="run this here if a box does not return")


def variant(args: argparse.Namespace, release: str | None = None) -> Variant:
    """Return what the kernel, boot and target options ask for.  A release is not built."""
    for_box = {key: getattr(args, key) for key in BOX_SETTINGS}
    found = Variant(
        "", kernel_spec(args), boot_spec(args), builds=release is None, release=release,
        host=args.host, place=args.place, place_tags=tuple(args.place_tags or ()), **for_box,
        tune=not args.no_tune,
    )  # fmt: skip
    if found.box and (args.cpu_model or args.accel != "auto"):
        raise UsageError("--cpu-model and --accel are for an emulator, not for a box")
    if found.box and args.cpus > 1:
        raise UsageError("--cpus is for an emulator, not for a box")
    if release and found.kernel != KernelSpec(arch=args.arch):
        raise UsageError("--release boots a kernel that is installed, so give no kernel options")
    for key, value in (for_box | {"release": release, "no_tune": args.no_tune or None}).items():
        if value is not None and not found.box:
            raise UsageError(f"--{key.replace('_', '-')} needs --host, --place or --place-tags")
    return found


def add_result_options(parser: argparse.ArgumentParser) -> None:
    """Add the options of a command that boots one variant for one result file."""
    add = parser.add_argument
    add("--boots", type=boot_count, default=1, metavar="N", help="boot so many times")
    add("--release", help="on a box, build nothing and boot this kernel of `box install`")
    add("--json", action="store_true", help="print the result file")
    add("-o", "--output", type=Path, metavar="FILE", help="save the result file")


def output(args: argparse.Namespace) -> Path | None:
    """Return the result file, which can be written.  "-" turns into --json."""
    if str(args.output) == "-":
        args.output, args.json = None, True
    path: Path | None = args.output
    if path:
        files.check_writable(path)
    return path


def add_with(parser: argparse.ArgumentParser) -> None:
    """Add --with."""
    parser.add_argument(
        "--with", dest="conditions", action="append", default=[], metavar="CONDITION,...",
        help=WITH_HELP,
    )  # fmt: skip


def conditions(args: argparse.Namespace) -> tuple[str, ...]:
    """Return xperf's arguments for it."""
    return tuple(word for value in args.conditions for word in ("--with", value))


def add_program(parser: argparse.ArgumentParser, count: str) -> None:
    """Add the program to record, whose count of words is "+" or "*"."""
    parser.add_argument(
        "--file", action="append", default=[], metavar="PATH",
        help="also carry this file, folder or program there; repeatable",
    )  # fmt: skip
    parser.add_argument(
        "program", nargs=count, metavar="PROGRAM", help="after --, a program and its arguments"
    )


def program(args: argparse.Namespace) -> Workload | None:
    """Return it, if there is one."""
    if args.file and not args.program:
        raise UsageError("--file is for a program to record, which comes after --")
    if not args.program:
        return None
    return Workload(args.program[0], shlex.join(args.program), tuple(args.file), args.timeout)
