# SPDX-License-Identifier: GPL-2.0
"""Pairs the instructions of two traces."""

import re
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import cache
from itertools import groupby

from xperf_lab.trace.fold import Line, fold
from xperf_lab.trace.functions import function_of
from xperf_lab.trace.isa import ISAS
from xperf_lab.trace.model import Trace

# This is a symbol in an operand, and the suffix that it has as a clone.
_SYMBOL = re.compile(r"<(\w+)[\w.]*>")

# What two lines must share to pair up, and how many in a row it takes.
_Level = tuple[Callable[[Line], Hashable], int]


@dataclass(frozen=True)
class Pair:
    """A line of the base trace and its counterpart. One that was added or removed has none.

    operands_differ: the same operation, but on other registers, offsets or constants.
    """

    base: Line | None
    new: Line | None
    operands_differ: bool = False

    @property
    def line(self) -> Line:
        """The line to show: the new one, unless it was removed."""
        line = self.new or self.base
        assert line is not None
        return line

    @property
    def times(self) -> tuple[int, int]:
        """How often it ran on each side."""
        return self.base.times if self.base else 0, self.new.times if self.new else 0

    @property
    def alone(self) -> bool:
        """Whether the line was added or removed."""
        return self.base is None or self.new is None

    @property
    def delta(self) -> int:
        """How many more instructions it makes the new side execute."""
        return self.times[1] - self.times[0]


def align(base: Trace, new: Trace, renamed: Mapping[str, str]) -> list[Pair]:
    """Return every folded line of both traces once, in order.  renamed has functions' new names."""
    isa = ISAS[base.arch]

    def function(line: Line) -> str:
        name = function_of(line.instruction.symbol)
        return renamed.get(name, name)

    @cache
    def plain(text: str) -> str:
        """Leave out what moves with the code, and call each function by its new name."""
        return _SYMBOL.sub(lambda name: f"<{renamed.get(name[1], name[1])}>", isa.normalise(text))

    def whole(line: Line) -> Hashable:
        return function(line), plain(line.instruction.text)

    def operation(line: Line) -> Hashable:
        text = line.instruction.text
        # A call of another function, or a write to CR3, is no mere change of operands.
        name = plain(text) if isa.call.match(text) else text.partition(" ")[0]
        return function(line), name, isa.cost(text)

    def anywhere(line: Line) -> Hashable:
        return plain(line.instruction.text).replace(f"<{function(line)}>", "<>")

    def pair_up(
        before: Sequence[Line], after: Sequence[Line], levels: Sequence[_Level]
    ) -> list[Pair]:
        if not levels:
            return [*(Pair(line, None) for line in before), *(Pair(None, line) for line in after)]
        (key, shortest), *rest = levels
        pairs: list[Pair] = []
        for same, gone, come in _blocks(before, after, key):
            if same and len(gone) >= shortest:
                matched = zip(gone, come, strict=True)
                pairs += (Pair(a, b, anywhere(a) != anywhere(b)) for a, b in matched)
            else:
                pairs += pair_up(gone, come, rest)
        return pairs

    # What is the same anchors the alignment. Between anchors, a recompiled function still
    # pairs up by operation, though its registers and offsets have changed. Last comes code
    # that has moved to another function, where a short match would be chance.
    levels = (whole, 1), (operation, 1), (anywhere, 3)
    return _tidy(pair_up(fold(base.instructions), fold(new.instructions), levels))


def _tidy(pairs: list[Pair]) -> list[Pair]:
    """Undo lone matches amid changes, such as two unrelated jumps, and put removals first."""
    split: list[Pair] = []
    for place, pair in enumerate(pairs):
        lone = 0 < place < len(pairs) - 1 and pairs[place - 1].alone and pairs[place + 1].alone
        if lone and pair.base and pair.new and pair.base.instruction != pair.new.instruction:
            split += Pair(pair.base, None), Pair(None, pair.new)
        else:
            split.append(pair)
    runs = groupby(split, key=lambda pair: pair.alone)
    return [pair for _, run in runs for pair in sorted(run, key=lambda pair: pair.base is None)]


def _blocks(
    base: Sequence[Line], new: Sequence[Line], key: Callable[[Line], Hashable]
) -> Iterator[tuple[bool, Sequence[Line], Sequence[Line]]]:
    matcher = SequenceMatcher(None, list(map(key, base)), list(map(key, new)), autojunk=False)
    for tag, base_start, base_end, new_start, new_end in matcher.get_opcodes():
        yield tag == "equal", base[base_start:base_end], new[new_start:new_end]
