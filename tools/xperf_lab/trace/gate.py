# SPDX-License-Identifier: GPL-2.0
"""The CI gate for two traces. A mitigation takes a NOP's place, so length alone would miss it."""

from collections.abc import Sequence
from dataclasses import replace

from xperf_lab import ui
from xperf_lab.compare import Amount, Gate, gate_counts
from xperf_lab.compare.gate import FAIL, PASS, decide
from xperf_lab.errors import UsageError
from xperf_lab.trace import listing
from xperf_lab.trace.isa import ISAS
from xperf_lab.trace.model import Trace


def apply_gate(
    base: Trace, new: Trace, limit: Amount, allowed: Sequence[str] = (), either_way: bool = False
) -> Gate:
    """Fail if the crossing grew past limit, or a costly class that is not allowed grew at all."""
    for what, old, young in (
        ("probe", base.probe, new.probe),
        ("stamps being on", base.stamps, new.stamps),
        ("CPU model", base.environment.get("cpu_model"), new.environment.get("cpu_model")),
    ):
        if old != young:
            raise UsageError(
                f"the gate compares like with like, but the traces differ in {what}: "
                f"{old} and {young}"
            )
    classes = list(dict.fromkeys(why for isa in ISAS.values() for _, why in isa.costly))
    for name in allowed:
        if name not in classes:
            hint = ui.suggestion(name, classes) or f"; they are: {', '.join(classes)}"
            raise UsageError(f"--allow {name!r} is no costly class{hint}")

    before, after = len(base.instructions), len(new.instructions)
    after = before + abs(after - before) if either_way else after
    outcomes = {"the crossing": gate_counts("the crossing", before, after, limit).outcome}
    old_counts, new_counts = listing.costly(base), listing.costly(new)
    for name in {**old_counts, **new_counts}:
        growth = new_counts[name] - old_counts[name]
        if name not in allowed:
            outcomes[name] = FAIL if growth > 0 or (either_way and growth) else PASS
    gate = decide(limit, outcomes)
    return replace(gate, left_out=list(allowed), either_way=either_way)
