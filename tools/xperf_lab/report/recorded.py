# SPDX-License-Identifier: GPL-2.0
"""The part of a report that is about a recorded program."""

from collections.abc import Iterator
from dataclasses import replace

from xperf_lab.compare.verdict import FASTER, SAME, SLOWER
from xperf_lab.report import cells
from xperf_lab.report.analysis import Column, Figure, Section
from xperf_lab.report.cells import Cell, Table
from xperf_lab.results.recordings import PARTS, PROGRAM
from xperf_lab.results.text import number, percent

# Of the rows that no variant changes, only those with this share of the kernel's time are listed.
_LEAST_SHARE = 0.01


def opening(section: Section) -> list[str]:
    """Return each column's one sentence."""
    found = [(one.name, one.account.sentence()) for one in section.columns if one.account]
    if len(section.columns) == 1:
        return [sentence for _, sentence in found]
    return [f"{name}: {sentence}" for name, sentence in found]


def tables(section: Section) -> Iterator[Table]:
    """Yield the rows by share, or else what each variant changes in the program and its rows."""
    base, *others = section.columns
    if base.account is None:
        return
    if not others:
        header, *rows = base.account.table()
        body = [list(map(Cell, row)) for row in rows]
        yield Table("Rows by share", base.account.caption(), header, body)
        return
    figures = [figure for figure in base.figures.values() if figure.series.recorded]
    whole = [figure for figure in figures if figure.series.probe == PROGRAM]
    if whole:
        yield _changes("The whole program", "", section, whole)
    totals = [figure for figure in figures if figure.series.span == "total"]
    least = _LEAST_SHARE * sum(figure.cost for figure in totals)
    listed = [one for one in totals if one.cost >= least or _moved(one, others)]
    if listed:
        caption = " Each row is its calls times their mean."
        if len(listed) < len(totals):
            caption += " Small rows that did not change are left out."
        yield _changes("Rows by share", caption, section, sorted(listed, key=lambda f: -f.cost))


def _moved(figure: Figure, columns: list[Column]) -> bool:
    rows = (column.changes.get(figure.series.name) for column in columns)
    return any(row and row.lead.verdict in (SLOWER, FASTER) for row in rows)


def _changes(title: str, caption: str, section: Section, figures: list[Figure]) -> Table:
    base, *others = section.columns
    rows = []
    for figure in figures:
        size = Cell(number(round(figure.cost)), remark="raw" if figure.net is None else "")
        changes = [_change(column, figure) for column in others]
        rows.append([Cell(figure.series.name), size, *changes])
    unit = figures[0].series.unit
    caption = f'In {unit}, and the change from "{base.name}".{caption}{cells.key(rows)}'
    return Table(title, caption, ["", *(column.name for column in section.columns)], rows)


def _change(column: Column, figure: Figure) -> Cell:
    row = column.changes.get(figure.series.name)
    cell = cells.in_percent(row.lead if row else None)
    if row and row.net is None:
        cell = replace(cell, remark="raw")
    return cells.unless_idle(column, cell)


def sentences(column: Column) -> Iterator[str]:
    """Say what a variant did to the program, and in which row most."""
    found = {name: column.changes.get(f"{PROGRAM}/{part}") for part, name in PARTS.items()}
    parts = {name: row.lead for name, row in found.items() if row}
    for name, change in parts.items():
        if change.verdict in (SLOWER, FASTER):
            yield f"{name.capitalize()}: {percent(change.percent)}."
        elif change.verdict != SAME:
            yield f"{name.capitalize()}: {percent(change.percent)}, inconclusive."
    rows = (row for row in column.changes.values() if row.cost and row.span == "total")
    if moved := [row for row in rows if row.lead.verdict in (SLOWER, FASTER)]:
        most = max(moved, key=lambda row: abs(row.lead.beyond_chance or row.lead.delta))
        yield f"Of the rows, {most.probe} changed most, and is {most.lead.verdict}."
    elif all(change.verdict == SAME for change in parts.values()):
        yield "The program shows no change beyond the noise."
