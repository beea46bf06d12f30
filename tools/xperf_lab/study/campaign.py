# SPDX-License-Identifier: GPL-2.0
"""A study's campaign: it adds the workloads' figures, and mixes no boots of other settings."""

from collections.abc import Callable
from dataclasses import asdict

from xperf_lab import ui
from xperf_lab.campaign import resume
from xperf_lab.campaign.folder import Folder
from xperf_lab.campaign.runner import Campaign, require_success
from xperf_lab.errors import FailedError, LabError, UsageError
from xperf_lab.kernel import cache
from xperf_lab.results.model import annotated, study_mark
from xperf_lab.results.text import listing
from xperf_lab.results.types import Run, StudyMark
from xperf_lab.study import expected, workloads
from xperf_lab.study.model import Study
from xperf_lab.target import Booted, Lab


def _report(variant: str, error: LabError) -> None:
    ui.error(f"{variant}: {error}")


class StudyCampaign(Campaign):
    """One go at a study.  By default, a failure ends only its variant."""

    def __init__(
        self,
        study: Study,
        lab: Lab,
        folder: Folder,
        where: str = "",
        on_failure: Callable[[str, LabError], None] = _report,
    ) -> None:
        targets = lab.targets(study.variants, study.job)
        super().__init__(targets, folder, study.rounds, on_failure, where)
        self._study, self._folder = study, folder
        self._variants = {variant.name: variant for variant in study.variants}
        self._fingerprints: dict[str, resume.Fingerprint] = {}
        self._units: dict[str, str] = {}
        self._unfinished: dict[str, LabError] = {}

    def run(self) -> None:
        for name, target in self.targets.items():
            with self.attempt(name):
                found = resume.fingerprint(self._variants[name], target, self._folder.top)
                found |= resume.of_machine(target)
                self._fingerprints[name] = found | {"baseline": str(self._is_baseline(name))}
        for name in self._fingerprints:
            self._require_same(name)
        super().run()
        self.failures = self._unfinished | self.failures

    def _is_baseline(self, name: str) -> bool | None:
        """A variant that has no others beside it is neither the baseline nor not."""
        return name == self._study.variants[0].name if len(self._study.order) != 1 else None

    def _require_same(self, name: str) -> None:
        for file, runs in self._folder.boots(name).items():
            mark = study_mark(runs)
            if mark.get("incomplete"):
                continue
            if "inputs" not in mark:
                cause = "by an earlier release of xperf-lab"
            elif changed := resume.differences(mark["inputs"], self._fingerprints[name]):
                cause = f"with other settings than {name} has now ({listing(changed)})"
            else:
                self._units[name] = runs[0]["clock"]["unit"]
                continue
            raise UsageError(
                f"{file} was measured {cause}. "
                f"Choose a new folder with -o, or move {file.parent} away"
            )

    def _require_unchanged(self, name: str, unit: str) -> None:
        """A file can be edited between two boots, and KVM can fail between two commands."""
        before = self._fingerprints[name]
        now = before | resume.of_files(self.targets[name], self._folder.top)
        if changed := resume.differences(before, now):
            raise FailedError(f"{listing(changed)} changed while the study ran")
        if self._units.setdefault(name, unit) != unit:
            raise FailedError(f"this boot gave {unit}, but the earlier ones {self._units[name]}")

    def runs_of(self, variant: str, number: int, booted: Booted) -> list[Run]:
        require_success(booted)
        study, (first, *others) = self._study, booted.result["runs"]
        self._require_unchanged(variant, first["clock"]["unit"])
        build = first.get("build", {}) | {"code": self.targets[variant].machine.code()}
        warnings = expected.warnings(study, self._variants[variant], [first])
        measured = [annotated(first, {"build": build, "warnings": warnings})]
        measured += [annotated(run, {"build": build}) for run in others]

        runs, problems = workloads.runs_of(study.job.workloads, booted.outputs, measured[0])
        for workload, ran in zip(study.job.workloads, booted.outputs, strict=True):
            self._folder.write(variant, number, f"{workload.name}.txt", ran.stdout + ran.stderr)
        for problem in map(LabError, problems):
            _report(variant, problem)
            self._unfinished[variant] = problem

        mark: StudyMark = {
            "title": study.title,
            "fingerprint": cache.digest(self._fingerprints[variant]),
            "inputs": self._fingerprints[variant],
            "incomplete": bool(problems),
            "in_effect": expected.unmet(self._variants[variant], [first]) is None,
            "position": study.order.index(variant) if variant in study.order else 0,
            "note": self._variants[variant].note,
        }
        baseline = self._is_baseline(variant)
        if baseline and study.published:
            mark = {**mark, "published": asdict(study.published)}
        labels: Run = {"study": mark} if baseline is None else {"study": mark, "baseline": baseline}
        return [annotated(run, labels) for run in measured + runs]
