# SPDX-License-Identifier: GPL-2.0
"""Choosing KVM and looking after its host, with a stand-in for QEMU.  tests/nested has real KVM."""

import json
import os
import sys
from pathlib import Path

import pytest
from tests.results.schema import undescribed_keys
from tests.results.synthetic import run

from xperf_lab import results, vm
from xperf_lab.errors import UnsupportedError
from xperf_lab.kernel import ARCHES, Kernel, KernelSpec, host_arch
from xperf_lab.results.model import setup_notes
from xperf_lab.target import Job, Lab, Variant
from xperf_lab.vm import BootSpec, accel, guest, kvm_host

BUSY = "qemu-system: failed to initialize kvm: Device or resource busy"
x86_only = pytest.mark.skipif(host_arch() != "x86_64", reason="this is about x86 hosts")


class Host:
    """A machine that seems to have KVM."""

    def __init__(self, folder, patch):
        self.folder, self._patch, arch = folder, patch, host_arch()
        options = "".join(f"CONFIG_{name}=y\n" for name in guest.NEEDED_OPTIONS[arch])
        image = self.put("image", "")
        self.kernel = Kernel(image, image, self.put("config", options), image, arch, "6.12", False)
        script = Path(__file__).with_name("stand_in_qemu.py")
        self.put(ARCHES[arch].qemu, f'#!/bin/sh\nexec {sys.executable} {script} "$@"').chmod(0o755)
        self.put("version", "7.2.0")
        self.put("result", results.dumps(results.new([run(9)])))
        patch.setenv("STAND_IN", str(folder))
        patch.setenv("PATH", f"{folder}:{os.environ['PATH']}")
        patch.setattr(accel, "KVM_DEVICE", self.put("kvm", ""))
        patch.setattr(accel, "CPU_INFO", self.put("cpuinfo", "flags : fpu svm\n"))
        patch.setattr(accel, "BOOT_ID", self.put("boot_id", str(folder)))
        self.next_command()

    def put(self, name, text):
        (self.folder / name).write_text(text)
        return self.folder / name

    def next_command(self):
        self._patch.setattr(accel, "_chosen", {})

    def choose(self, asked="auto"):
        return vm.resolve_accel(self.kernel, BootSpec(accel=asked)).accel

    @property
    def boots(self):
        return list(map(json.loads, (self.folder / "boots").read_text().splitlines()))


@pytest.fixture
def host(tmp_path, monkeypatch):
    return Host(tmp_path, monkeypatch)


def test_that_kvm_works_is_remembered(host):
    assert host.choose() == "kvm"
    host.next_command()
    assert (host.choose(), len(host.boots)) == ("kvm", 1)


def test_a_failure_is_explained_and_does_not_stick(host, capsys):
    cause = host.put("kvm-fails", BUSY)
    assert [host.choose(), host.choose()] == ["exact"] * 2
    assert capsys.readouterr().err.count(BUSY) == 1
    with pytest.raises(UnsupportedError, match=BUSY):
        host.choose("kvm")
    cause.unlink()
    assert host.choose("kvm") == "kvm"
    host.next_command()
    assert host.choose() == "kvm"


def test_a_kernel_that_boots_nowhere_says_nothing_about_kvm(host):
    for name in ("kvm", "tcg"):
        host.put(f"{name}-fails", "the image is damaged")
    assert host.choose() == "kvm"
    host.next_command()
    (host.folder / "tcg-fails").unlink()
    assert host.choose() == "exact"


def test_an_obstacle_that_needs_no_trial_is_explained_too(host, capsys):
    (host.folder / "kvm").unlink()
    assert host.choose() == "exact" and "since KVM does not work" in capsys.readouterr().err
    foreign = next(name for name in ARCHES if name != host_arch())
    with pytest.raises(UnsupportedError, match=f"not {foreign}"):
        vm.check_accel(foreign, BootSpec(accel="kvm"))


