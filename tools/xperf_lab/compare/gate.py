# SPDX-License-Identifier: GPL-2.0
"""The CI gate: is any row worse by more than a limit?"""

from dataclasses import dataclass

from xperf_lab.compare.amount import Amount
from xperf_lab.compare.comparison import Comparison, Row
from xperf_lab.compare.verdict import SLOWER
from xperf_lab.errors import UsageError
from xperf_lab.results.text import listing

PASS, FAIL, UNDECIDED = "pass", "fail", "undecided"


@dataclass(frozen=True)
class Gate:
    """The gate's outcome, with the names of the rows that kept it from passing."""

    limit: str
    outcome: str
    failed: list[str]
    undecided: list[str]

    def explain(self) -> str:
        """Say the outcome in one line."""
        if self.failed:
            return f"gate failed: worse by more than {self.limit}: {listing(self.failed)}"
        if self.undecided:
            return (
                f"gate undecided: a regression of more than {self.limit} is neither shown "
                f"nor ruled out for {listing(self.undecided)}"
            )
        return f"gate passed: nothing is worse by more than {self.limit}"


def apply_gate(comparison: Comparison, limit: Amount) -> Gate:
    """Pass only if every row's interval rules out a regression past limit."""
    rows = [row for row in comparison.rows if row.span != "instrument"] or comparison.rows
    units = list(dict.fromkeys(row.unit for row in rows))
    if not limit.unit and limit.size and len(units) > 1:
        raise UsageError(
            f"--fail-above {limit} is ambiguous: the rows are in {listing(units)}. "
            "Use a percentage, or choose rows with --only"
        )
    outcomes = {row.name: _outcome(row, limit) for row in rows}
    failed = [name for name, outcome in outcomes.items() if outcome == FAIL]
    # A row that vanished was not measured, which is not the same as not having regressed.
    undecided = [name for name, outcome in outcomes.items() if outcome == UNDECIDED]
    undecided += comparison.only_base
    return Gate(str(limit), FAIL if failed else UNDECIDED if undecided else PASS, failed, undecided)


def gate_counts(name: str, base: int, new: int, limit: Amount) -> Gate:
    """Apply the gate to two instruction counts, such as the lengths of two traces."""
    allowed = limit.within(base, "instructions")
    if allowed is None:
        raise UsageError(f"--fail-above {limit} cannot be applied to instruction counts")
    failed = [name] if new - base > allowed else []
    return Gate(str(limit), FAIL if failed else PASS, failed, [])


def _outcome(row: Row, limit: Amount) -> str:
    allowed = limit.within(row.base, row.unit, row.hz)
    if allowed is None:
        raise UsageError(f"--fail-above {limit} cannot be applied to {row.name}, in {row.unit}")
    if row.ci95 is None:
        return UNDECIDED
    sign = 1 if row.better == "lower" else -1
    if row.verdict == SLOWER and sign * row.delta > allowed:
        return FAIL
    worst = sign * row.delta if row.exact else max(sign * end for end in row.ci95)
    return PASS if worst <= allowed or (row.exact and row.verdict != SLOWER) else UNDECIDED
