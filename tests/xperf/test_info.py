# SPDX-License-Identifier: GPL-2.0
"""Findings, on made-up /proc and /sys trees."""

import errno
import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

CPU = "/sys/devices/system/cpu"
CLOCKSOURCE = "/sys/devices/system/clocksource/clocksource0/current_clocksource"
DCACHE_OFF, PCID = 4, 16


def finding(sim, cpu, check, env=None):
    (info,) = sim.info("--cpu", cpu, env=env)
    return next(f for f in info["findings"] if f["check"] == check)


@pytest.mark.parametrize(
    ("check", "path", "good", "bad", "remedy"),
    [
        ("governor", CPU + "/cpu{}/cpufreq/scaling_governor", "performance", "ondemand", "echo p"),
        ("boost", CPU + "/intel_pstate/no_turbo", "1", "0", "echo 1 >"),
        ("boost", CPU + "/cpufreq/boost", "0", "1", "echo 0 >"),
        ("smt", CPU + "/cpu{}/topology/thread_siblings_list", "{}", "{},8191", "smt/control"),
        ("isolation", CPU + "/isolated", "{}-8191", "", "isolcpus="),
        ("nohz_full", CPU + "/nohz_full", "(null)", "8191,{}", "outside nohz_full"),
        ("load", "/proc/loadavg", "0.10 5 5", "3.50 0 0", "stop the other work"),
        ("clocksource", CLOCKSOURCE, "tsc", "hpet", "dmesg"),
        (
            "microcode",
            CPU + "/vulnerabilities/mds",
            "Not affected",
            "Vulnerable: No microcode",
            "up",
        ),
    ],
)
def test_each_check_tells_good_from_bad_and_has_a_remedy(sim, cpus, check, path, good, bad, remedy):
    cpu = cpus[-1]
    sim.write({path.format(cpu): good.format(cpu)})
    assert finding(sim, cpu, check)["level"] == "ok"
    sim.write({path.format(cpu): bad.format(cpu)})
    found = finding(sim, cpu, check)
    assert found["level"] != "ok"
    assert remedy in found["remedy"]


def test_nohz_full_is_a_warning_in_the_verdict_the_table_and_the_file(sim):
    assert "\nFit to measure on" in sim("info").stdout
    sim.write({CPU + "/nohz_full": "0-8191"})
    assert "Not fit to measure on" in sim("info").stdout
    assert "adds work to every crossing" in sim("-p", "syscall", "-n", 1).stdout
    assert sim.run("-p", "syscall", "-n", 1)["environment"]["nohz_full"]


def test_with_nothing_in_proc_and_sys_the_run_goes_on(sim):
    run = sim.run("-p", "syscall", "-n", 10)
    assert run["probes"]["syscall"]["samples"] == 10
    assert (run["host"]["cpu_model"], run["host"]["vulnerabilities"]) == ("unknown", {})
    assert run["environment"]["boost"] is None
    assert run["environment"]["dcache_off"] is None
    assert "not known: mitigations" in sim("-p", "syscall", "-n", 10).stdout


def test_the_state_in_effect_is_reported_beside_the_option(sim):
    state = "Mitigation: Clear CPU buffers"
    sim.write({"/proc/cmdline": "mds=off", CPU + "/vulnerabilities/mds": state})
    host = sim.run("-p", "syscall", "-n", 1)["host"]
    assert (host["cmdline"], host["vulnerabilities"]) == ("mds=off", {"mds": state})
    assert state in sim("info").stdout


def test_control_register_bits_come_from_the_kernel(sim, cpus):
    sim.write({CPU + "/vulnerabilities/meltdown": "Mitigation: PTI"})
    on = {"SIM_STATUS": 1, "SIM_FLAGS": PCID}
    off = {"SIM_STATUS": 1, "SIM_FLAGS": DCACHE_OFF}
    assert finding(sim, cpus[0], "caches", on)["text"] == "on (CR0.CD=0)"
    assert finding(sim, cpus[0], "caches", off)["text"] == "off (CR0.CD=1)"
    assert finding(sim, cpus[0], "pcid", on)["text"] == "on (CR4.PCIDE=1)"
    assert "--working-set" in finding(sim, cpus[0], "pcid", off)["remedy"]


def test_core_types_are_recorded_and_never_pooled(sim, cpus, truth):
    chosen = cpus[:2][::-1]
    sim.write({"/proc/cpuinfo": "".join(f"processor\t: {c}\nmodel name\t: M{c}\n\n" for c in cpus)})
    runs = sim.runs(
        "-p", "syscall", "-n", 256, "--cpu", ",".join(map(str, chosen)), env={"SIM_HYBRID": 1}
    )
    for cpu, run in zip(chosen, runs, strict=True):
        assert (run["environment"]["cpu"], run["host"]["cpu_model"]) == (cpu, f"M{cpu}")
        assert run["environment"]["core_type"] == ["performance", "efficiency"][cpu % 2]
        assert run["probes"]["syscall"]["spans"]["total"]["p50"] == truth["total"] * (1 + cpu % 2)


def test_the_default_cpu_is_of_the_fastest_kind(sim, cpus):
    sim.write({f"{CPU}/cpu{cpu}/cpu_capacity": "1024" if cpu == cpus[0] else "446" for cpu in cpus})
    assert sim.run("-p", "syscall", "-n", 1)["environment"]["cpu"] == cpus[0]


@pytest.mark.parametrize(
    ("cpu", "text"), [(9, "there is no CPU 9"), (5, "offline; choose from 0-3"), (2, "cpuset")]
)
def test_a_cpu_that_cannot_be_used_gets_its_cause(sim, cpu, text):
    sim.write({CPU + "/present": "0-7", CPU + "/online": "0-3"})
    assert text in sim("--cpu", cpu, env={"SIM_AFFINITY_ERRNO": errno.EINVAL}, status=2).stderr


@settings(
    max_examples=40,
    derandomize=True,
    deadline=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(text=st.text(st.characters(exclude_characters="\0\n", codec="utf-8")), junk=st.binary())
def test_any_bytes_on_the_command_line_leave_valid_json(sim, tmp_path, text, junk):
    sim.write({"/proc/cmdline": f"{text}.".encode() + junk})
    sim("-p", "syscall", "-n", 1, "--clock", "emulated", "-o", tmp_path / "out")
    result = json.loads((tmp_path / "out").read_bytes().decode("utf-8"))
    assert result["runs"][0]["host"]["cmdline"].startswith(f"{text}.")
