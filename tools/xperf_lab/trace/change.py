# SPDX-License-Identifier: GPL-2.0
"""What changed between two traces of a crossing.  Every figure is in net instructions."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from xperf_lab.compare import chance, slow_paths, verdict
from xperf_lab.results.model import ordered_spans
from xperf_lab.results.paths import lengths
from xperf_lab.results.types import CountedPath
from xperf_lab.trace.align import Pair, align
from xperf_lab.trace.functions import function_of, renamed
from xperf_lab.trace.isa import ISAS
from xperf_lab.trace.model import Trace


@dataclass(frozen=True)
class Count:
    """One figure on both sides.  A renamed function has its old name in formerly."""

    name: str
    base: int
    new: int
    formerly: str | None = None

    @property
    def delta(self) -> int:
        """The change."""
        return self.new - self.base


@dataclass(frozen=True)
class SourceLine:
    """A line that runs more or fewer instructions.

    edit says how the source differs there, and is empty if it does not.  commits names those that
    made the edit, and options those that differ and that the source there tests.
    """

    place: str
    function: str
    delta: int
    text: str = ""
    edit: str = ""
    commits: tuple[str, ...] = ()
    options: tuple[str, ...] = ()


def net_path(trace: Trace) -> Trace:
    """Return a path with the kernel's own instructions alone."""
    return replace(trace, instructions=tuple(one for one in trace.instructions if one.net))


class Change:
    """Two traces of one architecture.  All but the mean and the slow paths is of the usual path."""

    def __init__(self, base: Trace, new: Trace) -> None:
        self.base, self.new = net_path(base), net_path(new)
        self.probe, self.arch = new.probe, new.arch
        self.total = Count("total", len(self.base.instructions), len(self.new.instructions))
        # How many thunks run depends on where code lies, so only none against some is a change.
        self.thunks = Count("thunks", base.placed(), new.placed())
        # A caller that has both sources puts here what they tell.
        self.looked_up: Sequence[SourceLine] | None = None

    @cached_property
    def spans(self) -> list[tuple[str, int | None, int | None]]:
        """Each span with its two counts.  A side that lacks the span has None."""
        before, after = self.base.counts(), self.new.counts()
        # Sides that are cut alike have the same spans, though one may be empty.
        lacking = 0 if self.base.stamps == self.new.stamps else None
        return [
            (span, before.get(span, lacking), after.get(span, lacking))
            for span in ordered_spans([*before, *after])
        ]

    @cached_property
    def renamed(self) -> dict[str, str]:
        """The new name of each function that was renamed."""
        return renamed(self.base.instructions, self.new.instructions)

    @cached_property
    def pairs(self) -> list[Pair]:
        """The two paths, aligned."""
        return align(self.base, self.new, self.renamed)

    @cached_property
    def functions(self) -> list[Count]:
        """The functions whose counts changed, the largest change first.  They add up to total."""
        old_names = {new: old for old, new in self.renamed.items()}
        counts = _changed(_by_function(self.base, self.renamed), _by_function(self.new, {}))
        return [replace(count, formerly=old_names.get(count.name)) for count in counts]

    @cached_property
    def costly(self) -> list[Count]:
        """The classes of costly instructions whose counts changed."""
        return _changed(self.base.costly(), self.new.costly())

    def costly_in(self, kind: Count) -> list[str]:
        """Name the functions that gained or lost instructions of a class, as the class did."""

        def count(trace: Trace, names: Mapping[str, str]) -> Counter[str]:
            cost = ISAS[self.arch].cost
            found = tuple(one for one in trace.instructions if cost(one.text) == kind.name)
            return _by_function(replace(trace, instructions=found), names)

        changed = _changed(count(self.base, self.renamed), count(self.new, {}))
        return [one.name for one in changed if (one.delta > 0) == (kind.delta > 0)]

    @cached_property
    def slow_paths(self) -> list[slow_paths.SlowPathChange]:
        """The slow paths that came, went or changed."""
        return slow_paths.changed(*self._paths, self.probe)

    @cached_property
    def mean(self) -> verdict.Change | None:
        """The change of the mean over all paths.  A trace of a single crossing has no mean."""
        if 1 in (self.base.crossings, self.new.crossings):
            return None
        return chance.mean_change(*(lengths(paths, "total") for paths in self._paths))

    @cached_property
    def _paths(self) -> tuple[list[CountedPath], list[CountedPath]]:
        def counted(path: Trace, names: Mapping[str, str]) -> CountedPath:
            functions: dict[str, float] = dict(_by_function(path, names))
            return {"count": path.count, "spans": {"total": path.net()}, "functions": functions}

        before = [counted(path, self.renamed) for path in self.base.paths]
        return before, [counted(path, {}) for path in self.new.paths]

    @property
    def lines(self) -> Sequence[SourceLine]:
        """The source lines of the instructions that came or went, the largest change first."""
        if self.looked_up is not None:
            return self.looked_up
        if not all(any(one.source for one in side.instructions) for side in (self.base, self.new)):
            return []
        return merged(
            SourceLine(one.source, function_of(one.symbol), pair.delta)
            for pair in self.pairs
            if (one := pair.line.instruction).source
        )


def merged(lines: Iterable[SourceLine]) -> list[SourceLine]:
    """Add up what is booked to one place, and keep the places that changed, the largest first."""
    places: dict[tuple[str, str], SourceLine] = {}
    for line in lines:
        first = places.get((line.place, line.text), replace(line, delta=0))
        places[line.place, line.text] = replace(first, delta=first.delta + line.delta)
    return sorted((line for line in places.values() if line.delta), key=lambda one: -abs(one.delta))


def _by_function(trace: Trace, names: Mapping[str, str]) -> Counter[str]:
    found: Counter[str] = Counter()
    for symbol, count in trace.functions().items():
        function = function_of(symbol)
        found[names.get(function, function)] += count
    return found


def _changed(base: Mapping[str, int], new: Mapping[str, int]) -> list[Count]:
    counts = (Count(name, base.get(name, 0), new.get(name, 0)) for name in {**base, **new})
    return sorted((count for count in counts if count.delta), key=lambda count: -abs(count.delta))
