# SPDX-License-Identifier: GPL-2.0
"""Lay a report out as tables of text, which the text, Markdown and HTML formats share."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from xperf_lab.compare import RESOLUTION
from xperf_lab.compare.series import Series
from xperf_lab.compare.verdict import FASTER, INCONCLUSIVE, SLOWER, Change
from xperf_lab.report import machines
from xperf_lab.report.analysis import Column, Figure, Report, Section, is_headline, kind
from xperf_lab.results.model import boot_of, host
from xperf_lab.results.text import MISSING, listing, number, percent, plural

_MOST_FACTS = 40
# What a reader needs in order to know which machine this was.
_SETUP = ("arch", "cpu_model", "microcode", "hypervisor", "kernel", "cmdline", "clock")


@dataclass(frozen=True)
class Cell:
    """A figure or a name. detail is its uncertainty, and never holds text from a file."""

    text: str
    detail: str = ""
    tone: str = ""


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

    def part(self, start: int, stop: int) -> "Table":
        """Return the labels and some of the other columns, for a page that is too narrow."""
        keep = [*range(self.labels), *range(start, min(stop, len(self.header)))]
        rows = [[row[index] for index in keep] for row in self.rows]
        return replace(self, header=[self.header[index] for index in keep], rows=rows)


def results(report: Report, section: Section) -> list[Table]:
    """Return the tables of a section's figures."""
    if report.by_machine:
        return [_machines(section)]
    if len(section.columns) == 1:
        return [_single(section)]
    return [*_overheads(section), *_spans(section), _figures(section)]


def setting(section: Section) -> list[Table]:
    """Return the tables that say where a section's figures were taken."""
    found = []
    if facts := section.differences:
        rows = [[Cell(f.name), *map(Cell, f.brief())] for f in facts]
        hidden = len(rows[_MOST_FACTS:])
        caption = f"And {hidden} more, which `compare --json` lists." if hidden else ""
        header = ["", *(column.name for column in section.columns)]
        title = "How the environments differ"
        found.append(Table(title, caption, header, rows[:_MOST_FACTS], prose=True))
    if rows := [[Cell(key), Cell(section.common[key])] for key in _SETUP if key in section.common]:
        found.append(Table("Common to all runs", "", ["", ""], rows, prose=True))
    return found


def legend(report: Report) -> list[Table]:
    """Spell out the mitigation states that a table of machines refers to."""
    if not report.by_machine:
        return []
    runs = (run for section in report.sections for one in section.columns for run in one.runs)
    rows = []
    for state, label in machines.labels(runs).items():
        affected = [pair for pair in state if pair[1] != machines.NOT_AFFECTED]
        for index, (name, text) in enumerate(affected or state[:1]):
            rows.append([Cell("" if index else label), Cell(name), Cell(text)])
    caption = "As each kernel reported them. Those that do not affect the CPU are left out."
    header = ["state", "vulnerability", "status"]
    return [Table("Mitigation states", caption, header, rows, 2, prose=True)] if rows else []


def _overheads(section: Section) -> Iterator[Table]:
    base, *others = section.columns
    kinds: dict[str, list[Series]] = {}
    for name, series in section.rows.items():
        if is_headline(series) and name in base.figures:
            kinds.setdefault(kind(series), []).append(series)
    for title, members in kinds.items():
        rows = _change_rows(section, members, _in_percent)
        means = [_in_percent(column.means.get(title)) for column in others]
        rows.append([Cell("geometric mean"), Cell(""), Cell(""), *means])
        caption = f'Change from "{base.name}"; {members[0].better} is better.{_key(rows)}'
        if any(f"{series.probe}/instrument" in section.rows for series in members):
            caption += " Totals include the instrument's own work."
        if any(series.summary for series in members):
            caption += " The mean leaves out the index scores, which are means themselves."
        yield Table(
            f"Overhead: {title.lower()}", caption, _header(section), rows, 3, has_total=True
        )


def _spans(section: Section) -> Iterator[Table]:
    base = section.columns[0]
    split = {series.probe for series in section.rows.values() if not is_headline(series)}
    members = [s for name, s in section.rows.items() if s.probe in split and name in base.figures]
    if members:
        rows = _change_rows(section, members, _in_units)
        caption = f'Change from "{base.name}" in each span, in the unit of its row.{_key(rows)}'
        yield Table("Where the cost went", caption, _header(section), rows, 3)


def _header(section: Section) -> list[str]:
    return ["", "unit", *(column.name for column in section.columns)]


