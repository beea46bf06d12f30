# SPDX-License-Identifier: GPL-2.0
"""The kernel command line of a one-shot boot."""

import re
from collections.abc import Sequence

from xperf_lab.cmdline import join, name, parse_cpus, split, value
from xperf_lab.errors import UsageError

# The kernel ignores options with a dot that belong to no module, and does not hand them to init.
TOKEN = "xperf_lab.boot"

GUARD_UNIT = "xperf-lab-guard.service"
WATCHDOG_SECONDS = 120

# Every way of failing ends in a reboot, and a reboot ends in the usual kernel.
SAFETY = (
    # initramfs-tools reads this too, and then opens no rescue shell.
    "panic=10",
    "oops=panic",
    "nmi_watchdog=panic",
    # These three are for dracut, which may otherwise wait for its root for ever.
    "rd.shell=0",
    "rd.emergency=reboot",
    "rd.timeout=300",
    f"systemd.watchdog_sec={WATCHDOG_SECONDS}",
    f"systemd.wants={GUARD_UNIT}",
)

# COMMAND_LINE_SIZE on x86-64 and arm64, less room for what the bootloader adds.
_LIMIT = 2048 - 200
_FROM_BOOTLOADER = ("BOOT_IMAGE", "initrd")
_PROMPTS = ("init", "rdinit", "break", "rd.break")


def parse_user(text: str) -> list[str]:
    """Split a user's options, refusing those that would not arrive, or would strand the box."""
    if bad := re.search(r"[^ -~\t]|['\\]", text):
        raise UsageError(
            f"the boot options {text!r} contain {bad[0]!r}, which bootloaders do not pass on intact"
        )
    if text.count('"') % 2:
        raise UsageError(f"the boot options {text!r} have an unclosed quote")
    words = [word for word in split(text) if word]
    for word in words:
        never_reboots = name(word) == "panic" and not re.fullmatch(r"panic=-?[1-9]\d*", word)
        if never_reboots or name(word) in _PROMPTS or word == "--":
            raise UsageError(f"the boot option {word!r} could leave the box waiting at its console")
    if in_fips_mode(text):
        raise UsageError("in FIPS mode, dracut would power the box off; leave the option fips out")
    return words


def in_fips_mode(line: str) -> bool:
    """Say whether dracut would look for the kernel's HMAC, and power off since ours has none."""
    return value(split(line), "fips") not in (None, "0")


def isolation(cpu: int, online: str) -> list[str]:
    """Return options that keep tasks, interrupts and RCU callbacks off cpu.

    nohz_full is left out on purpose: it adds work to every crossing.
    """
    cpus = parse_cpus(online)
    if cpu not in cpus or len(cpus) == 1:
        raise UsageError(f"cannot isolate CPU {cpu}: it must be one of several online ({online})")
    last = max(cpus)
    others = ",".join(
        f"{low}-{high}" for low, high in ((0, cpu - 1), (cpu + 1, last)) if low <= high
    )
    return [f"isolcpus=domain,managed_irq,{cpu}", f"irqaffinity={others}", f"rcu_nocbs={cpu}"]


def compose(usual: str, added: Sequence[str]) -> list[str]:
    """Return the usual kernel's options, followed by ours, which therefore win."""
    words = [word for word in split(usual) if name(word) not in _FROM_BOOTLOADER]
    # What follows "--" is for init.
    end = words.index("--") if "--" in words else len(words)
    words[end:end] = added
    if len(join(words)) > _LIMIT:
        raise UsageError(f"the kernel command line would be longer than {_LIMIT} characters")
    return words
