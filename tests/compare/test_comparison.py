# SPDX-License-Identifier: GPL-2.0
"""What counts as a replicate, what is paired, and what may not be compared."""

import random

import pytest
from tests.results.synthetic import metrics, run, side

from xperf_lab import results
from xperf_lab.compare import compare, options, render
from xperf_lab.errors import UsageError

STEADY = [1000.5, 1003.5, 997.5, 1001.5, 998.5]
DEARER = [value + 100.25 for value in reversed(STEADY)]


def row(base, new):
    (found,) = compare(base, new).rows
    return found


def test_runs_of_one_shared_boot_are_replicates():
    found = row(side(STEADY), side(DEARER))
    assert (found.verdict, found.replicate, found.replicates) == ("slower", "run", (5, 5))
    assert found.delta == pytest.approx(100.25)


def test_many_runs_of_one_boot_a_side_are_one_replicate():
    comparison = compare(side(STEADY, boot="a"), side(DEARER, boot="b"))
    (found,) = comparison.rows
    assert (found.verdict, found.replicates, found.ci95) == ("inconclusive", (1, 1), None)
    assert "At least 3 boots a side" in " ".join(render(comparison).split())


def test_two_boots_give_no_verdict_but_say_what_it_would_take():
    found = row(side([1000, 1040], boot=None), side([1200, 1250], boot=None))
    assert (found.verdict, found.ci95) == ("inconclusive", None)
    assert found.needed > 3
    assert found.detectable > found.delta / 2


def test_same_takes_evidence():
    assert row(side(STEADY), side(STEADY[::-1])).verdict == "same"
    assert row(side([800, 1000, 1200]), side([1190, 1000, 810])).verdict == "inconclusive"


