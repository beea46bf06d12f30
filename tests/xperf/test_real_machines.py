# SPDX-License-Identifier: GPL-2.0
"""What hypervisors and silicon do to the figures, and an emulator does not: simulated."""

import pytest

from xperf_lab import compare, results
from xperf_lab.errors import UsageError

PATCHED = {"SIM_STATUS": 0}
QUICK = ("--probe", "syscall", "--samples", 512)


@pytest.mark.parametrize(
    "command", [("--caches-off", 60, *QUICK), ("caches-off", "--time", 60, "--", "true")]
)
def test_caches_that_stay_on_are_refused(sim, command):
    sim(*command, env=PATCHED)
    done = sim(*command, status=3, env=PATCHED | {"SIM_GUEST": 1})
    assert "the caches are still on" in done.stderr and "1.0 times" in done.stderr
    assert done.stdout == ""


@pytest.mark.parametrize("seed", range(1, 6))
def test_the_rate_is_right_on_a_clock_that_steps_by_jiffies(sim, seed):
    run = sim.run(*QUICK, env={"SIM_JIFFY_NS": 4e6, "SIM_HZ": 2.6e9 + seed * 1e6})
    assert run["clock"]["hz"] == pytest.approx(2.6e9 + seed * 1e6, rel=1e-3)


def test_a_probe_that_times_the_hypervisor_says_so(sim):
    arguments = ("--probe", "trap,trap-null,fault-null,syscall", "--samples", 256)
    guest = PATCHED | {"SIM_GUEST": 1}
    run = sim.run(*arguments, env=guest)
    assert [name for name in run["probes"] if "warning" in run["probes"][name]] == [
        "trap",
        "trap-null",
    ]
    assert "Warning: trap times the hypervisor" in sim(*arguments, env=guest).stdout
    assert "warning: trap-null times the hypervisor" in results.render(results.new([run]))
    assert "hypervisor" not in sim(*arguments, env=PATCHED).stdout


def test_an_interrupt_in_a_guest_is_said_to_time_the_hypervisor(sim):
    def warning(env):
        done = sim.run("--probe", "irq-timer", "--samples", 256, env=env)
        return done["probes"]["irq-timer"].get("warning")

    assert "times the hypervisor in u2k" in warning(PATCHED | {"SIM_GUEST": 1})
    assert warning(PATCHED) is None


def test_a_cycle_counter_that_traps_is_refused(sim):
    cycles = PATCHED | {"SIM_COUNTER": 3}
    assert sim.run(*QUICK, env=cycles)["clock"]["unit"] == "cycles"
    assert "so it traps" in sim(*QUICK, status=3, env=cycles | {"SIM_READ_NS": 900}).stderr


def test_each_span_is_corrected_by_a_bracket_of_its_own_shape(sim):
    run = sim.run("--probe", "syscall", "--samples", 8192, env=PATCHED)
    spans = run["probes"]["syscall"]["spans"]
    taken = {name: span["estimate"] - span["corrected"] for name, span in spans.items()}
    outer, inner = dict.fromkeys(("u2k", "entry", "k2u", "total"), 7.3), dict.fromkeys(taken, 11.3)
    assert taken == pytest.approx(inner | outer, abs=0.2)


def test_a_stored_split_of_another_method_does_not_compare(sim):
    new = sim.run(*QUICK, env=PATCHED)
    with pytest.raises(UsageError, match=rf"measuring methods .*: 1 and {new['method']}"):
        compare.compare(results.new([new | {"method": 1}]), results.new([new]))


def test_a_stored_round_trip_without_stamps_still_compares(sim):
    new = sim.run(*QUICK)
    comparison = compare.compare(results.new([new | {"method": 1}]), results.new([new]))
    assert [(fact.name, fact.values) for fact in comparison.differences] == [
        ("method", [["1"], [str(new["method"])]])
    ]


def test_one_that_paid_for_untimed_calls_does_not(sim):
    new = sim.run(*QUICK)
    new["probes"] = {"open": new["probes"]["syscall"]}
    with pytest.raises(UsageError, match="cannot mix measuring methods"):
        compare.compare(results.new([new | {"method": 2}]), results.new([new]))


def test_a_result_says_that_the_cpus_fred_was_not_used(sim):
    def rendered(**env):
        return results.render(results.new([sim.run(*QUICK, env=env)]))

    assert "FRED" not in rendered()
    assert "for the IDT, though this CPU has FRED" in rendered(SIM_FRED=1)
    assert "FRED" not in rendered(SIM_FRED=1, SIM_FRED_ON=1)
