# SPDX-License-Identifier: GPL-2.0
"""Bochs, for what QEMU's emulation of x86-64 lacks: PCID, IBRS, SSBD, MD_CLEAR, IBT and FRED."""

import re
import shutil
import subprocess
from pathlib import Path

from xperf_lab import cmdline, process, ui
from xperf_lab.errors import UnsupportedError, UsageError
from xperf_lab.vm.kernel_options import kernel_command_line
from xperf_lab.vm.qemu import RESET_LOG
from xperf_lab.vm.spec import BootSpec

TITLE = "Bochs"

# Bochs cannot load a kernel, so it boots a CD.  Each file stands with its Debian package.
_LOADER = {
    Path("/usr/lib/ISOLINUX/isolinux.bin"): "isolinux",
    Path("/usr/lib/syslinux/modules/bios/ldlinux.c32"): "syslinux-common",
}
_PROGRAMS = {"bochs": "bochs-term", "genisoimage": "genisoimage"}

# Bochs has this model from 3.1 on.
FRED_MODEL = "wildcat_lake"

# It runs so many instructions a second.  That is also its TSC's rate, whatever CPUID says.
_HZ = 50_000_000
_OPTIONS = (
    # Each byte takes its real time, so the port runs at its top speed.
    "console=ttyS0,115200",
    "earlycon=uart8250,io,0x3f8,115200",
    f"tsc_early_khz={_HZ // 1000}",
    "idle=halt",
    # Only a triple fault makes Bochs exit.
    "reboot=t",
)

# The display "term" goes to a terminal of its own, where "rfb" would listen on the network.
_MACHINE = """\
display_library: term
megs: {memory}
cpu: model={model}, ips={hz}, reset_on_triple_fault=0, ignore_bad_msrs=1
romimage: file=$BXSHARE/BIOS-bochs-latest, options=fastboot
ata0-master: type=cdrom, path=boot.iso, status=inserted
boot: cdrom
com1: enabled=1, mode=file, dev=/dev/fd/3
clock: sync=none, time0=946684800
speaker: enabled=0
log: {log}
error: action=ignore
"""
# Only under its debugger does the counter advance with each instruction.  Bochs 3 needs a flag.
# One that is built without sound refuses to be told to keep quiet.
_START = """\
cd "$0" || exit
bochs --help 2>&1 | grep -q -e -debugger && set -- -debugger "$@"
bochs --help features 2>&1 | grep -q -e sb16 -e es1370 && set -- "$@" 'sound: driver=dummy'
TERM=dumb exec bochs -q -f bochsrc -rc debugger "$@" 3>&1 >&2"""


def cpu_model(arch: str, boot: BootSpec) -> str:
    """Return the CPU model.  The default has PCID, and is open to Meltdown."""
    return boot.cpu_model or "corei7_skylake_x"


def command_line(arch: str, boot: BootSpec, stamps: bool) -> str:
    """Return the kernel's options."""
    return kernel_command_line(arch, boot, stamps, _OPTIONS)


def check(arch: str, boot: BootSpec) -> None:
    """Refuse what Bochs cannot do, before a kernel is built for it."""
    if arch != "x86_64" or boot.accel == "kvm" or boot.cpus > 1:
        raise UsageError("Bochs emulates one x86_64 CPU, and has no KVM; use --emulator qemu")
    if not "".join(cmdline.as_typed(boot.append)).isprintable():
        raise UsageError("under Bochs, a boot option cannot hold a control character")
    for program, package in _PROGRAMS.items():
        process.require(program, package, "--emulator bochs")
    for path, package in _LOADER.items():
        if not path.exists():
            raise UnsupportedError(f"{path} is missing; install the package {package}")
    listing = subprocess.run(["bochs", "--help", "cpu"], capture_output=True, text=True)
    models = re.findall(r"^\w+$", listing.stdout + listing.stderr, re.MULTILINE)
    if (name := cpu_model(arch, boot)) not in models:
        raise UsageError(
            f"Bochs has no CPU model {name!r}{ui.suggestion(name, models)}\n"
            "'bochs --help cpu' lists them."
        )


def prepare(arch: str, boot: BootSpec, image: Path, initramfs: Path, stamps: bool) -> None:
    """Write the CD and the machine's description, beside the initramfs."""
    check(arch, boot)
    folder = initramfs.parent
    (disc := folder / "disc").mkdir()
    for path in _LOADER:
        shutil.copy(path, disc)
    shutil.copy(image, disc / "kernel")
    shutil.copy(initramfs, disc / "initrd")
    # This comes first on the line, since what follows "--" is for init.
    options = f"initrd=/initrd {command_line(arch, boot, stamps)}"
    (disc / "isolinux.cfg").write_text(f"default a\nlabel a\nlinux /kernel\nappend {options}\n")
    bootable = "-b isolinux.bin -no-emul-boot -boot-load-size 4 -boot-info-table"
    process.output(["genisoimage", "-quiet", *bootable.split(), "-o", "boot.iso", "disc"], folder)
    machine = _MACHINE.format(
        memory=boot.memory, model=cpu_model(arch, boot), hz=_HZ, log=RESET_LOG
    )
    # Bochs 3 looks for this name with .bin at its end, but Debian's packages have it without.
    rom = Path(process.require("bochs")).resolve().parents[1] / "share/bochs/VGABIOS-lgpl-latest"
    if rom.exists():
        machine += f'vgaromimage: file="{rom}"\n'
    (folder / "bochsrc").write_text(machine)
    (folder / "debugger").write_text("continue\nquit\n")


def command(arch: str, boot: BootSpec, image: Path, initramfs: Path, stamps: bool) -> list[str]:
    """Return the command, whose output is the serial port's."""
    return ["sh", "-c", _START, str(initramfs.parent)]
