# SPDX-License-Identifier: GPL-2.0
"""A campaign's folder: VARIANT/boot-N.json for each boot. What is missing is left to do."""

import re
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from xperf_lab import results
from xperf_lab.files import write_atomic
from xperf_lab.results import Run
from xperf_lab.results.model import study_mark


@dataclass(frozen=True)
class Folder:
    """Keeps boots, and gives them back."""

    path: Path
    # The folder of one box lies within this one.
    parent: Path | None = None

    @property
    def top(self) -> Path:
        """The folder that the user named."""
        return self.parent or self.path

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
        file = self.path / variant / f"boot-{number}.json"
        return file.exists() and not study_mark(results.load(file)["runs"]).get("incomplete")

    def keep(self, variant: str, number: int, runs: list[Run]) -> None:
        """Store a boot's runs under their variant and round."""
        labelled = results.label(results.new(runs), variant=variant, round=number)
        self.write(variant, number, "json", results.dumps(labelled))

    def write(self, variant: str, number: int, ending: str, text: str) -> None:
        """Store a file of a boot."""
        (self.path / variant).mkdir(parents=True, exist_ok=True)
        write_atomic(self.path / variant / f"boot-{number}.{ending}", text)

    def of_box(self, name: str) -> "Folder":
        """Return the folder within this one for the boots of one box."""
        return Folder(self.path / re.sub(r"^\.", "%2E", quote(name, safe="@")), self.top)
