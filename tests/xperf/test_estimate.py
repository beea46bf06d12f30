# SPDX-License-Identifier: GPL-2.0
"""The whole program against a simulated counter whose truth is known."""

import re
import statistics

import pytest

COUNTERS = {
    "fine": {"SIM_HZ": 3e9, "SIM_STEP": 1},
    "even": {"SIM_HZ": 3e9, "SIM_STEP": 2},
    "24.5 ticks": {"SIM_HZ": 2.445e9, "SIM_STEP": 24.5},
    "40 ticks": {"SIM_HZ": 1e9, "SIM_STEP": 40},
    "25 MHz": {"SIM_HZ": 25e6, "SIM_STEP": 1},
    "1 MHz": {"SIM_HZ": 1e6, "SIM_STEP": 1},
}
SLOW = COUNTERS["25 MHz"]


def measure(sim, *args, samples=100_000, **env):
    run = sim.run("-p", "syscall", "-n", samples, *args, env={"SIM_STATUS": 0} | env)
    return run["clock"], run["probes"]["syscall"]["spans"]


@pytest.mark.parametrize("counter", COUNTERS.values(), ids=COUNTERS)
def test_clock_and_every_span_are_found_far_below_one_step(sim, truth, counter):
    clock, spans = measure(sim, **counter)
    step_ns = 1e9 * counter["SIM_STEP"] / counter["SIM_HZ"]
    tolerance = max(0.08 * step_ns if step_ns < 15 else 0.025 * step_ns, 0.05)

    assert clock["unit"] == "ticks"
    assert clock["hz"] == pytest.approx(counter["SIM_HZ"], rel=2e-4)
    assert clock["step"] == pytest.approx(counter["SIM_STEP"], rel=0.01)
    assert 1e9 * clock["bracket"] / clock["hz"] == pytest.approx(7.3, abs=tolerance)
    assert {name: s["ns"] for name, s in spans.items()} == pytest.approx(truth, abs=tolerance)


def test_without_dither_a_loop_in_step_with_the_counter_is_biased(sim, truth):
    """The control for the test above: crossing and gap last exactly five steps."""
    _, spans = measure(sim, **SLOW, SIM_GAP=200 - truth["total"], SIM_NO_DITHER=1)
    assert abs(spans["total"]["ns"] - truth["total"]) > 10


def test_no_bias_is_left_and_the_interval_covers_the_truth(sim, truth):
    totals = [measure(sim, samples=30_000, **SLOW, SIM_SEED=seed)[1]["total"] for seed in range(40)]
    ticks = truth["total"] / 40
    assert statistics.mean(t["estimate"] for t in totals) == pytest.approx(ticks, abs=0.004)
    assert sum(t["ci95"][0] <= ticks <= t["ci95"][1] for t in totals) >= 34


@pytest.mark.parametrize("counter", ["24.5 ticks", "25 MHz"])
def test_noise_and_interrupts_move_the_mean_but_not_the_estimate(sim, truth, counter):
    clock, spans = measure(sim, **COUNTERS[counter], SIM_NOISE=0.7, SIM_INTERRUPTS=0.002)
    assert spans["total"]["ns"] == pytest.approx(truth["total"], abs=1)
    assert 1e9 * spans["total"]["mean"] / clock["hz"] > 1.4 * truth["total"]


@pytest.mark.parametrize("counter", ["24.5 ticks", "25 MHz"])
@pytest.mark.parametrize(("noise", "slowness"), [(0.7, 1), (1, 1.5)])
def test_the_pace_is_that_of_the_spells_that_the_estimate_comes_from(
    sim, truth, counter, noise, slowness
):
    env = COUNTERS[counter] | {"SIM_NOISE": noise, "SIM_INTERRUPTS": 0.002}
    run = sim.run("-p", "syscall", "-n", 100_000, env=env)
    probe = run["probes"]["syscall"]
    assert probe["spans"]["total"]["ns"] == pytest.approx(slowness * truth["total"], rel=0.01)
    assert 1e9 * probe["pace"] / run["clock"]["hz"] == pytest.approx(slowness * 212.7, rel=0.02)


def test_a_pace_that_was_not_taken_is_absent(sim):
    assert "pace" not in sim.run("-p", "syscall", "-n", 3)["probes"]["syscall"]
    assert "pace" not in sim.run("-p", "syscall", "--clock", "emulated")["probes"]["syscall"]


