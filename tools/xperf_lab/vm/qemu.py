# SPDX-License-Identifier: GPL-2.0
"""QEMU, with KVM or emulating."""

import functools
import re
import shutil
from pathlib import Path

from xperf_lab import cmdline, process, ui
from xperf_lab.errors import UsageError
from xperf_lab.kernel import ARCHES
from xperf_lab.vm.kernel_options import kernel_command_line
from xperf_lab.vm.spec import BootSpec

TITLE = "QEMU"

_VIRTIO_SERIAL = {"x86_64": "virtio-serial-pci,ioeventfd=off", "arm64": "virtio-serial-device"}

# With a thread for each CPU, QEMU can keep a translation of the INT3 that x86 writes while it
# patches a static key, and then any kernel dies of "Oops: int3".  8.1 made that rarer.
_THREADS = {"x86_64": "single", "arm64": "multi"}

_EARLY_CONSOLE = {"x86_64": "earlycon=uart8250,io,0x3f8", "arm64": "earlycon"}

# x86 calibrates its timers in busy loops, which at one nanosecond an instruction take
# twenty times as long as the rest of the boot.  The PIT needs no calibration, but
# serves only one CPU, and no high-resolution timers.
_PIT_ONLY = "nolapic_timer"
# Where the local APIC's timer must be calibrated, an instruction takes 2**4 ns.
_APIC_SHIFT = 4
_NO_CALIBRATION = ("no_timer_check", "tsc_early_khz=1000000")
# Before 8.1, a counting QEMU turns to the next CPU only when one pauses or halts, and Linux
# before 6.5 does neither while it waits for a new CPU.  So init starts them, beside a pause loop.
_LATE_CPUS = ("maxcpus=1", "xperf-lab.late_cpus")

# Files that QEMU writes beside the initramfs.
BULK_OUTPUT = "output"
RESET_LOG = "resets.log"

# By default x86 hides each bit that QEMU has no name for, such as those that tell a kernel that it
# needs no BHB loop or ITS thunks.
_HOST_MODEL = {"x86_64": "host,migratable=off", "arm64": "host"}

# QEMU before 7.1, as in Ubuntu 22.04, lacks the first.  The second has a BHB loop too.
_OLDER_MODEL = {"neoverse-n1": "cortex-a72"}


def _models(arch: str) -> list[str]:
    program = shutil.which(ARCHES[arch].qemu)
    return _models_of(program) if program else []


@functools.cache
def _models_of(program: str) -> list[str]:
    listing = process.output([program, "-cpu", "help"]).partition("\n\n")[0]
    return re.findall(r"^(?:x86| ) (\S+)", listing, re.MULTILINE)


def available(arch: str, model: str) -> str:
    """Return one of our own choices of model, or what stands in for it in an older QEMU."""
    lacking = model in _OLDER_MODEL and _models(arch) and model not in _models(arch)
    return _OLDER_MODEL[model] if lacking else model


def cpu_model(arch: str, boot: BootSpec) -> str:
    """Return the CPU model of a boot whose accelerator is settled."""
    if boot.accel == "kvm" and boot.cpu_model in (None, "host"):
        return _HOST_MODEL[arch]
    return boot.cpu_model or available(arch, ARCHES[arch].cpu_model)


def version(arch: str) -> tuple[int, int]:
    """Return the first two numbers of QEMU's version."""
    found = re.search(r"version (\d+)\.(\d+)", process.output([ARCHES[arch].qemu, "--version"]))
    return (int(found[1]), int(found[2])) if found else (0, 0)


def _needs_apic_timer(arch: str, boot: BootSpec) -> bool:
    return arch == "x86_64" and (boot.cpus > 1 or cmdline.has(boot.append, "highres"))


def command_line(arch: str, boot: BootSpec, stamps: bool) -> str:
    """Return the kernel's options."""
    words = [f"console={ARCHES[arch].console}", _EARLY_CONSOLE[arch]]
    if arch == "x86_64" and boot.accel == "exact":
        if not _needs_apic_timer(arch, boot):
            words.append(_PIT_ONLY)
        words += _NO_CALIBRATION
        if boot.cpus > 1 and not any(cmdline.has(boot.append, n) for n in ("maxcpus", "nosmp")):
            words += _LATE_CPUS
    return kernel_command_line(arch, boot, stamps, words)


def check(arch: str, boot: BootSpec) -> None:
    """Refuse what QEMU would, before a kernel is built for it."""
    target = ARCHES[arch]
    process.require(target.qemu, target.qemu_package)
    if boot.cpu_model is None:
        return
    name = boot.cpu_model.partition(",")[0]
    models = _models(arch)
    if models and name not in [*models, "host"]:
        raise UsageError(
            f"{target.qemu} has no CPU model {name!r}{ui.suggestion(name, models)}\n"
            f"'{target.qemu} -cpu help' lists them."
        )


def command(arch: str, boot: BootSpec, image: Path, initramfs: Path, stamps: bool) -> list[str]:
    """Return QEMU's arguments for a boot whose accelerator is settled."""
    target = ARCHES[arch]
    machine = target.qemu_machine
    if arch == "arm64" and (boot.accel == "kvm" or boot.cpus > 8):
        machine += ",gic-version=max"
    shift = _APIC_SHIFT if _needs_apic_timer(arch, boot) else target.icount_shift
    accelerator = {
        "kvm": ["-accel", "kvm"],
        "exact": ["-accel", "tcg", "-icount", f"shift={shift},sleep=off"],
        "emulated": ["-accel", f"tcg,thread={_THREADS[arch]}"],
    }
    if boot.cpus > 1:
        # kvm_host.py finds each CPU's thread by its name.
        accelerator["kvm"] += ["-name", "xperf,debug-threads=on"]
    bulk = str(initramfs.with_name(BULK_OUTPUT)).replace(",", ",,")
    return [
        *(target.qemu, "-machine", machine, *accelerator[boot.accel]),
        *("-cpu", cpu_model(arch, boot), "-m", str(boot.memory)),
        # x86 without ACPI learns its CPUs from the MP table, which lists one for each socket.
        *("-smp", f"{boot.cpus},sockets={boot.cpus}"),
        *("-nodefaults", "-no-user-config", "-nic", "none", "-display", "none"),
        *("-serial", "stdio", "-no-reboot"),
        *("-device", f"{_VIRTIO_SERIAL[arch]},max_ports=1", "-device", "virtconsole,chardev=bulk"),
        *("-chardev", f"file,id=bulk,path={bulk}"),
        *("-d", "cpu_reset", "-D", str(initramfs.with_name(RESET_LOG))),
        *("-kernel", str(image), "-initrd", str(initramfs)),
        *("-append", command_line(arch, boot, stamps)),
    ]


def prepare(arch: str, boot: BootSpec, image: Path, initramfs: Path, stamps: bool) -> None:
    """QEMU loads the kernel itself, and needs no further file."""
    process.require(ARCHES[arch].qemu, ARCHES[arch].qemu_package)
