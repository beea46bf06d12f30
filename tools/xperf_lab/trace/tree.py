# SPDX-License-Identifier: GPL-2.0
"""A trace's net counts by call stack: as a tree, or folded for a flame graph."""

from collections import Counter
from collections.abc import Iterable, Iterator

from xperf_lab.results.text import printable, table
from xperf_lab.trace.isa import ISAS
from xperf_lab.trace.model import Instruction, Trace

Stack = tuple[str, ...]


def stacks(path: Trace) -> Counter[Stack]:
    """Count a path's net instructions by their stack of functions, in the order of first use."""
    found: Counter[Stack] = Counter()
    stack: Stack = ()
    last = None
    for instruction in path.instructions:
        if last is None or instruction.symbol != last.symbol or instruction.offset == 0:
            stack = next_stack(path.arch, stack, last, instruction)
        if instruction.net:
            found[stack] += 1
        last = instruction
    return found


def next_stack(arch: str, stack: Stack, last: Instruction | None, now: Instruction) -> Stack:
    """Go by the functions' names.  Thunks and tail calls leave calls and returns unbalanced."""
    isa, name = ISAS[arch], now.symbol
    if last is None or (now.span in ("u2k", "entry") and last.span in ("exit", "k2u")):
        return (name,)
    if isa.call.match(last.text):
        return (*stack, name)
    if name in stack and (now.offset or name == stack[-1]):
        return stack[: len(stack) - stack[::-1].index(name)]
    if now.offset and last.text.startswith("ret"):
        return (*stack[:-1], name)
    return (*stack, name)


def render(path: Trace) -> str:
    """Return a path's call tree.  A function's total includes all that it calls."""
    own = stacks(path)
    totals: Counter[Stack] = Counter()
    for stack, count in own.items():
        for depth in range(1, len(stack) + 1):
            totals[stack[:depth]] += count
    rows = [
        [str(totals[stack]), str(own[stack]), "  " * (len(stack) - 1) + stack[-1]]
        for stack in _depth_first(totals)
    ]
    return "\n".join(table([["total", "self", "function"], *rows], left=(2,))) + "\n"


def _depth_first(nodes: Iterable[Stack]) -> Iterator[Stack]:
    children: dict[Stack, list[Stack]] = {}
    for node in nodes:
        children.setdefault(node[:-1], []).append(node)
    waiting = children.get((), [])[::-1]
    while waiting:
        node = waiting.pop()
        yield node
        waiting += children.get(node, [])[::-1]


def folded(paths: Iterable[Trace]) -> str:
    """Return a line for each stack, with its instructions over all crossings of these paths."""
    found: Counter[Stack] = Counter()
    for path in paths:
        for stack, count in stacks(path).items():
            found[(path.probe, *stack)] += count * path.count
    # A semicolon parts two frames.
    return "".join(
        f"{';'.join(printable(frame).replace(';', ':') for frame in stack)} {count}\n"
        for stack, count in found.items()
    )
