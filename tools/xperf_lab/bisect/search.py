# SPDX-License-Identifier: GPL-2.0
"""The bisection itself: learn a threshold from the two ends, and steer git by it."""

from dataclasses import dataclass
from typing import Protocol

from xperf_lab import ui
from xperf_lab.bisect.repository import BAD, GOOD, SKIP, History, Worktree
from xperf_lab.errors import FailedError
from xperf_lab.results.text import number, plural, printable


class UntestableError(FailedError):
    """A commit does not build, or does not boot."""


@dataclass(frozen=True)
class Shift:
    """The chosen span at two commits. real says that the difference is more than noise."""

    base: float
    new: float
    unit: str
    real: bool

    @property
    def delta(self) -> float:
        """By how much it changed."""
        return round(self.new - self.base, 9)

    def __str__(self) -> str:
        return (
            f"{number(self.base)} -> {number(self.new)} {self.unit} "
            f"({number(self.delta, sign=True)})"
        )


class Meter(Protocol):
    """Measures commits. Both methods raise UntestableError."""

    def change(self, base: str, new: str, threshold: float = 0) -> Shift:
        """Measure two commits, well enough to tell on which side of threshold the change is."""

    def explain(self, base: str, new: str) -> str:
        """Show the change of every span, and the instructions that differ."""


@dataclass(frozen=True)
class Finding:
    """Where a bisection ended.

    suspects is empty if the ends do not differ. It has several commits, newest first, if
    those that could tell them apart were skipped. before is the commit that they follow.
    """

    ends: Shift
    suspects: tuple[str, ...] = ()
    before: str | None = None


def search(history: History, tree: Worktree, meter: Meter, good: str, bad: str) -> Finding:
    """Find the commit at which more than half of the change from good to bad has happened."""
    ends = meter.change(good, bad)
    if not ends.real:
        return Finding(ends)
    threshold = ends.delta / 2
    ui.note(f"the ends differ: {ends}; the threshold is {threshold:+.4g}")
    passed = {good}
    tree.start(good, bad)
    while commit := tree.next():
        left = plural(len(tree.suspects()), "commit")
        ui.note(f"{left} left, testing {printable(history.title(commit))}")
        try:
            change = meter.change(good, commit, threshold)
        except UntestableError as error:
            verdict, reason = SKIP, str(error)
        else:
            verdict, reason = BAD if change.delta / threshold >= 1 else GOOD, str(change)
        ui.note(f"{verdict}: {reason}")
        if verdict == GOOD:
            passed.add(commit)
        tree.mark(commit, verdict)
    suspects = tuple(tree.suspects())
    if not suspects:
        raise FailedError(
            "the commit at which --good and --bad part is already like --bad, so the change "
            "lies on the way to --good. Bisect from their merge base to --good"
        )
    parents = history.parents(suspects[-1])
    before = next(
        (parent for parent in parents if parent in passed), parents[0] if parents else good
    )
    return Finding(ends, suspects, before)
