# SPDX-License-Identifier: GPL-2.0
"""What a recorded program cost: one sentence, and its rows by share.  Every view starts here."""

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean

from xperf_lab.results.model import EMULATED, EXACT, tick_rate
from xperf_lab.results.paths import kept_apart
from xperf_lab.results.text import MISSING, large, number, printable
from xperf_lab.results.types import Probe, Run, Span

# In a comparison, the whole program's parts are the spans of a probe with this name.
PROGRAM = "program"
PARTS = {"user": "user code", "kernel": "kernel work", "crossing": "crossing"}

RAW_NOTE = (
    "Raw figures include the instrument's own share, and a raw row lacks the hardware's part of "
    "a crossing and the last of the exit assembly."
)
_FIXED_NOTE = (
    "fixed: the part of a crossing that a recording cannot stamp. A probe measured it, and each "
    "mean includes it."
)
_STAMPED = ("entry", "handler", "exit")
_LONGEST_COMMAND = 60


def rows_of(run: Run) -> dict[str, Probe]:
    """Return the recorded rows of a run.  Its other probes only measured the fixed part."""
    return {name: probe for name, probe in run.get("probes", {}).items() if "calls" in probe}


def raw_mean(span: Span) -> float:
    """Return a recorded span's mean as the stamps gave it, or as counted if there were none."""
    mean = span.get("mean")
    return span.get("net_mean", span["estimate"]) if mean is None else mean


def net_totals(run: Run) -> dict[str, float]:
    """Return the net parts of the whole program that are known."""
    stored = dict(run.get("recording", {}).get("totals", {}))
    return {part: value for part in PARTS if isinstance(value := stored.get(part), int | float)}


def raw_totals(run: Run) -> dict[str, float]:
    """Return the kernel's parts of the whole program, from the stamps."""
    sums = {"handler": 0.0, "total": 0.0}
    for row in rows_of(run).values():
        if sums.keys() <= row["spans"].keys():
            for span in sums:
                sums[span] += row["calls"] * raw_mean(row["spans"][span])
    if not sums["total"]:
        return {}
    crossing = sums["total"] - sums["handler"]
    # Only the stored share holds the fixed part.
    share = run.get("recording", {}).get("crossing_share")
    if share and 0 < share < 1:
        crossing = sums["handler"] * share / (1 - share)
    return {"kernel": sums["handler"], "crossing": crossing}


@dataclass(frozen=True)
class Line:
    """One row: its calls in a boot, and the mean of one call in each span."""

    name: str
    calls: float
    errors: float | None
    means: dict[str, float]
    raw: bool

    @property
    def cost(self) -> float:
        """What all its calls took together."""
        return self.calls * self.means.get("total", 0)

    @property
    def kernel(self) -> float:
        """How much of that was kernel work."""
        return self.calls * self.means.get("handler", 0)

    @property
    def fixed(self) -> float | None:
        """What a call's mean holds beyond its stamped spans."""
        if self.raw or not {*_STAMPED, "total"} <= self.means.keys():
            return None
        return self.means["total"] - sum(self.means[span] for span in _STAMPED)


