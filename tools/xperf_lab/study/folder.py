# SPDX-License-Identifier: GPL-2.0
"""A study's output folder: VARIANT/boot-N.json for each boot. What is missing is left to do."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from xperf_lab import results
from xperf_lab.errors import UsageError
from xperf_lab.files import write_atomic
from xperf_lab.results import Run


@dataclass(frozen=True)
class Folder:
    """Keeps boots, and gives them back."""

    path: Path

    def _file(self, variant: str, number: int) -> Path:
        return self.path / variant / f"boot-{number}.json"

    def _files(self, variant: str) -> list[Path]:
        found = (self.path / variant).glob("boot-*.json")
        return sorted(found, key=lambda file: (len(file.name), file.name))

    def check(self, variant: str, fingerprint: str) -> None:
        """Refuse to add to boots that were measured in another way."""
        for file in self._files(variant):
            mark = _mark(file)
            if not mark.get("incomplete") and mark.get("fingerprint") != fingerprint:
                raise UsageError(
                    f"{file} was measured with another kernel or other settings than {variant} "
                    f"has now. Choose a new folder with -o, or move {file.parent} away"
                )

    def has(self, variant: str, number: int) -> bool:
        """Say whether a boot is done. One in which a workload failed is made again."""
        file = self._file(variant, number)
        return file.exists() and not _mark(file).get("incomplete")

    def keep(self, variant: str, number: int, runs: list[Run], outputs: Mapping[str, str]) -> None:
        """Store a boot, with the text that each workload printed."""
        file = self._file(variant, number)
        file.parent.mkdir(exist_ok=True)
        for workload, text in outputs.items():
            write_atomic(file.with_name(f"{file.stem}.{workload}.txt"), text)
        results.save(results.new(runs), file)

    def runs(self, variant: str) -> list[Run]:
        """Return all that a variant has."""
        return [run for file in self._files(variant) for run in results.load(file)["runs"]]

    def flag(self, variant: str, warning: str, applies: bool) -> None:
        """Add a warning to a variant's runs, or take it back, so that every report shows it."""
        for file in self._files(variant):
            result = results.load(file)
            stored = result["runs"][0].setdefault("warnings", [])
            if (warning in stored) != applies:
                stored[:] = [*stored, warning] if applies else [w for w in stored if w != warning]
                results.save(result, file)


def _mark(file: Path) -> dict[str, object]:
    marks = (run.get("study") for run in results.load(file)["runs"])
    return next((mark for mark in marks if isinstance(mark, dict)), {})