@pytest.mark.parametrize("count", [1, 2, 3])
def test_each_vcpu_is_pinned_and_the_host_is_recorded(host, count):
    result = vm.measure(host.kernel, BootSpec(accel="kvm", cpus=count))
    state = result["runs"][0]["kvm_host"]
    _, model, pinned = host.boots[-1]
    assert pinned == [[cpu] for cpu in state["cpus"]] and len(pinned) == count
    assert model == {"x86_64": "host,migratable=off", "arm64": "host"}[host_arch()]
    assert (state["kernel"], state["qemu"]) == (os.uname().release, "QEMU emulator version 7.2.0")
    assert "spectre_v2" in state["vulnerabilities"] and undescribed_keys(result) == []


def test_two_guests_get_different_cpus():
    if len(kvm_host.by_preference(os.sched_getaffinity(0))) < 2:
        pytest.skip("this machine has one CPU of its fastest kind")
    mine = f"test-{os.getpid()}"
    with kvm_host.reserved(1, mine) as first, kvm_host.reserved(1, mine) as second:
        assert first != second


def devices(folder, facts):
    for cpu, found in enumerate(facts):
        for name, value in found.items():
            (path := folder / f"system/cpu/cpu{cpu}/{name}").parent.mkdir(
                parents=True, exist_ok=True
            )
            path.write_text(f"{value}\n")
    return folder


def test_a_hybrid_intel_host_gives_whole_performance_cores_first(tmp_path):
    siblings = ["0-1", "0-1", "2-3", "2-3", "4", "5"]
    devices(tmp_path, [{"topology/thread_siblings_list": one} for one in siblings])
    (tmp_path / "cpu_atom").mkdir()
    (tmp_path / "cpu_atom/cpus").write_text("4-5\n")
    assert kvm_host.by_preference(set(range(6)), tmp_path) == [3, 1, 2, 0]
    assert kvm_host.by_preference({4, 5}, tmp_path) == [5, 4]


def test_big_little_gives_only_the_big_cores(tmp_path):
    cores = [(1024, "0xd0b")] * 2 + [(414, "0xd05")] * 4
    facts = [{"cpu_capacity": size, "regs/identification/midr_el1": id} for size, id in cores]
    assert kvm_host.by_preference(set(range(6)), devices(tmp_path, facts)) == [1, 0]


def test_only_differences_on_the_path_are_named():
    enhanced = "Mitigation: Enhanced / Automatic IBRS"
    hosts = {
        "spectre_v2": f"{enhanced}; IBPB: conditional; PBRSB-eIBRS: SW sequence; BHI: BHI_DIS_S",
        "mds": "Mitigation: Clear CPU buffers; SMT vulnerable",
        "l1tf": "Mitigation: PTE Inversion; VMX: conditional cache flushes, SMT vulnerable",
        "itlb_multihit": "KVM: Mitigation: Split huge pages",
        "ghostwrite": "Not affected",
        "spec_rstack_overflow": "Mitigation: safe RET, no microcode",
    }
    guests = {
        "spectre_v2": f"{enhanced}; PBRSB-eIBRS: SW sequence; BHI: SW loop, KVM: SW loop",
        "mds": "Mitigation: Clear CPU buffers; SMT Host state unknown",
        "l1tf": "Mitigation: PTE Inversion",
        "itlb_multihit": "Not affected",
        "spec_rstack_overflow": "Vulnerable: Safe RET, no microcode",
    }
    measured = run(9, host={"vulnerabilities": guests}, kvm_host={"vulnerabilities": hosts})
    assert setup_notes([measured]) == [
        f"The guest's spectre_v2 is '{enhanced}; BHI: SW loop', "
        f"but the host's is '{enhanced}; BHI: BHI_DIS_S'."
    ]


@x86_only
@pytest.mark.parametrize(("asked", "cause"), [("auto", "a CPU with MPX"), ("exact", "QEMU 10")])
def test_mpx_is_refused_before_the_source_is_looked_for(host, asked, cause):
    variant = Variant("", KernelSpec("no-such-tree", harden=("mpx",)), BootSpec(accel=asked))
    with pytest.raises(UnsupportedError, match=cause):
        Lab().target(variant, Job()).boot()
