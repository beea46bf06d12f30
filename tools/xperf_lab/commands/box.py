# SPDX-License-Identifier: GPL-2.0
"""xperf-lab box: measure on a real machine, and leave it as it was."""

import argparse
import os
import re
import shlex
import sys
import threading
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

from xperf_lab import files, results, ui
from xperf_lab.box import BoxSpec, FellBackError, Shell, checks, kernels, plan
from xperf_lab.box.local import Rebooting
from xperf_lab.box.survey import survey
from xperf_lab.campaign.folder import Folder
from xperf_lab.campaign.parallel import side_by_side
from xperf_lab.commands import Subparsers, options
from xperf_lab.errors import FailedError, LabError, UnsupportedError, UsageError
from xperf_lab.options import specs
from xperf_lab.options.declared import BOOTS, OPTIONS, from_command_line
from xperf_lab.options.kinds import filled
from xperf_lab.package.payload import unpack
from xperf_lab.study.campaign import StudyCampaign
from xperf_lab.study.model import Study
from xperf_lab.target import Job, Lab

LOCAL_LOG = "local.log"
PACKAGE_HELP = "a deb, rpm or tar from `xperf-lab build --package`"


def add_parser(subparsers: Subparsers) -> None:
    """Add `box` and its four actions."""
    parser = subparsers.add_parser(
        "box",
        help="measure on a real machine, and leave it as it was",
        description="Install a kernel beside a machine's usual one, boot it once, measure,\n"
        "and go back. The usual kernel stays the default throughout.",
        epilog="example:\n  xperf-lab box install --host lab1 linux-image-*-xperf_*.deb\n"
        "  xperf-lab box run --host lab1 --boots 5 -o results",
    )
    parser.set_defaults(func=main)
    actions = parser.add_subparsers(title="actions", metavar="ACTION", dest="action", required=True)

    def add_action(name: str, summary: str, example: str) -> argparse.ArgumentParser:
        action: argparse.ArgumentParser = actions.add_parser(
            name,
            help=summary,
            description=f"{summary[0].upper()}{summary[1:]}.",
            epilog=f"example:\n  xperf-lab box {name} --host lab1{example}",
        )
        where = action.add_mutually_exclusive_group(required=True)
        where.add_argument("--host", dest="hosts", action="append", type=filled,
                           metavar="SSH-DESTINATION", help="the box; may be repeated")  # fmt: skip
        where.add_argument("--place", dest="places", action="append", type=filled,
                           metavar="NAME", help="a labgrid place; likewise")  # fmt: skip
        where.add_argument("--local", action="store_true", help="the box is this machine")
        options.add(action, ["ssh_config"])
        action.add_argument(
            "-y", "--yes", action="store_true", help="do not ask (install and run --local do)"
        )
        return action

    plan = add_action("plan", "report on the box and on what install would do", " kernel.deb")
    plan.add_argument("package", nargs="?", type=Path, metavar="PACKAGE", help=PACKAGE_HELP)
    install = add_action("install", "put a kernel beside the usual one", " kernel.deb")
    install.add_argument("package", type=Path, metavar="PACKAGE", help=PACKAGE_HELP)
    example = " --isolate 3 --boots 5 \\\n    --variant pti=pti=on --variant nopti=pti=off"
    _add_run_options(add_action("run", "boot the kernel once, measure and go back", example))
    remove = add_action("remove", "take away what install and run put on the box", "")
    remove.add_argument("--release", help="only this kernel (default: all of xperf-lab's)")


def _add_run_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("what to boot")
    replace(OPTIONS["release"], help="the kernel, if several are installed").add_to(group)
    group.add_argument(
        "--variant", action="append", default=[], metavar="NAME=OPTIONS",
        help="a set of boot options; several take turns, the first as baseline",
    )  # fmt: skip
    BOOTS.add_to(group, default=1)
    options.add(group, ["append", "isolate", "tune"])

    group = parser.add_argument_group("what to measure")
    options.add(group, ["probes", "xperf"])
    group.add_argument(
        "--xperf-args",
        default="",
        metavar="TEXT",
        help="more for xperf, as --xperf-args='--detail'",
    )
    group.add_argument(
        "-o", "--output", type=Path, default=Path("xperf-results"), metavar="DIR",
        help="keep the results here, and resume from here (default: xperf-results)",
    )  # fmt: skip

    group = parser.add_argument_group("if the box goes quiet")
    replace(OPTIONS["reboot_timeout"], flags=("--timeout", "--reboot-timeout")).add_to(group)
    limit = f"the limit for one run of xperf (default: {BoxSpec.timeout})"
    replace(OPTIONS["timeout"], flags=("--measure-timeout",), help=limit).add_to(group)
    options.add(group, ["lease", "reset_command"])


def main(args: argparse.Namespace) -> int:
    """Carry out one action on each box."""
    boxes = [BoxSpec(host=host) for host in dict.fromkeys(args.hosts or ())]
    boxes += [BoxSpec(place=name) for name in dict.fromkeys(args.places or ())]
    if args.local:
        boxes = [BoxSpec(local=Path(getattr(args, "output", ""), LOCAL_LOG).absolute())]
    if args.action == "run":
        return _run(args, {box.name: _study(args, box) for box in boxes})
    with Lab() as lab:
        shells = [lab.box(replace(box, ssh_config=args.ssh_config)).access.shell for box in boxes]
        return {"plan": _plan, "install": _install, "remove": _remove}[args.action](args, shells)


