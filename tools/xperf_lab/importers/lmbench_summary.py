# SPDX-License-Identifier: GPL-2.0
"""The tables of lmbench's `make summary`. Columns follow the dashes; cells may be blank."""

import re
from collections import Counter
from dataclasses import dataclass, field

from xperf_lab.importers.source import Source

Extent = tuple[int, int]

_TITLE = re.compile(r"(.*) in (microseconds|nanoseconds|MB/s) - (smaller|bigger) is better")
_RULE = re.compile(r" *-{9} -{13}( +-+)+")
_FURNITURE = re.compile(r"L M B E N C H")
# "0K File" stands over two columns, Create and Delete.
_HEADING = re.compile(r"\d+K File|\S+")
_CELL = re.compile(r"(\d[\d.,]*(?:e-?\d+)?)([KM]?)")
_SCALES = {"": 1, "K": 1e3, "M": 1e6}
_NOT_RESULTS = ("Mhz", "Guesses")
# lmbench's rules and its headings are out of step by up to this many characters.
_SLACK = 2


@dataclass
class _Table:
    unit: str
    better: str
    columns: list[Extent]
    names: list[str]
    rows: Counter[str] = field(default_factory=Counter)


def read(source: Source) -> None:
    """Take every filled cell. Each host and OS is a system, and its further rows are repeats."""
    title: str | None = None
    above: list[tuple[int, str]] = []
    table: _Table | None = None
    taken: set[tuple[str, int, str]] = set()
    for number, line in source.lines(indented=True):
        text = " ".join(line.split())
        if _TITLE.fullmatch(text) or text == "Basic system parameters":
            title, above, table = text, [], None
            source.take(number)
        elif _RULE.fullmatch(line):
            table = _table(source, number, line, title, above)
            title, above = None, []
        elif table and text and _is_row(line, table):
            _row(source, number, line, table, taken)
        elif text:
            table = None
            above = [*above[-2:], (number, line)]
    if taken:
        source.take_matching(_FURNITURE)


def _table(
    source: Source, number: int, rule: str, title: str | None, above: list[tuple[int, str]]
) -> _Table:
    columns = [match.span() for match in re.finditer("-+", rule)]
    if title is None:
        source.refuse(number, "an lmbench table lacks the title line that gives its unit")
    match = _TITLE.fullmatch(title)
    if match is None:
        return _Table("", "", columns, [])
    while above and above[0][1].split()[:2] != ["Host", "OS"]:
        above = above[1:]
    if not above or abs(above[0][1].index("OS") + 2 - columns[1][1]) > _SLACK:
        source.refuse(number, "the headings do not line up with the dashes; was spacing lost?")
    for line, text in above[1:]:
        if text[: columns[1][1]].strip():
            source.refuse(line, "a line of headings has been wrapped; join it again")
    source.take(*(line for line, _ in above))
    words = [word for _, line in above for word in _HEADING.finditer(line)]
    names = [
        " ".join(word[0] for word in words if word.start() < end and start < word.end())
        for start, end in columns[2:]
    ]
    if "" in names or len(set(names)) < len(names):
        source.refuse(number, "the headings do not give each column a name of its own")
    if "*Remote*" in title:
        names = [f"remote {name}" for name in names]
    if match[3] == "bigger":
        names = [f"{name} bandwidth" for name in names]
    return _Table(match[2], "higher" if match[3] == "bigger" else "lower", columns, names)


def _is_row(line: str, table: _Table) -> bool:
    """Tell a row from prose below the table: it has a host, an OS, and then only figures."""
    (_, host_end), (_, os_end) = table.columns[:2]
    cells = line[os_end:].split()
    if line[host_end : host_end + 1] != " " or line[os_end : os_end + 1].strip():
        return False
    # Where mhz could not find the clock rate, the first cell is -1.
    return not cells or not table.names or _CELL.fullmatch(cells[0].lstrip("-")) is not None


def _row(
    source: Source, number: int, line: str, table: _Table, taken: set[tuple[str, int, str]]
) -> None:
    source.take(number)
    (_, host_end), (_, os_end) = table.columns[:2]
    hostname, kernel = line[:host_end].strip(), line[host_end:os_end].strip()
    source.host = {"hostname": hostname, "kernel": kernel.removeprefix("Linux ")}
    system = f"{hostname} {kernel}"
    repeat = table.rows[system]
    table.rows[system] += 1
    for name, text in _cells(source, number, line, table).items():
        cell = _CELL.fullmatch(text)
        # The first context switch appears in two tables, the second time with fewer digits.
        if name in _NOT_RESULTS or (system, repeat, name) in taken:
            continue
        if cell is None:
            source.skip(number, f"{name} is {text!r}, not a number")
            continue
        taken.add((system, repeat, name))
        value = round(source.number(number, cell[1]) * _SCALES[cell[2]], 9)
        source.add(number, name, value, table.unit, table.better, system=system, repeat=repeat)


def _cells(source: Source, number: int, line: str, table: _Table) -> dict[str, str]:
    """Give each figure to the column under whose dashes most of it stands."""
    if not table.names:
        return {}
    extents = dict(zip(table.names, table.columns[2:], strict=True))
    cells: dict[str, str] = {}
    for word in re.compile(r"\S+").finditer(line, table.columns[1][1]):
        if "Guesses" in extents and not _CELL.fullmatch(word[0].lstrip("-")):
            break
        overlap, name = max(
            (min(end, word.end()) - max(start, word.start()), name)
            for name, (start, end) in extents.items()
        )
        if 2 * overlap < len(word[0]) or name in cells:
            source.refuse(number, f"{word[0]} does not line up with a column's dashes")
        cells[name] = word[0]
    return cells
