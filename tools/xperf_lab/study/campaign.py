# SPDX-License-Identifier: GPL-2.0
"""A study's campaign: it adds the workloads' figures, and mixes no boots of other settings."""

from collections.abc import Mapping
from dataclasses import asdict

from xperf_lab import arguments, files, results, ui
from xperf_lab.campaign.folder import Folder
from xperf_lab.campaign.runner import Campaign
from xperf_lab.errors import LabError, UsageError
from xperf_lab.kernel import cache
from xperf_lab.results import recording
from xperf_lab.results.model import study_mark
from xperf_lab.results.types import Run
from xperf_lab.study import expected, workloads
from xperf_lab.study.model import Study
from xperf_lab.target import Booted, Target, Variant
from xperf_lab.vm.accel import likely_accel

TIMED_BOOTS = 10


def counts_instructions(variant: Variant) -> bool:
    """Say whether a variant is sure to run in exact mode."""
    return not variant.box and likely_accel(variant.kernel.arch, variant.boot) == "exact"


def boots(study: Study) -> int:
    """Return how often to boot each variant. Counts need one boot; a workload's times do not."""
    exact = all(map(counts_instructions, study.variants)) and not study.workloads
    return study.boots or (1 if exact else TIMED_BOOTS)


def _report(variant: str, error: LabError) -> None:
    ui.error(f"{variant}: {error}")


class StudyCampaign(Campaign):
    """One go at a study.  A failure ends only its variant, and a workload's not even that."""

    def __init__(self, study: Study, targets: Mapping[str, Target], folder: Folder) -> None:
        super().__init__(targets, folder, boots(study), _report)
        self._study, self._folder = study, folder
        self._variants = {variant.name: variant for variant in study.variants}
        self._fingerprints: dict[str, str] = {}
        self._unfinished: dict[str, LabError] = {}

    def run(self) -> None:
        for name, variant in self._variants.items():
            with self.attempt(name):
                self._fingerprints[name] = self._fingerprint(variant)
        for name, fingerprint in self._fingerprints.items():
            self._require_same(name, fingerprint)
        super().run()
        self.failures = self._unfinished | self.failures

    def _require_same(self, name: str, fingerprint: str) -> None:
        for file, runs in self._folder.boots(name).items():
            mark = study_mark(runs)
            if not mark.get("incomplete") and mark.get("fingerprint") != fingerprint:
                raise UsageError(
                    f"{file} was measured with another kernel or other settings than {name} "
                    f"has now. Choose a new folder with -o, or move {file.parent} away"
                )

    def runs_of(self, variant: str, number: int, booted: Booted) -> list[Run]:
        recording.require_success(booted.result, booted.said)
        study, measured = self._study, booted.result["runs"]
        for run in measured:
            run.setdefault("build", {})["code"] = self.targets[variant].code()
        if warnings := expected.warnings(study, self._variants[variant], measured):
            measured[0]["warnings"] = [*measured[0].get("warnings", ()), *warnings]
        runs, problems = workloads.runs_of(study.workloads, booted)
        for workload, (_, text) in zip(study.workloads, booted.outputs, strict=True):
            self._folder.write(variant, number, f"{workload.name}.txt", text)
        for problem in map(LabError, problems):
            _report(variant, problem)
            self._unfinished[variant] = problem
        mark = {
            "title": study.title,
            "fingerprint": self._fingerprints[variant],
            "incomplete": bool(problems),
            "position": study.order.index(variant) if variant in study.order else 0,
            "note": self._variants[variant].note,
        }
        baseline = variant == study.variants[0].name
        if baseline and study.published:
            mark["published"] = asdict(study.published)
        return results.label(results.new(measured + runs), baseline=baseline, study=mark)["runs"]

    def _fingerprint(self, variant: Variant) -> str:
        """Name all that a variant's figures depend on. More boots or more time change nothing."""
        study, target = self._study, self.targets[variant.name]
        boot = asdict(variant.boot) | {"timeout": None, "accel": counts_instructions(variant)}
        if variant.boot.emulator == "qemu":
            del boot["emulator"]  # as in the folders of 1.0
        xperf_args = variant.xperf_args(study.xperf_args)
        filters = [files.read_bytes(path).hex() for path in arguments.filters(xperf_args)]
        recorded = [study.program.command, *study.program.files] if study.program else []
        return cache.digest(
            target.identity(),
            boot,
            [target.machine(), variant.isolate, variant is study.variants[0]]
            + ["untuned"] * (not variant.tune),
            [*arguments.carried(xperf_args)[0], *filters, *recorded],
            [
                [w.name, w.command, w.files, str(w.pattern), w.unit, w.better]
                for w in study.workloads
            ],
        )
