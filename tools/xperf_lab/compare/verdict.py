# SPDX-License-Identifier: GPL-2.0
"""Judge one change: its interval, its verdict, and what it would take to know more."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from decimal import Decimal

from xperf_lab.compare.interval import Interval, centres, fit
from xperf_lab.results.text import MISSING, average, number, percent

SLOWER, FASTER, SAME, INCONCLUSIVE = "slower", "faster", "same", "inconclusive"

# Two replicates can agree by luck so well that any difference looks certain.
FEWEST_REPLICATES = 3


@dataclass(frozen=True)
class Change:
    """From base to new. ci95 bounds delta, and ci95_percent bounds percent.

    Counts that vary by the luck of a boot have no interval.  They have beyond_chance, the change
    with that luck taken out, and suspected, which also holds what may or may not be luck.
    """

    base: float
    new: float
    delta: float
    percent: float | None
    ci95: Interval | None = None
    ci95_percent: Interval | None = None
    verdict: str = INCONCLUSIVE
    exact: bool = False
    detectable: float | None = None
    needed: int | None = None
    beyond_chance: float | None = None
    suspected: float | None = None

    def certainty(self) -> str:
        """Show how sure the change is: its interval, in percent where the base allows it."""
        if self.exact:
            return "exact"
        if self.beyond_chance == 0 and not (self.delta or self.suspected):
            return "equal"
        if self.beyond_chance == 0:
            return "chance?" if self.suspected else "chance"
        if self.beyond_chance is not None:
            if abs(self.beyond_chance - self.delta) <= abs(self.delta) / 100:
                return "beyond chance"
            return f"{average(self.beyond_chance, sign=True)} beyond chance"
        if self.ci95_percent:
            return "[{}, {}]".format(*map(percent, self.ci95_percent))
        if self.ci95:
            return "[{}, {}]".format(*(number(end, sign=True) for end in self.ci95))
        return MISSING


@dataclass(frozen=True)
class Question:
    """What is asked of two sets of replicates."""

    base: Sequence[float]
    new: Sequence[float]
    paired: bool = False
    better: str = "lower"
    counts: bool = False
    step: float = 0.0

    @property
    def exact(self) -> bool:
        """Whether these are counts on which every replicate of a side agrees."""
        return self.counts and len(set(self.base)) == len(set(self.new)) == 1

    @property
    def testable(self) -> bool:
        """Whether a statistical test is made, and so may raise a false alarm."""
        return not self.exact and min(len(self.base), len(self.new)) >= FEWEST_REPLICATES


def describe(question: Question) -> Change:
    """Give the size of a change, and no opinion on it."""
    base, new = centres(question.base, question.new, question.paired)
    percent = (new - base) / abs(base) * 100 if abs(base) > 1e-100 else None
    return Change(base, new, new - base, percent)


def with_chance(base: float, new: float, sure: float, suspected: float) -> Change:
    """Judge a change of counts by the part of it that chance cannot explain."""
    verdict = SAME if suspected == 0 else INCONCLUSIVE
    if sure:
        verdict = SLOWER if sure > 0 else FASTER
    change = describe(Question([base], [new]))
    return replace(change, verdict=verdict, beyond_chance=sure, suspected=suspected)


def judge(question: Question, alpha: float, margin: float) -> Change:
    """Judge a change, with a chance alpha that its interval misses the truth.

    "same" takes evidence too: the interval must lie within margin of zero.
    """
    change = describe(question)
    if question.testable:
        change = _test(question, change, alpha, margin)
    elif question.counts:
        change = _count(question, change)
        margin = 1 if question.exact else margin
    else:
        return _too_few(question, change, alpha, margin)
    assert change.ci95 is not None
    low, high = change.ci95
    if low > 0 or high < 0:
        worse = (low > 0) == (question.better == "lower")
        return replace(change, verdict=SLOWER if worse else FASTER, needed=None)
    if -margin <= low and high <= margin:
        return replace(change, verdict=SAME, needed=None)
    return change


def _count(question: Question, change: Change) -> Change:
    """Bound a change of counts by the extremes seen, with no statistics."""
    # An average of counts that moved by a fraction has not gained an instruction.
    whole = all(value == round(value) for value in (*question.base, *question.new))
    slack = 0.0 if whole else 0.5
    low = min(question.new) - max(question.base) - slack
    high = max(question.new) - min(question.base) + slack
    return replace(_bounded(change, low, high), exact=question.exact, needed=FEWEST_REPLICATES)


def _test(question: Question, change: Change, alpha: float, margin: float) -> Change:
    fitted = fit(question.base, question.new, question.paired)
    if fitted.error <= 1e-8 * max(abs(change.base), abs(change.new)):
        # No scatter at all means that rounding hid it, so the last digit is the error.
        half = question.step or _last_digit([*question.base, *question.new])
        half = 0.5 if question.counts else half * (1 + 1e-9)
        return replace(_bounded(change, change.delta - half, change.delta + half), detectable=half)
    ratio = fitted.ratio(alpha)
    return replace(
        change,
        ci95=fitted.difference(alpha),
        ci95_percent=ratio and (ratio[0] * 100 - 100, ratio[1] * 100 - 100),
        detectable=fitted.detectable(alpha),
        needed=fitted.needed(alpha, margin),
    )


def _too_few(question: Question, change: Change, alpha: float, margin: float) -> Change:
    if min(len(question.base), len(question.new)) < 2:
        return replace(change, needed=FEWEST_REPLICATES)
    fitted = fit(question.base, question.new, question.paired)
    detectable = fitted.detectable(alpha) or None
    return replace(change, detectable=detectable, needed=fitted.needed(alpha, margin))


def _bounded(change: Change, low: float, high: float) -> Change:
    if change.percent is None:
        return replace(change, ci95=(low, high))
    size = abs(change.base)
    return replace(change, ci95=(low, high), ci95_percent=(low / size * 100, high / size * 100))


def _last_digit(values: Sequence[float]) -> float:
    """The place value of the finest decimal digit in use, at most 1."""
    exponents = (int(Decimal(f"{value:.8g}").as_tuple().exponent) for value in values)
    return 10.0 ** min(0, *exponents)
