# SPDX-License-Identifier: GPL-2.0
"""Builds and boots commits. What it learns goes into a journal, for a bisection to resume from."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from xperf_lab import results, vm
from xperf_lab.bisect.repository import Worktree
from xperf_lab.bisect.search import UntestableError
from xperf_lab.campaign import rounds
from xperf_lab.errors import FailedError, UsageError
from xperf_lab.files import read_text, write_atomic
from xperf_lab.kernel import Kernel, KernelSpec, PatchMismatch, build, series, source
from xperf_lab.trace import model
from xperf_lab.trace.record import record


class SeriesMisfitError(FailedError):
    """The series does not apply to a commit."""


@dataclass
class Bench:
    """Measures one probe, in one way, at any commit of a work tree."""

    tree: Worktree
    spec: KernelSpec
    boot: vm.BootSpec
    probe: str
    ends: tuple[str, str]
    journal: Path
    _kernels: dict[str, Kernel] = field(default_factory=dict)

    def has_kvm(self) -> bool:
        """Say whether boots can be timed. Finding out may take a kernel."""
        with self._testing(self.ends[0]) as kernel:
            return vm.resolve_accel(kernel, self.boot).accel == "kvm"

    def trace(self, commit: str) -> model.Trace:
        """Return a commit's trace."""
        path = self.journal / f"{commit}.trace.json"
        if not path.exists():
            with self._testing(commit) as kernel:
                trace = record(kernel, self.boot, self.probe)
            write_atomic(path, model.dumps(trace))
        return model.load(path)

    def round(self, base: str, new: str, number: int) -> tuple[results.Result, results.Result]:
        """Time two commits back to back. They take turns to go first."""
        path = self.journal / f"{base}-{new}-{number}.json"
        if not path.exists():
            for commit in (base, new):
                with self._testing(commit):
                    pass  # no build may come between the two boots
            pair = []
            for commit in rounds.order((base, new), number):
                with self._testing(commit) as kernel:
                    result = vm.measure(kernel, self.boot, ["--probe", self.probe])
                pair.append(results.label(result, baseline=commit == base, round=number))
            results.save(results.merge(pair), path)
        runs = results.load(path)["runs"]
        old, young = ([run for run in runs if run["baseline"] == side] for side in (True, False))
        return results.new(old), results.new(young)

    def check_series(self, commit: str) -> None:
        """Check out a commit. Raise SeriesMisfitError if it cannot have the stamps asked for."""
        self.tree.checkout(commit)
        folder = self.tree.folder
        version = source.tree_version(folder, Path(f"commit {commit[:12]}"))
        if self.spec.stamps and not series.is_in(folder):
            try:
                series.changes(folder, version)
            except PatchMismatch as error:
                raise SeriesMisfitError(f"at {commit[:12]}, {error}") from None

    @contextmanager
    def _testing(self, commit: str) -> Iterator[Kernel]:
        """Yield a commit's kernel. If that or the block fails, the commit is untestable."""
        note = self.journal / f"{commit}.skipped"
        if note.exists():
            raise UntestableError(read_text(note))
        try:
            if commit not in self._kernels:
                self.check_series(commit)
                self._kernels[commit] = build(replace(self.spec, kernel=str(self.tree.folder)))
            yield self._kernels[commit]
        except SeriesMisfitError:
            raise
        except (FailedError, UsageError) as error:
            # An end cannot be skipped. What fails there is the user's to mend.
            if commit in self.ends and isinstance(error, UsageError):
                raise
            stage = "boot" if commit in self._kernels else "build"
            reason = f"{commit[:12]} does not {stage}: {error}"
            if commit not in self.ends:
                write_atomic(note, reason)
            raise UntestableError(reason) from None
