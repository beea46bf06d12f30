# SPDX-License-Identifier: GPL-2.0
"""xperf-lab run: build a kernel, boot it and measure in it."""

import argparse
import sys
from dataclasses import replace
from pathlib import Path

from xperf_lab import files, process, results, ui, vm
from xperf_lab.campaign import effect
from xperf_lab.campaign.result_file import ResultFile
from xperf_lab.campaign.runner import Campaign
from xperf_lab.commands import Subparsers, options
from xperf_lab.errors import UsageError
from xperf_lab.kernel import builder, recipe
from xperf_lab.results import model
from xperf_lab.target import Job, Lab, Variant
from xperf_lab.target.lab import fit_for
from xperf_lab.vm import accel, emulators, kernel_options

EPILOG = """\
examples:
  xperf-lab run
  xperf-lab run --append pti=off --probe syscall --detail -o pti-off.json
  xperf-lab run --with seccomp,audit --probe 'signal,sys:read(file:/dev/zero,buf,64)'
  xperf-lab run --emulator bochs --append pti=on
  xperf-lab run --host lab1 --isolate 3 --boots 5 -o lab1.json
"""

# xperf's own options: the placeholder of the value, if there is one, and the help.
PASSED_ON = {
    "probe": (
        "P,...",
        "what to measure: all, or see `xperf --help` (default: faults and syscalls)",
    ),
    "with": ("CONDITION,...", options.WITH_HELP),
    "samples": ("N", "samples of each probe"),
    "time": ("SECONDS", "time for each probe, by the guest's clock"),
    "split": (None, "exit 3 unless the kernel gives stamps"),
    "no-split": (None, "leave the stamps unused, for the plain round trip"),
    "detail": (None, "split entry and exit further"),
    "working-set": ("SIZE", "also time the refill of so much memory, such as 256K"),
    "counter": ("NAME", "auto, timer, or cycles for the PMU of arm64"),
}


def add_parser(subparsers: Subparsers) -> None:
    """Add the subcommand."""
    parser = subparsers.add_parser(
        "run",
        help="build a kernel, boot it and print the split",
        description="Build a kernel or take it from the cache, boot it in an emulator or once\n"
        "on a lab box, run xperf in it, and print the spans of each probe.",
        epilog=EPILOG,
    )
    options.add_kernel_options(parser)
    options.add_boot_options(parser)
    options.add_target_options(parser)
    group = parser.add_argument_group("options for xperf in the guest")
    for name, (metavar, text) in PASSED_ON.items():
        if metavar:
            group.add_argument(f"--{name}", metavar=metavar, action="append", help=text)
        else:
            group.add_argument(f"--{name}", action="store_true", help=text)
    options.add_result_options(parser)
    add = parser.add_argument
    add("--no-control", action="store_true", help="skip the boots that check each --append option")
    add("--dry-run", action="store_true", help="print the commands; build and boot nothing")
    parser.set_defaults(func=main)


def xperf_arguments(args: argparse.Namespace) -> list[str]:
    """Return the options that go to xperf."""
    words = []
    for name in PASSED_ON:
        value = getattr(args, name.replace("-", "_"))
        if value is True:
            words.append(f"--{name}")
        elif value:
            words += [word for each in value for word in (f"--{name}", each)]
    return words


def main(args: argparse.Namespace) -> int:
    """Run the subcommand."""
    variant, job = options.variant(args, args.release), Job(tuple(xperf_arguments(args)))
    vm.check_arguments(job.xperf_args)
    if args.dry_run:
        _describe(fit_for([variant], job)[0], job.xperf_args)
        return 0
    kept = ResultFile(options.output(args))
    with Lab() as lab:
        _measure(args, lab, variant, job, kept)
    return 0


def _measure(
    args: argparse.Namespace, lab: Lab, variant: Variant, job: Job, kept: ResultFile
) -> None:
    target = lab.target(variant, job)
    target.check()
    with kept:
        Campaign({"": target}, kept, args.boots).run()
        for text in model.setup_notes(kept.runs) if args.json else ():
            ui.note(text)
        for warning in () if args.no_control else effect.idle_options(lab, variant, job, kept.runs):
            for run in kept.runs:
                run["warnings"] = [*run.get("warnings", []), warning]
            if args.json or not ui.is_terminal(sys.stdout):  # else the table shows it
                ui.warn(warning)
    result = kept.result
    files.write_output(None, results.dumps(result) if args.json else results.render(result))


def _describe(variant: Variant, words: tuple[str, ...]) -> None:
    if variant.box:
        raise UsageError("--dry-run is for an emulator; `xperf-lab box plan` looks at a box")
    spec, boot = variant.kernel, variant.boot
    boot = vm.boot_for(replace(boot, accel=accel.likely_accel(spec.arch, boot)), words)
    plan = recipe.prepare(spec)
    boot = kernel_options.for_release(boot, plan.source.version)
    command = emulators.of(boot).command(
        spec.arch, boot, builder.image_path(plan), Path("INITRAMFS"), spec.stamps
    )
    print(f"# Linux {plan.title} {'is in the cache' if builder.find(plan) else 'would be built'}.")
    print(process.quote(command))
    print("# The initramfs would run:")
    print(process.quote(vm.xperf_command(boot, words)))
