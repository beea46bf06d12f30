# SPDX-License-Identifier: GPL-2.0
"""The CI gate. It passes only when it has compared like with like, and found nothing."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace

from xperf_lab.compare import soundness
from xperf_lab.compare.amount import Amount
from xperf_lab.compare.comparison import Comparison, Row
from xperf_lab.compare.verdict import FASTER, SLOWER, Change
from xperf_lab.errors import UsageError
from xperf_lab.results.model import EXACT
from xperf_lab.results.text import listing, plural

PASS, FAIL, UNDECIDED = "pass", "fail", "undecided"

# The span instrument is xperf's own work, and asleep is the time of other tasks.
_NOT_GATED = ("instrument", "asleep")


@dataclass(frozen=True)
class Gate:
    """The gate's outcome, with the names of what kept it from passing.

    doubts are flaws of the runs, and left_out is what the gate did not look at.
    """

    limit: str
    outcome: str
    failed: list[str]
    undecided: list[str]
    passed: list[str] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)
    either_way: bool = False

    def explain(self) -> str:
        """Say the outcome in one line."""
        change = f"{'changed' if self.either_way else 'worse'} by more than {self.limit}"
        if self.failed:
            return f"gate failed: {change}: {listing(self.failed)}"
        if self.outcome == UNDECIDED:
            reasons = self.doubts[:3]
            if self.undecided:
                reasons.append(
                    f"a {'change' if self.either_way else 'regression'} of more than {self.limit} "
                    f"is neither shown nor ruled out for {listing(self.undecided)}"
                )
            return f"gate undecided: {'; '.join(reasons)}"
        rest = f"; not gated: {'; '.join(self.left_out)}" if self.left_out else ""
        return f"gate passed: {plural(len(self.passed), 'figure')} compared, none {change}{rest}"


def decide(limit: Amount, outcomes: dict[str, str], doubts: list[str] | None = None) -> Gate:
    """Return the gate that follows from each figure's outcome."""
    failed, undecided, passed = (
        [name for name in outcomes if outcomes[name] == kind] for kind in (FAIL, UNDECIDED, PASS)
    )
    outcome = FAIL if failed else UNDECIDED if undecided or doubts else PASS
    return Gate(str(limit), outcome, failed, undecided, passed, doubts or [])


def apply_gate(
    comparison: Comparison,
    limit: Amount,
    *,
    tails: bool = False,
    either_way: bool = False,
    allowed: Collection[str] = (),
) -> Gate:
    """Pass only if every row's interval rules out a regression past limit, raw and net.

    No costly class may grow at all, unless it is allowed.
    With tails, that holds for each p99 too. With either_way, so must an improvement be ruled
    out, and the kernel must report the same mitigations.
    """
    rare = soundness.rare(comparison.runs)
    rows = [row for row in comparison.rows if row.span not in _NOT_GATED and row.probe not in rare]
    rows = rows or comparison.rows
    units = list(dict.fromkeys(row.unit for row in rows))
    if not limit.unit and limit.size and len(units) > 1:
        raise UsageError(
            f"--fail-above {limit} is ambiguous: the rows are in {listing(units)}. "
            "Use a percentage, or choose rows with --only"
        )
    probes = list(dict.fromkeys(row.probe for row in rows if row.probe))
    soundness.require_like(comparison.runs, probes)

    outcomes = {row.name: _of_row(row, limit, either_way) for row in rows}
    for row in rows:
        if tails and row.probe:
            outcome = _of_change(row, row.p99, limit, either_way) if row.p99 else UNDECIDED
            outcomes[f"{row.name} p99"] = outcome
    for one in comparison.costly:
        if one.kind not in allowed:
            outcomes[one.name] = of_class(one.delta, either_way)
    outcomes |= {f"{name}: costly instructions": UNDECIDED for name in comparison.classes_lost}
    if either_way:
        names = (fact.name for fact in comparison.differences)
        outcomes |= {name: FAIL for name in names if name.startswith("vulnerabilities.")}
    # A row that vanished was not measured, which is not the same as not having regressed.
    outcomes |= {n: UNDECIDED for n in comparison.only_base if n.rpartition("/")[0] not in rare}
    gate = decide(limit, outcomes, list(dict.fromkeys(soundness.flaws(comparison.runs, probes))))
    left_out = [*_left_out(comparison, rows, tails), *allowed]
    return replace(gate, left_out=left_out, either_way=either_way)


