# SPDX-License-Identifier: GPL-2.0
"""Rare paths are seen and named, and the luck of a boot is no change."""

import json
import random
from itertools import permutations

import pytest
from hypothesis import given
from hypothesis import strategies as st
from tests.report.rendered import rendered
from tests.results.counted import USUAL, counted, path
from tests.results.schema import checked_comparison

from xperf_lab import results
from xperf_lab.compare import Amount, apply_gate, as_json, compare, render
from xperf_lab.compare.effect import changed_nothing
from xperf_lab.errors import UsageError
from xperf_lab.results.costly import RETURN


def against(base, new):
    return compare(results.new([base]), results.new([new]))


def gate(base, new, limit="0", **options):
    return apply_gate(against(base, new), Amount.parse(limit), **options)


def refill(count, usual=USUAL, name="chacha_permute"):
    return path(count, usual, "entry", **{name: 2500, "get_random_u16": 278})


def lucky(seed, usual=USUAL, *planted):
    """A boot with a batch's refill, a path taken by chance, and some that are taken once."""
    luck = random.Random(seed)
    by_chance = sum(luck.random() < 0.03 for _ in range(1024))
    once = [path(1, usual, rcu_core=luck.randint(1, 5000)) for _ in range(luck.randint(0, 3))]
    slow = refill(luck.choice([21, 22]), usual), path(by_chance, usual, schedule=900)
    return counted(*slow, *once, *planted, usual=usual, thunks=luck.randint(3, 7))


def test_no_pair_of_identical_boots_differs():
    boots = [lucky(seed) for seed in range(11)]
    for base, new in permutations(boots, 2):
        assert gate(base, new, tails=True, either_way=True).outcome == "pass"
    assert changed_nothing(boots[:1], boots[1:2])


@given(st.integers(0, 999), st.integers(1, 50), st.sampled_from(list(USUAL)))
def test_luck_neither_hides_nor_inflates_a_change_of_every_path(seed, grown, span):
    base, new = lucky(seed), lucky(seed + 1, USUAL | {span: USUAL[span] + grown})
    assert against(base, new).rows[-1].mean.beyond_chance == grown
    assert gate(base, new, str(grown), tails=True).outcome == "pass"
    assert gate(base, new, str(grown - 1)).outcome == "fail"


@given(st.integers(0, 999))
def test_a_planted_path_is_gated_and_named_among_larger_ones(seed):
    base, new = lucky(seed), lucky(seed + 1, USUAL, path(16, planted=200))
    # A path that is taken once may happen to be as long, and then counts as a variant.
    assert against(base, new).rows[-1].mean.beyond_chance == pytest.approx(200 / 64, abs=0.25)
    assert gate(base, new, "2").failed == ["syscall/handler", "syscall/total"]
    assert "slow path in planted" in gate(base, new, "5%").explain()
    assert "syscall: slow path in planted" in gate(base, new, "5%", tails=True).failed
    assert gate(new, base, tails=True).outcome == "pass"


def test_every_view_names_it():
    base, new = counted(variant="base"), counted(path(16, planted=200), variant="new")
    lines = [" ".join(line.split()) for line in render(against(base, new)).splitlines()]
    assert "syscall not seen 1 in 64, +200 new planted +200" in lines
    assert "mean of all paths 270 273.1 +3.12 +1.16% beyond chance slower" in lines
    (found,) = checked_comparison(json.dumps(as_json(against(base, new))))["slow_paths"]
    assert (found["new"]["count"], found["new"]["functions"]) == (16, {"planted": 200})
    assert "slow path: 1 in 64 takes +200: planted +200" in results.render(results.new([new]))
    assert "| syscall | 1 in 64 | +200 | planted +200 |" in rendered([new], "markdown")
    page = rendered([base, new], "markdown")
    assert "| syscall/total, mean | instructions | 270 | +1.16% |" in page
    assert "Slow path, 1 in 64 (new): planted +200." in page
    assert not changed_nothing([base], [new])


def test_too_few_samples_leave_it_undecided():
    base, new = counted(crossings=256), counted(path(4, planted=200), crossings=256)
    assert gate(base, new).outcome == gate(base, new, "5%", tails=True).outcome == "undecided"
    assert "More --samples" in render(against(base, new))


def test_a_slow_path_of_many_lengths_is_seen():
    loop = [path(1, walk=200 + turns) for turns in range(16)]
    assert gate(counted(), counted(*loop), "2").outcome == "fail"


@pytest.mark.parametrize(
    ("new", "what"),
    [
        (refill(22, name="chacha_permute_v2"), []),
        (refill(90), ["more often"]),
        (path(21, chacha_permute=5000), ["longer"]),
        (refill(0), ["gone"]),
    ],
)
def test_what_became_of_a_slow_path(new, what):
    found = against(counted(refill(21)), counted(new))
    assert [one.what for one in found.slow_paths] == what
    worse = what in (["more often"], ["longer"])
    assert (apply_gate(found, Amount.parse("3%"), tails=True).outcome == "fail") == worse


