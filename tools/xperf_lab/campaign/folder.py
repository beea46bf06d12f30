# SPDX-License-Identifier: GPL-2.0
"""A campaign's folder: VARIANT/boot-N.json for each boot. What is missing is left to do."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from xperf_lab import results
from xperf_lab.files import write_atomic
from xperf_lab.results import Run


@dataclass(frozen=True)
class Folder:
    """Keeps boots, and gives them back."""

    path: Path

    def _file(self, variant: str, number: int) -> Path:
        return self.path / variant / f"boot-{number}.json"

    def boots(self, variant: str) -> dict[Path, list[Run]]:
        """Return the runs in each file of a variant."""
        found = (self.path / variant).glob("boot-*.json")
        in_order = sorted(found, key=lambda file: (len(file.name), file.name))
        return {file: results.load(file)["runs"] for file in in_order}

    def runs(self, variant: str) -> list[Run]:
        """Return all that a variant has."""
        return [run for runs in self.boots(variant).values() for run in runs]

    def has(self, variant: str, number: int) -> bool:
        """Say whether a boot is done. One in which a workload failed is made again."""
        file = self._file(variant, number)
        return file.exists() and not study_mark(results.load(file)["runs"]).get("incomplete")

    def keep(
        self, variant: str, number: int, runs: list[Run], outputs: Mapping[str, str] | None = None
    ) -> None:
        """Store a boot's runs under their variant and round, with what each workload printed."""
        file = self._file(variant, number)
        file.parent.mkdir(parents=True, exist_ok=True)
        for workload, text in (outputs or {}).items():
            write_atomic(file.with_name(f"{file.stem}.{workload}.txt"), text)
        results.save(results.label(results.new(runs), variant=variant, round=number), file)


def study_mark(runs: list[Run]) -> dict[str, object]:
    """Return what a study noted about a boot, if a study made it."""
    return next((run["study"] for run in runs if isinstance(run.get("study"), dict)), {})
