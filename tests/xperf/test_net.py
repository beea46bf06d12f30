# SPDX-License-Identifier: GPL-2.0
"""Net figures on a real clock, in simulation.

A read takes 7.3 ns, the two stamps around entry 9.3, and two inner stamps 10.
"""

import pytest

READY = {"SIM_STATUS": 0}
QUICK = ("-p", "syscall,trap,fault-null,open-close", "-n", 2048)
NETS = {"u2k": 9.7, "entry": 43.7, "handler": 1, "instrument": 0, "exit": 40, "k2u": 11.7}
TOTAL = sum(NETS.values())


def nets(probe):
    return {name: span.get("net") for name, span in probe["spans"].items()}


def test_each_span_loses_the_bracket_of_its_own_shape(sim):
    run = sim.run(*QUICK, env=READY)
    syscall = run["probes"]["syscall"]
    assert run["method"] == 3 and run["clock"]["empty_span"] == pytest.approx(10, abs=0.2)
    assert nets(syscall) == pytest.approx(NETS | {"total": TOTAL}, abs=0.3)
    assert syscall["brackets"] == pytest.approx(
        {"empty": 7.3, "read": 7.3, "entry": 9.3, "span": 10, "first": 7.3}, abs=0.1
    )


def test_a_probe_with_no_split_loses_a_first_stamp_for_each_crossing(sim, truth):
    both = sim.run(*QUICK, env=READY)["probes"]["open-close"]
    assert nets(both) == pytest.approx({"total": truth["total"] - 3 * 7.3}, abs=0.3)


def test_with_detail_each_stretch_loses_one(sim):
    probes = sim.run(*QUICK, "--detail", env=READY | {"SIM_FLAGS": 1})["probes"]
    for name, inner_stretches in (("syscall", 2), ("trap", 3)):
        found = nets(probes[name])
        expected = (53 - 9.3 - 10 * inner_stretches, 50 - 10 * 4)
        assert (found["entry"], found["exit"]) == pytest.approx(expected, abs=0.6)
        parts = [value for span, value in found.items() if span.startswith("entry.")]
        assert sum(parts) == pytest.approx(found["entry"], abs=0.01)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("machine", [{"SIM_NOISE": 0.6, "SIM_INTERRUPTS": 0.01}, {"SIM_HZ": 25e6}])
def test_noise_and_a_coarse_counter_leave_each_net_near_the_truth(sim, machine, seed):
    run = sim.run("-p", "syscall", "-n", 65536, env=READY | machine | {"SIM_SEED": seed})
    ns = 1e9 / run["clock"]["hz"]
    for name, expected in (NETS | {"total": TOTAL}).items():
        span = run["probes"]["syscall"]["spans"][name]
        assert abs(span["net"] * ns - expected) <= 2 * span["net_margin"] * ns + 0.1
        assert span["net_margin"] * ns < 2


def test_what_arming_adds_beyond_that_is_measured_and_printed(sim):
    plain, heavy = (sim.run(*QUICK, env=READY | {"SIM_ARMED_NS": n})["probes"] for n in (0, 140))
    error = heavy["syscall"]["net_error"]
    assert error - plain["syscall"]["net_error"] == pytest.approx(140, abs=1)
    assert heavy["syscall"]["net_bound"] == pytest.approx(error + 10 - 7.3, abs=0.5)
    assert "net_error" not in plain["fault-null"] and "net_bound" not in plain["fault-null"]
    text = sim(*QUICK, env=READY).stdout
    assert text.count("net total is good to") == 2 and "negative" not in text
    assert next(row for row in text.splitlines() if "estimate" in row).split()[1] == "net"


@pytest.mark.parametrize(("excess", "said"), [(2, "too short to tell"), (6, "do not trust")])
def test_a_negative_net_is_explained(sim, excess, said):
    text = sim("-p", "syscall", "-n", 2048, env=READY | {"SIM_BRACKET_NS": excess}).stdout
    (row,) = [row for row in text.splitlines() if "is negative" in row]
    assert "net handler" in row and said in row


def test_a_torn_sample_is_dropped_though_the_probe_may_sleep(sim):
    probe = sim.run(
        "-p", "syscall", "-n", 1024, "--with", "ptrace", env=READY | {"SIM_SPOIL": "torn"}
    )
    assert probe["probes"]["syscall"]["dropped"] == {"scheduled": 128}


@pytest.mark.parametrize(("words", "env"), [([], {}), (["--no-split"], READY)])
def test_without_a_split_there_is_none(sim, words, env):
    assert nets(sim.run("-p", "syscall", *words, env=env)["probes"]["syscall"]) == {"total": None}
