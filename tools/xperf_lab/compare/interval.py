# SPDX-License-Identifier: GPL-2.0
"""Confidence intervals for the change between two sets of replicates.

Student's t on the differences where replicates are paired, Welch's t where they are
not, and Fieller's theorem for the ratio. This module knows nothing of runs or spans.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from scipy.special import stdtrit

Interval = tuple[float, float]

POWER = 0.9
MOST_REPLICATES = 10_000


@dataclass(frozen=True)
class Fit:
    """Two centres, and how far each would move if the experiment were repeated."""

    base: float
    new: float
    base_variance: float
    new_variance: float
    covariance: float
    freedom: float
    count: int

    @property
    def error(self) -> float:
        """The standard error of new - base."""
        return math.sqrt(max(0.0, self.base_variance + self.new_variance - 2 * self.covariance))

    def difference(self, alpha: float) -> Interval:
        """Bound new - base, wrongly in a fraction alpha of experiments."""
        half = _quantile(self.freedom, 1 - alpha / 2) * self.error
        return self.new - self.base - half, self.new - self.base + half

    def ratio(self, alpha: float) -> Interval | None:
        """Bound new / base, unless base might be zero. Covers 1 when difference covers 0."""
        if self.base <= 0:
            return None
        scale = (_quantile(self.freedom, 1 - alpha / 2) / self.base) ** 2
        ratio = self.new / self.base
        a = 1 - scale * self.base_variance
        b = ratio - scale * self.covariance
        c = ratio**2 - scale * self.new_variance
        if a <= 0:
            return None
        root = math.sqrt(max(0.0, b * b - a * c))
        return (b - root) / a, (b + root) / a

    def detectable(self, alpha: float, count: int | None = None) -> float:
        """The smallest change that count replicates a side would show nine times in ten."""
        count = count or self.count
        freedom = self.freedom * (count - 1) / (self.count - 1)
        error = self.error * math.sqrt(self.count / count)
        return (_quantile(freedom, 1 - alpha / 2) + _quantile(freedom, POWER)) * error

    def needed(self, alpha: float, change: float) -> int | None:
        """How many replicates a side would show this change; None if absurdly many."""
        low, high = self.count, MOST_REPLICATES
        if low >= high or self.detectable(alpha, high) > change:
            return None
        while high - low > 1:
            middle = (low + high) // 2
            if self.detectable(alpha, middle) <= change:
                high = middle
            else:
                low = middle
        return high


def centre(values: Sequence[float]) -> float:
    """The figure that stands for a set of replicates."""
    return values[0] if min(values) == max(values) else fmean(values)


def uncertainty(values: Sequence[float], alpha: float) -> float:
    """Half the width of the interval around the centre of at least two replicates."""
    return _quantile(len(values) - 1, 1 - alpha / 2) * math.sqrt(_covariance(values, values))


def fit(base: Sequence[float], new: Sequence[float], paired: bool) -> Fit:
    """Describe two sides of at least two replicates each."""
    first, second = _covariance(base, base), _covariance(new, new)
    count = min(len(base), len(new))
    freedom: float = count - 1
    if not paired and first + second > 0:
        share = first / (first + second)
        freedom = 1 / (share**2 / (len(base) - 1) + (1 - share) ** 2 / (len(new) - 1))
    covariance = _covariance(base, new) if paired else 0.0
    return Fit(centre(base), centre(new), first, second, covariance, freedom, count)


def _covariance(xs: Sequence[float], ys: Sequence[float]) -> float:
    """The covariance of the two means, not of the values."""
    x0, y0 = centre(xs), centre(ys)
    total = math.fsum((x - x0) * (y - y0) for x, y in zip(xs, ys, strict=True))
    return total / (len(xs) * (len(xs) - 1))


def _quantile(freedom: float, probability: float) -> float:
    return float(stdtrit(freedom, probability))
