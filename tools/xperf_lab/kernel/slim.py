# SPDX-License-Identifier: GPL-2.0
"""--slim: a distribution's config, less the drivers and file systems that the guest cannot use.

Options go by the Kconfig file that defines them, so the rules hold for any kernel line.
Kconfig brings back whatever the rest selects.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from pathlib import PurePosixPath

from xperf_lab.errors import UsageError
from xperf_lab.kernel.config import UNSET, format_option
from xperf_lab.kernel.repair import Options
from xperf_lab.kernel.symbols import Definitions

REPORT = "left-out.txt"

# Kconfig files whose options go.  The core of the VFS stays, since a fault passes through it.
_DEVICES = (
    r"(block|crypto|drivers|net|samples|sound|virt)/.*"
    r"|fs/(?!(kernfs|notify|proc|sysfs)/).*/.*"
    r"|lib/(Kconfig|.*/.*)"
    r"|arch/\w+/((crypto|kvm|platform)/.*|Kconfig\.platforms)"
)
# Elsewhere: what serves firmware, power management, hardware or files that the guest lacks.
# DEBUG_INFO is here for Linux 5.15, which has no DEBUG_INFO_NONE.
_UNUSABLE = (
    r"EFI|HIBERNATION|SUSPEND|KEXEC\w*|CRASH_DUMP|SCHED_MC_PRIO|X86_SGX|X86_CPU_RESCTRL|DAMON"
    r"|RD_(?!GZIP)\w+|MODULE_(DE)?COMPRESS|SECURITY_APPARMOR_EXPORT_BINARY"
    r"|DEBUG_INFO"
)

# Options that shape a crossing.  They stay wherever they are defined, or the build is refused.
_CROSSING = (
    r"MITIGAT\w+|CPU_MITIGATIONS|PAGE_TABLE_ISOLATION|RETPOLINE|RETHUNK|UNMAP_KERNEL_AT_EL0"
    r"|PARAVIRT|PARAVIRT_XXL|PARAVIRT_SPINLOCKS|XEN_PV|KVM_GUEST|X86_FRED|USER_RETURN_NOTIFIER"
    r"|ARM_SDE_INTERFACE|AUDIT\w*|SECCOMP\w*|RSEQ|LIVEPATCH|UPROBES|MEMCG|BLK_CGROUP|SWAP"
    r"|TRACEPOINTS|FTRACE\w*|FUNCTION_TRACER|DYNAMIC_FTRACE\w*|TRACE_IRQFLAGS|PERF_EVENTS"
    r"|CONTEXT_TRACKING\w*|NO_HZ\w*|VIRT_CPU_ACCOUNTING\w*|PREEMPT\w*(?<!NOTIFIERS)"
    r"|RANDOMIZE_\w+|STACKPROTECTOR\w*|SHADOW_CALL_STACK|X86_KERNEL_IBT"
    r"|GCC_PLUGIN_\w+|KSTACK_ERASE|RANDSTRUCT\w*|LTO_\w+|CFI|CFI_CLANG|INIT_STACK_\w+|SLS"
    r"|ARM64_ERRATUM_(?!834220|1902691|2038923|2064142|2119858|2139208|2224489|2253138)\d+"
    r"|FSL_ERRATUM_A008585|HISILICON_ERRATUM_161010101|QCOM_FALKOR_\w+|HW_PERF_EVENTS"
    r"|LSM|BPF_LSM|IMA|EVM|SECURITY|SECURITY_(SELINUX|SMACK|TOMOYO|APPARMOR|YAMA|LANDLOCK)"
    r"|SECURITY_(LOCKDOWN_LSM|SAFESETID|IPE|LOADPIN)"
)
# What those depend on, and the sockets that programs expect.
_NEEDED = r"NET|INET|UNIX|BLOCK|CRYPTO|ARM_PMU|ARM_PMUV3|VIRTUALIZATION"
# On x86 a mitigation and a notifier on the way out come with KVM.  A module is never compiled.
_NEEDED_ON_X86 = r"KVM|KVM_INTEL|KVM_AMD"

# A change to the rules is a change to the kernel.
RULES = (_DEVICES, _UNUSABLE, _CROSSING, _NEEDED, _NEEDED_ON_X86)


def _is(pattern: str, name: str) -> bool:
    return bool(re.fullmatch(f"CONFIG_(?:{pattern})", name))


def shapes_crossing(name: str) -> bool:
    """Whether an option is known to change what a crossing executes."""
    return _is(_CROSSING, name)


def is_driver(name: str, known: Definitions) -> bool:
    """Whether an option is defined only among drivers, file systems, protocols and ciphers."""
    return all(re.fullmatch(_DEVICES, place) for place in known.get(name, ()))


def trim(options: Options, known: Definitions) -> dict[str, str]:
    """Return a whole config with its modules and drivers turned off."""

    def goes(name: str, value: str) -> bool:
        if options.get("CONFIG_X86") == "y" and _is(_NEEDED_ON_X86, name):
            return False
        if value != "y" or _is(_CROSSING, name) or _is(_NEEDED, name):
            return value == "m"
        return _is(_UNUSABLE, name) or is_driver(name, known)

    return {name: UNSET if goes(name, value) else value for name, value in options.items()}


def require_same_crossing(full: Options, slim: Options) -> None:
    """Refuse a slim config that would measure another kernel than the full one."""
    changed = [
        name
        for name in {**full, **slim}
        if _is(_CROSSING, name) and _built_in(full, name) != _built_in(slim, name)
    ]
    if changed:
        raise UsageError(
            f"--slim would change {', '.join(changed)}, and so the crossing. Give what that "
            "depends on in a --fragment, or build without --slim"
        )


def _built_in(options: Options, name: str) -> str:
    return UNSET if options.get(name) in (None, "m") else options[name]


def report(full: Options, slim: Options, known: Definitions) -> str:
    """Return a line that sums up what was left out, and then all of it, by Kconfig file."""
    gone: dict[str, list[str]] = defaultdict(list)
    for name, value in full.items():
        if value in ("y", "m") and slim.get(name, UNSET) == UNSET:
            gone[min(known.get(name, ["other"]))].append(format_option(name, value))
    lists = (f"\n# {place}\n" + "\n".join(gone[place]) + "\n" for place in sorted(gone))
    return _summary(gone) + "\n" + "".join(lists)


def _summary(gone: Mapping[str, list[str]]) -> str:
    counts = Counter(PurePosixPath(place).parts[0] for place in gone for _ in gone[place])
    folders = ", ".join(f"{count} in {folder}" for folder, count in counts.most_common())
    return f"--slim left out {counts.total()} options: {folders or 'there were no drivers'}."
