# SPDX-License-Identifier: GPL-2.0
"""Choosing between KVM and exact mode.  That /dev/kvm opens is no proof that KVM works."""

import os
import re
from dataclasses import replace
from pathlib import Path

from xperf_lab import process, ui
from xperf_lab.errors import UnsupportedError
from xperf_lab.kernel import ARCHES, Kernel, cache, harden
from xperf_lab.vm import guest
from xperf_lab.vm.spec import BootSpec

KVM_DEVICE = Path("/dev/kvm")
CPU_INFO = Path("/proc/cpuinfo")
BOOT_ID = Path("/proc/sys/kernel/random/boot_id")

TRIAL_SECONDS = 10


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
    if likely_accel(kernel.arch, boot) == "exact":
        return replace(boot, accel="exact")
    obstacle = kvm_obstacle(kernel.arch) or _trial(kernel)
    if obstacle and boot.accel == "kvm":
        raise _refusal(obstacle)
    return replace(boot, accel="exact" if obstacle else "kvm")


def _refusal(obstacle: str) -> UnsupportedError:
    return UnsupportedError(
        f"KVM does not work here: {obstacle}; --accel exact counts instructions"
    )


def _trial(kernel: Kernel) -> str | None:
    """Boot under KVM once, and remember the outcome until this machine or QEMU changes."""
    arch = ARCHES[kernel.arch]
    emulator = Path(process.require(arch.qemu, arch.qemu_package))
    key = cache.digest("kvm", BOOT_ID.read_text(), emulator.stat().st_mtime_ns)
    entry = cache.section("indexes") / key
    record = cache.use(entry)
    if record is None:
        with ui.progress("Trying whether KVM works"):
            works = _boots(kernel, BootSpec(accel="kvm", timeout=TRIAL_SECONDS))
            # A kernel that boots nowhere says nothing about KVM.  The real boot will report it.
            if not works and not _boots(kernel, BootSpec(accel="exact", timeout=3 * TRIAL_SECONDS)):
                return None
        record = {"title": f"KVM {'works' if works else 'does not work'}", "works": works}
        entry.mkdir(exist_ok=True)
        cache.write_record(entry, record)
    return None if record["works"] else f"a trial guest did not boot in {TRIAL_SECONDS} s"


def _boots(kernel: Kernel, boot: BootSpec) -> bool:
    try:
        with guest.launch(kernel, boot, [], {}) as running:
            running.finish()
    except guest.GuestError:
        return False
    return True
