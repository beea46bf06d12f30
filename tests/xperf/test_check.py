# SPDX-License-Identifier: GPL-2.0
"""xperf check passes on a sound instrument, and each of its checks can fail."""

import json
from pathlib import Path

import pytest
from tests.report.rendered import rendered

from xperf_lab import results
from xperf_lab.kernel import KernelSpec, build
from xperf_lab.vm import XPERF, BootSpec, run_guest

NAMES = ["order", "rate", "read", "u2k", "handler", "k2u", "round-trip"]
ON_SILICON = ["waits", "first", "inner", "net"]
NAMES += ON_SILICON
# Long crossings make for few of them in a trial's simulated time.
# An unarmed crossing lasts as long as an armed one, unless arming adds the copy and the stamps.
PATCHED = {"SIM_STATUS": 0, "SIM_GAP": 5000, "SIM_ARMED_NS": 52}


def with_verdict(verdict, checks):
    assert [check["check"] for check in checks] == NAMES
    return [check["check"] for check in checks if check["verdict"] == verdict]


def check(program, status, **env):
    done = program("check", "--json", status=status, env=env)
    return json.loads(done.stdout)["checks"], done.stderr


@pytest.mark.parametrize(
    "machine",
    [{}, {"SIM_HZ": 25e6}, {"SIM_NOISE": 0.5, "SIM_INTERRUPTS": 0.01}, {"SIM_JIFFY_NS": 4e6}],
    ids=["plain", "coarse", "noisy", "jiffies"],
)
def test_a_sound_instrument_passes(sim, machine):
    checks, _ = check(sim, 0, **PATCHED | machine)
    assert with_verdict("passed", checks) == NAMES
    ticks = machine.get("SIM_HZ", 1e9) / 1e9 * 511 * 1.1
    assert [c["value"] for c in checks[3:6]] == pytest.approx([ticks] * 3, rel=0.02)


@pytest.mark.parametrize(
    ("fault", "failed", "said"),
    [
        ({"SIM_SPOIL": "early-stamp"}, "order", "out of order"),
        ({"SIM_KERNEL_HZ": 1.02e9}, "rate", "1000.000 and 1020.000 MHz"),
        ({"SIM_READ_NS": 900}, "read", "over 300, it traps"),
        ({"SIM_MISPLACE": "first"}, "u2k", "to entry"),
        ({"SIM_MISPLACE": "handler_end"}, "handler", "to instrument"),
        ({"SIM_MISPLACE": "last"}, "k2u", "to exit"),
        ({"SIM_ARMED_NS": 200}, "round-trip", "unarmed"),
        ({"SIM_UNFENCED": "crossing"}, "waits", "land after u2k"),
        ({"SIM_UNFENCED": "first"}, "first", "uncovers 7."),
        ({"SIM_UNFENCED": "inner"}, "inner", "land after handler"),
    ],
)
def test_each_check_can_fail_alone(sim, fault, failed, said):
    checks, error = check(sim, 3, **PATCHED | fault)
    assert with_verdict("failed", checks) == [failed]
    assert f"the check '{failed}' failed" in error and said in error


def test_a_kernel_that_never_stamps_does_not_pass(sim):
    checks, error = check(sim, 3, **PATCHED, SIM_SPOIL="unstamped", SIM_SPOIL_EVERY=1)
    assert with_verdict("passed", checks) == ["rate", "read"]
    assert "only 0 are usable" in error


def test_what_cannot_be_checked_is_not_passed(sim):
    checks, error = check(sim, 3)
    assert with_verdict("passed", checks) == ["read"]
    assert "this kernel has no xperf stamps" in error

    done = sim("check", "--clock", "emulated", status=3, env=PATCHED)
    assert done.stdout.count("passed") == 1 and "ticks" not in done.stdout


def test_the_cycle_counter_needs_no_rate(sim):
    checks, _ = check(sim, 0, **PATCHED, SIM_COUNTER=3)
    assert with_verdict("skipped", checks) == ["rate", "first"]


def test_a_run_keeps_the_verdicts_and_every_report_shows_a_failure(sim):
    arguments, broken = ("--check", "-p", "syscall", "-n", 256), PATCHED | {"SIM_MISPLACE": "last"}
    run = sim.run(*arguments, env=broken)
    assert with_verdict("failed", run["checks"]) == ["k2u"]
    assert "the check 'k2u' failed" in sim(*arguments, env=broken).stdout
    assert "xperf check failed on k2u" in results.render(results.new([run]))
    for form in ("text", "markdown", "html"):
        assert "xperf check failed on k2u" in rendered([run], form, "title")


def in_guest(kernel, append=""):
    command = [XPERF, "check", "--clock", "exact", "--json"]
    (ran,) = run_guest(kernel, BootSpec(append, accel="exact"), [command]).results
    return ran.status, with_verdict("failed", json.loads(ran.stdout)["checks"])


@pytest.mark.boot
def test_a_kernel_that_has_the_rate_wrong_fails():
    kernel = build(KernelSpec(arch="x86_64"))
    assert in_guest(kernel, "tsc_early_khz=1100000 clocksource=refined-jiffies") == (3, ["rate"])


@pytest.mark.full
def test_a_broken_kernel_fails():
    patch = Path(__file__).with_name("broken-stamps-x86_64.patch")
    kernel = build(KernelSpec(arch="x86_64", patches=(patch,)))
    assert in_guest(kernel) == (3, ["order", "u2k", "handler", "round-trip"])
