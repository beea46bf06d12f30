# SPDX-License-Identifier: GPL-2.0
"""A trace, and the file that holds it."""

import json
from collections import Counter
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import Any

from xperf_lab.errors import UsageError
from xperf_lab.results import check_envelope, read_document
from xperf_lab.results.model import ordered_spans
from xperf_lab.results.shapes import read_as
from xperf_lab.trace.isa import ISAS

FORMAT = "xperf-trace"
VERSION = 1

UNKNOWN_SYMBOL = "[unknown]"


@dataclass(frozen=True)
class Instruction:
    """One executed instruction. Each turn of a rep prefix is one, as exact mode counts.

    own: it is the instrument's, and an unpatched kernel would not run it.
    """

    symbol: str
    offset: int
    text: str
    span: str
    source: str | None = None
    own: bool = False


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
        spans = ordered_spans([*(instruction.span for instruction in self.instructions), "total"])
        return {span: len(self.within(span)) for span in spans}

    def within(self, span: str) -> list[Instruction]:
        """Return the instructions of a span and of its parts."""
        return [i for i in self.instructions if span in ("total", i.span, i.span.partition(".")[0])]

    def own(self, span: str = "total") -> int:
        """Count the instrument's instructions."""
        return sum(instruction.own for instruction in self.within(span))

    def net(self, span: str = "total") -> int:
        """Count the other instructions."""
        return len(self.within(span)) - self.own(span)

    def rep_turns(self, span: str = "total") -> int:
        """Count the turns that rep instructions take after their first."""
        return self.net(span) - len(self._once(span))

    def costly(self, span: str = "total") -> Counter[str]:
        """Count the instructions that cost far more than one, by class.  Ours are left out."""
        return Counter(filter(None, (ISAS[self.arch].cost(one.text) for one in self._once(span))))

    def _once(self, span: str) -> list[Instruction]:
        """The kernel's own instructions, each once however many turns it takes."""
        theirs = [one for one in self.within(span) if not one.own]
        pairs = pairwise([None, *theirs])
        return [one for last, one in pairs if one and not (one == last and one.text[:3] == "rep")]


def to_document(trace: Trace) -> dict[str, Any]:
    """Return a trace as JSON-shaped data."""
    document = {"format": FORMAT, "version": VERSION, **vars(trace)}
    rows = [
        {key: value for key, value in vars(one).items() if value is not None and value is not False}
        for one in trace.instructions
    ]
    return document | {"instructions": rows}


def dumps(trace: Trace, *more: Trace) -> str:
    """Return the text of a trace file: one instruction a line, so that grep works on it."""
    document = to_document(trace)
    rows = ",\n".join("  " + json.dumps(row) for row in document.pop("instructions"))
    head = "".join(f" {json.dumps(key)}: {json.dumps(value)},\n" for key, value in document.items())
    rest = f',\n "more": [\n{",".join(map(dumps, more))} ]' if more else ""
    return f'{{\n{head} "instructions": [\n{rows}\n ]{rest}\n}}\n'


def load(path: Path) -> Trace:
    """Read a trace file. Errors name the file and the cause."""
    return from_document(read_document(path), str(path))


def load_all(path: Path) -> list[Trace]:
    """Read it with the traces of further probes, which it may hold under "more"."""
    document = read_document(path)
    more = document.get("more", [])
    if not (isinstance(more, list) and all(isinstance(one, dict) for one in more)):
        raise UsageError(f"{path}: more must be a list of traces")
    return [from_document(one, str(path)) for one in (document, *more)]


def from_document(document: dict[str, Any], origin: str) -> Trace:
    """Check JSON-shaped data and return the trace in it. Unknown keys are passed over."""
    check_envelope(document, origin, FORMAT, VERSION)
    trace = read_as(Trace, document, f"{origin}: ")
    if not trace.instructions:
        raise UsageError(f"{origin}: the trace has no instructions")
    if trace.arch not in ISAS:
        raise UsageError(f"{origin}: arch must be {' or '.join(ISAS)}, not {trace.arch!r:.60}")
    return trace
