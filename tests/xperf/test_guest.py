# SPDX-License-Identifier: GPL-2.0
"""The real program on patched kernels, in exact mode, on both architectures."""

import json
import re

import pytest

from xperf_lab.kernel import KernelSpec, build
from xperf_lab.vm import XPERF, BootSpec, run_guest

pytestmark = pytest.mark.boot

MAIN_SPANS = ["u2k", "entry", "handler", "instrument", "exit", "k2u"]
UNSPLIT = {"open-close", "mmap-munmap", "syscall-libc"}
ISOLATION = {"x86_64": "pti=on", "arm64": "kpti=1"}
EXACT = ["--clock", "exact"]
COMMANDS = {
    "all": [*EXACT, "--json", "--probe", "all", "--samples", "64"],
    "detail": [*EXACT, "--json", "--probe", "all", "--samples", "64", "--detail"],
    "default": [*EXACT, "--json"],
    "plain": [*EXACT, "--json", "--no-split"],
    "refill": [*EXACT, "--json", "--probe", "syscall", "--working-set", "64K"],
    "table": [*EXACT, "--histogram"],
    "auto": ["--json", "--probe", "syscall", "--samples", "64"],
    "cycles": [*EXACT, "--counter", "cycles"],
    "caches": ["caches-off", "--time", "1", "--", XPERF, "--version"],
    "info": ["info", "--json"],
}


def boot(kernel, commands, **options):
    spec = BootSpec(**{"accel": "exact"} | options)
    output = run_guest(kernel, spec, [[XPERF, *args] for args in commands.values()])
    return dict(zip(commands, output.results, strict=True))


@pytest.fixture(scope="module")
def guest(kernel):
    return boot(kernel, COMMANDS, append=ISOLATION[kernel.arch])


@pytest.fixture(scope="module")
def run_of(runs_of):
    def read(ran):
        assert ran.status == 0, ran.stderr
        return runs_of(ran.stdout)[0]

    return read


def figures(run, key="estimate"):
    return {
        name: {span: stats[key] for span, stats in probe["spans"].items()}
        for name, probe in run["probes"].items()
    }


def test_every_single_crossing_is_split(guest, run_of):
    run = run_of(guest["all"])
    assert (run["clock"]["unit"], run["skipped"]) == ("instructions", {})
    for probe in run["probes"].values():
        # Calls that free memory wake RCU's thread, which may preempt a sample.
        assert probe["samples"] == 64 - probe["dropped"].get("scheduled", 0) > 48
    for name, spans in figures(run, "mean").items():
        total = spans.pop("total")
        assert (spans.pop("asleep", 0) > 0) == (name == "sleep")
        assert list(spans) == ([] if name in UNSPLIT else MAIN_SPANS), name
        assert name in UNSPLIT or sum(spans.values()) == pytest.approx(total, abs=0.01), name


def test_every_probe_of_a_kind_has_the_same_edges(guest, run_of):
    spans = figures(run_of(guest["all"]))
    for name in spans.keys() - UNSPLIT:
        kind = name.split("-")[0] if name.startswith(("fault", "trap")) else "syscall"
        # sigreturn stores its first stamp in the context that it restores.
        assert spans[name]["u2k"] == spans[kind]["u2k"] + (name == "sigreturn"), name
        assert spans[name]["k2u"] <= 9, name


def test_null_probes_skip_the_handler(guest, run_of):
    spans = figures(run_of(guest["all"]))
    for kind in ("fault", "trap"):
        assert spans[f"{kind}-null"]["handler"] < spans[kind]["handler"] / 3


def test_detail_divides_entry_and_exit_and_leaves_the_edges(guest, run_of):
    plain, detailed = figures(run_of(guest["all"])), run_of(guest["detail"])
    for name in plain.keys() - UNSPLIT:
        medians, means = figures(detailed)[name], figures(detailed, "mean")[name]
        assert (medians["u2k"], medians["k2u"]) == (plain[name]["u2k"], plain[name]["k2u"])
        for whole in ("entry", "exit"):
            parts = [value for span, value in means.items() if span.startswith(f"{whole}.")]
            assert len(parts) == 3, name
            assert min(parts) > 0, name
            assert sum(parts) == pytest.approx(means[whole], abs=0.01), name


