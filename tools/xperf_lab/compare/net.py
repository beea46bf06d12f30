# SPDX-License-Identifier: GPL-2.0
"""A change as the kernel alone made it: without the instrument, and class by class."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from statistics import fmean

from xperf_lab.compare.series import Point
from xperf_lab.compare.verdict import FASTER, INCONCLUSIVE, SAME, SLOWER, Change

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


def net_change(change: Change, sides: Sides, counts: bool) -> Change | None:
    """Take the instrument's share out of a change, and the turns of rep out of its percentages.

    A base that cannot be told from zero has no percentage.  The gate then judges the raw figure.
    """
    if any(point.own is None for side in sides for point in side):
        return None
    own = [fmean(point.own or 0 for point in side) for side in sides]
    # In a timing the share is the same on both sides, and its own noise would only blur.
    before, after = own if counts else [fmean(own)] * 2
    turns = rep_turns(sides)
    size, shift = change.base - before - turns[0], before - after
    has_size = size > (0 if counts else fmean(point.near_zero for point in sides[0]))

    def percent(delta: float) -> float:
        return (delta - turns[1] + turns[0]) / size * 100

    bounds = change.ci95 and (change.ci95[0] + shift, change.ci95[1] + shift)
    verdict = change.verdict
    if bounds and shift:
        unsure = SAME if change.exact else INCONCLUSIVE
        verdict = SLOWER if bounds[0] > 0 else FASTER if bounds[1] < 0 else unsure
    return replace(
        change,
        base=change.base - before,
        new=change.new - after,
        delta=change.delta + shift,
        percent=percent(change.delta + shift) if has_size else None,
        ci95=bounds,
        ci95_percent=(percent(bounds[0]), percent(bounds[1])) if bounds and has_size else None,
        verdict=verdict,
    )


def has_classes(side: Sequence[Point]) -> bool:
    """Say whether every run of a side has counted the costly instructions."""
    return all(point.costly is not None for point in side)


def class_rows(probe: str, span: str, sides: Sides) -> Iterator[ClassRow]:
    """Yield each class that either side ran.  The most that any boot ran counts."""
    base, new = ([point.costly or {} for point in side] for side in sides)
    for kind in dict.fromkeys(kind for found in base + new for kind in found):
        before, after = (max(found.get(kind, 0) for found in side) for side in (base, new))
        yield ClassRow(probe, span, kind, before, after)
