# SPDX-License-Identifier: GPL-2.0
"""Recordings are judged by calls times mean, and only whole ones pass."""

import json
import random
from itertools import permutations

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tests.results.counted import listing, recording
from tests.results.schema import checked_comparison

from xperf_lab import results
from xperf_lab.compare import Amount, apply_gate, as_json, compare, render
from xperf_lab.errors import UsageError

UNITS = ["instructions", "ticks"]


def boots(seed, unit="instructions", change=dict, **keys):
    """One exact boot, or five timed ones with a little noise."""
    if unit == "instructions":
        return [recording(change(listing(seed)), **keys)]
    runs = []
    for number in range(5):
        noise = random.Random(seed * 5 + number).gauss(1, 0.001)
        rows = {name: [n * noise for n in calls] for name, calls in change(listing(0)).items()}
        fixed = {"entry": 60 * noise, "exit": 110 * noise, "user": 1e6 * noise}
        runs.append(recording(rows, unit=unit, at=seed + 1000 * number, **fixed | keys))
    return runs


def gate(base, new, limit="3%", only=(), **options):
    found = compare(results.new(base), results.new(new), only=only)
    return apply_gate(found, Amount.parse(limit), **options)


def test_no_pair_of_identical_boots_fails_or_is_called_exact():
    for base, new in permutations([boots(seed) for seed in range(6)], 2):
        assert gate(base, new, tails=True, either_way=True).outcome == "pass"
    found = compare(results.new(base), results.new(new))
    assert "exact" not in render(found)
    assert not any(row["exact"] for row in checked_comparison(json.dumps(as_json(found)))["rows"])


@pytest.mark.parametrize("unit", UNITS)
def test_the_control_passes(unit):
    assert gate(boots(1, unit), boots(2, unit)).outcome == "pass"


# Each of these leaves every median as it was.
REGRESSIONS = {
    "a few large calls": lambda rows, n: rows | {"sys:statx": rows["sys:statx"][8:] + [n] * 8},
    "more calls": lambda rows, n: rows | {"sys:getppid": [100] * (n // 200)},
    "a row of one call": lambda rows, n: rows | {"sys:execve": [rows["sys:execve"][0] + n]},
    "a new call": lambda rows, n: rows | {"sys:futex": [n] * 8},
    "more faults": lambda rows, n: rows | {"page-fault": [5000] * (130 + n // 2000)},
}


@pytest.mark.parametrize("name", REGRESSIONS)
@settings(max_examples=8)
@given(st.sampled_from(UNITS), st.integers(50_000, 500_000), st.sampled_from([(), ("*/total",)]))
def test_what_a_median_hides_fails(name, unit, size, only):
    new = boots(size, unit, lambda rows: REGRESSIONS[name](rows, size))
    assert gate(boots(1, unit), new, only=only).outcome == "fail"


FLAWS = [
    {"lost": 1},
    {"privileged": 1},
    {"unsupported": 1},
    {"status": 137},
    {"cut_short": "The program ran out of time."},
]


@settings(max_examples=25)
@given(st.sampled_from(UNITS), st.sampled_from(FLAWS), st.booleans(), st.booleans())
def test_a_recording_that_is_not_whole_never_passes(unit, flaw, in_base, net):
    sides = boots(1, unit, net=net), boots(2, unit, net=net)
    sides[0 if in_base else 1][-1]["recording"] |= flaw
    found = gate(*sides, only=["program/*"])
    assert found.outcome == "undecided" and found.doubts
    assert "warned: the recording" in render(compare(*map(results.new, sides)))


def test_a_vanished_row_does_not_pass_unless_it_is_luck():
    base = boots(1, change=lambda rows: rows | {"sys:read:slept": [900], "sys:futex": [90] * 50})
    assert {name.partition("/")[0] for name in gate(base, boots(2)).undecided} == {"sys:futex"}


def test_a_steady_row_is_held_to_one_instruction():
    new = boots(2, change=lambda rows: rows | {"sys:getppid": [101] * 100})
    failed = ["program/kernel", "sys:getppid/handler", "sys:getppid/total"]
    assert gate(boots(1), new, "0").failed == failed
    assert gate(boots(1), new, "1").outcome == "pass"


def test_a_little_more_in_many_rows_fails_the_whole_program():
    def grown(rows):
        return rows | {f"sys:call{n}": [20_000] for n in range(10)}

    assert gate(boots(1), boots(1, change=grown)).failed == ["program/kernel"]


def test_what_is_certain_in_the_rows_is_certain_in_the_program():
    assert "program/crossing" in gate(boots(1), boots(2, exit=111), "0.5%").failed


def test_how_often_threads_wait_is_luck_within_limits():
    base, lucky, worse = (
        boots(1, change=lambda rows, calls=calls: rows | {"sys:futex": [3000] * calls})
        for calls in (17, 21, 170)
    )
    assert (gate(base, lucky).outcome, gate(base, worse).outcome) == ("pass", "fail")


def test_a_running_process_must_be_recorded_equally_long():
    base, same, shorter = (boots(seed) for seed in range(3))
    for (run,), seconds in ((base, 10.01), (same, 10.02), (shorter, 5)):
        run["recording"] |= {"pid": 1, "seconds": seconds}
    assert gate(base, same).outcome == "pass"
    with pytest.raises(UsageError, match=r"for 5 s and for 10\.01 s"):
        gate(base, shorter)


def test_placed_thunks_are_a_change_only_against_none():
    off, on, moved = (boots(seed) for seed in range(3))
    for (run,), thunks in ((off, 0), (on, 9000), (moved, 12_000)):
        run["recording"]["apart"] = {"thunks": thunks}
    assert gate(off, on).failed == ["program/total: placed thunk"]
    assert gate(on, moved).outcome == "pass"


def test_a_slowdown_in_one_boot_of_ten_does_not_pass():
    base, new = ([boots(seed)[0] for seed in range(first, first + 10)] for first in (0, 10))
    assert gate(base, new).outcome == "pass"
    new[3:4] = boots(3, change=lambda rows: rows | {"sys:execve": [500_000]})
    assert gate(base, new).outcome != "pass"


def test_the_program_and_one_call_both_have_rows():
    found = compare(results.new(boots(1)), results.new(boots(1, entry=64, exit=116, user=2e6)))
    rows = {row.name: row for row in found.rows}
    spans = ("entry", "handler", "exit", "total")
    assert [rows[f"sys:getppid/{span}"].delta for span in spans] == [4, 0, 6, 10]
    assert rows["sys:getppid/total"].cost.delta == 1000
    calls = sum(map(len, listing(1).values()))
    deltas = [rows[f"program/{part}"].delta for part in ("kernel", "crossing", "user")]
    assert deltas == [0, 10 * calls, 1e6]


def test_a_raw_recording_makes_both_sides_raw_and_says_so():
    found = compare(results.new(boots(1, net=False)), results.new(boots(1)))
    assert not any(row.net or row.delta for row in found.rows)
    assert "sys:statx/total (raw)" in render(found) and found.only_new == ["program/user"]
