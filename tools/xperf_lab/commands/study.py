# SPDX-License-Identifier: GPL-2.0
"""xperf-lab study: what does each mitigation, option or patch cost?"""

import argparse
import threading
from dataclasses import replace
from pathlib import Path

from xperf_lab import files, ui
from xperf_lab.campaign.folder import Folder
from xperf_lab.campaign.parallel import side_by_side
from xperf_lab.commands import Subparsers, options
from xperf_lab.errors import FailedError, UnsupportedError, UsageError
from xperf_lab.options.declared import from_command_line
from xperf_lab.results.text import printable
from xperf_lab.study import reader, spread, summary
from xperf_lab.study.campaign import StudyCampaign
from xperf_lab.study.model import Study
from xperf_lab.target import Lab

DESCRIPTION = """\
Measure a baseline and its variants, in an emulator or on lab boxes, and print the overhead of
each and what was really in effect. Boots are interleaved. The same command resumes after an
interruption, and tries failed variants again.

STUDY is a TOML file, or one of the shipped studies: mitigations, kpti-pcid, hardening, fred,
entry-work, krx and caches-off."""

EPILOG = """\
example:
  xperf-lab study mitigations --arch arm64 -o mitigations
  xperf-lab report mitigations --format html -o mitigations.html"""


def add_parser(subparsers: Subparsers) -> None:
    parser = subparsers.add_parser(
        "study",
        help="measure a baseline and its variants",
        description=DESCRIPTION,
        epilog=EPILOG,
    )
    add = parser.add_argument
    add("study", type=Path, metavar="STUDY", help="the study")
    add("-o", "--output", type=Path, metavar="DIR", help="the folder that keeps each boot's result")
    add("--dry-run", action="store_true", help="check the study and show its variants; run nothing")
    add(
        "--only",
        action="append",
        default=[],
        metavar="NAME",
        help="run only the baseline and this variant; repeatable",
    )
    group = parser.add_argument_group("in place of the keys of the study and its baseline")
    options.add(group, ["boots", "arch", "kernel", "config", "slim", "cpu_model", "accel"])
    options.add_target_options(parser)
    parser.set_defaults(func=main)


def _read(args: argparse.Namespace) -> Study:
    study = reader.read(reader.locate(args.study), from_command_line(args))
    names = [variant.name for variant in study.variants]
    for name in args.only:
        if name not in names:
            hint = ui.suggestion(name, names) or f"; it has {', '.join(names)}"
            raise UsageError(f"{args.study} has no variant {name}{hint}")
    wanted = {names[0], *(args.only or names)}
    variants = tuple(variant for variant in study.variants if variant.name in wanted)
    return replace(study, variants=variants)


def _check(args: argparse.Namespace, study: Study) -> None:
    """Refuse now what would be refused after a build or a reboot."""
    spread.check(study)
    for variant, target in Lab().targets(study.variants, study.job).items():
        try:
            target.check()
        except UsageError as error:
            raise UsageError(f"{args.study}: {variant}: {error}") from None
        except UnsupportedError:
            # A study that is only checked may be meant for another machine.
            if not args.dry_run:
                raise


def main(args: argparse.Namespace) -> int:
    study = _read(args)
    _check(args, study)
    if args.dry_run:
        print(summary.plan(study), end="")
        return 0
    if args.output is None:
        raise UsageError("give the folder for the results with -o DIR, or use --dry-run")
    folder = Folder(args.output)
    outcomes: dict[str, str] = {}

    def run(name: str, stop: threading.Event) -> None:
        share, store = shares[name], folder.of_box(name) if name else folder
        with Lab(stop) as lab:
            campaign = StudyCampaign(share, lab, store, f"{name}: " if name else "")
            campaign.run()
        outcomes[name] = summary.outcome(share, store, campaign.failures)
        if failed := ", ".join(campaign.failures):
            raise FailedError(
                f"{campaign.where}failed: {failed}. The same command tries them again"
            )

    with files.claim_folder(folder.path):
        shares = spread.over_places(study, folder) or {"": study}
        status = side_by_side(list(shares), run)
    blocks = [
        f"== {printable(name)} ==\n\n{text}" if name else text
        for name, text in sorted(outcomes.items())
    ]
    print("\n".join(blocks), end="")
    return status
