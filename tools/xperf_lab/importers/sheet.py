# SPDX-License-Identifier: GPL-2.0
"""Delimited text as scripts and spreadsheets save it: its rows, and its decimal mark."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator

from xperf_lab.importers.numbers import readings
from xperf_lab.importers.source import Source

Row = tuple[int, list[str]]

_DELIMITERS = ",;\t|"
NO_VALUE = ("", "-", "--", "\u2013", "\u2014", "na", "n/a", "#n/a", "nan", "null", "none", "?")


def is_sum(label: str) -> bool:
    """Say whether a row is one that a spreadsheet's user has added up."""
    return label.lower().strip(":") in ("total", "sum", "grand total")


def splits(source: Source) -> Iterator[tuple[str, list[Row]]]:
    """Yield the rows that each delimiter in the file would give."""
    return ((mark, _rows(source, mark)) for mark in _DELIMITERS if mark in source.text)


def wide(
    source: Source,
    key: str,
    known: Callable[[str], object],
    unheaded: re.Pattern[str] | None = None,
) -> Iterator[tuple[int, str, str, float]]:
    """Read a table of figures whose header has the heading key, and another that is known.

    Yield each figure's line, its row's cell under key, its column's heading, and its value.
    A row that matches unheaded, with commas between its cells, may have one cell too many.
    """
    if key not in source.text.lower():
        return
    for delimiter, rows in splits(source):
        cells = list(_cells(source, rows, key, known, unheaded))
        decimal = decimal_mark(source, delimiter, ((line, text) for line, *_, text in cells))
        for line, label, heading, text in cells:
            yield line, label, heading, source.number(line, text, decimal)
        if cells:
            return


def _cells(
    source: Source,
    rows: list[Row],
    key: str,
    known: Callable[[str], object],
    unheaded: re.Pattern[str] | None,
) -> Iterator[tuple[int, str, str, str]]:
    header: list[str] = []
    # A column may hold remarks or figures, but a word among figures is a damaged one.
    figured: set[str] = set()
    worded: dict[str, tuple[int, str]] = {}
    for line, cells in rows:
        lowered = [cell.lower() for cell in cells]
        if key in lowered and any(known(cell) for cell in lowered if cell != key):
            header, first = cells, lowered.index(key)
            source.take(line)
        elif header and cells[first:] and any(map(readings, cells[:first] + cells[first + 1 :])):
            if len(cells) == len(header) + 1 and unheaded and unheaded.fullmatch(",".join(cells)):
                source.skip(line, f"left out {cells.pop()}, which has no heading")
            if len(cells) > len(header):
                source.refuse(line, "the row has more cells than the header")
            if not cells[first]:
                source.refuse(line, f"the row has nothing under {header[first]}")
            source.take(line)
            if is_sum(cells[first]):
                source.skip(line, f"skipped the row {cells[first]}")
                continue
            for column, text in enumerate(cells):
                if column == first:
                    continue
                if readings(text) and not header[column]:
                    source.skip(line, f"left out {text}, which has no heading")
                elif readings(text):
                    figured.add(header[column])
                    yield line, cells[first], header[column], text
                elif header[column]:
                    source.skip(line, f"{cells[first]} has no figure under {header[column]}")
                    if text.lower() not in NO_VALUE:
                        worded.setdefault(header[column], (line, text))
    for heading, (line, text) in worded.items():
        if heading in figured:
            source.refuse(line, f"{text!r:.40} under {heading} is not a number")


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
