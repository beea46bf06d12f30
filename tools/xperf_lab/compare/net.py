# SPDX-License-Identifier: GPL-2.0
"""A change as the kernel alone made it: without the instrument, and class by class."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from statistics import fmean

from xperf_lab.compare.series import Point
from xperf_lab.compare.verdict import Change

Sides = tuple[Sequence[Point], Sequence[Point]]


@dataclass(frozen=True)
class ClassRow:
    """How often one class of costly instructions ran in one span, on each side."""

    probe: str
    span: str
    kind: str
    base: float
    new: float

    @property
    def name(self) -> str:
        """What tables and the gate call it."""
        return f"{self.probe}/{self.span}: {self.kind}"

    @property
    def delta(self) -> float:
        """By how many it changed."""
        return self.new - self.base


def rep_turns(sides: Sides) -> tuple[float, float]:
    """Return the turns of rep instructions on each side."""
    base, new = (fmean(point.rep_turns for point in side) for side in sides)
    return base, new


def timed_net(change: Change, sides: Sides) -> Change | None:
    """Take the instrument's share out of a timing.

    A base that cannot be told from zero has no percentage.  The gate then judges the raw figure.
    """
    shares = [[p.value - p.net for p in side if p.net is not None] for side in sides]
    if list(map(len, shares)) != list(map(len, sides)):
        return None
    # The share is the same on both sides, and its own noise would only blur.
    own = fmean(map(fmean, shares))
    net = replace(change, base=change.base - own, new=change.new - own)
    return with_percentages(net, (0, 0), fmean(point.near_zero for point in sides[0]))


def with_percentages(change: Change, turns: tuple[float, float], near_zero: float = 0) -> Change:
    """Work out a change's percentages anew, without the turns of rep."""
    size = change.base - turns[0]
    if size <= near_zero:
        return replace(change, percent=None, ci95_percent=None)

    def percent(delta: float) -> float:
        return (delta - turns[1] + turns[0]) / size * 100

    bounds = change.ci95 and (percent(change.ci95[0]), percent(change.ci95[1]))
    return replace(change, percent=percent(change.delta), ci95_percent=bounds)


def has_classes(side: Sequence[Point]) -> bool:
    """Say whether every run of a side has counted the costly instructions."""
    return all(point.costly is not None for point in side)


def class_rows(probe: str, span: str, sides: Sides) -> Iterator[ClassRow]:
    """Yield each class that either side ran.  The most that any boot ran counts."""
    base, new = ([point.costly or {} for point in side] for side in sides)
    for kind in dict.fromkeys(kind for found in base + new for kind in found):
        before, after = (max(found.get(kind, 0) for found in side) for side in (base, new))
        yield ClassRow(probe, span, kind, before, after)
