# SPDX-License-Identifier: GPL-2.0
"""Work out the experiment's design: what is one replicate, and which ones are pairs.

Samples of one run are not independent, and nor are runs of one boot when the other side
had a boot of its own: memory layout and firmware state are drawn once per boot.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from itertools import chain
from statistics import fmean

from xperf_lab.compare.pace import at_equal_pace
from xperf_lab.compare.series import Point
from xperf_lab.results.model import boot_of
from xperf_lab.results.shapes import is_number
from xperf_lab.results.types import Run

Replicate = list[Point]
Sides = tuple[list[Replicate], list[Replicate]]
Figures = tuple[list[float], list[float]]

# Pairing leaves out a replicate whose partner is missing, but only a few of them.
_LEAST_PAIRED = 0.75


@dataclass(frozen=True)
class Design:
    """The replicates of both sides. If paired, base[i] goes with new[i]."""

    base: list[Replicate]
    new: list[Replicate]
    replicate: str
    paired: bool
    left_out: int
    # These are the values at equal pace, if those are to be used.
    paced: Figures | None = None

    def values(self) -> Figures:
        """One figure per replicate."""
        return self.paced or _means(self.base, self.new, "value")

    def of(self, field: str) -> Figures | None:
        """Another of the points' figures for each replicate, if every run has it."""
        return _means(self.base, self.new, field) if _all_have(self, field) else None

    def points(self) -> tuple[list[Point], list[Point]]:
        """Each side's points."""
        return list(chain(*self.base)), list(chain(*self.new))


def _means(base: list[Replicate], new: list[Replicate], field: str) -> Figures:
    before, after = (
        [fmean([getattr(point, field) for point in one]) for one in side] for side in (base, new)
    )
    return before, after


def _all_have(design: Design, field: str) -> bool:
    return all(getattr(p, field) is not None for one in design.base + design.new for p in one)


def arrange(base: Sequence[Point], new: Sequence[Point], pace: bool = True) -> Design:
    """Group both sides' points into replicates, and pair those that were interleaved."""
    boots = {boot_of(point.run) for point in (*base, *new)}
    by_boot = len(boots) > 1
    sides = replicates(base, by_boot), replicates(new, by_boot)
    pairs = _pair_by_boot(sides) or _pair_by_round(sides) or _pair_by_time(sides)
    used = pairs or sides
    left_out = sum(map(len, sides)) - sum(map(len, used))
    design = Design(*used, "boot" if by_boot else "run", pairs is not None, left_out)
    if pace and pairs and _all_have(design, "pace"):
        return replace(design, paced=at_equal_pace(design.values(), _means(*pairs, "pace")))
    return design


def replicates(points: Sequence[Point], by_boot: bool) -> list[Replicate]:
    """Group points by boot, or leave each by itself. One of an unknown boot stands alone."""
    groups: dict[str | int, Replicate] = {}
    for index, point in enumerate(points):
        groups.setdefault((by_boot and boot_of(point.run)) or index, []).append(point)
    return list(groups.values())


def started(run: Run) -> float | None:
    """Return when a run began, in seconds since the epoch, if it says."""
    stamp = run.get("started")
    if stamp is not None and is_number(stamp):
        return float(stamp)
    try:
        moment = datetime.fromisoformat(str(stamp))
    except ValueError:
        return None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def _pair_by_boot(sides: Sides) -> Sides | None:
    return _pair_by_key(sides, [[boot_of(one[0].run) for one in side] for side in sides])


def _pair_by_round(sides: Sides) -> Sides | None:
    # Two campaigns run one after the other both number their rounds from the start.
    times = _times(sides)
    if times and (max(times[0]) < min(times[1]) or max(times[1]) < min(times[0])):
        return None
    return _pair_by_key(sides, [[one[0].run.get("round") for one in side] for side in sides])


def _pair_by_key(sides: Sides, keys: Sequence[Sequence[object]]) -> Sides | None:
    if any(None in side or len(set(side)) < len(side) for side in keys):
        return None
    base, new = (dict(zip(*both, strict=True)) for both in zip(keys, sides, strict=True))
    return _enough(sides, [(base[key], new[key]) for key in base if key in new])


def _pair_by_time(sides: Sides) -> Sides | None:
    """Pair neighbours in time, which finds ABAB, ABBA and shuffled rounds alike."""
    times = _times(sides)
    if times is None:
        return None
    line = sorted((time, s, i) for s in (0, 1) for i, time in enumerate(times[s]))
    pairs = []
    at = 0
    while at + 1 < len(line):
        index = {side: i for _, side, i in line[at : at + 2]}
        if len(index) == 2:
            pairs.append((sides[0][index[0]], sides[1][index[1]]))
        at += len(index)
    return _enough(sides, pairs)


def _enough(sides: Sides, pairs: list[tuple[Replicate, Replicate]]) -> Sides | None:
    if len(pairs) < max(2, _LEAST_PAIRED * max(map(len, sides))):
        return None
    return [base for base, _ in pairs], [new for _, new in pairs]


def _times(sides: Sides) -> list[list[float]] | None:
    times = [[t for one in side if (t := started(one[0].run)) is not None] for side in sides]
    return times if list(map(len, times)) == list(map(len, sides)) else None
