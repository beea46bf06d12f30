# SPDX-License-Identifier: GPL-2.0
"""A study's campaign: it adds the workloads' figures, and mixes no boots of other settings."""

import shutil
import tempfile
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path

from xperf_lab import results, ui
from xperf_lab.campaign import resume
from xperf_lab.campaign.folder import Folder
from xperf_lab.campaign.runner import Campaign, require_success
from xperf_lab.errors import FailedError, LabError, UsageError
from xperf_lab.job import write_back
from xperf_lab.kernel import cache
from xperf_lab.results.model import annotated, study_mark
from xperf_lab.results.text import listing
from xperf_lab.results.types import Run, StudyMark
from xperf_lab.study import expected, looked_up, workloads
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
        self._looked_up = looked_up.Files(folder.top)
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
            elif changed := self._changed_since(mark["inputs"], name):
                cause = f"with other settings than {name} has now ({listing(changed)})"
            else:
                self._units[name] = runs[0]["clock"]["unit"]
                continue
            raise UsageError(
                f"{file} was measured {cause}. "
                f"Choose a new folder with -o, or move {file.parent} away"
            )

    def _changed_since(self, inputs: resume.Fingerprint, name: str) -> list[str]:
        now = self._fingerprints[name] | self._looked_up.among(inputs)
        return resume.differences(inputs, now)

    def _keep_files(self, variant: str, number: int, booted: Booted) -> None:
        """Every boot must find the same files, so what one writes goes into an archive."""
        with tempfile.TemporaryDirectory(prefix="xperf-files-") as top:
            write_back.export(booted.changes, self.targets[variant].measurement.mirror, Path(top))
            if any(Path(top).iterdir()):
                name = self._folder.path / variant / f"boot-{number}.files"
                shutil.make_archive(str(name), "tar", top)

    def _require_whole(self, variant: str, number: int, booted: Booted) -> None:
        """A recording that went wrong is kept, under a name that no report or gate reads."""
        if booted.recorded and (booted.problems or booted.recorded.status):
            self._folder.write(variant, number, "failed", results.dumps(booted.result))
            ui.note(f"Its recording is {self._folder.path / variant / f'boot-{number}.failed'}")
            if booted.problems:
                raise FailedError("\n".join(booted.problems))
        require_success(booted)

    def _require_unchanged(self, name: str, unit: str) -> None:
        """A file can be edited between two boots, and KVM can fail between two commands."""
        before = self._fingerprints[name]
        now = before | resume.of_files(self.targets[name], self._folder.top)
        changed = resume.differences(before, now) + self._looked_up.changed()
        if changed:
            raise FailedError(f"{listing(changed)} changed while the study ran")
        if self._units.setdefault(name, unit) != unit:
            raise FailedError(f"this boot gave {unit}, but the earlier ones {self._units[name]}")

    def runs_of(self, variant: str, number: int, booted: Booted) -> list[Run]:
        self._keep_files(variant, number, booted)
        self._require_whole(variant, number, booted)
        opened = self._looked_up.of(self.targets[variant].measurement.mirror)
        study, (first, *others) = self._study, booted.result["runs"]
        self._require_unchanged(variant, first["clock"]["unit"])
        build = first.get("build", {}) | {"code": self.targets[variant].machine.code()}
        warnings = expected.warnings(study, self._variants[variant], [first])
        measured = [annotated(first, {"build": build, "warnings": warnings})]
        measured += [annotated(run, {"build": build}) for run in others]

        runs, problems = workloads.runs_of(study.job.workloads, booted.outputs, measured[0])
        if booted.problems:
            runs, problems = [], [*problems, *booted.problems]
        for workload, ran in zip(study.job.workloads, booted.outputs, strict=True):
            self._folder.write(variant, number, f"{workload.name}.txt", ran.stdout + ran.stderr)
        for problem in map(LabError, problems):
            _report(variant, problem)
            self._unfinished[variant] = problem

        mark: StudyMark = {
            "title": study.title,
            "fingerprint": cache.digest(self._fingerprints[variant]),
            "inputs": self._fingerprints[variant] | opened,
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