def _change_rows(
    section: Section, members: list[Series], cell: Callable[[Change | None], Cell]
) -> list[list[Cell]]:
    base, *others = section.columns
    return [
        [
            Cell(series.name),
            Cell(series.unit),
            Cell(number(base.figures[series.name].value)),
            *(cell(column.changes.get(series.name)) for column in others),
        ]
        for series in members
    ]


def _in_percent(change: Change | None) -> Cell:
    if change is None or change.percent is None:
        return _in_units(change)
    bounds = change.ci95_percent and "[{:+.1f}, {:+.1f}]".format(*change.ci95_percent)
    return _change(change, percent(change.percent), "~0%", bounds)


def _in_units(change: Change | None) -> Cell:
    if change is None:
        return Cell(MISSING)
    bounds = change.ci95 and "[{}, {}]".format(*(number(end, sign=True) for end in change.ci95))
    return _change(change, number(change.delta, sign=True), "~0", bounds)


def _change(change: Change, text: str, nothing: str, bounds: str | None) -> Cell:
    detail = "" if change.exact else bounds or ""
    if change.verdict in (SLOWER, FASTER):
        return Cell(text, detail, change.verdict)
    if change.exact:
        return Cell(text, "", "quiet")
    # A large change with a larger interval is not "about zero": it is unknown.
    small = change.percent is not None and abs(change.percent) < RESOLUTION.size
    if change.ci95 and (small or change.verdict != INCONCLUSIVE):
        return Cell(nothing, detail, "quiet")
    return Cell(f"{text}?", detail)


def _key(rows: list[list[Cell]]) -> str:
    """Explain the marks that a table uses, and only those."""
    cells = [cell for row in rows for cell in row[3:]]
    marks = {
        " In brackets: 95% intervals, corrected for the number of rows and variants.": any(
            cell.detail for cell in cells
        ),
        " ~0: the interval covers zero.": any(cell.text.startswith("~") for cell in cells),
        " ?: inconclusive, for want of runs.": any(cell.text.endswith("?") for cell in cells),
    }
    return "".join(text for text, used in marks.items() if used)


def _figure(figure: Figure | None) -> Cell:
    if figure is None:
        return Cell(MISSING)
    error = f"+/-{float(f'{figure.error:.2g}'):.10g}" if figure.error else ""
    return Cell(number(figure.value), error)


def _count(column: Column) -> str:
    boots = len({boot_of(run) for run in column.runs} - {None})
    return plural(len(column.runs), "run") + (f" in {plural(boots, 'boot')}" if boots else "")


def _mean_caption(section: Section) -> str:
    figures = (figure for column in section.columns for figure in column.figures.values())
    if not any(figure.error for figure in figures):
        return ""
    return " With 95% intervals over boots, or else over runs."


def _figures(section: Section) -> Table:
    rows = [
        [Cell(name), Cell(series.unit), *(_figure(c.figures.get(name)) for c in section.columns)]
        for name, series in section.rows.items()
    ]
    caption = f"Each variant has {listing(list(dict.fromkeys(map(_count, section.columns))))}."
    if len({len(column.runs) for column in section.columns}) > 1:
        rows.append([Cell("runs"), Cell(""), *(Cell(str(len(c.runs))) for c in section.columns)])
        caption = "The variants differ in their number of runs."
    return Table("Figures", caption + _mean_caption(section), _header(section), rows, 2)


def _single(section: Section) -> Table:
    (column,) = section.columns
    rows = [
        [Cell(name), Cell(figure.series.unit), _figure(figure), Cell(number(figure.p99))]
        for name, figure in column.figures.items()
    ]
    caption = f"From {_count(column)}.{_mean_caption(section)}"
    table = Table("Figures", caption, ["", "unit", "estimate", "p99"], rows, 2)
    return table if any(figure.p99 for figure in column.figures.values()) else table.part(2, 3)


def _machines(section: Section) -> Table:
    shown = [s for s in section.rows.values() if is_headline(s) or s.span in ("u2k", "k2u")]
    rows = []
    for column in section.columns:
        first = column.runs[0]
        state = column.name.removeprefix(f"{machines.cpu(first)}, ")
        digest = machines.digest(machines.state(first))
        hosts = {str(host(run).get("hostname")) for run in column.runs}
        labels = [machines.cpu(first), f"{state}: {digest}" if digest else state]
        counts = [str(len(hosts)), str(len(column.runs))]
        figures = [_figure(column.figures.get(series.name)) for series in shown]
        rows.append([*map(Cell, labels + counts), *figures])
    header = ["CPU", "mitigations", "hosts", "runs", *(f"{s.name} ({s.unit})" for s in shown)]
    caption = f"A row for each CPU and mitigation state.{_mean_caption(section)}"
    return Table("Machines", caption, header, rows, 2)
