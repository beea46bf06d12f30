# SPDX-License-Identifier: GPL-2.0
"""The paths that a probe's crossings took in exact mode, and one way to name the slow ones."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import cast

from xperf_lab.results.text import average, number, printable
from xperf_lab.results.types import CountedPath, Probe, Recording

_FUNCTIONS_NAMED = 3
_APART = {"thunks": "placed thunks", "interrupts": "interrupts", "others": "other tasks"}


@dataclass(frozen=True)
class SlowPath:
    """The paths that are longer than the usual one, and mostly so in the same function.

    extras counts their crossings by how many more instructions each took.  functions has the
    mean growth of each function that grew, the largest first.
    """

    extras: Counter[float]
    functions: dict[str, float]
    # The probe made so many crossings in all.
    crossings: int

    @property
    def count(self) -> int:
        """How many crossings took it."""
        return self.extras.total()

    @property
    def extra(self) -> float:
        """By how many instructions it is longer than the usual path, on average."""
        return mean(self.extras)

    @property
    def weight(self) -> float:
        """How many instructions it adds to the probe's mean."""
        return self.extra * self.count / self.crossings

    @property
    def frequency(self) -> str:
        """How often it is taken, such as "1 in 48"."""
        period = self.crossings / self.count
        return f"1 in {round(period) if period >= 5 else average(round(period, 1))}"

    @property
    def size(self) -> str:
        """Its extra instructions, as tables show them."""
        return number(round(self.extra), sign=True)

    @property
    def where(self) -> str:
        """The functions that make most of the difference."""
        return named(self.functions)

    def __str__(self) -> str:
        return f"{self.frequency} takes {self.size}: {self.where}"


def named(functions: Mapping[str, float]) -> str:
    """Show the first few of these functions, each with its change."""
    first = list(functions.items())[:_FUNCTIONS_NAMED]
    text = ", ".join(f"{printable(name)} {round(change):+}" for name, change in first)
    if others := len(functions) - len(first):
        text += f" and {others} more"
    return text or "unnamed code"


def identity(path: CountedPath) -> tuple[object, ...]:
    """Return what is equal for the same path in two boots."""
    parts = path["spans"], path.get("functions", {}), path.get("costly", {})
    return tuple(frozenset(part.items()) for part in parts)


def pooled(probes: Iterable[Probe]) -> list[CountedPath]:
    """Join the paths of several runs of a probe.  The first run's usual path stays the first."""
    found: dict[object, CountedPath] = {}
    for probe in probes:
        for path in probe.get("paths", []):
            key = identity(path)
            earlier = found[key]["count"] if key in found else 0
            found[key] = path | {"count": earlier + path["count"]}
    return list(found.values())


def kept_apart(probes: Sequence[Probe | Recording]) -> str:
    """Say how many instructions of a crossing or a program no net count holds, on average."""
    said = []
    for key, what in _APART.items():
        counts = (cast(dict[str, float], probe.get("apart", {})).get(key, 0) for probe in probes)
        if size := sum(counts) / len(probes):
            said.append(f"{average(size)} in {what}")
    return ", ".join(said)


def lengths(paths: Iterable[CountedPath], span: str) -> Counter[float]:
    """Count the crossings by their net instructions in a span."""
    found: Counter[float] = Counter()
    for path in paths:
        found[path["spans"].get(span, 0)] += path["count"]
    return found


def mean(counted: Counter[float]) -> float:
    """Return the mean of counted values."""
    return sum(value * count for value, count in counted.items()) / counted.total()


def slow_paths(paths: Sequence[CountedPath]) -> list[SlowPath]:
    """Return what is slower than the first of these paths, by how much it adds to the mean."""
    groups: dict[str, list[CountedPath]] = defaultdict(list)
    for path in paths[1:]:
        if path["spans"]["total"] > paths[0]["spans"]["total"]:
            groups[next(iter(_growth(paths[0], [path])), "")].append(path)
    crossings = sum(path["count"] for path in paths)
    found = []
    for group in groups.values():
        totals = lengths(group, "total").items()
        extras = Counter({total - paths[0]["spans"]["total"]: count for total, count in totals})
        found.append(SlowPath(extras, _growth(paths[0], group), crossings))
    return sorted(found, key=lambda slow: -slow.weight)


def _growth(usual: CountedPath, group: list[CountedPath]) -> dict[str, float]:
    sums: dict[str, float] = defaultdict(float)
    for path in group:
        for name, net in path.get("functions", {}).items():
            sums[name] += net * path["count"]
    count, before = sum(path["count"] for path in group), usual.get("functions", {})
    grown = {name: total / count - before.get(name, 0) for name, total in sums.items()}
    largest_first = sorted(grown, key=lambda name: (-grown[name], name))
    return {name: grown[name] for name in largest_first if round(grown[name]) > 0}