@dataclass(frozen=True)
class Account:
    """The mean of some boots of one program, with the costliest line first."""

    command: str
    unit: str
    totals: dict[str, float]
    raw: bool
    lines: list[Line]
    kept_apart: str

    @property
    def whole(self) -> float:
        """What the lines' shares are shares of."""
        return self.totals.get("user", 0) + sum(line.cost for line in self.lines)

    def share(self, cost: float) -> str:
        """Show a part of the whole."""
        return _share(cost, self.whole)

    def amount(self, size: float) -> str:
        """Show a sum with its unit."""
        if self.unit == "ns":
            for name, nanoseconds in (("s", 1e9), ("ms", 1e6), ("us", 1e3)):
                if size >= nanoseconds:
                    return f"{float(f'{size / nanoseconds:.3g}'):g} {name}"
        return f"{large(size)} {'emulated ticks' if self.unit == EMULATED else self.unit}"

    def sentence(self) -> str:
        """Say how much of the program was user code, kernel work and crossing."""
        command = self.command or "The program"
        if len(command) > _LONGEST_COMMAND:
            command = f"{command[: _LONGEST_COMMAND - 3]}..."
        whole = sum(self.totals.values())
        if whole <= 0:
            return f"{command} made no crossing that could be measured."
        *others, last = (
            f"{_share(size, whole)} {PARTS[part]}" for part, size in self.totals.items()
        )
        parts = f"{', '.join(others)} and {last}" if others else last
        size = self.amount(whole) + (" (raw)" if self.raw else "")
        if unknown := [name for part, name in PARTS.items() if part not in self.totals]:
            rest = f"its {' and '.join(unknown)} was not measured"
            return f"{command} took {size} in the kernel: {parts}; {rest}."
        return f"{command} took {size}: {parts}."

    def caption(self) -> str:
        """Say what the table's figures are."""
        kind = "Raw" if all(line.raw for line in self.lines) else "Net"
        whole = "the whole program" if "user" in self.totals else "all rows"
        unit = "emulated ticks" if self.unit == EMULATED else self.unit
        return f"{kind} {unit} for one call, on average, and each row's share of {whole}."

    def table(self) -> list[list[str]]:
        """Return the header, and a row of text for each line."""
        columns = {
            "share": [self.share(line.cost) if line.means else MISSING for line in self.lines],
            "calls": [number(round(line.calls, 1)) for line in self.lines],
            "mean": [_figure(line.means.get("total")) for line in self.lines],
        }
        for span in _STAMPED:
            columns[span] = [_figure(line.means.get(span)) for line in self.lines]
        if self._has_fixed_part():
            columns["fixed"] = [_figure(line.fixed) for line in self.lines]
        if any("asleep" in line.means for line in self.lines):
            columns["asleep"] = [_figure(line.means.get("asleep")) for line in self.lines]
        columns["errors"] = [_figure(line.errors) for line in self.lines]
        mixed = not all(line.raw for line in self.lines)
        names = [f"{line.name} (raw)" if line.raw and mixed else line.name for line in self.lines]
        return [["", *columns], *map(list, zip(names, *columns.values(), strict=True))]

    def notes(self) -> Iterator[str]:
        """Explain the table's marks."""
        if self.raw or any(line.raw for line in self.lines):
            yield RAW_NOTE
        if self._has_fixed_part():
            yield _FIXED_NOTE
        if self.kept_apart:
            yield f"Instructions that no figure holds: {self.kept_apart}."

    def _has_fixed_part(self) -> bool:
        return self.unit != EXACT and any(abs(line.fixed or 0) > 0.5 for line in self.lines)


def account(runs: Sequence[Run]) -> Account | None:
    """Sum up the recordings among runs of one unit.  Ticks of a known rate become nanoseconds."""
    recorded = [run for run in runs if rows_of(run)]
    if not recorded:
        return None
    unit, scales = recorded[0]["clock"]["unit"], [1.0] * len(recorded)
    if all(map(tick_rate, recorded)):
        unit, scales = "ns", [1e9 / (tick_rate(run) or 1) for run in recorded]
    raw = not all("kernel" in net_totals(run) for run in recorded)
    sums = [raw_totals(run) if raw else net_totals(run) for run in recorded]
    totals = {
        part: fmean(one[part] * scale for one, scale in zip(sums, scales, strict=True))
        for part in PARTS
        if all(part in one for one in sums)
    }
    rows: dict[str, list[tuple[Probe, float]]] = {}
    for run, scale in zip(recorded, scales, strict=True):
        for name, row in rows_of(run).items():
            rows.setdefault(name, []).append((row, scale))
    lines = [_line(name, found, len(recorded)) for name, found in rows.items()]
    commands = dict.fromkeys(map(_command, recorded))
    lines.sort(key=lambda line: -line.cost)
    apart = kept_apart([run.get("recording", {}) for run in recorded])
    return Account("; ".join(commands), unit, totals, raw, lines, apart)


def _command(run: Run) -> str:
    words = [str(word) for word in run.get("recording", {}).get("command", [])]
    if words:
        words[0] = words[0].rpartition("/")[2]
    return printable(shlex.join(words))


def _line(name: str, rows: list[tuple[Probe, float]], boots: int) -> Line:
    totals = [row["spans"]["total"] for row, _ in rows if "total" in row["spans"]]
    raw = not all("net_mean" in total for total in totals)
    sums: dict[str, float] = {}
    calls: dict[str, float] = {}
    for row, scale in rows:
        for span, figures in row["spans"].items():
            # Time asleep is other tasks', so the instrument has no share in it.
            mean = raw_mean(figures) if raw or span == "asleep" else figures.get("net_mean")
            if mean is not None and row["calls"]:
                sums[span] = sums.get(span, 0) + mean * scale * row["calls"]
                calls[span] = calls.get(span, 0) + row["calls"]
    errors = None
    if all("errors" in row for row, _ in rows):
        errors = sum(row["errors"] for row, _ in rows) / boots
    means = {span: sums[span] / calls[span] for span in sums}
    return Line(name, sum(row["calls"] for row, _ in rows) / boots, errors, means, raw)


def _figure(value: float | None) -> str:
    if value is None:
        return MISSING
    return f"{value:.0f}" if abs(value) >= 10 or value == round(value) else f"{value:.1f}"


def _share(part: float, whole: float) -> str:
    if whole <= 0:
        return MISSING
    return "<0.1%" if 0 < part / whole < 0.0005 else f"{part / whole:.1%}"
