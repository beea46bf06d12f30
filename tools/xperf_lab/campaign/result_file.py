# SPDX-License-Identifier: GPL-2.0
"""A campaign's store that is one result file, and never resumes."""

from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from xperf_lab import files, results
from xperf_lab.errors import FailedError, UsageError


@dataclass
class ResultFile:
    """Even SIGKILL loses no finished boot.  The end of a with block saves the runs once more."""

    path: Path | None
    runs: list[results.Run] = field(default_factory=list)

    @property
    def result(self) -> results.Result:
        """All boots so far."""
        return results.new(self.runs)

    def has(self, variant: str, number: int) -> bool:
        return False

    def keep(self, variant: str, number: int, runs: list[results.Run]) -> None:
        self.runs += runs
        if self.path and not files.is_stream(self.path):
            # If this fails, the last try will say why.
            with suppress(UsageError):
                results.save(self.result, self.path)

    def __enter__(self) -> None:
        pass

    def __exit__(self, *_: object) -> None:
        try:
            if self.runs and self.path:
                results.save(self.result, self.path)
        except UsageError as error:
            files.write_output(None, results.dumps(self.result))
            raise FailedError(f"{error}; the result went to standard output instead") from None
