# SPDX-License-Identifier: GPL-2.0
"""The statistics, against SciPy and against simulations with a known truth."""

import random

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy import stats

from xperf_lab.compare.interval import fit
from xperf_lab.compare.verdict import Question, judge

PAIRS = st.lists(st.tuples(st.integers(900, 1100), st.integers(900, 1100)), min_size=3, max_size=15)


def normal(rng, count, mean, deviation):
    return [rng.gauss(mean, deviation) for _ in range(count)]


@pytest.mark.parametrize(("counts", "trim"), [((4, 6), 0), ((10, 10), 0.2), ((8, 23), 0.2)])
def test_unpaired_intervals_are_welch_and_yuen(counts, trim):
    rng = random.Random(1)
    base, new = normal(rng, counts[0], 100, 1), normal(rng, counts[1], 103, 4)
    expected = stats.ttest_ind(new, base, equal_var=False, trim=trim).confidence_interval()
    assert fit(base, new, False).difference(0.05) == pytest.approx(tuple(expected))


def test_a_few_pairs_get_students_interval():
    base, new = [100, 120, 90, 105], [103, 122, 94, 107]
    expected = stats.ttest_rel(new, base).confidence_interval()
    assert fit(base, new, True).difference(0.05) == pytest.approx(tuple(expected))


@pytest.mark.parametrize("paired", [False, True])
@pytest.mark.parametrize("count", [3, 7, 10])
def test_intervals_cover_the_truth_19_times_in_20(count, paired):
    rng = random.Random(count)
    differences = ratios = 0
    for _ in range(1000):
        drift = normal(rng, count, 0, 5 * paired)
        base, new = ([rng.gauss(mean + d, 2) for d in drift] for mean in (100, 110))
        fitted = fit(base, new, paired)
        (low, high), (least, most) = fitted.difference(0.05), fitted.ratio(0.05)
        differences += low <= 10 <= high
        ratios += least <= 1.1 <= most
    assert 930 <= differences <= 980
    assert 930 <= ratios <= 980


@pytest.mark.parametrize("paired", [False, True])
def test_the_replicates_called_for_do_show_the_change(paired):
    rng = random.Random(2)
    pilots = (fit(normal(rng, 10, 100, 4), normal(rng, 10, 100, 4), paired) for _ in range(51))
    count = sorted(pilot.needed(0.05, 3) for pilot in pilots)[25]
    caught = sum(
        fit(normal(rng, count, 100, 4), normal(rng, count, 103, 4), paired).difference(0.05)[0] > 0
        for _ in range(400)
    )
    assert 0.82 <= caught / 400 <= 0.97


def test_one_wild_run_neither_hides_a_change_nor_makes_one():
    base = [1112, 1124, 1116, 1111, 1141, 1127, 1125, 1112, 1110, 1131]
    twin = [1112, 1112, 1144, 1670, 1116, 1119, 1099, 1121, 1097, 1140]
    assert judge(Question(base, twin, True), 0.05, 56).verdict == "same"
    assert judge(Question(twin, [1.1 * x for x in base], True), 0.05, 56).verdict == "slower"


@given(PAIRS, st.booleans())
def test_swapping_the_sides_mirrors_the_change(pairs, paired):
    base, new = zip(*pairs, strict=True)
    there, back = (
        judge(Question(*sides, paired), 0.05, 50) for sides in ((base, new), (new, base))
    )
    assert there.ci95 == pytest.approx((-back.ci95[1], -back.ci95[0]), abs=1e-3)
    assert (there.verdict == "slower") == (back.verdict == "faster")


@given(PAIRS, st.booleans())
def test_the_verdict_and_both_intervals_agree(pairs, paired):
    change = judge(Question(*zip(*pairs, strict=True), paired), 0.05, 50)
    assume(change.ci95_percent)
    assert change.ci95[0] <= change.delta <= change.ci95[1]
    for low, high in (change.ci95, change.ci95_percent):
        assert (change.verdict == "slower", change.verdict == "faster") == (low > 0, high < 0)


def test_rounded_figures_with_no_scatter_are_not_infinitely_precise():
    assert judge(Question([0.28] * 3, [0.29] * 3), 0.05, 0.014).verdict == "inconclusive"
    assert judge(Question([0.28] * 3, [0.35] * 3), 0.05, 0.014).verdict == "slower"
