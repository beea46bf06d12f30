# SPDX-License-Identifier: GPL-2.0
"""The CI gate. It passes only when it has compared like with like, and found nothing."""

from collections.abc import Collection, Container, Iterable, Iterator
from dataclasses import dataclass, field, replace

from xperf_lab.compare import soundness
from xperf_lab.compare.amount import Amount
from xperf_lab.compare.comparison import Comparison
from xperf_lab.compare.recorded import occasional
from xperf_lab.compare.row import Row
from xperf_lab.compare.verdict import FASTER, SLOWER, Change, with_chance
from xperf_lab.errors import UsageError
from xperf_lab.results import points
from xperf_lab.results.model import EXACT
from xperf_lab.results.recordings import PROGRAM, account
from xperf_lab.results.text import listing, plural

PASS, FAIL, UNDECIDED = "pass", "fail", "undecided"

# The span instrument is xperf's own work, and asleep is the time of other tasks.
_NOT_GATED = ("instrument", "asleep")
# The time of a few calls is too noisy to rule anything out, so a recorded row is held to the
# limit as if it had at least this share of the program's time in the kernel.
_LEAST_SHARE = 0.05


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
    """Pass only if every row's interval rules out a regression past limit.

    No costly class may grow at all, unless it is allowed.  With tails, the limit holds for each
    p99 and each slow path too.  With either_way, an improvement must be ruled out as well, and the
    kernel must report the same mitigations.
    """
    luck = occasional(comparison.runs)
    rows = [row for row in comparison.rows if row.span not in _NOT_GATED and row.probe not in luck]
    rows = rows or comparison.rows
    units = list(dict.fromkeys(row.unit for row in rows))
    if not limit.unit and limit.size and len(units) > 1:
        raise UsageError(
            f"--fail-above {limit} is ambiguous: the rows are in {listing(units)}. "
            "Use a percentage, or choose rows with --only"
        )
    probes = list(dict.fromkeys(row.probe for row in rows if row.probe and row.probe != PROGRAM))
    soundness.require_like(comparison.runs, probes)

    outcomes = {row.name: _of_row(row, limit, either_way) for row in rows}
    outcomes |= _of_new_rows(comparison, limit, luck)
    if tails:
        outcomes |= _of_tails(comparison, rows, limit, either_way)
    for one in comparison.costly:
        if one.kind not in allowed:
            outcomes[one.name] = of_class(one.delta, either_way)
    outcomes |= {f"{name}: costly instructions": UNDECIDED for name in comparison.classes_lost}
    if either_way:
        names = (fact.name for fact in comparison.differences)
        outcomes |= {name: FAIL for name in names if name.startswith("vulnerabilities.")}
    # A row that vanished was not measured, which is not the same as not having regressed.
    outcomes |= {n: UNDECIDED for n in comparison.only_base if n.rpartition("/")[0] not in luck}
    gate = decide(limit, outcomes, list(dict.fromkeys(soundness.flaws(comparison.runs, probes))))
    left_out = [*_left_out(comparison, rows, tails, outcomes), *allowed]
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


def _worst(outcomes: Iterable[str]) -> str:
    return max(outcomes, key=[PASS, UNDECIDED, FAIL].index)


def _allowed(row: Row, base: float, limit: Amount) -> float:
    allowed = limit.within(base, row.unit, row.hz)
    if allowed is None:
        raise UsageError(f"--fail-above {limit} cannot be applied to {row.name}, in {row.unit}")
    return allowed


def _allowed_cost(row: Row, limit: Amount) -> float:
    """An amount that is no percentage is for each call."""
    assert row.cost and row.calls
    calls = max(row.calls[0], 1)
    allowed = _allowed(row, row.cost.base / calls, limit) * calls
    if row.unit != EXACT and row.probe != PROGRAM and row.share:
        return allowed * max(1, _LEAST_SHARE / abs(row.share))
    return allowed


def _of_row(row: Row, limit: Amount, either_way: bool) -> str:
    changes = row.judged
    if row.cost:
        allowed = _allowed_cost(row, limit)
        outcome = _of_change(row, row.cost, allowed, either_way)
    else:
        allowed = _allowed(row, changes[0].base, limit)
        nets = (net for net in (row.net, row.mean) if net and net.percent is not None)
        outcome = _worst(
            _of_change(row, change, _allowed(row, change.base, limit), either_way)
            for change in [*changes, *(_without_turns(net, row.rep_turns) for net in nets)]
        )
    base, new = row.values if row.lead_values is None else row.lead_values
    if outcome == FAIL or changes[0].exact or changes[0].beyond_chance is not None or not base:
        return outcome
    if row.one_sided(allowed):
        return FAIL if row.unit == EXACT and len(set(base)) == 1 else UNDECIDED
    # A benchmark that has stopped working takes no time.
    return UNDECIDED if not row.probe and min(new) <= 0 < min(base) else outcome


