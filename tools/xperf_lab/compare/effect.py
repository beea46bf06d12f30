# SPDX-License-Identifier: GPL-2.0
"""What a variant really changed. An option given is not an option in effect."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from xperf_lab import results
from xperf_lab.compare.comparison import compare
from xperf_lab.compare.environment import split
from xperf_lab.compare.recorded import occasional
from xperf_lab.compare.verdict import FASTER, INCONCLUSIVE, SLOWER
from xperf_lab.errors import UsageError
from xperf_lab.results import Run

NOT_IN_EFFECT = "not in effect"
NOTHING = (
    "changed nothing: the kernel and the CPU report the baseline's state, and no figure differs"
)

# These facts are read from the running system or the built kernel, not from the request.
_READ_BACK = re.compile(
    r"vulnerabilities\..*|CONFIG_(?!LOCALVERSION$).*|build\.(code|kernel)"
    r"|hostname|cpu_model|microcode|pcid|pcid_enabled|[di]cache_off|isolated|nohz_full"
    r"|clocksource|governor|boost|smt_siblings|preempt|delivery|settings\.with"
)
_OPTIONS_SHOWN = 4
# A row without a verdict has to be within so many percent to count as unchanged.
_UNCHANGED_PERCENT = 1


@dataclass(frozen=True)
class Effect:
    """The facts that differ from the baseline's, and whether any figure does."""

    facts: dict[str, str]
    moved: bool
    # Some figure looks different, but there are too few boots for a verdict.
    unsure: bool = False

    def lines(self) -> list[str]:
        """Say what was in effect."""
        if not self.facts:
            if not (self.moved or self.unsure):
                return [NOTHING]
            differ = "differ" if self.moved else "may differ"
            return [f"no state that can be read back, but the figures {differ}"]
        options = [f"{k}={value}" for k, value in self.facts.items() if k.startswith("CONFIG_")]
        lines = options[:_OPTIONS_SHOWN]
        if options[_OPTIONS_SHOWN:]:
            lines.append(f"and {len(options) - _OPTIONS_SHOWN} more options")
        for name, value in self.facts.items():
            if name == "build.code":
                if not options:
                    lines.append("the kernel's code differs")
            elif not name.startswith("CONFIG_"):
                lines.append(f"{name.rpartition('.')[2]}: {value}")
        return lines


def effect(baseline: Sequence[Run], variant: Sequence[Run]) -> Effect:
    """Compare a variant's runs with the baseline's."""
    try:
        found = compare(results.new(baseline), results.new(variant))
    except UsageError:
        # They were measured in another unit, or by another method.
        return Effect(facts(baseline, variant), moved=True)
    changes = [change for row in found.rows for change in row.judged]
    moved = any(change.verdict in (SLOWER, FASTER) for change in changes)
    luck = occasional(found.runs)
    moved |= any(name.rpartition("/")[0] not in luck for name in found.only_base + found.only_new)
    moved |= any(one.delta for one in found.costly)
    unsure = any(
        one.verdict == INCONCLUSIVE and abs(one.delta) * 100 > abs(one.base) * _UNCHANGED_PERCENT
        for one in changes
    )
    return Effect(facts(baseline, variant), moved, unsure)


def changed_nothing(baseline: Sequence[Run], variant: Sequence[Run]) -> bool:
    """Whether a variant cannot be told from the baseline. The figures are looked at last."""
    if facts(baseline, variant):
        return False
    found = effect(baseline, variant)
    return not (found.moved or found.unsure)


def facts(baseline: Sequence[Run], variant: Sequence[Run]) -> dict[str, str]:
    """Return what the kernel and the CPU report of a variant, where that is not the baseline's."""
    return {
        fact.name: "; ".join(fact.values[1])
        for fact in split([baseline, variant])[0]
        if _READ_BACK.fullmatch(fact.name)
    }
