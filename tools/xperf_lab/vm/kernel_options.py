# SPDX-License-Identifier: GPL-2.0
"""The command line of a guest's kernel."""

from collections.abc import Iterable
from dataclasses import replace

from xperf_lab import cmdline
from xperf_lab.errors import UsageError
from xperf_lab.kernel.source import line_numbers
from xperf_lab.vm.spec import BootSpec

# COMMAND_LINE_SIZE on both architectures.  The kernel would cut off the rest in silence.
COMMAND_LINE_LIMIT = 2047


def for_release(boot: BootSpec, release: str) -> BootSpec:
    """Return the boot with what it takes for that kernel's counts to be the same every time."""
    # Before 6.1 a cache of VMAs is searched from a slot that depends on the address.
    if boot.accel == "exact" and line_numbers(release) < (6, 1):
        return replace(boot, append=f"norandmaps {boot.append}")
    return boot


def kernel_command_line(arch: str, boot: BootSpec, stamps: bool, emulators: Iterable[str]) -> str:
    """Return the emulator's options and ours.  The user's come last, and so override those."""
    words = [*emulators, "panic=-1", "oops=panic"]
    if arch == "x86_64" and boot.accel != "kvm" and cmdline.has(boot.append, "highres"):
        # Timers stay coarse unless the TSC is trusted, since no other clock can check it.
        words.append("tsc=reliable")
    if stamps and not cmdline.has(boot.append, "xperf"):
        words.append("xperf=on")
    line = " ".join([*words, *cmdline.as_typed(boot.append)])
    if len(line.encode(errors="replace")) > COMMAND_LINE_LIMIT:
        raise UsageError(
            f"the kernel's command line is over its limit of {COMMAND_LINE_LIMIT} bytes"
        )
    return line


def cpus_expected(boot: BootSpec) -> int:
    """Return how many CPUs the guest must bring up.  The user's options may ask for fewer."""
    limited = any(cmdline.has(boot.append, name) for name in ("maxcpus", "nr_cpus", "nosmp"))
    return 1 if limited else boot.cpus
