# SPDX-License-Identifier: GPL-2.0
"""The paths of a probe through the kernel, instruction by instruction."""

from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from xperf_lab.results.model import ordered_spans
from xperf_lab.trace.isa import ISAS

UNKNOWN_SYMBOL = "[unknown]"


@dataclass(frozen=True)
class Instruction:
    """One executed instruction. Each turn of a rep prefix is one, as exact mode counts.

    own: it is the instrument's, and an unpatched kernel would not run it.
    placed: it jumps to a thunk, only because of where it lies in its cache line.
    point: it is the stamp of the user's point of this name.
    """

    symbol: str
    offset: int
    text: str
    span: str
    source: str | None = None
    own: bool = False
    placed: bool = False
    point: str | None = None

    @property
    def net(self) -> bool:
        """Whether net counts have it."""
        return not (self.own or self.placed)

    def lies_in(self, span: str) -> bool:
        """Say whether it belongs to a span, to one of its parts, or to the "total"."""
        return span in ("total", self.span, self.span.partition(".")[0])


class Distance(NamedTuple):
    """A number of instructions."""

    net: int
    raw: int


class _Tally(NamedTuple):
    instruction: Instruction
    times: int
    # So many of those times were the turns of a rep after its first.
    turns: int


@dataclass(frozen=True)
class Trace:
    """One path through the kernel.

    stamps says whether the spans were cut at the stamps or at symbols. user holds
    the instructions of the stamped spans that ran in user mode, by span. count is how many
    crossings took this path. A probe's usual path has its rarer ones in others, commonest first.
    """

    probe: str
    arch: str
    stamps: bool
    instructions: tuple[Instruction, ...]
    user: dict[str, int] = field(default_factory=dict)
    environment: dict[str, str] = field(default_factory=dict)
    options: dict[str, str] = field(default_factory=dict)
    count: int = 1
    others: tuple["Trace", ...] = ()

    @property
    def paths(self) -> tuple["Trace", ...]:
        """This path and the others."""
        return (self, *self.others)

    @property
    def crossings(self) -> int:
        """How many crossings took any of the paths."""
        return sum(path.count for path in self.paths)

    def counts(self) -> dict[str, int]:
        """Count all instructions by span, in crossing order, with their "total"."""
        spans = ordered_spans([*(row.instruction.span for row in self._tallies), "total"])
        return {span: sum(row.times for row in self._of(span)) for span in spans}

    def within(self, span: str) -> list[Instruction]:
        """Return the instructions of a span and of its parts."""
        return [one for one in self.instructions if one.lies_in(span)]

    def own(self, span: str = "total") -> int:
        """Count the instrument's instructions."""
        return sum(row.times for row in self._of(span) if row.instruction.own)

    def placed(self, span: str = "total") -> int:
        """Count the kernel's jumps to thunks that depend on where code lies."""
        return sum(row.times for row in self._of(span) if row.instruction.placed)

    def net(self, span: str = "total") -> int:
        """Count the other instructions."""
        return sum(row.times for row in self._of(span) if row.instruction.net)

    def net_mean(self, span: str = "total") -> float:
        """Return the net count, averaged over the crossings of all paths."""
        return sum(path.net(span) * path.count for path in self.paths) / self.crossings

    def rep_turns(self, span: str = "total") -> int:
        """Count the turns that rep instructions take after their first."""
        return sum(row.turns for row in self._of(span) if row.instruction.net)

    def functions(self) -> Counter[str]:
        """Return the net count of each function."""
        found: Counter[str] = Counter()
        for instruction, times, _ in self._tallies:
            if instruction.net:
                found[instruction.symbol] += times
        return found

    def costly(self, span: str = "total") -> Counter[str]:
        """Count the net instructions that cost far more than one, by class."""
        found: Counter[str] = Counter()
        for instruction, times, turns in self._of(span):
            if instruction.net and (kind := ISAS[self.arch].cost(instruction.text)):
                found[kind] += times - turns
        return found

    def point_distances(self) -> dict[str, Distance]:
        """Return how far each point lies from the first stamp, if the path passes it just once."""
        passes: dict[str, list[Distance]] = {}
        net, raw = -self.net("u2k"), -self.counts().get("u2k", 0)
        for instruction in self.instructions:
            if instruction.point and instruction.span != "instrument":
                passes.setdefault(instruction.point, []).append(Distance(net, raw))
            net += instruction.net
            raw += 1
        return {name: found[0] for name, found in passes.items() if len(found) == 1}

    def _of(self, span: str) -> list[_Tally]:
        if span == "total":
            return self._tallies
        return self._by_span.get(span, [])

    @cached_property
    def _by_span(self) -> dict[str, list[_Tally]]:
        found: dict[str, list[_Tally]] = {}
        for row in self._tallies:
            for span in {row.instruction.span, row.instruction.span.partition(".")[0]}:
                found.setdefault(span, []).append(row)
        return found

    @cached_property
    def _tallies(self) -> list[_Tally]:
        # A long path has the same objects again and again, and hashing them would be slow.
        times = Counter(map(id, self.instructions))
        distinct = dict(zip(map(id, self.instructions), self.instructions, strict=True))
        reps = {key for key, one in distinct.items() if one.text.startswith("rep")}
        pairs = pairwise(self.instructions) if reps else ()
        turns = Counter(
            id(one) for last, one in pairs if id(one) in reps and (one is last or one == last)
        )
        return [_Tally(one, times[key], turns[key]) for key, one in distinct.items()]
