# SPDX-License-Identifier: GPL-2.0
"""The CI gate for two traces. A mitigation takes a NOP's place, so length alone would miss it."""

from collections.abc import Sequence
from dataclasses import replace

from xperf_lab.compare import Amount, Gate, gate_counts, soundness
from xperf_lab.compare.gate import decide, of_class, of_counts
from xperf_lab.errors import UsageError
from xperf_lab.results import Run
from xperf_lab.results.model import EXACT
from xperf_lab.trace.change import Change
from xperf_lab.trace.model import Trace


def apply_gate(
    pairs: Sequence[tuple[Trace, Trace]],
    limit: Amount,
    allowed: Sequence[str] = (),
    either_way: bool = False,
) -> Gate:
    """Fail if a crossing grew past limit, or a costly class that is not allowed grew at all."""
    outcomes = {
        f"{base.probe}: {name}" if len(pairs) > 1 else name: outcome
        for base, new in pairs
        for name, outcome in _outcomes(base, new, limit, either_way).items()
        if name not in allowed
    }
    return replace(decide(limit, outcomes), left_out=list(allowed), either_way=either_way)


def _setup(trace: Trace) -> Run:
    """Describe how a trace was taken as a run would, so that one rule serves both."""
    return {
        "host": {"cpu_model": trace.environment.get("cpu_model", "none recorded")},
        "stamps": {"available": trace.stamps},
        "settings": {"with": trace.environment.get("with", "none")},
    }


def _outcomes(base: Trace, new: Trace, limit: Amount, either_way: bool) -> dict[str, str]:
    if base.probe != new.probe:
        raise UsageError(f"the gate compares like with like, not {base.probe} with {new.probe}")
    soundness.require_like(([_setup(base)], [_setup(new)]))
    change = Change(base, new)
    counts = {"the crossing": (base.net(), new.net())}
    # The turns of a rep would let a percentage hide many other instructions.
    if base.rep_turns() or new.rep_turns():
        once = base.net() - base.rep_turns(), new.net() - new.rep_turns()
        counts["the crossing without turns of rep"] = once
    outcomes = {}
    for name, (before, after) in counts.items():
        grown = before + abs(after - before) if either_way else after
        outcomes[name] = gate_counts(name, before, grown, limit).outcome
    if change.mean and not change.mean.exact:
        allowed = limit.within(change.mean.base, EXACT) or 0
        outcomes["its mean"] = of_counts(change.mean, allowed, either_way)
    old_counts, new_counts = base.costly(), new.costly()
    for name in {**old_counts, **new_counts}:
        outcomes[name] = of_class(new_counts[name] - old_counts[name], either_way)
    if change.thunks.base or change.thunks.new:
        growth = bool(change.thunks.new) - bool(change.thunks.base)
        outcomes["thunks that depend on where code lies"] = of_class(growth, either_way)
    return outcomes