def _of_new_rows(comparison: Comparison, limit: Amount, luck: Container[str]) -> dict[str, str]:
    """Hold each call that only the new program makes against the base's time in the kernel."""
    base, new = map(account, comparison.runs)
    if base is None or new is None or limit.unit != "%":
        return {}
    allowed = sum(line.cost for line in base.lines) * limit.size / 100
    return {
        f"{line.name}/total": FAIL if line.cost > allowed else PASS
        for line in new.lines
        if f"{line.name}/total" in comparison.only_new and line.name not in luck
    }


def _of_tails(
    comparison: Comparison, rows: list[Row], limit: Amount, either_way: bool
) -> dict[str, str]:
    outcomes = {}
    for row in filter(_has_tail, rows):
        outcome = UNDECIDED
        if row.p99:
            outcome = _of_change(row, row.p99, _allowed(row, row.p99.base, limit), either_way)
        # Without paths, the p99 of one boot's counts may be that of its interrupts.
        if outcome == FAIL and row.unit == EXACT and not row.mean and min(row.replicates) < 2:
            outcome = UNDECIDED
        outcomes[f"{row.name} p99"] = outcome
    totals = {row.probe: row for row in rows if row.span == "total"}
    for path in comparison.slow_paths:
        growth = abs(path.growth) if either_way else path.growth
        outcomes[path.name] = PASS
        if growth > _allowed(totals[path.probe], path.before, limit):
            outcomes[path.name] = FAIL if path.sure else UNDECIDED
    return outcomes


def _has_tail(row: Row) -> bool:
    if row.probe in (None, PROGRAM) or (row.span or "").startswith(points.PREFIX):
        return False
    if row.calls:
        return row.unit != EXACT and min(row.calls) >= soundness.FEWEST_SAMPLES
    return True


def _without_turns(net: Change, turns: tuple[float, float]) -> Change:
    grown = turns[1] - turns[0]
    if net.beyond_chance is not None:
        sure, suspected = net.beyond_chance - grown, (net.suspected or 0) - grown
        return with_chance(net.base - turns[0], net.new - turns[1], sure, suspected)
    bounds = net.ci95 and (net.ci95[0] - grown, net.ci95[1] - grown)
    delta = net.delta - grown
    verdict = (SLOWER if delta > 0 else FASTER) if net.exact else net.verdict
    return replace(net, base=net.base - turns[0], delta=delta, ci95=bounds, verdict=verdict)


def _of_change(row: Row, change: Change, allowed: float, either_way: bool) -> str:
    if change.beyond_chance is not None:
        return of_counts(change, allowed, either_way)
    if change.ci95 is None:
        return UNDECIDED
    bad = (SLOWER, FASTER) if either_way else (SLOWER,)
    if change.verdict in bad and abs(change.delta) > allowed:
        return FAIL
    signs = (1, -1) if either_way else (1 if row.better == "lower" else -1,)
    worst = max(sign * end for end in change.ci95 for sign in signs)
    return PASS if worst <= allowed or change.exact else UNDECIDED


def _left_out(
    comparison: Comparison, gated: list[Row], tails: bool, judged: Container[str]
) -> Iterator[str]:
    if not tails and any(row.p99 for row in gated):
        tailed = ((row.name, row.p99) for row in gated if not (row.mean and row.mean.exact))
        worse = [name for name, p99 in tailed if p99 and p99.verdict == SLOWER]
        yield f"p99, which is worse for {listing(worse, 3)}" if worse else "p99"
    if not tails and (slower := [path.name for path in comparison.slow_paths if path.growth > 0]):
        yield f"{listing(slower, 3)}, beyond its share of the mean (--tails gates it)"
    if tails and any(row.cost and row.probe != PROGRAM and not _has_tail(row) for row in gated):
        yield "p99 of recorded rows that are counted, or have few calls"
    for span in _NOT_GATED:
        if any(row.span == span and row not in gated for row in comparison.rows):
            yield f"the span {span}"
    if luck := occasional(comparison.runs):
        yield f"{listing(sorted(luck), 3)}, which only some boots have"
    if comparison.unselected:
        yield f"{plural(comparison.unselected, 'row')} outside --only"
    if unjudged := [name for name in comparison.only_new if name not in judged]:
        yield f"{listing(unjudged, 3)}, which the base lacks"
    if all(row.cost and row.unit == EXACT for row in gated):
        yield "costly instructions, which a recording does not count"
    if comparison.classes_unknown:
        yield "costly instructions, which the base has not counted"
