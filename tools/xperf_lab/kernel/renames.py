# SPDX-License-Identifier: GPL-2.0
"""Options that Linux has renamed.  Kconfig would drop their values, and take the defaults.

Vendors backport renames, so a tree's Kconfig files say which name it has, not its version.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from xperf_lab.kernel import symbols
from xperf_lab.kernel.config import UNSET, Setting
from xperf_lab.kernel.patches import Changes
from xperf_lab.kernel.repair import Change, Options


@dataclass(frozen=True)
class Rename:
    """An option's two names, without CONFIG_.  If it is inverted, y has become n."""

    old: str
    new: str
    inverted: bool = False


# The options of the architectures and of the core, from Linux 5.15 to 7.3.
RENAMES = (
    Rename("SPECULATION_MITIGATIONS", "CPU_MITIGATIONS"),
    Rename("PAGE_TABLE_ISOLATION", "MITIGATION_PAGE_TABLE_ISOLATION"),
    Rename("RETPOLINE", "MITIGATION_RETPOLINE"),
    Rename("RETHUNK", "MITIGATION_RETHUNK"),
    Rename("SLS", "MITIGATION_SLS"),
    Rename("CALL_DEPTH_TRACKING", "MITIGATION_CALL_DEPTH_TRACKING"),
    Rename("CPU_UNRET_ENTRY", "MITIGATION_UNRET_ENTRY"),
    Rename("CPU_IBPB_ENTRY", "MITIGATION_IBPB_ENTRY"),
    Rename("CPU_IBRS_ENTRY", "MITIGATION_IBRS_ENTRY"),
    Rename("CPU_SRSO", "MITIGATION_SRSO"),
    Rename("GDS_FORCE_MITIGATION", "MITIGATION_GDS_FORCE"),
    Rename("SPECTRE_BHI_OFF", "MITIGATION_SPECTRE_BHI", inverted=True),
    Rename("GCC_PLUGIN_STACKLEAK", "KSTACK_ERASE"),
    Rename("STACKLEAK_TRACK_MIN_SIZE", "KSTACK_ERASE_TRACK_MIN_SIZE"),
    Rename("STACKLEAK_METRICS", "KSTACK_ERASE_METRICS"),
    Rename("STACKLEAK_RUNTIME_DISABLE", "KSTACK_ERASE_RUNTIME_DISABLE"),
    # Of these two members of a choice the later wins, as it did when it modified the first.
    Rename("GCC_PLUGIN_RANDSTRUCT", "RANDSTRUCT_FULL"),
    Rename("GCC_PLUGIN_RANDSTRUCT_PERFORMANCE", "RANDSTRUCT_PERFORMANCE"),
    Rename("CFI_CLANG", "CFI"),
    Rename("RANDOM_KMALLOC_CACHES", "KMALLOC_PARTITION_CACHES"),
    Rename("CONTEXT_TRACKING_FORCE", "CONTEXT_TRACKING_USER_FORCE"),
    Rename("X86_X32", "X86_X32_ABI"),
    Rename("BASE_FULL", "BASE_SMALL", inverted=True),
    Rename("BALLOON_COMPACTION", "BALLOON_MIGRATION"),
    Rename("DMA_PERNUMA_CMA", "DMA_NUMA_CMA"),
    Rename("MEMORY_HOTPLUG_DEFAULT_ONLINE", "MHP_DEFAULT_ONLINE_TYPE_ONLINE_AUTO"),
    Rename("MODULE_COMPRESS_NONE", "MODULE_COMPRESS", inverted=True),
    Rename("DEBUG_INFO_COMPRESSED", "DEBUG_INFO_COMPRESSED_ZLIB"),
)
_REASON = "This kernel has another name for these."
_OPPOSITE = {"y": UNSET, UNSET: "y"}


class Names:
    """Translates options into the names that one tree has for them."""

    def __init__(self, tree: Path, changes: Changes) -> None:
        known = symbols.core_definitions(tree, changes)
        self._ours: dict[str, tuple[str, bool]] = {}
        for rename in RENAMES:
            old, new = f"CONFIG_{rename.old}", f"CONFIG_{rename.new}"
            for foreign, ours in ((old, new), (new, old)):
                if symbols.has_prompt(ours, known) and not symbols.has_prompt(foreign, known):
                    self._ours[foreign] = (ours, rename.inverted)

    def _translate(self, name: str, value: str) -> tuple[str, str]:
        ours, inverted = self._ours.get(name, (name, False))
        return ours, _OPPOSITE.get(value, value) if inverted else value

    def carry_over(self, options: Options) -> Iterator[Change]:
        """Yield the options that a whole config gives only under another name."""
        for name in self._ours:
            if name in options:
                ours, value = self._translate(name, options[name])
                # Before it was a bool, BASE_SMALL was a number that followed from BASE_FULL.
                if ours not in options or (value in _OPPOSITE and options[ours].isdigit()):
                    yield Change(ours, value, _REASON, formerly=name)

    def in_fragments(self, settings: Iterable[Setting]) -> tuple[Setting, ...]:
        """Return settings under the tree's names.  One marked "if it exists" keeps its own."""
        last: dict[str, Setting] = {}
        for setting in settings:
            name, value = setting.name, setting.value
            if setting.is_users and not setting.optional:
                name, value = self._translate(name, value)
            last.pop(name, None)
            last[name] = replace(setting, name=name, value=value)
        return tuple(last.values())
