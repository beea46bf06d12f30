# SPDX-License-Identifier: GPL-2.0
"""Delimited text as scripts and spreadsheets save it: its rows, and its decimal mark."""

import csv
import io
from collections.abc import Iterable, Iterator

from xperf_lab.importers.numbers import readings
from xperf_lab.importers.source import Source

Row = tuple[int, list[str]]

_DELIMITERS = ",;\t|"
NO_VALUE = ("", "-", "--", "\u2013", "\u2014", "na", "n/a", "#n/a", "nan", "null", "none", "?")


def splits(source: Source) -> Iterator[tuple[str, list[Row]]]:
    """Yield the rows that each delimiter in the file would give."""
    return ((mark, _rows(source, mark)) for mark in _DELIMITERS if mark in source.text)


def wide(source: Source, *headings: str) -> Iterator[tuple[int, str, str, float]]:
    """Read a table whose header begins with these, and whose other cells are all figures.

    Yield each figure's line, its row's first cell, its column's heading, and its value.
    """
    if not all(heading in source.text.lower() for heading in headings):
        return
    for delimiter, rows in splits(source):
        cells = list(_cells(source, rows, list(headings)))
        decimal = decimal_mark(source, delimiter, ((line, text) for line, *_, text in cells))
        for line, label, heading, text in cells:
            yield line, label, heading, source.number(line, text, decimal)
        if cells:
            return


def _cells(
    source: Source, rows: list[Row], headings: list[str]
) -> Iterator[tuple[int, str, str, str]]:
    header: list[str] = []
    for line, cells in rows:
        if [cell.lower() for cell in cells[: len(headings)]] == headings and cells[1:]:
            header = cells
            source.take(line)
        elif header and any(map(readings, cells[1:])):
            if len(cells) > len(header):
                source.refuse(line, "the row has more cells than the header")
            source.take(line)
            for column, text in enumerate(cells[1:], 1):
                if text.lower() in NO_VALUE:
                    source.skip(line, f"{cells[0]} has no value under {header[column]}")
                else:
                    yield line, cells[0], header[column], text


def _rows(source: Source, delimiter: str) -> list[Row]:
    reader = csv.reader(io.StringIO(source.text), delimiter=delimiter, skipinitialspace=True)
    rows = []
    try:
        for cells in reader:
            cells = [" ".join(cell.split()) for cell in cells]
            while cells and not cells[-1]:
                cells.pop()
            if cells:
                rows.append((reader.line_num, cells))
    except csv.Error:
        return []
    return rows


def decimal_mark(source: Source, delimiter: str, values: Iterable[tuple[int, str]]) -> str:
    """Let the file's unambiguous numbers say what 1,234 or 1.234 means."""
    if source.options.decimal:
        return source.options.decimal
    doubtful = None
    for line, text in values:
        found = readings(text)
        if len(found) == 1:
            return next(iter(found))
        # Semicolons part the cells in the locales where a point groups thousands.
        if len(set(found.values())) > 1 and ("," in text or delimiter == ";"):
            doubtful = doubtful or (line, text)
    if doubtful:
        source.refuse(
            doubtful[0],
            f"{doubtful[1]} could have a decimal mark or a thousands separator. "
            "Pass --decimal point or --decimal comma",
        )
    return "."