def gate_counts(name: str, base: int, new: int, limit: Amount) -> Gate:
    """Apply the gate to two instruction counts, such as the lengths of two traces."""
    allowed = limit.within(base, "instructions")
    if allowed is None:
        raise UsageError(f"--fail-above {limit} cannot be applied to instruction counts")
    return decide(limit, {name: FAIL if new - base > allowed else PASS})


def of_class(growth: float, either_way: bool) -> str:
    """Judge a class of costly instructions.  One more can outweigh a hundred of the others."""
    return FAIL if growth > 0 or (either_way and growth) else PASS


def of_counts(change: Change, allowed: float, either_way: bool) -> str:
    """Judge a change of counts from which the luck of the boots has been taken out."""
    sizes = change.beyond_chance or 0, change.suspected or 0
    sure, suspected = map(abs, sizes) if either_way else sizes
    if sure > allowed:
        return FAIL
    return UNDECIDED if suspected > allowed else PASS


def _allowed(row: Row, base: float, limit: Amount) -> float:
    allowed = limit.within(base, row.unit, row.hz)
    if allowed is None:
        raise UsageError(f"--fail-above {limit} cannot be applied to {row.name}, in {row.unit}")
    return allowed


def _of_row(row: Row, limit: Amount, either_way: bool) -> str:
    outcome = _of_change(row, row, limit, either_way)
    if row.net and row.net.percent is not None:
        net = _of_change(row, _without_turns(row.net, row.rep_turns), limit, either_way)
        outcome = max(outcome, net, key=[PASS, UNDECIDED, FAIL].index)
    base, new = row.values
    if outcome == FAIL or row.exact or not base:
        return outcome
    if row.one_sided(_allowed(row, row.base, limit)):
        return FAIL if row.unit == EXACT and len(set(base)) == 1 else UNDECIDED
    # A benchmark that has stopped working takes no time.
    return UNDECIDED if not row.probe and min(new) <= 0 < min(base) else outcome


def _without_turns(net: Change, turns: tuple[float, float]) -> Change:
    grown = turns[1] - turns[0]
    bounds = net.ci95 and (net.ci95[0] - grown, net.ci95[1] - grown)
    delta = net.delta - grown
    verdict = (SLOWER if delta > 0 else FASTER) if net.exact else net.verdict
    return replace(net, base=net.base - turns[0], delta=delta, ci95=bounds, verdict=verdict)


def _of_change(row: Row, change: Change, limit: Amount, either_way: bool) -> str:
    allowed = _allowed(row, change.base, limit)
    if change.ci95 is None:
        return UNDECIDED
    bad = (SLOWER, FASTER) if either_way else (SLOWER,)
    if change.verdict in bad and abs(change.delta) > allowed:
        return FAIL
    signs = (1, -1) if either_way else (1 if row.better == "lower" else -1,)
    worst = max(sign * end for end in change.ci95 for sign in signs)
    return PASS if worst <= allowed or change.exact else UNDECIDED


def _left_out(comparison: Comparison, gated: list[Row], tails: bool) -> Iterator[str]:
    if not tails and any(row.p99 for row in gated):
        worse = [row.name for row in gated if row.p99 and row.p99.verdict == SLOWER]
        yield f"p99, which is worse for {listing(worse, 3)}" if worse else "p99"
    for span in _NOT_GATED:
        if any(row.span == span and row not in gated for row in comparison.rows):
            yield f"the span {span}"
    if rare := soundness.rare(comparison.runs):
        yield f"{listing(sorted(rare), 3)}, with too few calls"
    if comparison.unselected:
        yield f"{plural(comparison.unselected, 'row')} outside --only"
    if comparison.only_new:
        yield f"{listing(comparison.only_new, 3)}, which the base lacks"
    if comparison.classes_unknown:
        yield "costly instructions, which the base has not counted"
