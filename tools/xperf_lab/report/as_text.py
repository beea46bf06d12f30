# SPDX-License-Identifier: GPL-2.0
"""A report as plain text, for a terminal or a mail."""

from collections.abc import Iterator

from xperf_lab.report import recorded, tables
from xperf_lab.report.analysis import Report
from xperf_lab.report.cells import Table
from xperf_lab.results.text import printable, table, wrap

_WIDTH = 120


def render(report: Report, details: bool = True) -> str:
    """Return the tables, each continued below itself if it is too wide, and the notes."""
    blocks = []
    for section in report.sections:
        if section.name:
            blocks.append([f"== {section.name} =="])
        if not report.by_machine:
            blocks.append(
                [line for said in recorded.opening(section) for line in wrap(said, _WIDTH)]
            )
        blocks += map(_table, tables.results(report, section))
        if details:
            blocks += map(_table, tables.details(report, section))
    blocks += map(_table, tables.legend(report))
    blocks.append([line for note in report.notes for line in wrap(note)])
    return "\n\n".join("\n".join(map(printable, block)) for block in blocks if block) + "\n"


def _table(whole: Table) -> list[str]:
    lines = [whole.title, *wrap(whole.caption)]
    if whole.prose:
        return [*lines, "", *table(list(_folded(_cells(whole))), range(len(whole.header)))]
    if whole.remarks:
        return [*lines, "", *table(list(_folded(_cells(whole), 64)), (0, len(whole.header) - 1))]
    for part in _parts(whole):
        lines += ["", *table(_cells(part), range(min(part.labels, 2)))]
    return lines


def _folded(rows: list[list[str]], width: int = 72) -> Iterator[list[str]]:
    """Continue a long last cell on further lines."""
    for *labels, text in rows:
        for index, line in enumerate(wrap(text, width) or [""]):
            yield [*("" if index else label for label in labels), line]


def _cells(part: Table) -> list[list[str]]:
    """Return the header and the rows, with the figures of a column above one another."""
    widths = [max(len(cell.beside) for cell in cells) for cells in zip(*part.rows, strict=True)]
    rows = [
        [
            f"{cell.text} {cell.beside:{width}}" if width else cell.text
            for cell, width in zip(row, widths, strict=True)
        ]
        for row in part.rows
    ]
    return [part.header, *rows] if any(part.header) else rows


def _parts(whole: Table) -> Iterator[Table]:
    widths = [max(map(len, cells)) + 2 for cells in zip(*_cells(whole), strict=True)]
    room = max(_WIDTH - sum(widths[: whole.labels]), _WIDTH // 2)
    start, used = whole.labels, 0
    for index in range(whole.labels, len(widths)):
        if used and used + widths[index] > room:
            yield whole.part(start, index)
            start, used = index, 0
        used += widths[index]
    yield whole.part(start, len(widths))
