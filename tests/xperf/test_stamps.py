# SPDX-License-Identifier: GPL-2.0
"""What the program makes of a kernel's stamps, refusals and cache switch, in simulation."""

import errno
import signal

import pytest

READY = {"SIM_STATUS": 0}
SWITCH, SWITCH_BHB, PMCCNTR = 1, 2, 3
QUICK = ("-p", "syscall", "-n", 1024)


@pytest.mark.parametrize(
    ("flags", "parts"),
    [
        (0, {"entry.asm": 40, "exit.asm": 44}),
        (SWITCH, {"entry.pagetable": 29, "entry.asm": 11, "exit.asm": 13, "exit.pagetable": 31}),
        (
            SWITCH | SWITCH_BHB,
            {"entry.trampoline": 29, "entry.asm": 11, "exit.asm": 13, "exit.pagetable": 31},
        ),
    ],
)
def test_detail_has_only_the_parts_that_were_stamped(sim, truth, flags, parts):
    run = sim.run(*QUICK, "--detail", env=READY | {"SIM_FLAGS": flags})
    medians = {name: span["p50"] for name, span in run["probes"]["syscall"]["spans"].items()}
    assert medians == truth | parts | {"entry.c": 13, "exit.c": 6}


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        ("unstamped", "unstamped"),
        ("stale-record", "wrong-event"),
        ("other-event", "wrong-event"),
        ("other-cpu", "migrated"),
        ("migrated", "migrated"),
        ("scheduled", "scheduled"),
        ("early-stamp", "disordered"),
        ("late-detail", "disordered"),
        ("warp", "disordered"),
        ("no-detail", "incomplete"),
        ("error", "call-failed"),
    ],
)
def test_bad_samples_are_dropped_and_counted(sim, truth, spoil, reason):
    probe = sim.run(*QUICK, "--detail", env=READY | {"SIM_SPOIL": spoil})["probes"]["syscall"]
    assert (probe["samples"], probe["dropped"]) == (896, {reason: 128})
    assert probe["spans"]["total"]["max"] <= truth["total"] + 1


def test_a_counter_that_warps_is_caught_without_stamps_too(sim):
    run = sim.run(*QUICK, env={"SIM_SPOIL": "warp"})
    assert run["probes"]["syscall"]["dropped"] == {"disordered": 128}


def test_no_sample_at_all_is_a_failure_and_no_figure(sim, runs_of):
    done = sim(*QUICK, "--json", env={"SIM_SPOIL": "error", "SIM_SPOIL_EVERY": 1}, status=4)
    assert "every sample was dropped (call-failed): Permission denied" in done.stderr
    assert runs_of(done.stdout)[0]["probes"]["syscall"]["spans"] == {}


def test_stores_that_do_not_fault_are_not_timed_as_faults(sim):
    assert "fault-count" in sim("-p", "fault", "-n", 128, status=4).stderr


@pytest.mark.parametrize(
    ("env", "reason", "remedy"),
    [
        ({}, "no xperf stamps", "xperf-lab"),
        ({"SIM_STATUS": 1}, "without xperf=on", "add xperf=on"),
        ({"SIM_STATUS": 2}, "FRED", "fred=off"),
        ({"SIM_STATUS": 3}, "Xen PV", "PVH"),
        ({"SIM_STATUS": 4}, "SEV-ES", "without SEV-ES"),
        ({"SIM_STATUS": 5}, "TDX", "without TDX"),
        ({"SIM_STATUS": 6}, "32-bit", "64-bit"),
        ({"SIM_STATUS": 7}, "traps", "xperf=cycles"),
        ({"SIM_STATUS": 8}, "no counter", "notsc"),
        ({"SIM_STATUS": 99}, "status 99", "came with"),
        (READY | {"SIM_EARLIER_SERIES": 1}, "an earlier method", "rebuild the kernel"),
        ({"SIM_STATUS": 1, "SIM_EARLIER_SERIES": 1}, "an earlier method", "rebuild the kernel"),
        (READY | {"SIM_ARM_ERRNO": errno.EPERM}, "CAP_PERFMON", "setcap"),
    ],
)
def test_a_refusal_has_its_reason_and_remedy_and_leaves_the_total(sim, env, reason, remedy):
    run = sim.run(*QUICK, env=env)
    assert list(run["probes"]["syscall"]["spans"]) == ["total"]
    assert not run["stamps"]["available"]
    for text in (sim(*QUICK, env=env).stdout, sim("--split", env=env, status=3).stderr):
        assert reason in text
        assert remedy in text


