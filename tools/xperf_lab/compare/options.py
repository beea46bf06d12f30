# SPDX-License-Identifier: GPL-2.0
"""How two kernel configs differ, with the options that shape a crossing first."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from xperf_lab.kernel.renames import RENAMES

OFF = "n"
_OPPOSITE = {"y": OFF, OFF: "y"}

# The earlier the pattern, the more directly its options put instructions on the path.
_SHAPING = (
    r"(CPU_)?MITIGATIONS?(_\w+)?|SPECULATION_MITIGATIONS|PAGE_TABLE_ISOLATION|RETPOLINE|RETHUNK|SLS"
    r"|UNMAP_KERNEL_AT_EL0|MITIGATE_\w+|RANDOMIZE_KSTACK_OFFSET\w*|KSTACK_ERASE|\w*STACKLEAK"
    r"|X86_(FRED|KERNEL_IBT|SMAP)|ARM64_(\w*PAN|PTR_AUTH\w*|BTI\w*|MTE|PSEUDO_NMI|SVE|SME)"
    r"|CFI|CFI_CLANG|FINEIBT|SHADOW_CALL_STACK|STACKPROTECTOR\w*|ZERO_CALL_USED_REGS",
    r"PREEMPT(ION|_(NONE|VOLUNTARY|LAZY|RT|DYNAMIC|COUNT|RCU))?|SMP|SL[AOU]B|SLUB_(TINY|DEBUG_ON)"
    r"|CONTEXT_TRACKING_USER\w*|NO_HZ_FULL|VIRT_CPU_ACCOUNTING_GEN|IRQ_TIME_ACCOUNTING|RSEQ"
    r"|SECCOMP|AUDITSYSCALL|PARAVIRT(_XXL)?|JUMP_LABEL|CC_OPTIMIZE_FOR_\w+|LTO_CLANG_\w+"
    r"|FUNCTION_TRACER|FTRACE_SYSCALLS|TRACE_IRQFLAGS|FRAME_POINTER|DEBUG_(ENTRY|PREEMPT)"
    r"|PROVE_LOCKING|LOCKDEP|K[ACM]+SAN|UBSAN|KCOV",
    r"INIT_ON_(ALLOC|FREE)_DEFAULT_ON|INIT_STACK_\w+|HARDENED_USERCOPY|FORTIFY_SOURCE|MEMCG"
    r"|SLAB_FREELIST_\w+|PER_VMA_LOCK|LRU_GEN|TRANSPARENT_HUGEPAGE|NUMA|SECURITY|PGTABLE_LEVELS"
    r"|DEBUG_(VM|LIST|SPINLOCK|PAGEALLOC)|LIST_HARDENED|PAGE_TABLE_CHECK|HZ",
)
# Linux 6.12 added these switches for mitigations that had always been built.
_NEW_SWITCHES = r"MITIGATION_(GDS|MDS|TAA|MMIO_STALE_DATA|L1TF|RETBLEED|SPECTRE_V[12]|SRBDS|SSB)"
# Kconfig sets these by itself, from what the compiler and the architecture can do.
_DETECTED = r"(CC|AS|LD|LLD|GCC\d*|CLANG|RUSTC|PAHOLE|TOOLS)_(?!PLUGIN_)\w+|(ARCH|HAVE|GENERIC)_\w+"


@dataclass(frozen=True)
class OptionChange:
    """An option whose value differs.  formerly is the base's name for it, if that is another."""

    name: str
    formerly: str | None
    base: str
    new: str
    shapes_path: bool


def rank(name: str) -> int:
    """Return an option's place in a list of differences.  The lowest comes first."""
    bare = name.removeprefix("CONFIG_")
    if re.fullmatch(_NEW_SWITCHES, bare):
        return len(_SHAPING) - 1
    for place, pattern in enumerate(_SHAPING):
        if re.fullmatch(pattern, bare):
            return place
    if re.fullmatch(_DETECTED, bare):
        return len(_SHAPING) + 1
    return len(_SHAPING)


def in_names_of(options: Mapping[str, str], other: Mapping[str, str]) -> dict[str, str]:
    """Return options under the names that another config has for them."""
    renamed = dict(options)
    for ours, theirs, inverted in _other_names(options, other):
        value = renamed.pop(ours)
        renamed[theirs] = _OPPOSITE.get(value, value) if inverted else value
    return renamed


def _other_names(
    options: Mapping[str, str], other: Mapping[str, str]
) -> Iterator[tuple[str, str, bool]]:
    """Yield both names of each option that is on in both configs, and whether it was inverted."""
    for rename in RENAMES:
        names = f"CONFIG_{rename.old}", f"CONFIG_{rename.new}"
        for ours, theirs in (names, names[::-1]):
            if ours in options and ours not in other and theirs in other and theirs not in options:
                yield ours, theirs, rename.inverted


def changed(base: Mapping[str, str], new: Mapping[str, str]) -> list[OptionChange]:
    """Return the options that differ between two configs, each of which lists those that are on."""
    formerly = {theirs: ours for ours, theirs, _ in _other_names(base, new)}
    before = in_names_of(base, new)
    found = []
    for name in sorted({**before, **new}, key=rank):
        values = before.get(name, OFF), new.get(name, OFF)
        if values[0] != values[1]:
            shapes_path = rank(name) < len(_SHAPING)
            found.append(OptionChange(name, formerly.get(name), *values, shapes_path))
    return found
