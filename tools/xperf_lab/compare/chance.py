# SPDX-License-Identifier: GPL-2.0
"""Tell a change in the paths that a probe takes from the luck of one boot.

Each path's length is exact, but how often a rare one is taken depends on the phase of some
batch and on chance.  So the new side is held against the base's paths, all moved by the change of
the usual one, and only what clearly differs from those adds to that change.
"""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate

from xperf_lab.compare.verdict import Change, with_chance
from xperf_lab.results.paths import mean

Lengths = Counter[float]
# So many crossings, out of so many.
Frequency = tuple[int, int]

# Chance gives a G statistic this large once in 16,000 trials.  12 crossings against none do.
_CLEAR = 16.0
# Crossings are not independent, though.  How often mmap needs a new slab depends on when RCU
# frees the old ones, and differs threefold between boots.  So the odds must differ by this factor.
_CLEAR_ODDS = 4
# From these values of G on, a change is too large to pass over and too small to be sure of,
# if it moves the mean by the fraction beside them.  4 crossings against none give the first.
_SUSPECT_IF_NEW, _FRACTION_IF_NEW = 5.5, 0.002
_SUSPECT, _FRACTION = 9.0, 0.02
# Slow paths whose extra lengths are this close are variants of one, which trade places by luck.
_VARIANTS = 0.02
# The size of a path that was taken less often may be luck.
_FEWEST_FOR_SIZE = 4


def differ(base: Frequency, new: Frequency) -> bool:
    """Say whether two frequencies lie further apart than the luck of a boot would put them."""
    low, high = sorted((base[0] * (new[1] - new[0]), new[0] * (base[1] - base[0])))
    return high >= _CLEAR_ODDS * low and _g_statistic(base, new) >= _CLEAR


def suspect(base: Frequency, new: Frequency) -> bool:
    """Say whether one side lacks what the other has several times."""
    return not (base[0] and new[0]) and _g_statistic(base, new) >= _SUSPECT_IF_NEW


def _g_statistic(base: Frequency, new: Frequency) -> float:
    share = (base[0] + new[0]) / (base[1] + new[1])
    statistic = 0.0
    for taken, crossings in (base, new):
        for seen, expected in ((taken, share), (crossings - taken, 1 - share)):
            if seen:
                statistic += 2 * seen * math.log(seen / (expected * crossings))
    return statistic


def least_growth(base: Lengths, new: Lengths) -> float:
    """Return the gap between the lengths of a path on two sides, or 0 if they overlap."""
    if min(base.total(), new.total()) < _FEWEST_FOR_SIZE:
        return 0
    if min(new) > max(base):
        return min(new) - max(base)
    return min(max(new) - min(base), 0)


@dataclass(frozen=True)
class _Group:
    """The variants of one path: each side's crossings, by their length beyond the usual path's."""

    base: Lengths
    new: Lengths
    crossings: tuple[int, int]

    @property
    def frequencies(self) -> tuple[Frequency, Frequency]:
        return (self.base.total(), self.crossings[0]), (self.new.total(), self.crossings[1])

    @property
    def seen(self) -> float:
        """What it was seen to add to the change of the mean."""
        base, new = (sum(extra * n for extra, n in side.items()) for side in (self.base, self.new))
        return new / self.crossings[1] - base / self.crossings[0]

    @property
    def resized(self) -> float:
        """What it adds if it was taken equally often."""
        return least_growth(self.base, self.new) * self.new.total() / self.crossings[1]


def _usual(lengths: Lengths) -> float:
    return lengths.most_common(1)[0][0]


def _groups(base: Lengths, new: Lengths, shift: float) -> list[_Group]:
    """Lay both sides over each other, with shift taken off the new one.  The longest is first."""
    usual, crossings = _usual(base), (base.total(), new.total())
    old = {length - usual: count for length, count in base.items()}
    now = {length - usual - shift: count for length, count in new.items()}
    groups: list[_Group] = []
    previous = math.inf
    for extra in sorted({*old, *now}, reverse=True):
        if previous - extra > _VARIANTS * abs(extra):
            groups.append(_Group(Counter(), Counter(), crossings))
        for side, counts in ((groups[-1].base, old), (groups[-1].new, now)):
            if extra in counts:
                side[extra] = counts[extra]
        previous = extra
    return groups


def _changed(groups: Sequence[_Group]) -> list[_Group]:
    """Return the paths, other than the usual one, whose frequency has clearly changed."""
    clear = [group for group in groups if 0 not in group.base and differ(*group.frequencies)]
    # A slow path with a loop in it has many lengths, each too rare to tell by itself.
    rest = [group for group in groups if group not in clear]
    base = list(accumulate(group.base.total() for group in rest))
    new = list(accumulate(group.new.total() for group in rest))
    for before, after in zip(base, new, strict=True):
        if differ((before, base[-1]), (after, new[-1])):
            return list(groups)
    return clear


def _shift(base: Lengths, new: Lengths) -> float:
    """Return the change of the usual path.  Of two that are about as common, either may lead."""
    if new[_usual(base)] and not _changed(_groups(base, new, 0)):
        return 0
    return _usual(new) - _usual(base)


def _is_suspect(group: _Group, base_mean: float) -> bool:
    if suspect(*group.frequencies):
        return abs(group.seen) > _FRACTION_IF_NEW * base_mean
    return abs(group.seen) > _FRACTION * base_mean and _g_statistic(*group.frequencies) >= _SUSPECT


def mean_change(base: Lengths, new: Lengths) -> Change:
    """Judge the mean, given each side's crossings by their length."""
    shift, base_mean = _shift(base, new), mean(base)
    groups = _groups(base, new, shift)

    def growth(real: Iterable[_Group]) -> float:
        chosen = set(map(id, real))
        return shift + round(sum(g.seen if id(g) in chosen else g.resized for g in groups), 9)

    changed = _changed(groups)
    suspects = [group for group in groups if _is_suspect(group, base_mean)]
    change = with_chance(base_mean, mean(new), growth(changed), growth(changed + suspects))
    return replace(change, exact=len(base) == len(new) == 1)


def p99_change(base: Lengths, new: Lengths) -> Change:
    """Judge the 99th percentile, which luck moves from one path to another."""
    sure = shift = _shift(base, new)
    before, after = _p99(base), _p99(new)
    extras = before - _usual(base), after - _usual(base) - shift
    for group in _changed(_groups(base, new, shift)):
        if extras[0] in group.base or extras[1] in group.new:
            sure = after - before
    return replace(with_chance(before, after, sure, sure), exact=len(base) == len(new) == 1)


def _p99(lengths: Lengths) -> float:
    ascending, rank = sorted(lengths), 0.99 * lengths.total()
    ranks = accumulate(lengths[length] for length in ascending)
    return next(length for length, upto in zip(ascending, ranks, strict=True) if upto >= rank)
