# SPDX-License-Identifier: GPL-2.0
"""One row of a comparison."""

from collections.abc import Sequence
from dataclasses import dataclass

from xperf_lab.compare.verdict import Change
from xperf_lab.results.model import EXACT

Values = tuple[Sequence[float], Sequence[float]]


@dataclass(frozen=True, kw_only=True)
class Row(Change):
    """The change of one probe's span, or of one metric.  A recorded row's is that of one call."""

    name: str
    unit: str
    better: str
    probe: str | None
    span: str | None
    hz: float | None
    replicate: str
    replicates: tuple[int, int]
    paired: bool
    paced: bool
    p99: Change | None
    values: Values = ((), ())
    net: Change | None = None
    rep_turns: tuple[float, float] = (0, 0)
    # In exact mode, net is the usual path's change, and this is that of all paths.
    mean: Change | None = None
    # A recorded row has its calls, what they cost together, and that cost's share of the base's
    # time in the kernel.
    calls: tuple[float, float] | None = None
    cost: Change | None = None
    share: float | None = None
    # These are the replicates of the leading change, where that was judged by itself.
    lead_values: Values | None = None

    @property
    def lead(self) -> Change:
        """What tables show: a recorded row's cost, or else the net change where that is known."""
        return self.cost or self.net or self

    @property
    def judged(self) -> list[Change]:
        """The changes that are the kernel's.  A raw count also moves with where code was placed."""
        if self.lead_values is None:
            return [self]
        return [self.lead, self.mean] if self.mean else [self.lead]

    @property
    def sizes(self) -> tuple[float, float]:
        """The two figures that the leading percentage compares."""
        turns = self.rep_turns if self.net else (0, 0)
        return self.lead.base - turns[0], self.lead.new - turns[1]

    def slow_replicates(self, margin: float) -> int:
        """Count the new replicates that are worse, by over margin, than the base can explain.

        A trimmed mean sets them aside, though a slowdown may strike only some boots.
        """
        sign = 1 if self.better == "lower" else -1
        base, new = ([sign * value for value in side] for side in self.lead_values or self.values)
        if self.paired and self.unit != EXACT:
            changes = [after - before for before, after in zip(base, new, strict=True)]
            return sum(change > max(0, -min(changes)) + margin for change in changes)
        return sum(value > max(base) + margin for value in new)

    def one_sided(self, margin: float) -> bool:
        """Whether those are too many for chance. A count has no noise, so one is enough."""
        fewest = 1 if self.unit == EXACT else max(2, len(self.values[1]) // 10)
        return self.slow_replicates(margin) >= fewest
