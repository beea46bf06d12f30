# SPDX-License-Identifier: GPL-2.0
"""xperf-lab study: what does each mitigation, option or patch cost?"""

import argparse
import threading
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from xperf_lab import files, ui, vm
from xperf_lab.campaign.folder import Folder
from xperf_lab.campaign.parallel import side_by_side
from xperf_lab.commands import Subparsers, options
from xperf_lab.errors import FailedError, UnsupportedError, UsageError
from xperf_lab.kernel import ARCHES
from xperf_lab.results.text import printable
from xperf_lab.study import reader, spread, summary
from xperf_lab.study.campaign import StudyCampaign
from xperf_lab.study.model import Study
from xperf_lab.target import Lab, Target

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
    add = parser.add_argument_group("in place of the study's own keys").add_argument
    add("--boots", type=options.boot_count, metavar="N", help="the boots of each variant")
    add("--arch", type=options.arch_name, choices=list(ARCHES), help="the architecture")
    add("--kernel", metavar="LINE|DIR|TARBALL", help="the baseline's source")
    add("--config", type=Path, metavar="FILE", help="the baseline's .config")
    add("--slim", action="store_true", help="leave out of it what the guest cannot use")
    add("--cpu-model", metavar="MODEL", help="the baseline's CPU")
    add("--accel", choices=["auto", "kvm", "exact"], help="how QEMU runs")
    options.add_target_options(parser)
    parser.set_defaults(func=main)


def _read(args: argparse.Namespace) -> Study:
    study = reader.read(reader.locate(args.study), vars(args))
    try:
        vm.check_arguments(study.xperf_args)
    except UsageError as error:
        raise UsageError(f"{args.study}: {error}") from None
    names = [variant.name for variant in study.variants]
    for name in args.only:
        if name not in names:
            hint = ui.suggestion(name, names) or f"; it has {', '.join(names)}"
            raise UsageError(f"{args.study} has no variant {name}{hint}")
    wanted = {names[0], *(args.only or names)}
    variants = tuple(variant for variant in study.variants if variant.name in wanted)
    return replace(study, variants=variants, boots=args.boots or study.boots)


def _targets(name: Path, study: Study, lab: Lab) -> dict[str, Target]:
    """Refuse now what would be refused after a build or a reboot."""
    targets = lab.targets(study.variants, study.job)
    for variant, target in targets.items():
        try:
            target.check()
        except UsageError as error:
            raise UsageError(f"{name}: {variant}: {error}") from None
    return targets


def main(args: argparse.Namespace) -> int:
    study = _read(args)
    spread.check(study)
    if args.dry_run:
        with suppress(UnsupportedError):  # it may be meant for another machine
            _targets(args.study, study, Lab())
        print(summary.plan(study), end="")
        return 0
    if args.output is None:
        raise UsageError("give the folder for the results with -o DIR, or use --dry-run")
    _targets(args.study, study, Lab())
    folder = Folder(args.output)
    outcomes: dict[str, str] = {}

    def run(name: str, stop: threading.Event) -> None:
        share, store = shares[name], folder.of_box(name) if name else folder
        with Lab(stop) as lab:
            campaign = StudyCampaign(share, lab.targets(share.variants, share.job), store)
            campaign.where = f"{name}: " if name else ""
            campaign.run()
        outcomes[name] = summary.outcome(share, store, campaign.failures)
        if failed := ", ".join(campaign.failures):
            raise FailedError(
                f"{campaign.where}failed: {failed}. The same command tries them again"
            )

    with files.claim_folder(folder.path):
        shares = spread.over_places(study, folder) or {"": study}
        status = side_by_side(list(shares), run)
    blocks = (
        f"== {printable(name)} ==\n\n" * bool(name) + outcomes[name] for name in sorted(outcomes)
    )
    print("\n".join(blocks), end="")
    return status