def test_a_longer_path_is_blamed_on_what_grew():
    base, new = counted(path(32, lru_add=4000)), counted(path(32, lru_add=4000, thunk=60))
    assert [one.where for one in against(base, new).slow_paths] == ["thunk +60"]


def test_two_paths_that_take_turns_are_no_change():
    base, new = counted(path(511, other=40)), counted(path(513, other=40))
    assert gate(base, new, tails=True, either_way=True).outcome == "pass"
    assert gate(base, counted(path(900, other=40))).outcome == "fail"


def test_the_variants_of_a_slow_path_may_trade_places():
    base, new = (counted(path(n, lru_add=4893), path(32 - n, lru_add=4903)) for n in (1, 20))
    assert gate(base, new, tails=True, either_way=True).outcome == "pass"


def test_a_path_that_comes_in_bursts_is_luck():
    """These are the counts of mmap's new slabs in two identical boots."""
    usual = USUAL | {"handler": 3565}
    base, new = (counted(path(n, usual, allocate_slab=954), usual=usual) for n in (24, 64))
    assert gate(base, new, tails=True, either_way=True).outcome == "pass"


def test_a_batch_of_half_the_size_is_suspect_in_one_boot_and_sure_in_three():
    base, new = ([counted(refill(n + phase)) for phase in (0, 1, 0)] for n in (32, 64))
    assert gate(base[0], new[0], "3%").outcome == "undecided"
    found = compare(results.new(base), results.new(new))
    assert apply_gate(found, Amount.parse("3%")).failed == ["syscall/entry", "syscall/total"]


def test_three_boots_that_agree_by_luck_are_no_change():
    base, new = ([counted(refill(count)) for _ in range(3)] for count in (21, 22))
    found = compare(results.new(base), results.new(new))
    assert apply_gate(found, Amount.parse("0")).outcome == "pass"


def test_placed_thunks_are_a_change_only_against_none():
    assert gate(counted(thunks=0), counted(thunks=5), "50%").failed == [
        "syscall/total: placed thunk"
    ]
    assert gate(counted(thunks=5), counted(thunks=0), either_way=True).outcome == "fail"
    assert gate(counted(thunks=3), counted(thunks=9), either_way=True).outcome == "pass"
    assert "5 in placed thunks" in results.render(results.new([counted(thunks=5)]))


def test_a_costly_instruction_that_only_lies_in_another_span_is_no_change():
    image, stamped = counted(), counted(usual=USUAL | {"exit": 109})
    probe = stamped["probes"]["syscall"]
    probe["spans"] |= {"u2k": {"estimate": 8, "net": 0}, "k2u": {"estimate": 4, "net": 1}}
    for one, span in ((image, "exit"), (stamped, "k2u")):
        one["probes"]["syscall"]["costly"] |= {name: {RETURN: 1} for name in (span, "total")}
    assert [one.delta for one in against(stamped, image).costly] == [0]


def test_a_damaged_path_is_refused():
    one = counted()
    one["probes"]["syscall"]["paths"][0]["count"] = "many"
    with pytest.raises(UsageError, match=r"paths\[0\].count must be a whole number"):
        results.parse(results.dumps(results.new([one])), "file")


@pytest.mark.parametrize("damage", [{"count": 0}, {"count": -3}, {"spans": {"entry": 1}}])
def test_a_path_needs_crossings_and_a_total(damage):
    one = counted()
    one["probes"]["syscall"]["paths"][0] |= damage
    with pytest.raises(UsageError, match="syscall has a path without"):
        results.parse(results.dumps(results.new([one])), "file")


def with_point(**point):
    one = counted()
    one["probes"]["syscall"]["points"] = {"mine": point}
    return one


def test_points_are_shown_compared_and_gated():
    base, new = (with_point(status="once", once=9, estimate=n + 9, net=n) for n in (40, 47))
    assert ["mine", "-", "40", "49"] in map(
        str.split, results.render(results.new([base])).splitlines()
    )
    assert "| syscall/point:mine | instructions | 40 |" in rendered([base], "markdown")
    assert gate(base, new, tails=True).failed == ["syscall/point:mine"]
    assert gate(base, base, tails=True).outcome == "pass"


@pytest.mark.parametrize("status", ["missed", "repeated"])
def test_a_point_that_was_not_passed_once_has_no_figure(status):
    base = with_point(status="once", once=9, estimate=49, net=40)
    new = with_point(status=status, once=1, **{status: 8})
    for text in results.render(results.new([new])), rendered([new]), render(against(base, new)):
        assert f"{status} in 8 of 9 samples" in text
    assert gate(base, new).undecided == ["syscall/point:mine"]
