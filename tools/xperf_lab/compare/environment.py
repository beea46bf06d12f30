# SPDX-License-Identifier: GPL-2.0
"""Find what differs between the environments in which groups of runs were taken."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, cast

from xperf_lab.cmdline import as_typed
from xperf_lab.compare import options
from xperf_lab.compare.series import rates_differ
from xperf_lab.results.model import tick_rate
from xperf_lab.results.text import listing
from xperf_lab.results.types import Facts, Run

UNKNOWN = "unknown"

# Each section of a run that describes its environment, and the prefix of its facts.
_SECTIONS = {
    "host": "",
    "environment": "",
    "settings": "settings.",
    "build": "build.",
    "kvm_host": "kvm_host.",
}
# Facts that change by themselves from run to run.
_VOLATILE = frozenset({"boot_id", "load", "cpus"})
_OPTION = "build.options."


@dataclass(frozen=True)
class Difference:
    """One fact, and for each group the values that its runs have."""

    name: str
    values: list[list[str]]

    def brief(self) -> list[str]:
        """Return a line for each group, without the boot options that all of them have."""
        values = self.values
        if self.name == "cmdline":
            lines = [as_typed(line) for group in values for line in group]
            shared = set(lines[0]).intersection(*lines)
            rest = [[_without(line, shared) for line in group] for group in values]
            # Where only the order differs, the whole line is the difference.
            if shared and len({line for group in rest for line in group}) > 1:
                values = rest
        return [listing(group, 3) for group in values]

    def against_first(self, index: int) -> str:
        """Return what sets a group apart from the first, whose own line is what others lack."""
        first, own = self.values[0], self.values[index]
        if index and set(own) == set(first):
            return ""
        if index and self.name == "cmdline" and len(first) == len(own) == 1:
            old, new = as_typed(first[0]), as_typed(own[0])
            added, gone = ([w for w in a if w not in b] for a, b in ((new, old), (old, new)))
            parts = [" ".join(added), f"without {' '.join(gone)}" if gone else ""]
            return "; ".join(filter(None, parts)) or own[0]
        return listing(own, 3)


def _without(line: str, words: set[str]) -> str:
    return " ".join(["...", *(word for word in as_typed(line) if word not in words)])


def split(groups: Sequence[Sequence[Run]]) -> tuple[list[Difference], dict[str, str]]:
    """Return the facts on which the groups disagree, and those on which they agree."""
    facts = list(_table(groups))
    common = {fact.name: listing(fact.values[0], 3) for fact in facts if _agreed(fact)}
    return [fact for fact in facts if fact.name not in common], common


def _agreed(fact: Difference) -> bool:
    first = set(fact.values[0])
    return all(set(values) == first for values in fact.values)


def _table(groups: Sequence[Sequence[Run]]) -> Iterator[Difference]:
    runs = [run for group in groups for run in group]
    # Each run calibrates its clock anew, and the last digits are noise.
    rate = None if rates_differ(runs) else next(filter(None, map(tick_rate, runs)), None)
    latest = runs[-1].get("build", {}).get("options") if runs else None
    described = [_environments(group, rate, latest) for group in groups]
    found = dict.fromkeys(name for group in described for facts in group for name in facts)
    names = sorted(found, key=_rank)
    configs = all(_OPTION in facts for group in described for facts in group)
    # With no config on one side, every option of the other would be listed.
    for name in (n for n in names if n != _OPTION and (configs or not n.startswith(_OPTION))):
        values = [list(dict.fromkeys(_value(f, name) for f in group)) for group in described]
        yield Difference(name.removeprefix(_OPTION), values)


def _rank(name: str) -> int:
    """Put the config last, and in it first the options that shape a crossing."""
    return options.rank(name.removeprefix(_OPTION)) if name.startswith(_OPTION) else -1


def _value(facts: dict[str, str], name: str) -> str:
    # A config leaves out the options that are off.
    return facts.get(name, "n" if name.startswith(_OPTION) else UNKNOWN)


def _environments(
    runs: Sequence[Run], shared_rate: float | None, config: object
) -> list[dict[str, str]]:
    """Flatten each run's environment, but only once for a row of runs that share one.

    An option that Linux has renamed gets the name that it has in config.
    """
    found = []
    previous = None
    for run in runs:
        sections = {
            prefix + key: value
            for section, prefix in _SECTIONS.items()
            for key, value in cast(Facts, run.get(section, {})).items()
            if key not in _VOLATILE
        }
        own = sections.get("build.options")
        if isinstance(own, dict) and isinstance(config, dict):
            sections["build.options"] = options.in_names_of(own, config)
        for finding in run.get("findings", []):
            if isinstance(finding, dict) and finding.get("check") == "seccomp":
                sections["seccomp"] = "off" if finding.get("level") == "ok" else "on"
        sections["method"] = run.get("method")
        if source := run.get("clock", {}).get("source"):
            rate = tick_rate(run) and (shared_rate or tick_rate(run))
            sections["clock"] = f"{source} at {rate / 1e6:.4g} MHz" if rate else source
        if sections != previous:
            found.append(dict(_flatten(sections)))
        previous = sections
    return found


def _flatten(tree: dict[str, Any]) -> Iterator[tuple[str, str]]:
    for key, value in tree.items():
        if isinstance(value, dict):
            if f"{key}." == _OPTION:
                yield _OPTION, "recorded"
            yield from ((f"{key}.{name}", _text(item)) for name, item in value.items())
        elif value is not None:
            yield key, _text(value)


def _text(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, list):
        return " ".join(map(str, value)) or "none"
    return UNKNOWN if value is None else str(value) or "none"
