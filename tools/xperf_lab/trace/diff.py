# SPDX-License-Identifier: GPL-2.0
"""Two trace files compared, as text and as JSON."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from xperf_lab.compare.output import price_of
from xperf_lab.compare.prices import Prices
from xperf_lab.errors import UsageError
from xperf_lab.results.model import EXACT
from xperf_lab.results.paths import SlowPath
from xperf_lab.results.text import MISSING, listing, table
from xperf_lab.trace import hunks
from xperf_lab.trace.align import Pair
from xperf_lab.trace.answer import Answer, unexplained
from xperf_lab.trace.blocks import as_text
from xperf_lab.trace.change import Change, Count
from xperf_lab.trace.isa import ISAS
from xperf_lab.trace.listing import CAVEAT
from xperf_lab.trace.model import Trace
from xperf_lab.trace.settings import changed_facts, changed_options
from xperf_lab.trace.store import load_all


def load_pairs(base: Path, new: Path) -> list[tuple[Trace, Trace]]:
    """Read two trace files that can be compared.  Several traces pair up by their probes."""
    before, after = load_all(base), load_all(new)
    if len(before) + len(after) > 2:
        order = [trace.probe for trace in before]
        if sorted(order) != sorted(others := [trace.probe for trace in after]):
            raise UsageError(f"{base} traces {listing(order)}, but {new} {listing(others)}")
        after.sort(key=lambda trace: order.index(trace.probe))
    for one, other in (pairs := list(zip(before, after, strict=True))):
        if one.arch != other.arch:
            raise UsageError(
                f"{base} is a trace of {one.arch} and {new} of {other.arch}: "
                "their instructions cannot be compared"
            )
    return pairs


def render(
    pairs: Sequence[tuple[Trace, Trace]], prices: Prices | None = None, instructions: bool = False
) -> str:
    """Give the answer, then what differs in the setting, and on request the instructions."""
    changes = [Change(base, new) for base, new in pairs]
    parts = [as_text(Answer(changes, prices).blocks()).rstrip()]
    if facts := changed_facts(changes[0]):
        rows = [[name, before or MISSING, after or MISSING] for name, before, after in facts]
        parts.append("\n".join(table([["differs", "base", "new"], *rows], left=(0, 1, 2))))
    if instructions:
        parts += map(hunks.render, changes)
    return "\n\n".join([*parts, CAVEAT]) + "\n"


def to_json(base: Trace, new: Trace, prices: Prices | None = None) -> dict[str, Any]:
    """Return the comparison of two traces as JSON-shaped data."""
    return describe(Change(base, new), prices)


def describe(change: Change, prices: Prices | None = None) -> dict[str, Any]:
    """Return a change as JSON-shaped data. Its "rows" are like those for two results."""
    mean = change.mean
    return {
        "probe": change.probe,
        "arch": change.arch,
        "rows": [
            _row(f"{change.probe}/{span}", before, after)
            for span, before, after in change.spans
            if before is not None and after is not None
        ],
        "mean": mean and {"base": mean.base, "new": mean.new, "beyond_chance": mean.beyond_chance},
        "slow_paths": [
            {"change": one.what, "base": _slow_path(one.base), "new": _slow_path(one.new)}
            for one in change.slow_paths
        ],
        "costly": [_count(kind) | price_of(kind.name, prices) for kind in change.costly],
        "thunks": {"base": change.thunks.base, "new": change.thunks.new},
        "functions": list(map(_count, change.functions)),
        "lines": list(map(asdict, change.lines)),
        "options": list(map(asdict, changed_options([change]))),
        "unexplained": unexplained(change),
        "differences": [{"name": k, "base": a, "new": b} for k, a, b in changed_facts(change)],
        "changes": [
            _pair(change.arch, pair) for pair in change.pairs if pair.delta or pair.operands_differ
        ],
    }


def _count(count: Count) -> dict[str, Any]:
    row = {"name": count.name, "base": count.base, "new": count.new, "delta": count.delta}
    return row | {"formerly": count.formerly} if count.formerly else row


def _slow_path(path: SlowPath | None) -> dict[str, Any] | None:
    if path is None:
        return None
    seen = {"count": path.count, "crossings": path.crossings}
    return seen | {"extra": path.extra, "functions": path.functions}


def _row(name: str, base: int, new: int) -> dict[str, Any]:
    delta = new - base
    return {
        "name": name,
        "unit": EXACT,
        "base": base,
        "new": new,
        "delta": delta,
        "percent": 100 * delta / base if base else None,
        "ci95": [delta, delta],
        "verdict": "slower" if delta > 0 else "faster" if delta < 0 else "same",
    }


def _pair(arch: str, pair: Pair) -> dict[str, Any]:
    instruction = pair.line.instruction
    return {
        "symbol": instruction.symbol,
        "offset": instruction.offset,
        "span": instruction.span,
        "source": instruction.source,
        "base_text": pair.base.instruction.text if pair.base else None,
        "new_text": pair.new.instruction.text if pair.new else None,
        "base": pair.times[0],
        "new": pair.times[1],
        "costly": ISAS[arch].cost(instruction.text),
    }
