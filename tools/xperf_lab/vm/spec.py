# SPDX-License-Identifier: GPL-2.0
"""How the user asked to have a kernel booted."""

from dataclasses import dataclass

from xperf_lab.errors import UsageError

# "emulated" has no exact counter, so it serves stress tests and gives no figures.
ACCELERATORS = ("auto", "kvm", "exact", "emulated")

DEFAULT_TIMEOUT = 120.0

# The small kernel is built for so many.
MOST_CPUS = 64


@dataclass(frozen=True)
class BootSpec:
    """The boot options.  timeout is in seconds for the guest's whole life, and memory in MiB."""

    append: str = ""
    cpu_model: str | None = None
    accel: str = "auto"
    cpus: int = 1
    timeout: float = DEFAULT_TIMEOUT
    memory: int = 512
    emulator: str = "qemu"

    def __post_init__(self) -> None:
        if self.accel not in ACCELERATORS:
            raise UsageError(f"unknown accelerator {self.accel!r}; choose auto, kvm or exact")
        if not 1 <= self.cpus <= MOST_CPUS:
            raise UsageError(f"a guest has 1 to {MOST_CPUS} CPUs, not {self.cpus}")
