# SPDX-License-Identifier: GPL-2.0
"""The command line of a guest's kernel."""

from xperf_lab import cmdline
from xperf_lab.errors import UsageError
from xperf_lab.kernel import ARCHES
from xperf_lab.vm.spec import BootSpec

# COMMAND_LINE_SIZE on both architectures.  The kernel would cut off the rest in silence.
COMMAND_LINE_LIMIT = 2047

_EARLY_CONSOLE = {"x86_64": "earlycon=uart8250,io,0x3f8", "arm64": "earlycon"}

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

# Instructions in one of Bochs's seconds, which is also its TSC's rate, whatever CPUID says.
BOCHS_HZ = 50_000_000
_FOR_BOCHS = (
    "console=ttyS0,115200",  # a byte takes its real time
    "earlycon=uart8250,io,0x3f8,115200",
    f"tsc_early_khz={BOCHS_HZ // 1000}",
    "idle=halt",
    "reboot=t",  # only a triple fault makes it exit
)


def kernel_command_line(arch: str, boot: BootSpec, stamps: bool) -> str:
    """Return the kernel's options.  The user's come last, and so override ours."""
    console = f"console={ARCHES[arch].console}", _EARLY_CONSOLE[arch]
    words = [*(_FOR_BOCHS if boot.emulator == "bochs" else console), "panic=-1", "oops=panic"]
    if arch == "x86_64" and boot.accel == "exact":
        words += [*(() if boot.emulator == "bochs" else _NO_CALIBRATION), _NO_LAYOUT_EFFECTS]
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
