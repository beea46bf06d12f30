# SPDX-License-Identifier: GPL-2.0
"""The part of a study's fingerprint that only a boot can tell: the files that its programs open."""

from pathlib import Path

from xperf_lab import files
from xperf_lab.campaign.resume import Fingerprint
from xperf_lab.job.mirror import Mirror

_PREFIX = "the opened file "
_DIGITS = 16


class Files:
    """Remembers what each file held when the study first met it.  results is the study's folder."""

    def __init__(self, results: Path) -> None:
        self._results = results.resolve()
        self._first: Fingerprint = {}

    def of(self, mirror: Mirror) -> Fingerprint:
        """Return the part for what a variant's programs have opened."""
        found = {
            f"{_PREFIX}{path}": digest[:_DIGITS]
            for path, digest in mirror.opened.items()
            if not path.is_relative_to(self._results)
        }
        self._first = found | self._first
        return found

    def among(self, inputs: Fingerprint) -> Fingerprint:
        """Return the part for those of a stored boot's inputs that are such files."""
        names = [name for name in inputs if name.startswith(_PREFIX)]
        for name in names:
            if name not in self._first:
                self._first[name] = _contents(name)
        return {name: self._first[name] for name in names}

    def changed(self) -> list[str]:
        """Name the files that now hold something else."""
        return [name for name, first in self._first.items() if _contents(name) != first]


def _contents(name: str) -> str:
    try:
        return files.sha256_file(Path(name.removeprefix(_PREFIX)))[:_DIGITS]
    except OSError:
        return "gone"
