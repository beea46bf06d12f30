# SPDX-License-Identifier: GPL-2.0
"""Choosing between KVM and exact mode.  That /dev/kvm opens is no proof that KVM works."""

import os
import re
from dataclasses import replace
from pathlib import Path

from xperf_lab import process, ui
from xperf_lab.errors import UnsupportedError
from xperf_lab.kernel import ARCHES, Kernel, cache, harden
from xperf_lab.vm import guest, qemu
from xperf_lab.vm.spec import BootSpec

KVM_DEVICE = Path("/dev/kvm")
CPU_INFO = Path("/proc/cpuinfo")
BOOT_ID = Path("/proc/sys/kernel/random/boot_id")

TRIAL_SECONDS = 10

# All boots of one command must be alike, so "auto" is settled once for each architecture.
_chosen: dict[str, str] = {}


def kvm_obstacle(arch: str) -> str | None:
    """Return why KVM cannot work, if that shows without booting anything."""
    if not ARCHES[arch].native:
        return f"this machine is not {arch}"
    if not KVM_DEVICE.exists():
        return f"there is no {KVM_DEVICE}"
    if arch == "x86_64" and not re.search(r"\b(vmx|svm)\b", CPU_INFO.read_text()):
        return "the processor offers neither VMX nor SVM"
    if not os.access(KVM_DEVICE, os.R_OK | os.W_OK):
        return f"you may not open {KVM_DEVICE}; join the group kvm"
    return None


def likely_accel(arch: str, boot: BootSpec) -> str:
    """Return what "auto" will mean, as far as that shows without booting anything."""
    if boot.accel != "auto":
        return boot.accel
    return "exact" if boot.emulator != "qemu" or kvm_obstacle(arch) else "kvm"


def check_accel(arch: str, boot: BootSpec) -> None:
    """Refuse a hopeless --accel kvm before a kernel is built for it."""
    if boot.accel == "kvm" and (obstacle := kvm_obstacle(arch)):
        raise _refusal(obstacle)


def resolve_accel(kernel: Kernel, boot: BootSpec) -> BootSpec:
    """Return the boot with "auto" replaced by "kvm" or "exact", on a CPU that suits the kernel."""
    boot = _settled(kernel, boot)
    default = ARCHES[kernel.arch].cpu_model
    is_ours = boot.emulator == "qemu" and boot.accel != "kvm" and boot.cpu_model in (None, default)
    if is_ours and harden.needs_mpx(kernel.origin.get("options", {})):
        return replace(boot, cpu_model=f"{default},+mpx")
    return boot


def _settled(kernel: Kernel, boot: BootSpec) -> BootSpec:
    if boot.accel not in ("auto", "kvm"):
        return boot
    if boot.emulator != "qemu":
        return replace(boot, accel="exact")
    obstacle = kvm_obstacle(kernel.arch)
    if boot.accel == "kvm":
        if obstacle := obstacle or _trial(kernel):
            raise _refusal(obstacle)
        return boot
    if kernel.arch not in _chosen:
        obstacle = obstacle or _trial(kernel)
        _chosen[kernel.arch] = "exact" if obstacle else "kvm"
        if obstacle and ARCHES[kernel.arch].native:
            ui.note(f"Counting instructions, since KVM does not work here: {obstacle}")
    return replace(boot, accel=_chosen[kernel.arch])


def check_mpx(arch: str, boot: BootSpec) -> None:
    """Refuse to build a kernel that needs MPX for a CPU on which it would panic."""
    if likely_accel(arch, boot) == "kvm":
        if "mpx" not in CPU_INFO.read_text().split():
            raise UnsupportedError(
                "--harden mpx needs a CPU with MPX, which this one lacks; "
                "--accel exact emulates one"
            )
    elif boot.emulator == "qemu" and qemu.version(arch) < (10, 0):
        raise UnsupportedError("--harden mpx needs QEMU 10 or later, whose emulation of MPX works")


def _refusal(obstacle: str) -> UnsupportedError:
    return UnsupportedError(
        f"KVM does not work here: {obstacle}\n--accel exact counts instructions instead."
    )


def _trial(kernel: Kernel) -> str | None:
    """Boot under KVM, and return why that failed.  Only a success is remembered."""
    arch = ARCHES[kernel.arch]
    emulator = Path(process.require(arch.qemu, arch.qemu_package))
    key = cache.digest("kvm works", BOOT_ID.read_text(), emulator.stat().st_mtime_ns)
    entry = cache.section("indexes") / key
    if cache.use(entry):
        return None
    with ui.progress("Trying whether KVM works"):
        if failure := _failure(kernel, BootSpec(accel="kvm", timeout=TRIAL_SECONDS)):
            # A kernel that boots nowhere says nothing about KVM.  The real boot will report it.
            emulated = BootSpec(accel="exact", timeout=3 * TRIAL_SECONDS)
            return None if _failure(kernel, emulated) else failure
    entry.mkdir(exist_ok=True)
    cache.write_record(entry, {"title": "KVM works"})
    return None


def _failure(kernel: Kernel, boot: BootSpec) -> str | None:
    try:
        with guest.launch(kernel, boot, [], {}) as running:
            running.finish()
    except guest.GuestError as error:
        return f"in a trial, {error.cause}"
    return None
