# SPDX-License-Identifier: GPL-2.0
"""Boots the variants of a study in turn, until each has its boots or has failed."""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict

from xperf_lab import results, ui
from xperf_lab.campaign.folder import Folder, study_mark
from xperf_lab.campaign.rounds import schedule
from xperf_lab.errors import LabError, UsageError
from xperf_lab.kernel import cache
from xperf_lab.study import expected, workloads
from xperf_lab.study.model import Study
from xperf_lab.target import Target, Variant
from xperf_lab.vm.accel import likely_accel

TIMED_BOOTS = 10

Slot = tuple[int, Variant]


def counts_instructions(variant: Variant) -> bool:
    """Say whether a variant is sure to run in exact mode."""
    return not variant.box and likely_accel(variant.kernel.arch, variant.boot) == "exact"


def boots(study: Study) -> int:
    """Return how often to boot each variant. Counts need one boot; a workload's times do not."""
    exact = all(map(counts_instructions, study.variants)) and not study.workloads
    return study.boots or (1 if exact else TIMED_BOOTS)


class Campaign:
    """One go at a study. failures has the error of each variant that failed."""

    def __init__(self, study: Study, targets: Mapping[str, Target], folder: Folder) -> None:
        self._study, self._targets, self._folder = study, targets, folder
        self._fingerprints: dict[str, str] = {}
        self._given_up: set[str] = set()
        self.failures: dict[str, LabError] = {}

    def run(self) -> None:
        """Do the boots that the folder lacks."""
        for variant in self._study.variants:
            with self._isolating(variant):
                self._fingerprints[variant.name] = self._fingerprint(variant)
        for name, fingerprint in self._fingerprints.items():
            self._require_same(name, fingerprint)
        slots = schedule(self._study.variants, boots(self._study))
        pending = [(n, variant) for n, variant in slots if not self._folder.has(variant.name, n)]
        if len(pending) < len(slots):
            ui.note(f"Resuming: {len(slots) - len(pending)} of {len(slots)} boots are done")
        # All builds come first: one between two boots would heat the machine for the second.
        for variant in dict.fromkeys(variant for _, variant in self._open(pending)):
            with self._isolating(variant):
                self._targets[variant.name].prepare()
        self._boot_all(self._open(pending))

    def _require_same(self, name: str, fingerprint: str) -> None:
        """Refuse to add to boots that were measured in another way."""
        for file, runs in self._folder.boots(name).items():
            mark = study_mark(runs)
            if not mark.get("incomplete") and mark.get("fingerprint") != fingerprint:
                raise UsageError(
                    f"{file} was measured with another kernel or other settings than {name} "
                    f"has now. Choose a new folder with -o, or move {file.parent} away"
                )

    def _open(self, slots: list[Slot]) -> list[Slot]:
        return [
            (number, variant) for number, variant in slots if variant.name not in self._given_up
        ]

    def _boot_all(self, pending: list[Slot]) -> None:
        if not pending:
            return
        began, done = time.monotonic(), 0
        with ui.progress(self._study.title, len(pending)) as advance:
            while pending:
                number, variant = pending[0]
                left = (time.monotonic() - began) / done * len(pending) if done else None
                ui.note(f"boot {done + 1} of {done + len(pending)}: {variant.name}{_left(left)}")
                with self._isolating(variant):
                    self._boot(number, variant)
                rest = self._open(pending[1:])
                advance(len(pending) - len(rest))
                pending, done = rest, done + 1

    def _boot(self, number: int, variant: Variant) -> None:
        study = self._study
        target = self._targets[variant.name]
        booted = target.boot()
        for run in booted.result["runs"]:
            run["build"] = run.get("build", {}) | {"code": target.code()}
        runs, problems = workloads.runs_of(study.workloads, booted)
        mark = {
            "title": study.title,
            "fingerprint": self._fingerprints[variant.name],
            "incomplete": bool(problems),
        }
        result = results.label(
            results.new([*booted.result["runs"], *runs]),
            baseline=variant is study.variants[0],
            study=mark,
        )
        first = result["runs"][0]
        if warnings := expected.warnings(study, variant, booted.result["runs"]):
            first["warnings"] = [*first.get("warnings", ()), *warnings]
        texts = {w.name: text for w, (_, text) in zip(study.workloads, booted.outputs, strict=True)}
        self._folder.keep(variant.name, number, result["runs"], texts)
        for problem in problems:
            self._fail(variant, LabError(problem))

    def _fingerprint(self, variant: Variant) -> str:
        """Name all that a variant's figures depend on. More boots or more time change nothing."""
        study, target = self._study, self._targets[variant.name]
        boot = asdict(variant.boot) | {"timeout": None, "accel": counts_instructions(variant)}
        if variant.boot.emulator == "qemu":
            del boot["emulator"]  # as in the folders of 1.0
        return cache.digest(
            target.identity(),
            boot,
            [target.machine(), variant.isolate, variant is study.variants[0]],
            variant.xperf_args(study.xperf_args),
            [
                [w.name, w.command, w.files, str(w.pattern), w.unit, w.better]
                for w in study.workloads
            ],
        )

    @contextmanager
    def _isolating(self, variant: Variant) -> Iterator[None]:
        """Let a failure end only this variant."""
        try:
            yield
        except LabError as error:
            self._fail(variant, error)
            self._given_up.add(variant.name)

    def _fail(self, variant: Variant, error: LabError) -> None:
        ui.error(f"{variant.name}: {error}")
        self.failures[variant.name] = error


def _left(seconds: float | None) -> str:
    if seconds is None:
        return ""
    if seconds < 90:
        return f", about {seconds:.0f} s left"
    hours, minutes = divmod(round(seconds / 60), 60)
    return f", about {f'{hours} h ' if hours else ''}{minutes} min left"
