# SPDX-License-Identifier: GPL-2.0
"""Folds loops: a body that runs several times in a row is kept once, with a count."""

from collections.abc import Sequence
from dataclasses import dataclass

from xperf_lab.trace.model import Instruction

_LONGEST_BODY = 256


@dataclass(frozen=True)
class Line:
    """An instruction that stands for this many executions."""

    instruction: Instruction
    times: int = 1


def fold(instructions: Sequence[Instruction]) -> list[Line]:
    """Fold loops from the innermost out. The times of the lines add up to the input's length."""
    lines = [Line(instruction) for instruction in instructions]
    while len(folded := _fold_once(lines)) < len(lines):
        lines = folded
    return lines


def _fold_once(lines: list[Line]) -> list[Line]:
    numbers: dict[Line, int] = {}
    keys = [numbers.setdefault(line, len(numbers)) for line in lines]
    folded: list[Line] = []
    start = 0
    while start < len(lines):
        body, turns = _loop_at(keys, start)
        once = lines[start : start + body]
        folded += (Line(line.instruction, line.times * turns) for line in once)
        start += body * turns
    return folded


def _loop_at(keys: list[int], start: int) -> tuple[int, int]:
    """Return the length and turns of the shortest body that repeats from start, or (1, 1)."""
    for body in range(1, min(_LONGEST_BODY, (len(keys) - start) // 2) + 1):
        if keys[start + body] == keys[start]:
            first, turns = keys[start : start + body], 1
            while keys[start + turns * body : start + (turns + 1) * body] == first:
                turns += 1
            if turns > 1:
                return body, turns
    return 1, 1
