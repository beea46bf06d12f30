# SPDX-License-Identifier: GPL-2.0
"""The trace file.

It has the usual path in "instructions", one to a line, so that grep works on it. The rarer
paths share most of those, and so each is a list of slices, as pairs of start and length.
They refer to "instructions" followed by "rare_instructions".
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from xperf_lab.errors import UsageError
from xperf_lab.results import check_envelope, read_document
from xperf_lab.results.shapes import read_as
from xperf_lab.trace.isa import ISAS
from xperf_lab.trace.model import Instruction, Trace

FORMAT = "xperf-trace"
VERSION = 1

# The rarer paths of one probe may have so many instructions in all.
MOST_INSTRUCTIONS = 100_000_000

_ONE_TO_A_LINE = ("instructions", "rare_instructions", "rare_paths")


@dataclass(frozen=True)
class _RarePath:
    count: int
    slices: tuple[int, ...]


@dataclass(frozen=True)
class _Rare:
    rare_instructions: tuple[Instruction, ...] = ()
    rare_paths: tuple[_RarePath, ...] = ()


def to_document(trace: Trace) -> dict[str, Any]:
    """Return a trace as JSON-shaped data."""
    document: dict[str, Any] = {"format": FORMAT, "version": VERSION}
    for key in ("probe", "arch", "stamps", "user", "environment", "options", "count"):
        document[key] = getattr(trace, key)
    document["instructions"] = list(map(_row, trace.instructions))
    if trace.others:
        pool = list(trace.instructions)
        first = {one: place for place, one in reversed(list(enumerate(pool)))}
        paths = [
            {"count": path.count, "slices": _slices(path.instructions, pool, first)}
            for path in trace.others
        ]
        document["rare_instructions"] = list(map(_row, pool[len(trace.instructions) :]))
        document["rare_paths"] = paths
    return document


def _row(instruction: Instruction) -> dict[str, Any]:
    fields = vars(instruction).items()
    return {key: value for key, value in fields if value is not None and value is not False}


def _slices(
    path: Sequence[Instruction], pool: list[Instruction], first: dict[Instruction, int]
) -> list[int]:
    """Return a path as slices of the pool, which gains the instructions that it lacks."""
    slices: list[int] = []
    end = len(pool) + 1
    for one in path:
        if end < len(pool) and (pool[end] is one or pool[end] == one):
            place = end
        else:
            place = first.setdefault(one, len(pool))
        if place == len(pool):
            pool.append(one)
        if place == end:
            slices[-1] += 1
        else:
            slices += [place, 1]
        end = place + 1
    return slices


def dumps(trace: Trace, *more: Trace) -> str:
    """Return the text of a trace file.  The traces of further probes go under "more"."""
    parts = []
    for key, value in to_document(trace).items():
        if key in _ONE_TO_A_LINE:
            rows = ",\n".join("  " + json.dumps(row) for row in value)
            parts.append(f' "{key}": [\n{rows}\n ]')
        else:
            parts.append(f' "{key}": {json.dumps(value)}')
    if more:
        parts.append(f' "more": [\n{",".join(map(dumps, more))} ]')
    return "{\n" + ",\n".join(parts) + "\n}\n"


def load(path: Path) -> Trace:
    """Read a trace file. Errors name the file and the cause."""
    return from_document(read_document(path), str(path))


def load_all(path: Path) -> list[Trace]:
    """Read it with the traces of further probes."""
    document = read_document(path)
    more = document.get("more", [])
    if not (isinstance(more, list) and all(isinstance(one, dict) for one in more)):
        raise UsageError(f"{path}: more must be a list of traces")
    return [from_document(one, str(path)) for one in (document, *more)]


def from_document(document: dict[str, Any], origin: str) -> Trace:
    """Check JSON-shaped data and return the trace in it. Unknown keys are passed over."""
    check_envelope(document, origin, FORMAT, VERSION)
    trace = read_as(Trace, document | {"others": []}, f"{origin}: ")
    rare = read_as(_Rare, document, f"{origin}: ")
    if not trace.instructions:
        raise UsageError(f"{origin}: the trace has no instructions")
    if trace.arch not in ISAS:
        raise UsageError(f"{origin}: arch must be {' or '.join(ISAS)}, not {trace.arch!r:.60}")
    if min([trace.count, *(path.count for path in rare.rare_paths)]) < 1:
        raise UsageError(f"{origin}: a path's count must be at least 1")
    lengths = (abs(length) for path in rare.rare_paths for length in path.slices[1::2])
    if sum(lengths) > MOST_INSTRUCTIONS:
        raise UsageError(f"{origin}: its paths have over {MOST_INSTRUCTIONS:,} instructions")
    pool = trace.instructions + rare.rare_instructions
    others = (
        replace(trace, instructions=_joined(path, pool, origin), options={}, count=path.count)
        for path in rare.rare_paths
    )
    return replace(trace, others=tuple(others))


def _joined(path: _RarePath, pool: Sequence[Instruction], origin: str) -> tuple[Instruction, ...]:
    if not path.slices or len(path.slices) % 2:
        raise UsageError(f"{origin}: a rare path's slices must be pairs of start and length")
    found: list[Instruction] = []
    for start, length in zip(path.slices[::2], path.slices[1::2], strict=True):
        if not 0 <= start < start + length <= len(pool):
            raise UsageError(f"{origin}: a rare path has a slice outside the instructions")
        found += pool[start : start + length]
    return tuple(found)
