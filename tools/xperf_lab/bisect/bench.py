# SPDX-License-Identifier: GPL-2.0
"""Builds and boots commits. What it learns goes into a journal, for a bisection to resume from."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from xperf_lab import results
from xperf_lab.bisect.repository import Worktree
from xperf_lab.bisect.search import UntestableError
from xperf_lab.box import UnreachableError
from xperf_lab.campaign.folder import Folder
from xperf_lab.campaign.runner import Campaign
from xperf_lab.errors import FailedError, LabError, UsageError
from xperf_lab.files import read_text, write_atomic
from xperf_lab.kernel import KernelSpec, PatchMismatch, series, source
from xperf_lab.target import Job, Lab, Target, Variant
from xperf_lab.trace import model, store


class SeriesMisfitError(FailedError):
    """The series does not apply to a commit."""


@dataclass
class Bench:
    """Measures one probe, in one way, at any commit of a work tree.

    If the job records a program, the probe is a row of the recording.
    """

    tree: Worktree
    variant: Variant
    lab: Lab
    probe: str
    ends: tuple[str, str]
    journal: Path
    job: Job
    _targets: dict[str, Target] = field(default_factory=dict)

    @property
    def spec(self) -> KernelSpec:
        """The kernel of whichever commit is checked out."""
        return replace(self.variant.kernel, kernel=str(self.tree.folder))

    def can_time(self) -> bool:
        """Say whether boots can be timed. Finding out may take a kernel."""
        return bool(self.variant.box) or not self._prepared(self.ends[0]).machine.traits().clock

    def trace(self, commit: str) -> model.Trace:
        """Return a commit's trace."""
        path = self.journal / f"{commit}.trace.json"
        if not path.exists():
            target = self._prepared(commit)
            with self._testing(commit, "boot"):
                trace = target.trace([self.probe])[0]
            write_atomic(path, store.dumps(trace))
        return store.load(path)

    def timings(self, base: str, new: str, rounds: int) -> tuple[results.Result, results.Result]:
        """Time two commits in turn, until each has so many boots."""

        def untestable(name: str, error: LabError) -> None:
            with self._testing(commits[name], "boot"):
                raise error

        commits = {commit[:12]: commit for commit in (base, new)}
        folder = Folder(self.journal / "-".join(commits))
        if not all(folder.has(name, rounds) for name in commits):
            for commit in self._targets.keys() - {base, new}:
                self._targets.pop(commit).machine.discard()
            targets = {name: self._prepared(commit) for name, commit in commits.items()}
            Campaign(targets, folder, rounds, untestable).run()
        before, after = (results.new(folder.runs(name)[:rounds]) for name in commits)
        return before, after

    def check_series(self, commit: str) -> None:
        """Check out a commit. Raise SeriesMisfitError if it cannot have the stamps asked for."""
        self.tree.checkout(commit)
        folder = self.tree.folder
        version = source.tree_version(folder, Path(f"commit {commit[:12]}"))
        if self.spec.stamps and not series.is_in(folder):
            try:
                series.changes(folder, version, arch=self.spec.arch, port=self.spec.series)
            except PatchMismatch as error:
                raise SeriesMisfitError(f"at {commit[:12]}, {error}") from None

    def _prepared(self, commit: str) -> Target:
        if commit not in self._targets:
            variant = replace(self.variant, kernel=self.spec)
            target = self.lab.target(variant, self.job)
            with self._testing(commit, "build"):
                self.check_series(commit)
                target.machine.prepare()
            self._targets[commit] = target
        return self._targets[commit]

    @contextmanager
    def _testing(self, commit: str, stage: str) -> Iterator[None]:
        """If the block fails, the commit is untestable."""
        note = self.journal / f"{commit}.skipped"
        if note.exists():
            raise UntestableError(read_text(note))
        try:
            yield
        except (SeriesMisfitError, UnreachableError):
            raise
        except (FailedError, UsageError) as error:
            # An end cannot be skipped. What fails there is the user's to fix.
            if commit in self.ends and isinstance(error, UsageError):
                raise
            reason = f"{commit[:12]} does not {stage}: {error}"
            if commit not in self.ends:
                write_atomic(note, reason)
            raise UntestableError(reason) from None
