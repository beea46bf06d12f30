# SPDX-License-Identifier: GPL-2.0
"""The command lines of QEMU and of the kernel that it boots."""

import re
from pathlib import Path

from xperf_lab import cmdline, process, ui
from xperf_lab.errors import UsageError
from xperf_lab.kernel import ARCHES
from xperf_lab.vm.spec import BootSpec

# COMMAND_LINE_SIZE on both architectures.  The kernel would cut off the rest in silence.
COMMAND_LINE_LIMIT = 2047

_EARLY_CONSOLE = {"x86_64": "earlycon=uart8250,io,0x3f8", "arm64": "earlycon"}
_VIRTIO_SERIAL = {"x86_64": "virtio-serial-pci,ioeventfd=off", "arm64": "virtio-serial-device"}

# x86 calibrates its timers in busy loops, which at one nanosecond an instruction take
# twenty times as long as the rest of the boot.  The PIT needs no calibration.
_NO_CALIBRATION = ("nolapic_timer", "no_timer_check", "tsc_early_khz=1000000")

# This mitigation sends a return through a thunk if it lies in the lower half of a cache line.
# With it, one instruction added anywhere would change the counts of unrelated spans.
_NO_LAYOUT_EFFECTS = "indirect_target_selection=off"
_LAYOUT_NOTE = (
    f"Exact mode added {_NO_LAYOUT_EFFECTS}: with that mitigation, counts depend on where "
    "code lies. Append indirect_target_selection=on to keep it."
)

# Files that QEMU writes beside the initramfs.
BULK_OUTPUT = "output"
RESET_LOG = "resets.log"


def cpu_model(arch: str, boot: BootSpec) -> str:
    """Return the CPU model of a boot whose accelerator is settled."""
    return boot.cpu_model or ("host" if boot.accel == "kvm" else ARCHES[arch].cpu_model)


def check(arch: str, boot: BootSpec) -> None:
    """Refuse what QEMU or the kernel would, before a kernel is built for it."""
    target = ARCHES[arch]
    process.require(target.qemu, target.qemu_package)
    kernel_command_line(arch, boot, stamps=True)
    if boot.cpu_model is None:
        return
    name = boot.cpu_model.partition(",")[0]
    listing = process.output([target.qemu, "-cpu", "help"]).partition("\n\n")[0]
    models = re.findall(r"^(?:x86| ) (\S+)", listing, re.MULTILINE)
    if models and name not in [*models, "host"]:
        raise UsageError(
            f"{target.qemu} has no CPU model {name!r}{ui.suggestion(name, models)}\n"
            f"'{target.qemu} -cpu help' lists them."
        )


def kernel_command_line(arch: str, boot: BootSpec, stamps: bool) -> str:
    """Return the kernel's options.  The user's come last, and so override ours."""
    words = [f"console={ARCHES[arch].console}", _EARLY_CONSOLE[arch], "panic=-1", "oops=panic"]
    if arch == "x86_64" and boot.accel == "exact":
        words += [*_NO_CALIBRATION, _NO_LAYOUT_EFFECTS]
    if arch == "x86_64" and boot.accel == "kvm":
        words.append("fred=off")  # FRED takes no stamps, and kernels without them must compare
    if stamps and not cmdline.has(boot.append, "xperf"):
        words.append("xperf=on")
    line = " ".join([*words, *cmdline.as_typed(boot.append)])
    if len(line.encode(errors="replace")) > COMMAND_LINE_LIMIT:
        raise UsageError(
            f"the kernel's command line is over its limit of {COMMAND_LINE_LIMIT} bytes"
        )
    return line


def notes(arch: str, boot: BootSpec) -> list[str]:
    """Say how our options change the mitigations of a boot whose accelerator is settled."""
    theirs = cmdline.has(boot.append, cmdline.name(_NO_LAYOUT_EFFECTS))
    return [_LAYOUT_NOTE] if arch == "x86_64" and boot.accel == "exact" and not theirs else []


def command(arch: str, boot: BootSpec, image: Path, initramfs: Path, stamps: bool) -> list[str]:
    """Return QEMU's arguments for a boot whose accelerator is settled."""
    target = ARCHES[arch]
    machine = target.qemu_machine
    if arch == "arm64" and (boot.accel == "kvm" or boot.cpus > 8):
        machine += ",gic-version=max"
    accelerator = {
        "kvm": ["-accel", "kvm"],
        "exact": ["-accel", "tcg", "-icount", f"shift={target.icount_shift},sleep=off"],
        "emulated": ["-accel", "tcg,thread=multi"],
    }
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
        *("-append", kernel_command_line(arch, boot, stamps)),
    ]
