# SPDX-License-Identifier: GPL-2.0
"""The two ways to judge a commit: count its instructions, or time it."""

import glob
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace

from xperf_lab import compare, results, ui
from xperf_lab.bisect.bench import Bench
from xperf_lab.bisect.search import Shift
from xperf_lab.compare import chance
from xperf_lab.compare.interval import Interval
from xperf_lab.compare.series import collect
from xperf_lab.errors import UnsupportedError
from xperf_lab.results.model import EMULATED, EXACT
from xperf_lab.results.recordings import PROGRAM
from xperf_lab.results.text import listing
from xperf_lab.trace import diff
from xperf_lab.trace.model import Trace

# A commit that lands near the threshold gets up to this many times the usual boots.
PATIENCE = 4


def _require(span: str, spans: Iterable[str], bench: Bench) -> None:
    if span not in (known := list(spans)):
        without = "" if bench.spec.stamps else " without stamps"
        raise UnsupportedError(
            f"{bench.probe} has no span {span}{without}: only {', '.join(known)}"
        )


def _shift(row: compare.Row) -> tuple[Shift, Interval | None]:
    """Return a row's change and its interval.  A recorded row's is spread over the base's calls."""
    lead, calls, unit = row.lead, 1.0, row.unit
    if row.calls and row.probe != PROGRAM:
        calls = max(row.calls[0], 1)
        if row.calls[0] != row.calls[1]:
            unit += " for each call of the base"
    delta = lead.delta if lead.beyond_chance is None else lead.beyond_chance
    bounds = lead.ci95 and (lead.ci95[0] / calls, lead.ci95[1] / calls)
    return Shift(lead.base / calls, (lead.base + delta) / calls, unit, real=False), bounds


@dataclass(frozen=True)
class Counts:
    """The net instructions of a probe.  One boot is enough, and one instruction is a change.

    kind: count only this class of costly instructions.
    """

    bench: Bench
    span: str
    kind: str | None = None

    def change(self, base: str, new: str, threshold: float = 0) -> Shift:
        """Count both commits, over all their paths and without the luck of the boots."""
        _require(self.span, self.bench.trace(base).counts(), self.bench)
        before, after = self.bench.trace(base), self.bench.trace(new)
        change = chance.mean_change(self._lengths(before), self._lengths(after))
        delta = change.beyond_chance or 0
        usual = self._count(before), self._count(after)
        if delta == usual[1] - usual[0]:
            return Shift(*usual, EXACT, real=delta != 0)
        start = round(change.base, 2)
        return Shift(start, round(start + delta, 2), f"{EXACT} on average", real=delta != 0)

    def _lengths(self, trace: Trace) -> Counter[float]:
        lengths: Counter[float] = Counter()
        for path in trace.paths:
            lengths[self._count(path)] += path.count
        return lengths

    def _count(self, trace: Trace) -> int:
        if self.kind:
            return trace.costly(self.span)[self.kind]
        if self.span == "instrument":
            return len(trace.within(self.span))
        return trace.net(self.span)

    def explain(self, base: str, new: str) -> str:
        """Compare the two traces."""
        return diff.render([(self.bench.trace(base), self.bench.trace(new))], instructions=True)


@dataclass(frozen=True)
class Timings:
    """Timed boots. A machine drifts during a bisection, so the base is booted again each time.

    A recording has no trace, so it is judged here even in exact mode, by one boot.
    """

    bench: Bench
    span: str
    boots: int

    def change(self, base: str, new: str, threshold: float = 0) -> Shift:
        """Add pairs of boots until the interval of the change is clear of the threshold."""
        for rounds in range(self.boots, PATIENCE * self.boots + 1, self.boots):
            before, after = self.bench.timings(base, new, rounds)
            if before["runs"][0]["clock"]["unit"] == EMULATED:
                raise UnsupportedError(
                    "the box is emulated, so its times support no verdict; "
                    "leave the box out, to count instructions"
                )
            name = self._row(before)
            self._row(after)
            # Each look at the interval is another chance of a false alarm.
            row = compare.compare(before, after, only=[name], tables=PATIENCE).rows[0]
            shift, bounds = _shift(row)
            if row.lead.exact or row.lead.beyond_chance is not None:
                return replace(shift, real=shift.delta != 0)
            if bounds and not bounds[0] <= threshold <= bounds[1]:
                return replace(shift, real=True)
        if threshold:
            ui.warn(f"{new[:12]} is within the noise of the threshold; it may be misjudged")
        return shift

    def _row(self, result: results.Result) -> str:
        found: dict[str, list[str]] = {}
        for series in collect(result["runs"][:1]).values():
            if series.probe and series.span:
                found.setdefault(series.probe, []).append(series.span)
        probe = self.bench.probe if self.bench.job.program else next(iter(found))
        if probe not in found:
            raise UnsupportedError(f"the recording has no {probe}: only {listing(list(found))}")
        _require(self.span, found[probe], self.bench)
        return f"{glob.escape(probe)}/{self.span}"

    def explain(self, base: str, new: str) -> str:
        """Compare the timings, and then the two traces."""
        table = compare.render(compare.compare(*self.bench.timings(base, new, self.boots)))
        if self.bench.variant.box or self.bench.job.program:
            # Tracing would take two more kernels, or there is no probe to trace.
            return table
        traces = self.bench.trace(base), self.bench.trace(new)
        return f"{table}\n{diff.render([traces], instructions=True)}"