def drifting(order, **keys):
    """A machine that slows by 3% a round, and a new side that is 1% dearer."""
    rng = random.Random(0)
    sides = {"A": [], "B": []}
    for at, name in enumerate(order):
        value = (1000 + at // 2 * 30) * (1.01 if name == "B" else 1) + rng.gauss(0, 1)
        sides[name].append(run(value, at=at / 10, **keys))
    return results.new(sides["A"]), results.new(sides["B"])


@pytest.mark.parametrize("order", ["AB" * 6, "ABBA" * 3, "BAABABBABAAB", "AB" * 6 + "A"])
@pytest.mark.parametrize("boot", ["shared", None])
def test_interleaving_is_found_from_start_times(order, boot):
    found = row(*drifting(order, boot=boot))
    assert (found.paired, found.replicates, found.verdict) == (True, (6, 6), "slower")
    assert found.percent == pytest.approx(1, abs=0.2)


def test_rounds_pair_runs_that_have_no_times():
    base, new = drifting("AB" * 6)
    for result in (base, new):
        for number, one in enumerate(result["runs"]):
            one.update(round=number, started=None)
    new["runs"].reverse()
    assert row(base, new).verdict == "slower"


def test_one_campaign_after_another_is_not_paired_by_its_rounds():
    base, new = drifting("A" * 6 + "B" * 6)
    for number, pair in enumerate(zip(base["runs"], new["runs"], strict=True)):
        for one in pair:
            one["round"] = number
    comparison = compare(base, new)
    assert not comparison.rows[0].paired
    assert "not interleaved" in " ".join(comparison.notes)


def test_a_copied_run_is_not_a_replicate():
    found = row(side([1000.5] * 5, at=1), side([1100.5] * 5, at=2))
    assert (found.replicates, found.verdict) == ((1, 1), "inconclusive")


def test_a_table_of_many_rows_rarely_raises_any_false_alarm():
    rng = random.Random(3)

    def noise():
        return side([{f"s{n}": rng.gauss(100, 5) for n in range(12)} for _ in range(5)])

    tables = (compare(noise(), noise()).rows for _ in range(300))
    alarms = sum(any(r.verdict in ("slower", "faster") for r in rows) for rows in tables)
    assert alarms <= 0.05 * 300


def test_one_instruction_in_one_run_is_a_verdict():
    base = side([{"total": 5000, "entry": 40, "exit": 30}], unit="instructions")
    new = side([{"total": 5001, "entry": 41, "exit": 30}], unit="instructions")
    assert [(r.name, r.delta, r.ci95, r.verdict) for r in compare(base, new).rows] == [
        ("syscall/entry", 1, (1, 1), "slower"),
        ("syscall/exit", 0, (0, 0), "same"),
        ("syscall/total", 1, (1, 1), "slower"),
    ]


def test_counts_that_vary_between_boots_are_not_called_exact():
    base = side([100, 104], unit="instructions", boot=None)
    assert row(base, side([103], unit="instructions")).verdict == "same"
    found = row(base, side([110], unit="instructions"))
    assert (found.exact, found.ci95, found.verdict) == (False, (6, 10), "slower")


def test_an_emulated_clock_gets_no_verdict():
    assert (
        row(side(STEADY, unit="emulated"), side(DEARER, unit="emulated")).verdict == "inconclusive"
    )


def test_a_tail_that_grows_alone_is_shown():
    new = side(STEADY[::-1])
    for one in new["runs"]:
        one["probes"]["syscall"]["spans"]["total"]["p99"] *= 2.5
    comparison = compare(side(STEADY), new)
    assert comparison.rows[0].verdict == "same"
    assert "+150.00% slower" in render(comparison)


def test_less_throughput_is_slower():
    base, new = (
        results.new(metrics({"m": value}, "lps", "higher") for value in values)
        for values in (DEARER, STEADY)
    )
    found = row(base, new)
    assert (found.verdict, round(found.percent, 1)) == ("slower", -9.1)


@pytest.mark.parametrize(
    ("new", "cause"),
    [
        (side([1], unit="instructions"), "units between the two sides: ticks and instructions"),
        (side([1], method=4), "methods between the two sides: 1 and 4"),
        (results.new([run(1), run(1, unit="cycles")]), "units among the runs of one side"),
        (side([1], probe="fault"), "nothing to compare"),
    ],
)
def test_unlike_things_are_refused(new, cause):
    with pytest.raises(UsageError, match=cause):
        compare(side([1]), new)


def test_a_workload_in_an_emulator_is_not_compared_with_a_real_one():
    guest = metrics({"m": 1}, clock={"unit": "instructions"})
    with pytest.raises(UsageError, match="us and emulated us"):
        compare(results.new([metrics({"m": 1})]), results.new([guest]))


def test_ticks_of_different_lengths_become_nanoseconds():
    found = row(side([1000]), side([50], clock={"unit": "ticks", "hz": 1e8}))
    assert (found.unit, found.base, found.new) == ("ns", 500, 500)


def test_the_environments_differences_stand_above_the_table():
    def setup(state, options, load, hz):
        host = {"cmdline": f"pti={state}", "vulnerabilities": {"meltdown": state, "mds": "same"}}
        clock = {"unit": "ticks", "source": "tsc", "hz": hz}
        return side(
            [1],
            boot=None,
            host=host,
            build={"options": options},
            environment={"load": load},
            clock=clock,
        )

    base = setup("off", {"CONFIG_SMP": "y", "CONFIG_A": "n"}, 0.1, 2.44449e9)
    comparison = compare(base, setup("on", {"CONFIG_SMP": "y", "CONFIG_B": "y"}, 0.2, 2.44451e9))
    assert {fact.name: fact.values for fact in comparison.differences} == {
        "cmdline": [["pti=off"], ["pti=on"]],
        "vulnerabilities.meltdown": [["off"], ["on"]],
        "CONFIG_B": [["n"], ["y"]],
    }
    assert render(comparison).index("pti=on") < render(comparison).index("syscall/total")


@pytest.mark.parametrize(
    ("lines", "brief"),
    [
        (("ro quiet", "ro pti=on quiet"), ["...", "... pti=on"]),
        (("pti=on pti=off", "pti=off pti=on"), ["pti=on pti=off", "pti=off pti=on"]),
    ],
)
def test_shared_boot_options_are_elided_unless_that_hides_the_difference(lines, brief):
    (fact,) = compare(*(side([1], host={"cmdline": line}) for line in lines)).differences
    assert fact.brief() == brief


def test_options_that_shape_the_path_come_first_and_a_rename_is_no_change():
    noise = {f"CONFIG_CC_HAS_{n}": "y" for n in range(30)} | {"CONFIG_NET": "y"}
    old = noise | {"CONFIG_RETPOLINE": "y", "CONFIG_SLOB": "y", "CONFIG_BASE_FULL": "y"}
    new = {"CONFIG_MITIGATION_RETPOLINE": "y", "CONFIG_MITIGATION_SLS": "y"}
    new |= {"CONFIG_BASE_SMALL": "y"}
    found = compare(*(side([1], build={"options": config}) for config in (old, new)))
    first = ["CONFIG_MITIGATION_SLS", "CONFIG_SLOB", "CONFIG_NET", "CONFIG_BASE_SMALL"]
    assert [fact.name for fact in found.differences[:4]] == first
    assert "RETPOLINE" not in render(found)
    changes = options.changed(old, new)
    assert [one.name for one in changes[:4]] == first
    assert (changes[3].formerly, changes[3].base, changes[3].new) == ("CONFIG_BASE_FULL", "n", "y")
