# SPDX-License-Identifier: GPL-2.0
"""A table of text, as the text, Markdown and HTML formats share it, and its cells."""

from dataclasses import dataclass, replace

from xperf_lab.compare import RESOLUTION
from xperf_lab.compare.net import ClassRow
from xperf_lab.compare.verdict import FASTER, INCONCLUSIVE, SLOWER, Change
from xperf_lab.report.analysis import Column, Figure
from xperf_lab.results.costly import PLACED_THUNK
from xperf_lab.results.text import MISSING, number, percent

COSTLY_KEY = '"More costly" and "fewer costly" count instructions that take far longer than others.'


@dataclass(frozen=True)
class Cell:
    """A figure or a name, its uncertainty, and a remark.  Only text may come from a file."""

    text: str
    detail: str = ""
    tone: str = ""
    remark: str = ""

    @property
    def beside(self) -> str:
        """All that stands after the text, where there is only one line."""
        return f"{self.detail} ({self.remark})".lstrip() if self.remark else self.detail


@dataclass(frozen=True)
class Table:
    """The first labels columns say what a row is. The rest hold figures, unless prose."""

    title: str
    caption: str
    header: list[str]
    rows: list[list[Cell]]
    labels: int = 1
    prose: bool = False
    has_total: bool = False
    remarks: bool = False  # the last column is text

    def part(self, start: int, stop: int) -> "Table":
        """Return the labels and some of the other columns, for a page that is too narrow."""
        keep = [*range(self.labels), *range(start, min(stop, len(self.header)))]
        rows = [[row[index] for index in keep] for row in self.rows]
        return replace(self, header=[self.header[index] for index in keep], rows=rows)


def in_percent(change: Change | None) -> Cell:
    """Show a change as a percentage, if its base allows."""
    if change is None or change.percent is None:
        return in_units(change)
    bounds = change.ci95_percent and "[{:+.1f}, {:+.1f}]".format(*change.ci95_percent)
    return _change(change, percent(change.percent), "~0%", bounds)


def in_units(change: Change | None) -> Cell:
    """Show a change in its own unit."""
    if change is None:
        return Cell(MISSING)
    bounds = change.ci95 and "[{}, {}]".format(*(number(end, sign=True) for end in change.ci95))
    return _change(change, number(change.delta, sign=True), "~0", bounds)


def _change(change: Change, text: str, nothing: str, bounds: str | None) -> Cell:
    detail = "" if change.exact else bounds or ""
    if change.verdict in (SLOWER, FASTER):
        # Where luck is part of the figure, its sign may even be the wrong one.
        is_part = change.beyond_chance is not None and change.certainty()[0] in "+-"
        return Cell(text, detail, change.verdict, change.certainty() if is_part else "")
    if change.exact:
        return Cell(text, "", "quiet")
    if change.beyond_chance is not None and change.verdict != INCONCLUSIVE:
        return Cell(nothing, "", "quiet")
    # A large change with a larger interval is not "about zero": it is unknown.
    small = change.percent is not None and abs(change.percent) < RESOLUTION.size
    if change.ci95 and (small or change.verdict != INCONCLUSIVE):
        return Cell(nothing, detail, "quiet")
    return Cell(f"{text}?", detail)


def unless_idle(column: Column, cell: Cell) -> Cell:
    """Say why a variant's change means nothing, in place of the change."""
    return Cell(column.idle, tone="quiet") if column.idle else cell


def costly_remark(changed: list[ClassRow]) -> str:
    """Say in a few words how the number of costly instructions changed, if it did."""
    if not changed:
        return ""
    # Where some span was not measured, the total has rows too, and those hold all the others.
    placed = [one for one in changed if one.kind == PLACED_THUNK]
    others = [one for one in changed if one.kind != PLACED_THUNK]
    totals = [one for one in others if one.span == "total"]
    delta = sum(one.delta for one in placed + (totals or others))
    if delta == 0:
        return "other costly"
    return f"{abs(delta):g} {'more' if delta > 0 else 'fewer'} costly"


def nanoseconds(value: float | None, sign: bool = False) -> str:
    """Show nanoseconds, or nothing if the clock's rate is not known."""
    if value is None:
        return ""
    return f"{value:+.1f} ns" if sign else f"{value:.1f} ns"


def key(rows: list[list[Cell]]) -> str:
    """Explain the marks that a table uses, and only those."""
    cells = [cell for row in rows for cell in row[1:]]
    marks = {
        " In brackets: 95% intervals, corrected for the number of rows and variants.": any(
            cell.detail for cell in cells
        ),
        " ~0: no more than noise.": any(cell.text.startswith("~") for cell in cells),
        " ?: inconclusive, for want of runs.": any(cell.text.endswith("?") for cell in cells),
        f" {COSTLY_KEY}": any(cell.remark.endswith("costly") for cell in cells),
    }
    return "".join(text for text, used in marks.items() if used)


def figure(found: Figure | None, among_net: bool = False) -> Cell:
    """Show a figure with its error.  A raw one is marked where it could be taken for net."""
    if found is None:
        return Cell(MISSING)
    error = f"+/-{float(f'{found.error:.2g}'):.10g}" if found.error else ""
    is_raw = found.net is None and found.series.probe is not None
    marked = is_raw and (among_net or found.series.recorded)
    return Cell(number(found.lead), error, remark="raw" if marked else "")
