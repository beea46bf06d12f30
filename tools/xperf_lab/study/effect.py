# SPDX-License-Identifier: GPL-2.0
"""What a variant really changed. An option given is not an option in effect."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from xperf_lab import compare, results
from xperf_lab.compare.environment import split
from xperf_lab.compare.verdict import FASTER, SLOWER
from xperf_lab.errors import UsageError
from xperf_lab.results import Run
from xperf_lab.results.model import host
from xperf_lab.study.model import Study, Variant

NOTHING = (
    "changed nothing: the kernel and the CPU report the baseline's state, and no figure differs"
)

# Facts that are read from the running system or the built kernel, not from the request.
_READ_BACK = re.compile(
    r"vulnerabilities\..*|CONFIG_(?!LOCALVERSION$).*|build\.(code|kernel)"
    r"|hostname|cpu_model|microcode|pcid|pcid_enabled|[di]cache_off|isolated|nohz_full"
)
_OPTIONS_SHOWN = 4


@dataclass(frozen=True)
class Effect:
    """The facts that differ from the baseline's, and whether any figure does."""

    facts: dict[str, str]
    moved: bool

    @property
    def nothing(self) -> bool:
        """Whether the variant cannot be told from the baseline."""
        return not self.facts and not self.moved

    def lines(self) -> list[str]:
        """Say what was in effect."""
        if not self.facts:
            return [
                "no state that can be read back, but the figures differ" if self.moved else NOTHING
            ]
        options = [f"{name}={value}" for name, value in self.facts.items() if name[:7] == "CONFIG_"]
        lines = options[:_OPTIONS_SHOWN]
        if options[_OPTIONS_SHOWN:]:
            lines.append(f"and {len(options) - _OPTIONS_SHOWN} more options")
        for name, value in self.facts.items():
            if name == "build.code":
                lines += [] if options else ["the kernel's code differs"]
            elif name[:7] != "CONFIG_":
                lines.append(f"{name.rpartition('.')[2]}: {value}")
        return lines


def effect(baseline: Sequence[Run], variant: Sequence[Run]) -> Effect:
    """Compare a variant's runs with the baseline's."""
    facts = {
        fact.name: "; ".join(fact.values[1])
        for fact in split([baseline, variant])[0]
        if _READ_BACK.fullmatch(fact.name)
    }
    try:
        rows = compare.compare(results.new(baseline), results.new(variant)).rows
    except UsageError:
        return Effect(facts, moved=True)  # another unit or method
    return Effect(facts, any(row.verdict in (SLOWER, FASTER) for row in rows))


def unmet(variant: Variant, runs: Sequence[Run]) -> str | None:
    """Explain a variant whose mitigation the kernel did not turn on, as on a CPU without it."""
    for run in runs if variant.expect else ():
        states = host(run).get("vulnerabilities") or {}
        if not any(fnmatchcase(f"{name}: {states[name]}", variant.expect) for name in states):
            return f"is not in effect on this CPU: the kernel does not report '{variant.expect}'"
    return None


def pcid_warning(study: Study, runs: Sequence[Run]) -> str | None:
    """Explain a study about PCID that ran on a CPU without it."""
    asked = any("pcid" in f"{v.boot.append} {v.boot.cpu_model}" for v in study.variants)
    if not asked or not runs or any(host(run).get("pcid") is not False for run in runs):
        return None
    emulated = host(runs[0]).get("emulator", "none") != "none"
    cpu = "QEMU's emulation" if emulated else "This CPU"
    return (
        f"{cpu} has no PCID, so every variant ran without it. "
        "To see what it saves, use KVM or a lab box with a CPU that has it."
    )
