# SPDX-License-Identifier: GPL-2.0
"""Everything that differs between architectures, one row each."""

import platform
from dataclasses import dataclass

from xperf_lab import process


@dataclass(frozen=True)
class Arch:
    """How to build for an architecture, and how QEMU boots it."""

    name: str  # also kbuild's ARCH
    machine: str  # as in uname -m
    image: str
    qemu_package: str
    qemu_machine: str
    console: str
    cpu_model: str  # the default: one for which the kernel turns mitigations on
    icount_shift: int  # slow enough that the counter ticks at every instruction

    @property
    def native(self) -> bool:
        """Whether this machine runs the architecture's code."""
        return platform.machine() == self.machine

    @property
    def cross_compile(self) -> str:
        """The prefix of gcc and binutils."""
        return "" if self.native else f"{self.machine}-linux-gnu-"

    @property
    def qemu(self) -> str:
        """The name of the emulator."""
        return f"qemu-system-{self.machine}"

    def require_gcc(self) -> str:
        """Return the name of the C compiler, or say how to install it."""
        package = "gcc" if self.native else f"gcc-{self.machine.replace('_', '-')}-linux-gnu"
        process.require(f"{self.cross_compile}gcc", package)
        return f"{self.cross_compile}gcc"


ARCHES = {
    "x86_64": Arch(
        name="x86_64",
        machine="x86_64",
        image="arch/x86/boot/bzImage",
        qemu_package="qemu-system-x86",
        qemu_machine="pc",
        console="ttyS0",
        cpu_model="Skylake-Client",
        icount_shift=0,
    ),
    "arm64": Arch(
        name="arm64",
        machine="aarch64",
        image="arch/arm64/boot/Image",
        qemu_package="qemu-system-arm",
        qemu_machine="virt",
        console="ttyAMA0",
        cpu_model="neoverse-n1",
        icount_shift=4,
    ),
}

ALIASES = {"amd64": "x86_64", "x86-64": "x86_64", "x86": "x86_64", "aarch64": "arm64"}


def host_arch() -> str:
    """Return this machine's architecture, or x86_64 if it is neither of the two."""
    return next((name for name, arch in ARCHES.items() if arch.native), "x86_64")
