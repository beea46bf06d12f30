# SPDX-License-Identifier: GPL-2.0
"""Tells which function of one kernel is which of another."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from difflib import SequenceMatcher

from xperf_lab.trace.model import Instruction

# Two functions are one if so much of their names and of their code agrees.
_CLOSE_NAME, _CLOSE_CODE = 0.8, 0.25
_RELATED_NAME, _RELATED_CODE = 0.6, 0.5
# With unrelated names it takes nearly the same code, and enough of it to rule out chance.
_SAME_CODE, _LONG_ENOUGH = 0.85, 16


def function_of(symbol: str) -> str:
    """Return a symbol's function, without the suffix of a clone such as .isra.0."""
    return symbol.partition(".")[0] or symbol


def renamed(base: Iterable[Instruction], new: Iterable[Instruction]) -> dict[str, str]:
    """Return the new name of each function that has one.

    Only a function that runs on one side alone can have been renamed.  The best matches pair first.
    """
    before, after = _operations(base), _operations(new)
    matches = [
        (-likeness, old, name)
        for old in before.keys() - after.keys()
        for name in after.keys() - before.keys()
        if (likeness := _likeness(old, name, before[old], after[name]))
    ]
    names: dict[str, str] = {}
    for _, old, name in sorted(matches):
        if old not in names and name not in names.values():
            names[old] = name
    return names


def _operations(instructions: Iterable[Instruction]) -> dict[str, list[str]]:
    """List the operations that each function ran, each once however often it ran."""
    places: dict[str, dict[tuple[str, int], str]] = defaultdict(dict)
    for one in instructions:
        places[function_of(one.symbol)][one.symbol, one.offset] = one.text.partition(" ")[0]
    return {name: list(operations.values()) for name, operations in places.items()}


def _likeness(old: str, new: str, old_code: Sequence[str], new_code: Sequence[str]) -> float:
    """Return 0 for two functions that are not one, and otherwise more for a better match."""
    # Allocation profiling, in Linux 6.10, gave the allocator's functions this suffix.
    if old.removesuffix("_noprof") == new.removesuffix("_noprof"):
        return 3
    name = SequenceMatcher(None, _words(old), _words(new)).ratio()
    if name >= _CLOSE_NAME:
        needed = _CLOSE_CODE
    elif name >= _RELATED_NAME:
        needed = _RELATED_CODE
    elif min(len(old_code), len(new_code)) >= _LONG_ENOUGH:
        needed = _SAME_CODE
    else:
        return 0
    code = SequenceMatcher(None, old_code, new_code, autojunk=False)
    if name == 1 or (code.quick_ratio() >= needed and code.ratio() >= needed):
        return name + code.ratio()
    return 0


def _words(name: str) -> list[str]:
    return [word for word in name.split("_") if word not in ("", "noprof")]