def _confirm(question: str) -> None:
    if not sys.stdin.isatty():
        raise UsageError("nothing was changed: there is no terminal to ask on, so give --yes")
    print(f"{question} [y/N] ", end="", file=sys.stderr, flush=True)
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        raise UsageError("nothing was changed")


def _plan(args: argparse.Namespace, shells: list[Shell]) -> int:
    with unpack(args.package) if args.package else nullcontext() as payload:

        def report(shell: Shell, _stop: object) -> None:
            facts = survey(shell)
            blocked = checks.obstacles(facts, payload)
            commands = "" if blocked else plan.commands(facts, payload)
            sys.stdout.write(plan.summary(facts, payload) + commands)
            if blocked:
                raise UnsupportedError(f"{shell.name}: a one-shot boot will not work")

        return side_by_side(shells, report)


def _install(args: argparse.Namespace, shells: list[Shell]) -> int:
    with unpack(args.package) as payload:
        surveys = {shell: survey(shell) for shell in shells}
        for facts in surveys.values():
            checks.require(facts, payload)
            ui.note(
                plan.summary(facts, payload) + ("" if args.yes else plan.commands(facts, payload))
            )
        if not args.yes:
            _confirm(f"Install {payload.release} on {', '.join(shell.name for shell in shells)}?")

        def install(shell: Shell, _stop: object) -> None:
            release = kernels.install_payload(surveys[shell], payload)
            sys.stdout.write(
                f"{shell.name}: installed {release}; the default kernel is unchanged\n"
            )

        return side_by_side(shells, install)


def _remove(args: argparse.Namespace, shells: list[Shell]) -> int:
    def remove(shell: Shell, _stop: object) -> None:
        removed = ", ".join(kernels.remove(shell, args.release))
        sys.stdout.write(f"{shell.name}: removed {removed or 'nothing: no kernel is ours'}\n")

    return side_by_side(shells, remove)


def parse_variants(texts: list[str]) -> dict[str, str]:
    """Read each NAME=OPTIONS."""
    variants: dict[str, str] = {}
    for text in texts:
        name, equals, append = text.partition("=")
        if not equals or not re.fullmatch(r"\w[\w.+-]*", name):
            raise UsageError(
                f"--variant {text!r}: expected NAME=OPTIONS, as in nopti=pti=off, "
                "with a name of letters, digits and _.+-"
            )
        if name in variants:
            raise UsageError(f"--variant {name} is given twice")
        variants[name] = append
    return variants or {"default": ""}


def _study(args: argparse.Namespace, box: BoxSpec) -> Study:
    """`box run` is a study of boot options, with the kernel that is installed."""
    try:
        job = Job.from_arguments(shlex.split(args.xperf_args))
    except ValueError as error:
        raise UsageError(f"--xperf-args: {error}") from None
    values = from_command_line(args)
    values |= {"host": box.host, "place": box.place}
    common, named = values.get("append", ()), parse_variants(args.variant)
    variants = tuple(
        specs.variant(name, values | {"append": (*common, own)}, local=box.local, installed=True)
        for name, own in named.items()
    )
    job = replace(job, probes=values.get("probes", ()) + job.probes)
    return Study("", variants, job, args.boots, tuple(named))


def _run(args: argparse.Namespace, studies: dict[str, Study]) -> int:
    folder = Folder(args.output)

    def pass_over(variant: str, error: LabError) -> None:
        if args.local or not isinstance(error, FellBackError):
            raise error
        ui.error(str(error))

    def campaign(box: str, lab: Lab) -> StudyCampaign:
        return StudyCampaign(studies[box], lab, folder.of_box(box), f"{box}: ", pass_over)

    def run(box: str, stop: threading.Event) -> None:
        with Lab(stop) as lab:
            current = campaign(box, lab)
            current.run()
        if current.failures:
            raise FailedError(f"{box}: did not boot: {', '.join(current.failures)}")

    planned = [campaign(box, Lab()) for box in studies]
    for one in planned:
        for target in one.targets.values():
            target.check()
    if args.local and os.geteuid() != 0:
        raise UnsupportedError("`box run --local` carries on after each reboot: run it as root")
    if args.local and not args.yes and planned[0].pending():
        _confirm("This reboots the machine that you are on. Go on?")

    with files.claim_folder(folder.path):
        try:
            status = side_by_side(list(studies), run)
        except Rebooting:
            ui.note(f"the log is {folder.path / LOCAL_LOG}; the same command shows the results")
            return 0
    for box, study in studies.items():
        for name in study.order:
            if runs := folder.of_box(box).runs(name):
                print(f"{box}: {name}\n{results.render(results.new(runs))}")
    if remaining := sum(len(one.pending()) for one in planned):
        left = f"the same command does the {remaining} boot(s) left"
        ui.note(f"the results so far are in {folder.path}; {left}")
    else:
        ui.note(f"the results are in {folder.path}")
    return status
