# SPDX-License-Identifier: GPL-2.0
"""A trace, and the file that holds it."""

import json
from collections import Counter
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from xperf_lab.errors import UsageError
from xperf_lab.results import check_envelope, read_document
from xperf_lab.results.model import ordered_spans
from xperf_lab.trace.isa import ISAS

FORMAT = "xperf-trace"
VERSION = 1

UNKNOWN_SYMBOL = "[unknown]"


@dataclass(frozen=True)
class Instruction:
    """One executed instruction. Each turn of a rep prefix is one, as exact mode counts."""

    symbol: str
    offset: int
    text: str
    span: str
    source: str | None = None


@dataclass(frozen=True)
class Trace:
    """One crossing.

    stamps says whether the spans were cut at the stamps or at symbols. user holds
    the instructions of the stamped spans that ran in user mode, by span.
    """

    probe: str
    arch: str
    stamps: bool
    instructions: tuple[Instruction, ...]
    user: dict[str, int] = field(default_factory=dict)
    environment: dict[str, str] = field(default_factory=dict)

    def counts(self) -> dict[str, int]:
        """Count the kernel's instructions by span, in crossing order, with their "total"."""
        found = Counter(instruction.span for instruction in self.instructions)
        found["total"] = len(self.instructions)
        return {span: found[span] for span in ordered_spans(found)}


def to_document(trace: Trace) -> dict[str, Any]:
    """Return a trace as JSON-shaped data."""
    return {
        "format": FORMAT,
        "version": VERSION,
        "probe": trace.probe,
        "arch": trace.arch,
        "stamps": trace.stamps,
        "environment": trace.environment,
        "user": trace.user,
        "instructions": [
            {key: value for key, value in asdict(instruction).items() if value is not None}
            for instruction in trace.instructions
        ],
    }


def dumps(trace: Trace) -> str:
    """Return the text of a trace file: one instruction a line, so that grep works on it."""
    document = to_document(trace)
    rows = ",\n".join("  " + json.dumps(row) for row in document.pop("instructions"))
    head = "".join(f" {json.dumps(key)}: {json.dumps(value)},\n" for key, value in document.items())
    return f'{{\n{head} "instructions": [\n{rows}\n ]\n}}\n'


def load(path: Path) -> Trace:
    """Read a trace file. Errors name the file and the cause."""
    return from_document(read_document(path), str(path))


def from_document(document: dict[str, Any], origin: str) -> Trace:
    """Check JSON-shaped data and return the trace in it. Unknown keys are passed over."""
    check_envelope(document, origin, FORMAT, VERSION)
    rows = _field(document, "instructions", list, origin)
    if not rows:
        raise UsageError(f"{origin}: the trace has no instructions")
    arch = _field(document, "arch", str, origin)
    if arch not in ISAS:
        raise UsageError(f'{origin}: "arch" must be {" or ".join(ISAS)}, not {arch!r:.60}')
    return Trace(
        probe=_field(document, "probe", str, origin),
        arch=arch,
        stamps=_field(document, "stamps", bool, origin),
        instructions=tuple(
            _instruction(row, f"{origin}: instruction {number}")
            for number, row in enumerate(rows, 1)
        ),
        user=_mapping(document, "user", int, origin),
        environment=_mapping(document, "environment", str, origin),
    )


_KINDS = {str: "text", int: "a whole number", bool: "true or false", list: "a list"}


def _field(holder: dict[str, Any], key: str, kind: type, origin: str) -> Any:
    if key not in holder:
        raise UsageError(f'{origin}: "{key}" is missing')
    if type(holder[key]) is not kind:
        raise UsageError(f'{origin}: "{key}" must be {_KINDS[kind]}, not {holder[key]!r:.60}')
    return holder[key]


def _mapping(holder: dict[str, Any], key: str, kind: type, origin: str) -> dict[str, Any]:
    found = holder.get(key, {})
    if not isinstance(found, dict):
        raise UsageError(f'{origin}: "{key}" must be an object, not {found!r:.60}')
    return {name: _field(found, name, kind, f"{origin}: {key}") for name in found}


def _instruction(row: object, origin: str) -> Instruction:
    if not isinstance(row, dict):
        raise UsageError(f"{origin}: must be an object, not {row!r:.60}")
    return Instruction(
        symbol=_field(row, "symbol", str, origin),
        offset=_field(row, "offset", int, origin),
        text=_field(row, "text", str, origin),
        span=_field(row, "span", str, origin),
        source=None if row.get("source") is None else _field(row, "source", str, origin),
    )
