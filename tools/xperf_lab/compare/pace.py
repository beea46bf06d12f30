# SPDX-License-Identifier: GPL-2.0
"""Take out of paired timings what the core's own pace put in.

A busy sibling thread or a lower clock makes one run of a pair a quarter slower, and slows
xperf's fixed run of stores with it. That pace is used as a control variate.
"""

import math
from collections.abc import Sequence
from statistics import correlation, fmean, linear_regression

from xperf_lab.compare.interval import fit, quantile

Sides = tuple[Sequence[float], Sequence[float]]

FEWEST_PAIRS = 5
# On a quiet machine the pace explains nothing, and would only add its own noise.
_EXPLAINS_ALPHA = 0.01
# If the change under test altered the pace, taking that out would hide part of the change.
_ALTERED_ALPHA = 0.001


def at_equal_pace(values: Sides, paces: Sides) -> tuple[list[float], list[float]] | None:
    """Return the values as at the runs' mean pace, or None if they are best left alone."""
    slope = _slope(values, paces)
    if slope is None:
        return None
    low, high = fit(*paces, paired=True).difference(_ALTERED_ALPHA)
    if low > 0 or high < 0:
        return None
    usual = fmean([*paces[0], *paces[1]])
    base, new = (
        [value - slope * (pace - usual) for value, pace in zip(*side, strict=True)]
        for side in zip(values, paces, strict=True)
    )
    return base, new


def _slope(values: Sides, paces: Sides) -> float | None:
    """Fit on the sums of the pairs, which cannot know their sides, and so cannot favour one."""
    ys, xs = ([a + b for a, b in zip(*sides, strict=True)] for sides in (values, paces))
    if len(xs) < FEWEST_PAIRS or min(xs) == max(xs) or min(ys) == max(ys):
        return None
    t = quantile(len(xs) - 2, 1 - _EXPLAINS_ALPHA)
    if correlation(xs, ys) < t / math.sqrt(len(xs) - 2 + t * t):
        return None
    return linear_regression(xs, ys).slope
