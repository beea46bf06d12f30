# SPDX-License-Identifier: GPL-2.0
"""xperf-lab box: measure on a real machine, and leave it as it was."""

import argparse
import shlex
import sys
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

from xperf_lab import ui
from xperf_lab.commands import Subparsers
from xperf_lab.commands.options import boot_count, positive_int
from xperf_lab.errors import UnsupportedError, UsageError

if TYPE_CHECKING:
    from xperf_lab.box.campaign import Campaign
    from xperf_lab.box.shell import Shell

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
        where.add_argument(
            "--host", action="append", metavar="SSH-DESTINATION", help="the box; may be repeated"
        )
        where.add_argument("--local", action="store_true", help="the box is this machine")
        action.add_argument(
            "--ssh-config", type=Path, metavar="FILE", help="use this in place of ~/.ssh/config"
        )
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
    add = parser.add_argument_group("what to boot").add_argument
    add("--release", help="the kernel, if several are installed")
    add("--append", action="append", default=[], metavar="TEXT", help="options for every boot")
    add("--variant", action="append", default=[], metavar="NAME=OPTIONS",
        help="a set of boot options; several take turns, the first as baseline")  # fmt: skip
    add("--boots", type=boot_count, default=1, metavar="N",
        help="boots of each variant (default 1)")  # fmt: skip
    add(
        "--isolate", type=int, metavar="CPU", help="keep other work off this CPU, and measure on it"
    )
    add("--no-tune", action="store_true", help="leave the frequency governor and turbo alone")

    add = parser.add_argument_group("what to measure").add_argument
    add("--probe", metavar="P,...", help="the probes (default: xperf's)")
    add(
        "--xperf-args",
        default="",
        metavar="TEXT",
        help="more for xperf, as --xperf-args='--detail'",
    )
    add(
        "--xperf", type=Path, metavar="FILE", help="a static xperf for the box (default: build one)"
    )
    add("-o", "--output", type=Path, default=Path("xperf-results"), metavar="DIR",
        help="keep the results here, and resume from here (default xperf-results)")  # fmt: skip

    add = parser.add_argument_group("if the box goes quiet").add_argument
    add("--timeout", type=positive_int, default=900, metavar="SECONDS",
        help="wait this long after a reboot (default 900)")  # fmt: skip
    add("--lease", type=positive_int, default=300, metavar="SECONDS",
        help="the box reboots itself after this long without word (default 300)")  # fmt: skip
    add("--measure-timeout", type=positive_int, default=1800, metavar="SECONDS",
        help="the limit for one run of xperf (default 1800)")  # fmt: skip
    add("--reset-command", metavar="COMMAND",
        help="run this here if the box does not return; $XPERF_HOST names the box")  # fmt: skip


def main(args: argparse.Namespace) -> int:
    """Carry out one action on each box."""
    from xperf_lab.box.shell import Shell

    shells = [Shell(host, args.ssh_config) for host in dict.fromkeys(args.host or [None])]
    action = {"plan": _plan, "install": _install, "run": _run, "remove": _remove}[args.action]
    return action(args, shells)


def _confirm(question: str) -> None:
    if not sys.stdin.isatty():
        raise UsageError("nothing was changed: there is no terminal to ask on, so give --yes")
    print(f"{question} [y/N] ", end="", file=sys.stderr, flush=True)
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        raise UsageError("nothing was changed")


def _plan(args: argparse.Namespace, shells: list["Shell"]) -> int:
    from xperf_lab.box import checks, plan
    from xperf_lab.box.campaign import side_by_side
    from xperf_lab.box.survey import survey
    from xperf_lab.package.payload import unpack

    with unpack(args.package) if args.package else nullcontext() as payload:

        def report(shell: "Shell", _stop: object) -> None:
            facts = survey(shell)
            blocked = checks.obstacles(facts, payload)
            commands = "" if blocked else plan.commands(facts, payload)
            sys.stdout.write(plan.summary(facts, payload) + commands)
            if blocked:
                raise UnsupportedError(f"{shell.name}: a one-shot boot will not work")

        return side_by_side(shells, report)


def _install(args: argparse.Namespace, shells: list["Shell"]) -> int:
    from xperf_lab.box import checks, kernels, plan
    from xperf_lab.box.campaign import side_by_side
    from xperf_lab.box.survey import survey
    from xperf_lab.package.payload import unpack

    with unpack(args.package) as payload:
        surveys = {shell: survey(shell) for shell in shells}
        for facts in surveys.values():
            checks.require(facts, payload)
            ui.note(
                plan.summary(facts, payload) + ("" if args.yes else plan.commands(facts, payload))
            )
        if not args.yes:
            _confirm(f"Install {payload.release} on {', '.join(shell.name for shell in shells)}?")

        def install(shell: "Shell", _stop: object) -> None:
            release = kernels.install_payload(surveys[shell], payload)
            sys.stdout.write(
                f"{shell.name}: installed {release}; the default kernel is unchanged\n"
            )

        return side_by_side(shells, install)


def _remove(args: argparse.Namespace, shells: list["Shell"]) -> int:
    from xperf_lab.box import kernels
    from xperf_lab.box.campaign import side_by_side

    def remove(shell: "Shell", _stop: object) -> None:
        removed = ", ".join(kernels.remove(shell, args.release))
        sys.stdout.write(f"{shell.name}: removed {removed or 'nothing: no kernel is ours'}\n")

    return side_by_side(shells, remove)


def _campaign(args: argparse.Namespace) -> "Campaign":
    from xperf_lab.box import Boot, Limits
    from xperf_lab.box.campaign import Campaign, parse_variants

    try:
        xperf_args = shlex.split(args.xperf_args)
    except ValueError as error:
        raise UsageError(f"--xperf-args: {error}") from None
    if args.xperf and not args.xperf.is_file():
        raise UsageError(f"--xperf: there is no file {args.xperf}")
    return Campaign(
        folder=args.output,
        variants=parse_variants(args.variant),
        boots=args.boots,
        common=Boot(" ".join(args.append), args.isolate, not args.no_tune),
        xperf_args=(*(["--probe", args.probe] if args.probe else []), *xperf_args),
        release=args.release,
        limits=Limits(args.timeout, args.lease, args.reset_command),
        measure_timeout=args.measure_timeout,
        program=args.xperf,
    )


def _run(args: argparse.Namespace, shells: list["Shell"]) -> int:
    from xperf_lab import results
    from xperf_lab.box import local
    from xperf_lab.box.campaign import side_by_side

    campaign = _campaign(args)
    status = 0
    if args.local:
        local.require_root()
        if not args.yes and campaign.pending(shells[0]):
            _confirm("This reboots the machine that you are on. Go on?")
    with campaign.opened():
        if not args.local:
            status = side_by_side(shells, campaign.run_on)
        elif local.advance(campaign, shells[0], local.resume_script(campaign.folder)):
            ui.note(f"the log is {campaign.folder / local.LOG}; the same command shows the results")
            return 0
    for shell in shells:
        for variant in campaign.variants:
            if runs := campaign.store(shell).runs(variant):
                print(f"{shell.name}: {variant}\n{results.render(results.new(runs))}")
    remaining = sum(len(campaign.pending(shell)) for shell in shells)
    ui.note(
        f"the results so far are in {campaign.folder}; "
        f"the same command does the {remaining} boot(s) left"
        if remaining
        else f"the results are in {campaign.folder}"
    )
    return status
