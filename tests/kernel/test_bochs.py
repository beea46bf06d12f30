# SPDX-License-Identifier: GPL-2.0
"""The paths that QEMU cannot emulate, in a second emulator that must agree with the first."""

import functools
import json
import re
from dataclasses import replace

import pytest
from tests.kernel.test_selftests import REQUIRED, outcome, selftests  # noqa: F401

from xperf_lab import results, vm
from xperf_lab.kernel import KernelSpec, build

pytestmark = pytest.mark.full

ONLY_X86 = pytest.mark.parametrize("arch", ["x86_64"], indirect=True)
WARNING = re.compile(r"\[ cut here \].*?\[ end trace", re.DOTALL)
# What any kernel warns of under Bochs 2.7: its CPUID's topology and XSAVE sizes, and a single-step
# trap after SYSCALL has cleared TF, before the kernel's first instruction.
BOCHS_FAULT = re.compile(r"topology_common\.c|xstate\.c|RIP: 0010:entry_SYSCALL_64\+0x0/")


def without_bochs_faults(console):
    return WARNING.sub(lambda one: "" if BOCHS_FAULT.search(one[0]) else one[0], console)


@pytest.fixture(scope="module")
def x86():
    return build(KernelSpec(arch="x86_64"))


@functools.cache
def measure(kernel, append, emulator="bochs", cpu_model=None):
    boot = vm.BootSpec(append, cpu_model, "exact", timeout=900, emulator=emulator)
    (run,) = vm.measure(kernel, boot, ["--probe", "syscall"])["runs"]
    return run, {name: span["p50"] for name, span in run["probes"]["syscall"]["spans"].items()}


def test_without_pcid_it_counts_as_qemu_does(x86):
    run, counts = measure(x86, "pti=on nopcid")
    assert counts == measure(x86, "pti=on", "qemu")[1] and len(counts) == 7
    assert (run["build"]["emulator"], run["clock"]["unit"]) == ("bochs", "instructions")


def test_a_study_picks_it_for_pcid_which_adds_seven_to_the_exit(lab, x86, tmp_path):
    options = ["--arch", "x86_64", "--accel", "exact", "--only=pti", "--only=pti-nopcid"]
    done = lab("study", "kpti-pcid", *options, "-o", tmp_path)
    assert done.returncode == 0, done.stderr
    assert "Using Bochs, since QEMU's emulation has no PCID" in done.stderr
    ours, theirs = (
        results.load(tmp_path / name)["runs"][0]["probes"]["syscall"]["spans"]
        for name in ("pti", "pti-nopcid")
    )
    grown = {name: ours[name]["p50"] - theirs[name]["p50"] for name in ("entry", "exit")}
    assert grown == {"entry": 0, "exit": 7}


def test_with_enhanced_ibrs_the_bhi_loop_lands_in_the_entry(x86):
    run, counts = measure(x86, "", cpu_model="tigerlake")
    state = run["host"]["vulnerabilities"]["spectre_v2"]
    assert "Enhanced" in state and "BHI: SW loop" in state
    without = measure(x86, "spectre_bhi=off", cpu_model="tigerlake")[1]
    assert {span for span in counts if counts[span] != without[span]} == {"entry", "total"}


def test_it_can_be_stepped_too(lab, x86):
    words = ["--arch", "x86_64", "--emulator", "bochs", "--probe", "syscall", "--timeout", 900]
    done = lab("run", *words, "--cpu-model", "tigerlake", "--json")
    probe = results.parse(done.stdout, "")["runs"][0]["probes"]["syscall"]
    assert probe["costly"]["entry"]["clears branch history"] == 1
    assert probe["spans"]["instrument"]["net"] == 0
    assert "btsq $0x3f" in lab("trace", *words).stdout  # the bit that spares a PCID its flush


@pytest.fixture(params=["PCID", "IBT"])
def path(request, x86, debian_configs, check_output):
    """Run commands on one of the two paths, and fail on what the kernel complains of."""
    kernel, boot = x86, vm.BootSpec("pti=on", emulator="bochs", timeout=1800)
    if request.param == "IBT":
        config = debian_configs("x86_64", "cloud-")
        kernel = build(KernelSpec(arch="x86_64", config=config, slim=True))
        boot = replace(boot, append="", cpu_model="tigerlake")

    def run(commands, files, append="", check=True):
        options = replace(boot, append=f"{boot.append} {append}")
        output = vm.run_guest(kernel, options, commands, files)
        said = without_bochs_faults(output.console)
        check_output(replace(output, console=said, results=output.results if check else []))
        assert ("Indirect Branch Tracking enabled" in said) == (request.param == "IBT")
        return output.results

    return run


@ONLY_X86
def test_misuse_is_harmless(path, programs):
    files = programs("errnos", "stacks", "lifecycle")
    assert [ran.stdout.count("ok ") > 15 for ran in path([[f] for f in files], files)] == [True] * 3


@ONLY_X86
def test_a_bystander_is_untouched(path, programs):
    (ran,) = path([["/bin/stress", "50000"]], programs("stress"))
    seen = json.loads(ran.stdout)
    assert (seen["corrupted"], seen["wrong"]) == (0, 0) and seen["samples"] > 45000
    assert min(seen[key] for key in ("flagged", "signals", "rounds")) > 0


@ONLY_X86
def test_the_selftests_end_the_same_way_beside_an_armed_thread(path, programs, selftests):  # noqa: F811
    # Under Bochs 2.7, a 32-bit task now and then loses half of its stack pointer, on any kernel.
    chosen = sorted(f"/selftests/{name}" for name in REQUIRED["x86_64"] if name.endswith("_64"))
    files = {name: selftests[name] for name in chosen} | programs("beside")
    before = path([[name] for name in chosen], files, "xperf=off", check=False)
    after = path([["/bin/beside", name] for name in chosen], files, check=False)
    expected = dict(zip(chosen, map(outcome, before), strict=True))
    assert dict(zip(chosen, map(outcome, after), strict=True)) == expected
    assert sum(status == 0 for status, *_ in expected.values()) >= len(chosen) - 2


def test_a_crash_is_reported(x86):
    with pytest.raises(vm.GuestError, match="crashed: Kernel panic"):
        vm.run_guest(x86, vm.BootSpec("rdinit=/absent", emulator="bochs", timeout=900), [])


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--arch", "arm64"], "Bochs emulates one x86_64 CPU"),
        (["--accel", "kvm"], "has no KVM"),
        (["--cpu-model", "tigerlak"], "did you mean tigerlake"),
        (["--append", 'a="b\nlinux c"'], "control character"),
    ],
)
def test_what_it_cannot_do_is_refused_before_a_build(lab, options, cause):
    done = lab("run", "--emulator", "bochs", "--arch", "x86_64", "--kernel", "/absent", *options)
    assert (done.returncode, cause in done.stderr) == (2, True), done.stderr
