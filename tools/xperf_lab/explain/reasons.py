# SPDX-License-Identifier: GPL-2.0
"""Books each instruction that came or went to the source line that is the reason for it."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import takewhile

from xperf_lab.explain.edits import BASE, NEW, Edit, Sources, edited_by
from xperf_lab.explain.frames import Frame, Frames
from xperf_lab.trace.change import Change, SourceLine, merged
from xperf_lab.trace.functions import function_of
from xperf_lab.trace.model import Instruction
from xperf_lab.trace.tree import Stack, next_stack


@dataclass(frozen=True)
class Cost:
    """An instruction that one side runs more often than the other.

    chain has it first, and then the calls that lead to it, as far as they came or went with it.
    """

    side: int
    delta: int
    chain: tuple[Instruction, ...]


def costs_of(change: Change) -> Iterator[Cost]:
    """Yield the costs of a change, which add up to it."""
    for side in (BASE, NEW):
        stack: Stack = ()
        last = None
        # Each function on the stack has its latest instruction here, if that came or went.
        latest: list[Instruction | None] = []
        for pair in change.pairs:
            line = pair.new if side == NEW else pair.base
            if line is None:
                continue
            one = line.instruction
            if last is None or one.symbol != last.symbol or one.offset == 0:
                stack = next_stack(change.arch, stack, last, one)
            last = one
            is_extra = pair.delta > 0 if side == NEW else pair.delta < 0
            latest[len(stack) - 1 :] = [one if is_extra else None]
            if is_extra:
                chain = takewhile(bool, reversed(latest))
                yield Cost(side, pair.delta, tuple(filter(None, chain)))


def wanted(crossings: Sequence[Sequence[Cost]], side: int) -> dict[str, set[int]]:
    """Return the offsets that need a line, by symbol, given the costs of each crossing.

    The symbols come by their share of a crossing's costs, so that a long one does not take all.
    """
    shares: dict[str, float] = defaultdict(float)
    offsets = defaultdict(set)
    for costs in crossings:
        total = sum(abs(cost.delta) for cost in costs)
        for cost in costs:
            if cost.side == side:
                for one in cost.chain:
                    shares[one.symbol] += abs(cost.delta) / total
                    offsets[one.symbol].add(one.offset)
    return {name: offsets[name] for name in sorted(shares, key=lambda name: -shares[name])}


class Reasons:
    """Finds reasons in two sources.  diffs_of gives the diffs, by title, that edit some files."""

    def __init__(
        self,
        frames: Sequence[Frames],
        sources: Sources,
        options: Collection[str],
        diffs_of: Callable[[Collection[str]], Mapping[str, str]],
    ) -> None:
        self._frames, self._sources, self._options = frames, sources, options
        self._diffs_of = diffs_of
        self._reason = cache(self._find_reason)

    def lines(self, costs: Sequence[Cost]) -> list[SourceLine]:
        """Return the lines behind some costs.  A cost that has no line is left out."""
        found = []
        edits: dict[tuple[str, str], Edit] = {}
        for cost in costs:
            places = tuple(
                (frame, function_of(one.symbol))
                for one in cost.chain
                for frame in self._frames[cost.side].at.get((one.symbol, one.offset), [])
                if self._sources.has(cost.side, frame)
            )
            if places:
                line, edit = self._reason(cost.side, places)
                found.append(replace(line, delta=cost.delta))
                if edit:
                    edits.setdefault((line.place, line.text), edit)
        lines = merged(found)
        return self._with_commits(lines, [edits.get((line.place, line.text)) for line in lines])

    def _find_reason(
        self, side: int, places: Sequence[tuple[Frame, str]]
    ) -> tuple[SourceLine, Edit | None]:
        """Take the innermost line that was edited, or else the nearest thing to one."""
        sources = self._sources

        def line(frame: Frame, function: str, edit: Edit | None) -> tuple[SourceLine, Edit | None]:
            options = tuple(sources.options(side, frame, self._options))
            place, text = sources.place(side, frame), sources.text(side, frame)
            words = edit.words if edit else ""
            return SourceLine(place, function, 0, text, words, options=options), edit

        for frame, function in places:
            if self._options and sources.options(side, frame, self._options):
                return line(frame, function, sources.line_edit(side, frame))
        for find in (sources.line_edit, sources.macro_edit, sources.function_edit):
            for frame, function in places:
                if edit := find(side, frame):
                    return line(frame, function, edit)
        # The line in the function itself says more than one in a helper that was inlined there.
        own = [place for place in places if place[1] == places[0][1]]
        return line(*own[-1], None)

    def _with_commits(
        self, lines: Sequence[SourceLine], edits: Sequence[Edit | None]
    ) -> list[SourceLine]:
        files = {file for edit in edits if edit for file, _ in edit.lines}
        diffs = self._diffs_of(files) if files else {}
        edited = {title: edited_by(diff) for title, diff in diffs.items()}
        return [
            replace(line, commits=tuple(t for t in edited if edit and edit.lines & edited[t]))
            for line, edit in zip(lines, edits, strict=True)
        ]
