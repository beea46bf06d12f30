# SPDX-License-Identifier: GPL-2.0
"""Makes traces of the addresses that an emulator saw executed."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import chain, groupby
from statistics import median_low

from xperf_lab.errors import FailedError
from xperf_lab.trace import spans
from xperf_lab.trace.decode import Decoded, Decoder
from xperf_lab.trace.isa import ISAS
from xperf_lab.trace.model import Instruction, Trace
from xperf_lab.trace.probe import Site

# The addresses of each stay in the kernel.  A probe such as open-close has two.
Stays = tuple[tuple[int, ...], ...]

_LEFT_OUT = (None, spans.ASLEEP)


def in_kernel(address: int) -> bool:
    """Say whether an address is in the upper half."""
    return address >= 1 << 63


def stays_in(path: Iterable[int]) -> Stays:
    """Split a path that also has the addresses of user mode."""
    return tuple(tuple(stay) for inside, stay in groupby(path, key=in_kernel) if inside)


@dataclass(frozen=True)
class Cut:
    """A path whose instructions have their spans.

    steps and spans are of the same length.  A span is None where a loop that waited for one
    interrupt met another.
    """

    steps: list[Decoded]
    spans: list[str | None]
    stamped: bool


def cut(arch: str, decoder: Decoder, site: Site, stays: Stays) -> Cut:
    """Decode a probe's path, and cut it into spans."""
    decoded = [decoder.decode(stay) for stay in stays]
    labels = [spans.label(stay, ISAS[arch]) for stay in decoded]
    if not labels:
        raise FailedError(f"the probe {site.probe} did not enter the kernel")
    stamped = any(by_stamps for _, by_stamps in labels)
    names: list[str | None] = []
    for found, by_stamps in labels:
        names += found if by_stamps == stamped else [None] * len(found)
    return Cut(list(chain.from_iterable(decoded)), names, stamped)


class Assembler:
    """Makes traces.  lines has the source line of each linked address."""

    def __init__(self, arch: str, environment: dict[str, str], lines: Mapping[int, str]) -> None:
        self._arch, self._environment, self._lines = arch, environment, lines
        # Each instruction exists once, so that long paths take little memory.
        self._instruction = cache(self._new_instruction)

    def trace(self, site: Site, paths: Sequence[tuple[Cut, int]]) -> Trace:
        """Return the usual one of these paths, each given with its count, and the others in it."""
        counts: Counter[tuple[int, ...]] = Counter()
        distinct: dict[tuple[int, ...], Trace] = {}
        for path, count in sorted(paths, key=lambda found: -found[1]):
            kept = zip(path.steps, path.spans, strict=True)
            instructions = tuple(
                self._instruction(step, span) for step, span in kept if span not in _LEFT_OUT
            )
            # Two paths that differ only within the instrument are one.
            key = tuple(id(one) for one in instructions if not one.own or one.point)
            counts[key] += count
            user = site.user if path.stamped else {}
            trace = Trace(site.probe, self._arch, path.stamped, instructions, user)
            distinct.setdefault(key, replace(trace, environment=self._environment))
        usual, *others = _commonest_first(
            [replace(trace, count=counts[key]) for key, trace in distinct.items()]
        )
        return replace(usual, others=tuple(others))

    def _new_instruction(self, step: Decoded, span: str) -> Instruction:
        source = self._lines.get(step.address)
        return Instruction(
            step.symbol, step.offset, step.text, span, source, step.own, step.placed, step.point
        )


def _commonest_first(paths: list[Trace]) -> list[Trace]:
    """Of paths that are equally common, the one whose length is nearer the middle comes first."""
    median = median_low(len(path.instructions) for path in paths)
    return sorted(paths, key=lambda path: (-path.count, abs(len(path.instructions) - median)))