def test_a_cost_that_one_crossing_in_ten_pays_counts_and_shows_as_a_second_mode(sim, truth):
    env = {"SIM_SLOW_SHARE": 0.1, "SIM_SLOW_NS": 100}
    estimates = [measure(sim, samples=20_000, **env, SIM_SEED=s)[1]["total"] for s in range(8)]
    assert statistics.mean(e["ns"] for e in estimates) == pytest.approx(
        truth["total"] + 10, abs=1.5
    )

    chart = sim("-p", "syscall", "-n", 20_000, "--histogram", env=env).stdout
    rows = re.findall(r"(\d+) to (\d+) +([\d.]+)% \|(#*)", chart)
    modes = [(int(low), int(high), float(share)) for low, high, share, bar in rows if bar]
    assert [round(share, -1) for _, _, share in modes] == [90, 10]
    assert modes[1][0] <= truth["total"] + 100 <= modes[1][1]


def test_estimates_and_means_add_up(sim):
    clock, spans = measure(sim, **SLOW, SIM_NOISE=0.5, SIM_INTERRUPTS=0.01)
    total = spans.pop("total")
    for key in ("estimate", "mean"):
        assert sum(span[key] for span in spans.values()) == pytest.approx(total[key], abs=1e-3)
    assert total["corrected"] == pytest.approx(total["estimate"] - clock["bracket"], abs=1e-3)


@pytest.mark.parametrize("samples", [1, 2, 3, 127, 129])
def test_a_few_samples_give_a_figure_and_no_made_up_interval(sim, truth, samples):
    _, spans = measure(sim, samples=samples)
    assert spans["total"]["estimate"] == pytest.approx(truth["total"], abs=1)
    assert sum(count for _, count in spans["total"]["histogram"]) == samples
    assert "ci95" not in spans["total"]


def test_probes_are_interleaved_so_that_noise_meets_them_alike(sim):
    run = sim.run("-p", "syscall,syscall-null", "-t", 0.02, env={"SIM_NOISE": 0.5})
    first, second = (probe["spans"]["total"] for probe in run["probes"].values())
    assert first["mean"] == pytest.approx(second["mean"], rel=0.02)


def test_bounds_hold_one_direction_and_one_reading_of_the_clock(sim):
    assert "bounds" not in sim.run("-p", "syscall", "-n", 128)
    sim.write({"/sys/devices/system/clocksource/clocksource0/current_clocksource": "tsc"})
    bounds = sim.run("-p", "syscall", "-n", 4096, env={"SIM_HZ": 2e9, "SIM_SCALE": 2})["bounds"]
    assert (bounds["in"]["ns"], bounds["out"]["ns"]) == pytest.approx((230, 250), abs=0.5)


@pytest.mark.parametrize(("round_trip", "kept"), [(220, []), (240, ["in"]), (260, ["in", "out"])])
def test_a_bound_that_is_no_less_than_a_round_trip_is_left_out(sim, truth, round_trip, kept):
    sim.write({"/sys/devices/system/clocksource/clocksource0/current_clocksource": "tsc"})
    env = {"SIM_SCALE": (round_trip + 7.3) / truth["total"]}
    assert list(sim.run("-p", "syscall", "-n", 1024, env=env).get("bounds", [])) == kept
    assert sim("-p", "syscall", "-n", 1024, env=env).stdout.count(", at most") == len(kept)


def test_the_column_ns_converts_the_figure_to_quote(sim):
    table = sim("-p", "syscall", "-n", 1024, "--working-set", "8K", env={"SIM_HZ": 2e9}).stdout
    rows = {words[0]: words for line in table.splitlines() if (words := line.split())}
    total, refill = (dict(zip(rows["ticks"], rows[n], strict=True)) for n in ("total", "refill"))
    assert float(total["ns"]) == pytest.approx(float(total["corrected"]) / 2, abs=0.1)
    assert float(refill["ns"]) == pytest.approx(float(refill["estimate"]) / 2, abs=0.1)


def test_a_clock_that_does_not_count_instructions_is_refused(sim):
    assert "-icount" in sim("--clock", "exact", env=SLOW, status=3).stderr


def test_a_counter_that_stands_still_is_refused(sim):
    assert "stands still" in sim("-p", "syscall", env={"SIM_STEP": 1e12}, status=3).stderr
