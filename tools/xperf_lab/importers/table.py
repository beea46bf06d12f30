# SPDX-License-Identifier: GPL-2.0
"""A CSV of name, value and unit, as scripts and spreadsheets save it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from xperf_lab.importers import sheet, units
from xperf_lab.importers.numbers import readings
from xperf_lab.importers.sheet import NO_VALUE, Row
from xperf_lab.importers.source import Source

_HEADINGS = {
    "name": ("name", "metric", "benchmark", "test"),
    "value": ("value", "result"),
    "unit": ("unit", "units"),
    "better": ("better", "direction"),
    "variant": ("variant", "kernel", "config"),
}
# Other columns may hold a run's number, its error or a remark.  These say what was measured.
_PARAMETER = re.compile(
    r"(.*[ _-])?(threads?|tasks|processes|procs|jobs|copies|clients|workers|concurrency|cpus|cores"
    r"|size|bytes|depth|mode|label|setup|options?|param(eter)?s?|cmdline|mitigations|host|machine)"
    r"( ?[(\[].*)?",
    re.IGNORECASE,
)
_UNHEADED = {"name": 0, "value": 1, "unit": 2, "better": 3}
# A heading such as "value (us)" or "time [ms]".
_WITH_UNIT = re.compile(r"(?:value|result|time|latency) ?[(\[](.+)[)\]]", re.IGNORECASE)


@dataclass(frozen=True)
class _Layout:
    delimiter: str
    columns: dict[str, int]
    header: list[str]
    rows: list[Row]
    unit: str = ""  # where a heading gives it


def read(source: Source) -> None:
    """Take each row. A name that comes again is a repeat; a variant column sets systems apart."""
    layout = _layout(source)
    if layout is None:
        return
    if not layout.rows:
        source.refuse(None, "the table has a header, and no rows")
    records = list(_records(source, layout))
    decimal = sheet.decimal_mark(
        source, layout.delimiter, ((n, row["value"]) for n, row in records)
    )
    parameters, cells = _parameters(source, layout), dict(layout.rows)
    system = ""
    for line, row in records:
        better = row.get("better", "").lower().removesuffix(" is better") or None
        if better not in (None, "higher", "lower"):
            source.refuse(line, f'"better" must be higher or lower, not {better!r:.30}')
        # More faults a second are worse, and more copies better: of a rate, only the user knows.
        if better is None and units.direction(units.canonical(row["unit"])) != "lower":
            better = source.options.better
        value = source.number(line, row["value"], decimal)
        system = row.get("variant") or system  # a merged cell is saved in its first row alone
        settings = [f"{layout.header[i]}={_cell(cells[line], i)}" for i in parameters]
        name = f"{row['name']} ({', '.join(settings)})" if settings else row["name"]
        source.add(line, name, value, row["unit"], better, system=system)


def _layout(source: Source) -> _Layout | None:
    """Find the delimiter under which there is a header, or else the most rows of figures."""
    best, near = None, None
    for delimiter, rows in sheet.splits(source):
        for index, (line, cells) in enumerate(rows):
            places, unit = _places(cells)
            missing = [role for role in ("name", "value", "unit") if not places[role]]
            missing = [role for role in missing if not (role == "unit" and unit)]
            if not missing:
                columns = _columns(source, line, cells, places)
                return _Layout(delimiter, columns, cells, rows[index + 1 :], unit)
            # It may be a title, with the header still to come.
            near = near or ((line, missing[0]) if len(missing) == 1 else None)
        first = [i for i, (_, cells) in enumerate(rows) if _looks_like_figure(cells)]
        if first and (best is None or len(first) > best[0]):
            best = len(first), _Layout(delimiter, _UNHEADED, [], rows[first[0] :])
    if near:
        source.refuse(near[0], f'the header has no column "{near[1]}"')
    return best[1] if best else None


def _places(cells: list[str]) -> tuple[dict[str, list[int]], str]:
    """Return the cells that would head each role's column, and a unit that one of them gives."""
    unit = next((match[1] for cell in cells if (match := _WITH_UNIT.fullmatch(cell))), "")
    words = ["value" if _WITH_UNIT.fullmatch(c) else c.lower().strip("#:* ") for c in cells]
    places = {
        role: next(([i for i, w in enumerate(words) if w == n] for n in names if n in words), [])
        for role, names in _HEADINGS.items()
    }
    return places, unit


def _columns(
    source: Source, line: int, cells: list[str], places: dict[str, list[int]]
) -> dict[str, int]:
    if twice := [role for role, found in places.items() if len(found) > 1]:
        source.refuse(line, f'the header has more than one column "{twice[0]}"')
    source.take(line)
    return {role: found[0] for role, found in places.items() if found}


def _parameters(source: Source, layout: _Layout) -> list[int]:
    """Return the other columns that set apart rows which would else be repeats."""
    parameters = []
    for column, heading in enumerate(layout.header):
        if not heading or column in layout.columns.values():
            continue
        line = _first_difference(layout, column)
        if line and _PARAMETER.fullmatch(heading):
            parameters.append(column)
        elif line and not readings(_cell(dict(layout.rows)[line], column)):
            source.skip(line, f'pooled rows that differ in {heading}; "variant" would part them')
        else:
            source.skip(None, f"did not import the column {heading}")
    return parameters


def _first_difference(layout: _Layout, column: int) -> int | None:
    """Return the first line that differs in a column from an earlier one of the same name."""
    keys = [layout.columns[role] for role in ("name", "variant") if role in layout.columns]
    seen: dict[tuple[str, ...], str] = {}
    for line, cells in layout.rows:
        text = _cell(cells, column)
        if text and seen.setdefault(tuple(_cell(cells, key) for key in keys), text) != text:
            return line
    return None


def _cell(cells: list[str], column: int) -> str:
    return cells[column] if column < len(cells) else ""


def _looks_like_figure(cells: list[str]) -> bool:
    return 3 <= len(cells) <= 4 and bool(readings(cells[1])) and not readings(cells[2])


def _records(source: Source, layout: _Layout) -> Iterator[tuple[int, dict[str, str]]]:
    width = len(layout.header) or len(_UNHEADED)
    for line, cells in layout.rows:
        row = {role: _cell(cells, i) for role, i in layout.columns.items()}
        row.setdefault("unit", layout.unit)
        heads = [cell.lower() for cell in cells] == [cell.lower() for cell in layout.header]
        if heads or cells[0].startswith("#") or not "".join(cells).strip("-:"):
            continue
        if len(cells) > width or readings(row["unit"]):
            source.refuse(
                line,
                f"the row has more cells than columns. Quote a name or a number "
                f"that holds {layout.delimiter!r}",
            )
        if sheet.is_sum(row["name"]) and (not row["unit"] or layout.unit):
            source.skip(line, f"skipped the row {row['name']}")
        elif not row["unit"] and not readings(row["value"]):
            source.skip(line, f"skipped {' '.join(cells)!r:.60}: not a name, value and unit")
        elif row["value"].lower() in NO_VALUE:
            source.skip(line, f"skipped {row['name']}: it has no value")
        elif not row["name"]:
            source.refuse(line, f"the value {row['value']} has no name")
        else:
            yield line, row