def test_another_boot_gives_the_same_whole_numbers(kernel, guest, run_of):
    again = boot(kernel, {"default": COMMANDS["default"]}, append=ISOLATION[kernel.arch])
    first = figures(run_of(guest["default"]))
    assert first == figures(run_of(again["default"])) == figures(run_of(guest["default"]), "p50")
    assert all(type(value) is int for spans in first.values() for value in spans.values())


def test_the_plain_round_trip_is_shorter_than_the_stamped_one(guest, run_of):
    plain, stamped = figures(run_of(guest["plain"])), figures(run_of(guest["default"]))
    for name, spans in plain.items():
        assert spans["total"] < stamped[name]["total"] - stamped[name]["instrument"]


def test_both_walks_of_the_working_set_are_the_same_instructions(guest, run_of):
    assert figures(run_of(guest["refill"]))["syscall"]["refill"] == 0


def test_counts_are_never_shown_as_latencies(guest, run_of):
    assert "instruction counts, not latencies" in guest["table"].stdout
    assert not re.search(r"\b(ns|ticks|cycles|MHz)\b", guest["table"].stdout)
    assert '"ns"' not in guest["default"].stdout
    assert run_of(guest["auto"])["clock"]["unit"] == "emulated"


def test_what_this_kernel_cannot_do_is_refused(kernel, guest):
    remedy = {"x86_64": "for arm64", "arm64": "kernel.perf_user_access=1"}[kernel.arch]
    assert (guest["cycles"].status, guest["caches"].status) == (3, 3)
    assert remedy in guest["cycles"].stderr
    assert "CONFIG_XPERF_CACHES_OFF" in guest["caches"].stderr


def test_info_shows_the_control_bits(guest):
    (cpu,) = json.loads(guest["info"].stdout)["cpus"]
    assert cpu["stamps"] == {"available": True}
    assert cpu["environment"]["dcache_off"] is False
    assert cpu["host"]["cpu_model"] != "unknown"


def test_two_cpus_under_plain_emulation_and_a_kernel_that_is_switched_off(kernel, runs_of):
    commands = {"both": ["--json", "--cpu", "0,1", "-n", "64"], "split": ["--split"]}
    ran = boot(kernel, commands, accel="emulated", cpus=2, append="xperf=off")
    runs = runs_of(ran["both"].stdout)
    assert [(r["environment"]["cpu"], r["clock"]["unit"]) for r in runs] == [
        (0, "emulated"),
        (1, "emulated"),
    ]
    assert ran["split"].status == 3
    assert "add xperf=on" in ran["split"].stderr


def test_the_cycle_counter_agrees_with_the_timer(run_of):
    commands = {
        "split": [*EXACT, "--json", "--counter", "cycles"],
        "cycles": [*EXACT, "--json", "--counter", "cycles", "--no-split"],
        "timer": [*EXACT, "--json", "--counter", "timer"],
    }
    kernel = build(KernelSpec(arch="arm64"))
    ran = boot(kernel, commands, append="xperf=cycles sysctl.kernel.perf_user_access=1")
    split, cycles, timer = map(run_of, ran.values())
    assert (split["clock"]["source"], timer["clock"]["source"]) == ("pmccntr", "cntvct")
    assert all(0 < s["u2k"] <= 6 and 0 < s["k2u"] <= 6 for s in figures(split).values())
    assert figures(cycles)["syscall"] == figures(timer)["syscall"]


def test_a_cpu_without_a_pmu_is_refused():
    kernel = build(KernelSpec(arch="arm64"))
    ran = boot(kernel, {"cycles": COMMANDS["cycles"]}, cpu_model="cortex-a53,pmu=off")
    assert ran["cycles"].status == 3
    assert "no PMU" in ran["cycles"].stderr


@pytest.mark.full
def test_a_kernel_that_avoids_the_cycle_counter_is_not_blamed_on_another_event():
    kernel = build(KernelSpec("7.3", arch="arm64"))
    spec = BootSpec("sysctl.kernel.perf_user_access=1", accel="emulated", cpus=2)
    smt = ["-smp", "2,sockets=1,threads=2"]
    (ran,) = run_guest(kernel, spec, [[XPERF, "--counter", "cycles"]], qemu_args=smt).results
    assert (ran.status, "avoids on purpose on SMT cores" in ran.stderr) == (3, True), ran.stderr
