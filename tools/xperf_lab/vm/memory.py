# SPDX-License-Identifier: GPL-2.0
"""How much memory a guest gets.  It grows by doubling, so that like boots get the same."""

from dataclasses import replace

from xperf_lab import files
from xperf_lab.errors import UsageError
from xperf_lab.vm.spec import BootSpec

# A guest grows to at most so many MiB, in each emulator.
_LIMITS = {"qemu": 4096, "bochs": 2048}

# A distribution's kernel, xperf and its rings fit in this.
_RESERVE = 256 * files.MIB


def limit(boot: BootSpec) -> int:
    """Return the most MiB that the guest can have."""
    return max(boot.memory, _LIMITS[boot.emulator])


def room(boot: BootSpec) -> int:
    """Return the most bytes that programs and their files can take."""
    return limit(boot) * files.MIB - _RESERVE


def require(boot: BootSpec, size: int) -> None:
    """Refuse programs and files that take so many bytes, if no guest can hold them."""
    if size > room(boot):
        most = files.format_size(limit(boot) * files.MIB)
        raise UsageError(f"the program and its files need more than a guest's limit of {most}")


def grown(boot: BootSpec, size: int) -> BootSpec:
    """Return the boot with room for so many bytes, or else with all that it can have."""
    memory = boot.memory
    while memory * files.MIB < size + _RESERVE and memory < limit(boot):
        memory *= 2
    return replace(boot, memory=min(memory, limit(boot)))


def for_initramfs(boot: BootSpec, size: int) -> BootSpec:
    """Return a boot that can unpack an archive: files may take half of what the archive leaves."""
    if size < 64 * files.MIB:
        return boot
    require(boot, 3 * size)
    return grown(boot, 3 * size)
