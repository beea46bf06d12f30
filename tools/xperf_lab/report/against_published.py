# SPDX-License-Identifier: GPL-2.0
"""A study's overheads beside published ones, and where the two rank the variants otherwise."""

from collections.abc import Iterator, Mapping
from itertools import permutations

from xperf_lab.report.analysis import Section
from xperf_lab.report.cells import Cell, Table
from xperf_lab.results import published
from xperf_lab.results.model import EMULATED, EXACT
from xperf_lab.results.text import MISSING, plural

# Variants whose overheads are within so many percentage points are tied.
TIE = 2

Percents = Mapping[str, float | None]

_OURS = {
    EXACT: "Ours are instruction counts, by a guest's clock that advances with each instruction",
    EMULATED: "Ours are by an emulator's clock, and no latencies",
}


def swapped(ours: Percents, theirs: Percents) -> list[tuple[str, str]]:
    """Return the pairs whose first costs more here and less there, the widest swap first."""

    def lead(figures: Percents, pair: tuple[str, str]) -> float:
        return (figures[pair[0]] or 0) - (figures[pair[1]] or 0)

    pairs = permutations((name for name in ours if name in theirs), 2)
    widths = {pair: min(lead(ours, pair), -lead(theirs, pair)) for pair in pairs}
    return sorted((pair for pair in widths if widths[pair] > TIE), key=lambda pair: -widths[pair])


def tables(section: Section) -> Iterator[Table]:
    """Yield nothing unless the baseline is that of a study with a [published] table."""
    base, *others = section.columns
    table = published.of(base.runs)
    if table is None:
        return
    clock = (base.runs[0].get("clock") or {}).get("unit", "")
    names = [column.name for column in others]
    rows, swaps = [], []
    for row in table.rows:
        changes = {c.name: c.changes.get(row.name) for c in others if not c.idle}
        percents = {name: change.lead.percent for name, change in changes.items() if change}
        # Over a base of 0 there is no percentage, which is not the same as no change.
        ours = {name: percent for name, percent in percents.items() if percent is not None}
        rows.append([Cell(row.name), Cell("ours"), *_cells(ours, names)])
        rows.append([Cell(""), Cell("published"), *_cells(row.percent, names, "quiet")])
        if pairs := swapped(ours, row.percent):
            said = f"{plural(len(pairs), 'pair')}, most of all {' above '.join(pairs[0])}."
            swaps.append([Cell(row.name), Cell(f"{said} {row.why if clock == EXACT else ''}")])
    caption = f'Percent over "{base.name}". {_OURS.get(clock, "Ours are times")}.'
    caption += f" Published: {table.source}"
    yield Table("Beside the published overheads", caption, ["", "", *names], rows, 2)
    if swaps:
        caption = f"Variants in the opposite order, by over {TIE} points in each table."
        caption += f" {table.why}" if clock == EXACT and table.why else ""
        yield Table("Where the ranking differs", caption, ["", ""], swaps, prose=True)


def _cells(figures: Percents, names: list[str], tone: str = "") -> Iterator[Cell]:
    for name in names:
        figure = figures.get(name)
        text = published.NO_CHANGE if figure is None else f"{figure:.2f}"
        yield Cell(text if name in figures else MISSING, "", tone)
