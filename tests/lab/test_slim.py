# SPDX-License-Identifier: GPL-2.0
"""--slim: its rules, and Debian's own configs built and booted with it."""

import json
import re

import pytest

from xperf_lab import vm
from xperf_lab.count import traces
from xperf_lab.errors import UsageError
from xperf_lab.kernel import KernelSpec, build, config, configure, slim

# Each option's value, where it is defined, and whether it stays.
OPTIONS = {
    "X86": ("y", "arch/x86/Kconfig", True),
    "SECCOMP": ("y", "arch/Kconfig", True),
    "HZ": ("250", "kernel/Kconfig.hz", True),
    "HUGETLBFS": ("y", "fs/Kconfig", True),
    "PROC_FS": ("y", "fs/proc/Kconfig", True),
    "NET": ("y", "net/Kconfig", True),
    "FSL_ERRATUM_A008585": ("y", "drivers/clocksource/Kconfig", True),
    "KVM": ("m", "arch/x86/kvm/Kconfig", True),
    "EXT4_FS": ("y", "fs/ext4/Kconfig", False),
    "IPV6": ("y", "net/ipv6/Kconfig", False),
    "ATA": ("y", "drivers/ata/Kconfig", False),
    "E1000": ("m", "drivers/net/ethernet/intel/Kconfig", False),
    "IKCONFIG": ("m", "init/Kconfig", False),
}
FULL = {f"CONFIG_{name}": value for name, (value, _, _) in OPTIONS.items()}
KNOWN = {f"CONFIG_{name}": {place: ""} for name, (_, place, _) in OPTIONS.items()}

ENTRY_WORK = (
    "AUDITSYSCALL", "SECCOMP_FILTER", "FTRACE_SYSCALLS", "FUNCTION_TRACER", "CONTEXT_TRACKING_USER",
    "RANDOMIZE_KSTACK_OFFSET_DEFAULT", "RANDOMIZE_BASE", "STACKPROTECTOR_STRONG", "PARAVIRT",
    "SECURITY_APPARMOR", "SECURITY_SELINUX", "BPF_LSM", "CPU_MITIGATIONS",
)  # fmt: skip


def test_drivers_go_and_the_rest_stays():
    kept = {name for name, value in slim.trim(FULL, KNOWN).items() if value == FULL[name]}
    assert kept == {f"CONFIG_{name}" for name, (_, _, stays) in OPTIONS.items() if stays}


def test_the_report_lists_all_that_went():
    summary, *rows = slim.report(FULL, slim.trim(FULL, KNOWN), KNOWN).splitlines()
    assert summary == "--slim left out 5 options: 2 in drivers, 1 in fs, 1 in net, 1 in init."
    assert rows[1:3] == ["# drivers/ata/Kconfig", "CONFIG_ATA=y"]
    assert sum(row.startswith("CONFIG_") for row in rows) == 5


@pytest.mark.parametrize("change", [{"CONFIG_SECCOMP": "n"}, {"CONFIG_MITIGATION_NEW": "y"}])
def test_a_change_to_the_crossing_is_refused(change):
    with pytest.raises(UsageError, match=f"would change {next(iter(change))},"):
        slim.require_same_crossing(FULL, FULL | change)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("", "--slim needs --config"),
        ("--config config --arch x86_64", "give --arch arm64"),
        ("--config config --arch arm64 --package tar", "use --trim-modules"),
    ],
)
def test_mistakes_show_before_any_build(lab, write, tmp_path, options, cause):
    write("config", "CONFIG_ARM64=y\n")
    done = lab("build", "--slim", *options.split(), cwd=tmp_path)
    assert (done.returncode, cause in done.stderr) == (2, True), done.stderr


@pytest.mark.full
@pytest.mark.parametrize("line", ["6.12", "7.3"])
def test_debians_general_config_keeps_its_entry_work(arch, line, debian_configs):
    spec = KernelSpec(line, arch=arch, config=debian_configs(arch), slim=True)
    options = config.read(configure(spec))
    assert {options[f"CONFIG_{name}"] for name in ENTRY_WORK} == {"y"}
    assert "y" not in {options.get(f"CONFIG_{name}") for name in ("USB", "DRM", "EXT4_FS", "IPV6")}
    assert list(options.values()).count("m") < 10


@pytest.fixture(scope="module")
def cloud(arch, debian_configs):
    return KernelSpec(arch=arch, config=debian_configs(arch, "cloud-"), slim=True)


@pytest.mark.full
def test_run_prints_the_split_of_debians_kernel(cloud, kernel, lab):
    options = ["--arch", cloud.arch, "--accel", "exact", "--timeout", 900, "--json"]
    done = lab("run", "--config", cloud.config, "--slim", *options)
    assert done.returncode == 0, done.stderr
    assert re.search(r"--slim left out \d{3,} options: .* in drivers", done.stderr)
    (run,), (small,) = (json.loads(d.stdout)["runs"] for d in (done, lab("run", *options)))
    assert {run["build"]["options"][f"CONFIG_{name}"] for name in ENTRY_WORK} == {"y"}
    for probe in ("syscall", "fault"):
        ours, theirs = (r["probes"][probe]["spans"] for r in (run, small))
        assert 0 < ours["u2k"]["p50"] <= 9 and 0 < ours["k2u"]["p50"] <= 9
        assert ours["entry"]["p50"] > theirs["entry"]["p50"]


@pytest.mark.full
def test_a_trace_finds_its_way_under_kaslr(cloud):
    kernel, boot = build(cloud), vm.BootSpec(accel="exact", timeout=900)
    with pytest.raises(vm.GuestError) as panic:
        vm.run_guest(kernel, vm.BootSpec("rdinit=/absent", accel="emulated", timeout=900), [])
    assert re.search(r"Kernel Offset: 0x[1-9a-f]", panic.value.output.console)

    (run,) = vm.measure(kernel, boot, ["--probe", "syscall"])["runs"]
    spans = run["probes"]["syscall"]["spans"]
    (trace,) = traces(kernel, boot, ["syscall"])
    inner = ("entry", "handler", "instrument", "exit")
    assert [trace.counts()[span] for span in inner] == [spans[span]["p50"] for span in inner]
    assert any("sys_getppid" in step.symbol for step in trace.instructions)
