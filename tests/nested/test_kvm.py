# SPDX-License-Identifier: GPL-2.0
"""The KVM path, in an emulated host.  Its times are no latencies, so only labels are tested."""

import json

import pytest

from xperf_lab import resources, vm
from xperf_lab.kernel import KernelSpec, build

pytestmark = pytest.mark.full

SPANS = {"u2k", "entry", "handler", "instrument", "exit", "k2u", "total"}
RUN = ["small", "run", "--accel", "kvm", "--timeout", "900", "--samples", "256"]


@pytest.fixture(scope="module")
def nested(kernel, in_host):
    """The host's console, a run, and a request that a guest must refuse."""
    kernels, refused = {"small": kernel}, [*RUN, "--counter", "cycles"]
    if kernel.arch == "x86_64":
        fragments = (resources.KCONFIG / "caches-off.config",)
        kernels["caches"] = build(KernelSpec(arch="x86_64", fragments=fragments))
        refused = ["caches", "xperf", "--caches-off", "600"]
    measure = [*RUN, "--probe", "syscall,fault-null,trap", "--json"]
    console, (measured, refusal) = in_host(kernels, [measure, refused])
    assert measured.status == 0, measured.stderr
    (run,) = json.loads(measured.stdout)["runs"]
    return console, run, refusal


def test_a_kvm_guest_gives_the_split_in_ticks(nested):
    _, run, _ = nested
    assert (run["build"]["accel"], run["clock"]["unit"]) == ("kvm", "ticks")
    assert run["host"]["emulator"] == "none" and run["host"]["hypervisor"] in ("KVM", "QEMU")
    assert [set(probe["spans"]) for probe in run["probes"].values()] == [SPANS] * 3
    assert all(
        "net" in span for probe in run["probes"].values() for span in probe["spans"].values()
    )
    assert "net_error" in run["probes"]["syscall"]
    assert all("ns" in span for span in run["probes"]["syscall"]["spans"].values())


def test_the_guest_is_pinned_and_its_host_recorded(nested):
    _, run, _ = nested
    state = run["kvm_host"]
    assert state["cpus"] == [0] and state["kernel"] != run["host"]["kernel"]
    assert "spectre_v2" in state["vulnerabilities"] and state["qemu"].startswith("QEMU")


def test_it_keeps_time_by_the_counter(nested):
    _, run, _ = nested
    assert run["host"]["clocksource"] in ("kvm-clock", "tsc", "arch_sys_counter")


def test_the_check_runs_first(nested):
    _, run, _ = nested
    verdicts = {check["check"]: check["verdict"] for check in run["checks"]}
    # The checks of the fences may skip, since an emulated CPU runs nothing out of order.
    always = ("order", "rate", "read", "u2k", "handler", "k2u", "round-trip")
    assert "skipped" not in [verdicts[name] for name in always]
    assert verdicts["order"] == "passed"


def test_only_the_probe_that_exits_to_the_host_is_marked(nested, arch):
    _, run, _ = nested
    marked = [name for name, probe in run["probes"].items() if "warning" in probe]
    assert marked == {"x86_64": ["trap"], "arm64": []}[arch]


def test_what_the_host_would_falsify_is_refused(nested, arch):
    *_, refusal = nested
    cause = {"x86_64": "the caches are still on", "arm64": "it traps, as in a KVM guest"}[arch]
    assert (refusal.status, cause in refusal.stderr) == (3, True), refusal.stderr


@pytest.mark.parametrize("arch", ["arm64"], indirect=True)
def test_the_arm64_host_has_vhe(nested):
    console, *_ = nested
    assert "VHE mode initialized successfully" in console


@pytest.mark.parametrize("arch", ["arm64"], indirect=True)
@pytest.mark.parametrize("options", ["kpti=0", "kpti=1", "xperf=cycles"])
def test_a_kernel_at_el2_counts_as_at_el1(kernel, options):
    boot = vm.BootSpec(f"{options} sysctl.kernel.perf_user_access=1", accel="exact")
    commands = [vm.xperf_command(boot, ["--check", "--detail"])]
    found = {}
    for level, machine in {"EL1": [], "EL2": ["-machine", "virtualization=on"]}.items():
        output = vm.run_guest(kernel, boot, commands, qemu_args=machine)
        assert f"All CPU(s) started at {level}" in output.console
        assert ("Virtualization Host Extensions" in output.console) == (level == "EL2")
        (run,) = vm.result_of(kernel, boot, output.results[0])["runs"]
        assert "failed" not in {check["verdict"] for check in run["checks"]}
        found[level] = {
            (probe, span): figures["p50"]
            for probe in run["probes"]
            for span, figures in run["probes"][probe]["spans"].items()
        }
    assert len(found["EL2"]) > 40 and found["EL2"] == found["EL1"]
