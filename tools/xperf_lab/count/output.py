# SPDX-License-Identifier: GPL-2.0
"""Reads what the plugin wrote: a line of JSON for each of xperf's runs."""

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Any

from xperf_lab.count.plugin import MOST_STEPS, Uncounted
from xperf_lab.trace.assemble import Stays


@dataclass
class RawPath:
    """A path, and sums over the crossings that took it.

    gaps has the instructions that were not the path's, by how many of the path's came before.
    interrupts and others are the parts of those that were interrupts, and other tasks or CPUs.
    switched says whether the probe's task left its CPU.
    """

    stays: Stays
    count: int = 0
    gaps: Counter[int] = field(default_factory=Counter)
    interrupts: int = 0
    others: int = 0
    switched: bool = False


@dataclass(frozen=True)
class Counts:
    """What the plugin counted in one run.

    slide is how far KASLR moved the kernel, code has the bytes at each address of the paths,
    and paths are by the number of their site.  program is there after a recording.
    """

    slide: int
    code: dict[int, bytes]
    paths: dict[int, list[RawPath]]
    program: dict[str, Any] | None


def read(text: str) -> Iterator[Counts]:
    """Yield the counts of each run."""
    blocks: dict[int, dict[int, bytes]] = {}
    for line in map(json.loads, text.splitlines()):
        if line.get("overflowed"):
            raise Uncounted(
                f"the distinct paths have over {MOST_STEPS:,} blocks of instructions, which is the "
                "plugin's limit. Take fewer samples"
            )
        for number, address, sizes, code in line["blocks"]:
            blocks[number] = _instructions(address, bytes.fromhex(sizes), bytes.fromhex(code))
        yield _counts(line, blocks)


def _instructions(address: int, sizes: bytes, code: bytes) -> dict[int, bytes]:
    places = zip(accumulate(sizes, initial=0), sizes, strict=False)
    return {address + offset: code[offset : offset + size] for offset, size in places}


def _counts(line: dict[str, Any], blocks: dict[int, dict[int, bytes]]) -> Counts:
    addresses = {number: tuple(block) for number, block in blocks.items()}
    used: dict[int, None] = {}
    # QEMU may divide one path into blocks in several ways.
    paths: dict[int, dict[tuple[Stays, bool], RawPath]] = {}
    for written in line["paths"]:
        stays, gaps = _unrolled(written["steps"], addresses)
        used |= dict.fromkeys(written["steps"][1::4])
        path = RawPath(stays, switched=written["switched"])
        path = paths.setdefault(written["probe"], {}).setdefault((stays, path.switched), path)
        path.count += written["windows"]
        path.gaps += gaps
        path.interrupts += written["interrupts"]
        path.others += written["others"]
    code = {pc: data for number in used if number for pc, data in blocks[number].items()}
    by_site = {site: list(distinct.values()) for site, distinct in paths.items()}
    return Counts(line["slide"], code, by_site, line.get("program"))


def _unrolled(
    steps: list[int], addresses: dict[int, tuple[int, ...]]
) -> tuple[Stays, Counter[int]]:
    """Each step is a gap, a block, how much of that ran, and how often.  Block 0 is a way in."""
    stays: list[list[int]] = []
    gaps: Counter[int] = Counter()
    done = 0
    for gap, block, count, times in zip(*(steps[at:-1:4] for at in range(4)), strict=True):
        if gap:
            gaps[done] += gap
        if block:
            stays[-1] += addresses[block][:count] * times
            done += count * times
        else:
            stays.append([])
    gaps[done] += steps[-1]
    return tuple(map(tuple, stays)), gaps