@pytest.mark.parametrize("words", [["--probe", "irq-timer"], ["record", "--", "true"], ["check"]])
def test_what_needs_stamps_is_refused_on_an_earlier_series(sim, words):
    assert (
        "an earlier method" in sim(*words, env=READY | {"SIM_EARLIER_SERIES": 1}, status=3).stderr
    )


@pytest.mark.parametrize(
    ("files", "named"),
    [
        ({"/sys/kernel/security/lockdown": "none integrity [confidentiality]"}, True),
        ({"/sys/kernel/security/lockdown": "none [integrity] confidentiality"}, False),
        ({"/proc/cmdline": "quiet lockdown=confidentiality"}, True),
        ({}, False),
    ],
)
@pytest.mark.parametrize(
    ("words", "refusal"),
    [
        (["--split"], "SIM_ARM_ERRNO"),
        (["record", "--", "true"], "SIM_ARM_ERRNO"),
        (["caches-off", "--time", 1, "--", "true"], "SIM_CACHES_ERRNO"),
    ],
)
def test_lockdown_is_named_when_it_is_the_cause(sim, files, named, words, refusal):
    sim.write(files)
    said = sim(*words, env=READY | {refusal: errno.EPERM}, status=3).stderr
    assert ("lockdown" in said, "CAP_" in said) == (named, not named)


def test_no_split_leaves_the_stamps_unused(sim):
    run = sim.run(*QUICK, "--no-split", env=READY)
    assert list(run["probes"]["syscall"]["spans"]) == ["total"]
    assert (run["stamps"]["available"], run["stamps"]["used"]) == (True, False)


def test_the_counter_follows_the_kernel_and_cycles_get_no_nanoseconds(sim):
    run = sim.run(*QUICK, env=READY | {"SIM_COUNTER": PMCCNTR})
    assert (run["clock"]["unit"], run["clock"]["hz"]) == ("cycles", None)
    assert "ns" not in run["probes"]["syscall"]["spans"]["u2k"]


@pytest.mark.parametrize(
    ("counter", "env", "remedy"),
    [("cycles", {}, "xperf=cycles"), ("timer", {"SIM_COUNTER": PMCCNTR}, "xperf=on")],
)
def test_two_counters_are_never_mixed(sim, counter, env, remedy):
    assert remedy in sim("--split", "--counter", counter, env=READY | env, status=3).stderr


def test_a_run_with_the_caches_off_says_so(sim):
    run = sim.run(*QUICK, "--caches-off", 10, env=READY)
    assert run["settings"]["caches_off"]
    assert run["environment"]["dcache_off"]
    assert not run["partial"]


def test_a_run_ends_when_the_caches_come_back(sim, runs_of):
    args = ("-p", "syscall", "-n", 10**6, "--caches-off", 0.002, "--json")
    done = sim(*args, env=READY, status=4)
    (run,) = runs_of(done.stdout)
    assert "caches came back" in done.stderr
    assert run["partial"]
    assert 0 < run["probes"]["syscall"]["samples"] < 2e6 / 200


@pytest.mark.parametrize(
    ("error", "text"),
    [
        (errno.EINVAL, "xperf patches"),
        (errno.EOPNOTSUPP, "CONFIG_XPERF_CACHES_OFF"),
        (errno.EPERM, "CAP_SYS_ADMIN"),
        (errno.EBUSY, "another process"),
    ],
)
def test_a_command_does_not_run_if_the_caches_stay_on(sim, error, text):
    env = READY | {"SIM_CACHES_ERRNO": error}
    done = sim("caches-off", "--time", 1, "--", "echo", "ran", env=env, status=3)
    assert text in done.stderr
    assert not done.stdout


@pytest.mark.parametrize(
    ("command", "status", "text"),
    [
        (["echo", "--time"], 0, "--time\n"),
        (["sh", "-c", "exit 7"], 4, "status 7"),
        (["sh", "-c", "kill -PIPE $$"], 4, signal.strsignal(signal.SIGPIPE)),
        (["no-such-program"], 2, "cannot run 'no-such-program'"),
    ],
)
def test_the_command_decides_the_status(sim, command, status, text):
    done = sim("caches-off", "--time", 1, "--", *command, env=READY, status=status)
    assert text in done.stdout + done.stderr
