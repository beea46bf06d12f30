# SPDX-License-Identifier: GPL-2.0
"""A CSV of name, value and unit, as scripts and spreadsheets save it."""

import csv
import io
from collections.abc import Iterator
from dataclasses import dataclass

from xperf_lab.importers import units
from xperf_lab.importers.numbers import readings
from xperf_lab.importers.source import Source

Row = tuple[int, list[str]]

_DELIMITERS = ",;\t|"
_HEADINGS = {
    "name": ("name", "metric", "benchmark", "test"),
    "value": ("value", "result"),
    "unit": ("unit", "units"),
    "better": ("better", "direction"),
    "variant": ("variant",),
}
_UNHEADED = {"name": 0, "value": 1, "unit": 2, "better": 3}
_NO_VALUE = ("", "-", "--", "\u2013", "\u2014", "na", "n/a", "#n/a", "nan", "null", "none", "?")


@dataclass(frozen=True)
class _Layout:
    delimiter: str
    columns: dict[str, int]
    header: list[str]
    rows: list[Row]


def read(source: Source) -> None:
    """Take each row. A name that comes again is a repeat; a variant column sets systems apart."""
    layout = _layout(source)
    if layout is None:
        return
    if not layout.rows:
        source.refuse(None, "the table has a header, and no rows")
    records = list(_records(source, layout))
    decimal = _decimal_mark(source, layout, [(line, row["value"]) for line, row in records])
    for line, row in records:
        better = row.get("better", "").lower().removesuffix(" is better") or None
        if better not in (None, "higher", "lower"):
            source.refuse(line, f'"better" must be higher or lower, not {better!r:.30}')
        # More faults a second are worse, and more copies better: of a rate, only the user knows.
        if better is None and units.direction(units.canonical(row["unit"])) != "lower":
            better = source.options.better
        value = source.number(line, row["value"], decimal)
        system = row.get("variant", "")
        source.add(line, row["name"], value, row["unit"], better, system=system)


def _layout(source: Source) -> _Layout | None:
    """Find the delimiter under which there is a header, or else the most rows of figures."""
    best = None
    for delimiter in (d for d in _DELIMITERS if d in source.text):
        rows = _rows(source, delimiter)
        for index, (line, cells) in enumerate(rows):
            if columns := _columns(source, line, cells):
                return _Layout(delimiter, columns, cells, rows[index + 1 :])
        first = [i for i, (_, cells) in enumerate(rows) if _looks_like_figure(cells)]
        if first and (best is None or len(first) > best[0]):
            best = len(first), _Layout(delimiter, _UNHEADED, [], rows[first[0] :])
    return best[1] if best else None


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


def _columns(source: Source, line: int, cells: list[str]) -> dict[str, int] | None:
    words = [cell.lower().strip("#:* ") for cell in cells]
    places = {
        role: next(([i for i, w in enumerate(words) if w == n] for n in names if n in words), [])
        for role, names in _HEADINGS.items()
    }
    missing = [role for role in ("name", "value", "unit") if not places[role]]
    if len(missing) > 1:
        return None
    if missing:
        source.refuse(line, f'the header has no column "{missing[0]}"')
    if twice := [role for role, found in places.items() if len(found) > 1]:
        source.refuse(line, f'the header has more than one column "{twice[0]}"')
    columns = {role: found[0] for role, found in places.items() if found}
    if unused := [cell for i, cell in enumerate(cells) if cell and i not in columns.values()]:
        source.skip(line, f"did not import the columns {', '.join(unused)}")
    return columns


def _looks_like_figure(cells: list[str]) -> bool:
    return 3 <= len(cells) <= 4 and bool(readings(cells[1])) and not readings(cells[2])


def _records(source: Source, layout: _Layout) -> Iterator[tuple[int, dict[str, str]]]:
    width = len(layout.header) or len(_UNHEADED)
    for line, cells in layout.rows:
        row = {role: cells[i] if i < len(cells) else "" for role, i in layout.columns.items()}
        if cells == layout.header or cells[0].startswith("#") or not "".join(cells).strip("-:"):
            continue
        if len(cells) > width or readings(row["unit"]):
            source.refuse(
                line,
                f"the row has more cells than columns. Quote a name or a number "
                f"that holds {layout.delimiter!r}",
            )
        if not row["unit"] and not readings(row["value"]):
            source.skip(line, f"skipped {' '.join(cells)!r:.60}: not a name, value and unit")
        elif row["value"].lower() in _NO_VALUE:
            source.skip(line, f"skipped {row['name']}: it has no value")
        elif not row["name"]:
            source.refuse(line, f"the value {row['value']} has no name")
        else:
            yield line, row


def _decimal_mark(source: Source, layout: _Layout, values: list[tuple[int, str]]) -> str:
    """Let the file's unambiguous numbers say what 1,234 or 1.234 means."""
    if source.options.decimal:
        return source.options.decimal
    doubtful = None
    for line, text in values:
        found = readings(text)
        if len(found) == 1:
            return next(iter(found))
        # Semicolons part the cells in the locales where a point groups thousands.
        if len(set(found.values())) > 1 and ("," in text or layout.delimiter == ";"):
            doubtful = doubtful or (line, text)
    if doubtful:
        source.refuse(
            doubtful[0],
            f"{doubtful[1]} could have a decimal mark or a thousands separator. "
            "Pass --decimal point or --decimal comma",
        )
    return "."
