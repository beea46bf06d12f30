# SPDX-License-Identifier: GPL-2.0
"""Tell a change in the paths that a probe takes from the luck of one boot.

Each path's length is exact, but how often a rare one is taken depends on the phase of some
batch and on chance.  So the new side is held against the base's paths, all moved by the change of
the usual one, and only a length whose frequency clearly differs adds to that change.
"""

import math
from collections import Counter
from dataclasses import dataclass, replace
from itertools import accumulate

from xperf_lab.compare.verdict import Change, with_chance
from xperf_lab.results.paths import mean

Lengths = Counter[float]
# So many crossings, out of so many.
Frequency = tuple[int, int]

# Chance gives a G statistic this large once in 16,000 trials.  12 crossings against none do.
_CLEAR = 16.0
# 4 crossings against none give this: too many to pass over, and too few to be sure.
_SUSPECT = 5.5


def differ(base: Frequency, new: Frequency) -> bool:
    """Say whether two frequencies lie further apart than chance would put them."""
    return _g_statistic(base, new) >= _CLEAR


def suspect(base: Frequency, new: Frequency) -> bool:
    """Say whether one side lacks what the other has several times."""
    return not (base[0] and new[0]) and _g_statistic(base, new) >= _SUSPECT


def _g_statistic(base: Frequency, new: Frequency) -> float:
    share = (base[0] + new[0]) / (base[1] + new[1])
    statistic = 0.0
    for taken, crossings in (base, new):
        for seen, expected in ((taken, share), (crossings - taken, 1 - share)):
            if seen:
                statistic += 2 * seen * math.log(seen / (expected * crossings))
    return statistic


@dataclass(frozen=True)
class _Overlay:
    """Both sides' lengths, with shift taken off the new side's."""

    base: Lengths
    new: Lengths
    shift: float

    def frequencies(self, length: float) -> tuple[Frequency, Frequency]:
        return (self.base[length], self.base.total()), (self.new[length], self.new.total())

    def changed(self) -> set[float]:
        """Return the lengths, other than the usual one, whose frequency has clearly changed."""
        everything = sorted({*self.base, *self.new}, reverse=True)
        clear = {length for length in everything if differ(*self.frequencies(length))}
        clear.discard(_usual(self.base))
        # A slow path with a loop in it has many lengths, each too rare to tell by itself.
        rest = [length for length in everything if length not in clear]
        of_base = sum(self.base[length] for length in rest)
        of_new = sum(self.new[length] for length in rest)
        before = after = 0
        for length in rest:
            before, after = before + self.base[length], after + self.new[length]
            if differ((before, of_base), (after, of_new)):
                return set(everything)
        return clear

    def growth(self, lengths: set[float]) -> float:
        """Return the change of the mean, if only these lengths changed their frequency."""
        usual, added = _usual(self.base), 0.0
        for length in sorted(lengths):
            (before, of_base), (after, of_new) = self.frequencies(length)
            added += (length - usual) * (after / of_new - before / of_base)
        return self.shift + round(added, 9)


def _usual(lengths: Lengths) -> float:
    return lengths.most_common(1)[0][0]


def _overlay(base: Lengths, new: Lengths) -> _Overlay:
    # Of two paths that are about as common, either may be the usual one of a boot.
    unmoved = _Overlay(base, new, 0)
    if new[_usual(base)] and not unmoved.changed():
        return unmoved
    shift = _usual(new) - _usual(base)
    return _Overlay(base, Counter({length - shift: n for length, n in new.items()}), shift)


def mean_change(base: Lengths, new: Lengths) -> Change:
    """Judge the mean, given each side's crossings by their length."""
    overlay = _overlay(base, new)
    changed = overlay.changed()
    suspects = {length for length in {*base, *overlay.new} if suspect(*overlay.frequencies(length))}
    sure, suspected = overlay.growth(changed), overlay.growth(changed | suspects)
    change = with_chance(mean(base), mean(new), sure, suspected)
    return replace(change, exact=len(base) == len(new) == 1)


def p99_change(base: Lengths, new: Lengths) -> Change:
    """Judge the 99th percentile, which luck moves from one path to another."""
    overlay = _overlay(base, new)
    before, after = _p99(base), _p99(new)
    sure = overlay.shift
    if overlay.changed() & {before, after - overlay.shift}:
        sure = after - before
    return replace(with_chance(before, after, sure, sure), exact=len(base) == len(new) == 1)


def _p99(lengths: Lengths) -> float:
    ascending, rank = sorted(lengths), 0.99 * lengths.total()
    ranks = accumulate(lengths[length] for length in ascending)
    return next(length for length, upto in zip(ascending, ranks, strict=True) if upto >= rank)
