# SPDX-License-Identifier: GPL-2.0
"""Lay a report out as tables."""

from collections.abc import Iterator
from dataclasses import replace

from xperf_lab.compare.net import ClassRow
from xperf_lab.compare.series import Series
from xperf_lab.report import against_published, cells, machines, paths, recorded
from xperf_lab.report.analysis import Column, Figure, Report, Section, is_headline, kind
from xperf_lab.report.cells import Cell, Table
from xperf_lab.results.model import boot_of, host
from xperf_lab.results.recordings import PROGRAM
from xperf_lab.results.text import average, listing, number, plural

_MOST_FACTS = 12
_ACROSS = 5
# What a reader needs in order to know which machine this was.
_SETUP = ("arch", "cpu_model", "microcode", "hypervisor", "kernel", "cmdline", "clock")


def results(report: Report, section: Section) -> list[Table]:
    """Return the tables that answer the question."""
    if report.by_machine:
        return [_machines(section)]
    base, *others = section.columns
    found = list(recorded.tables(section))
    if others:
        found += [*_overheads(section), *against_published.tables(section)]
        # Of a recording's probes, only the costly instructions say more than its rows do.
        if not base.account or any(column.costly for column in others):
            found += _spans(section)
    # Beside a recording, the probes only measured its fixed part.
    elif shown := [one for one in base.figures.values() if not (found and one.series.probe)]:
        found.append(_single(section, shown))
    return found if base.account and not others else [*found, *paths.tables(section)]


def details(report: Report, section: Section) -> list[Table]:
    """Return the tables for a closer look: every figure, and where it was taken."""
    found = [] if report.by_machine or len(section.columns) == 1 else [_figures(section)]
    rows: list[list[Cell]] = []
    for index, column in enumerate(section.columns):
        facts = [(f.name, f.against_first(index)) for f in section.differences]
        shown = [(name, text) for name, text in facts if text][:_MOST_FACTS]
        rows += [[Cell("" if n else column.name), *map(Cell, f)] for n, f in enumerate(shown)]
    if rows:
        caption = ""
        if len(section.differences) > _MOST_FACTS:
            caption = f"Up to {_MOST_FACTS} facts of each. `compare --json` lists them all."
        found.append(Table("How the environments differ", caption, [""] * 3, rows, 2, prose=True))
    common = dict(section.common)
    if "cpu_model" in common:
        common["cpu_model"] = machines.cpu(section.columns[0].runs[0])
    if rows := [[Cell(key), Cell(common[key])] for key in _SETUP if key in common]:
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
        rows = []
        for one in members:
            labels = [Cell(one.name), Cell(one.unit), _base(section, base.figures[one.name])]
            rows.append(labels + [_overhead(column, one) for column in others])
            rows += _mean_of_paths(section, one)
        means = [cells.unless_idle(c, cells.in_percent(c.means.get(title))) for c in others]
        rows.append([Cell("geometric mean"), Cell(""), Cell(""), *means])
        caption = f'Change from "{base.name}"; {members[0].better} is better.{cells.key(rows)}'
        if any(_holds_instrument(section, series) for series in members):
            caption += " Totals include the instrument's own work."
        if any(base.figures[series.name].rep_turns for series in members):
            caption += " Percentages leave out the turns of rep instructions, which count one each."
        if any(series.summary for series in members):
            caption += " The mean leaves out the index scores, which are means themselves."
        whole = Table(f"Overhead: {title.lower()}", caption, _header(section), rows, 3)
        yield _upright(replace(whole, has_total=True))


def _mean_of_paths(section: Section, series: Series) -> Iterator[list[Cell]]:
    """Yield a row for a probe's mean, if some column has a path beside the usual one."""
    base, *others = section.columns
    mean = base.figures[series.name].mean
    changes = [row.mean if (row := one.changes.get(series.name)) else None for one in others]
    if mean is not None and any(change and not change.exact for change in changes):
        shown = map(cells.unless_idle, others, map(cells.in_percent, changes))
        yield [
            Cell(f"{series.name}, mean"),
            Cell(series.unit),
            Cell(average(mean)),
            *shown,
        ]


def _holds_instrument(section: Section, series: Series) -> bool:
    figures = (column.figures.get(f"{series.probe}/instrument") for column in section.columns)
    return any(figure and figure.net is None for figure in figures)


def _upright(table: Table) -> Table:
    """Give each variant a row, if there are more of them than of the figures."""
    if len(table.header) - 2 <= max(_ACROSS, len(table.rows)):
        return table
    names, *rest = zip(*table.rows, strict=True)
    rows = [[Cell(name), *row] for name, row in zip(table.header[1:], rest, strict=True)]
    header = ["", *(cell.text for cell in names)]
    return replace(table, header=header, rows=rows, labels=1, has_total=False)


def _spans(section: Section) -> Iterator[Table]:
    base, *others = section.columns
    by_probe: dict[str | None, list[Series]] = {}
    for name, figure in base.figures.items():
        is_ours = figure.series.span == "instrument" and figure.net == 0
        if figure.series.probe and not figure.series.recorded and not is_ours:
            by_probe.setdefault(figure.series.probe, []).append(section.rows[name])
    for probe, members in by_probe.items():
        classes = [costly_changes(column, probe) for column in others]
        if len(members) == 1 and not any(classes):
            continue
        figures = [base.figures[series.name] for series in members]
        rows = [[Cell(base.name), *(_base(section, figure) for figure in figures), Cell("")]]
        if any(figure.rep_turns for figure in figures):
            turns = (Cell(number(f.rep_turns) if f.rep_turns else "", "", "quiet") for f in figures)
            rows.append([Cell("  turns of rep"), *turns, Cell("")])
        for column, text in zip(others, classes, strict=True):
            if not column.idle:
                rows.append(
                    [Cell(column.name), *(_in_units(column, s) for s in members), Cell(text)]
                )
        caption = f'Change from "{base.name}" in each span, in {members[0].unit}.{cells.key(rows)}'
        header = ["", *(str(series.span) for series in members), "costly instructions"]
        table = Table(f"Where the cost went: {probe}", caption, header, rows, remarks=any(classes))
        yield table if table.remarks else table.part(1, len(header) - 1)


def costly_changes(column: Column, probe: str | None) -> str:
    """Say which classes of a probe changed, by how much and where."""
    by_class: dict[str, list[ClassRow]] = {}
    for one in column.costly_in(probe):
        by_class.setdefault(one.kind, []).append(one)
    return "; ".join(
        f"{name}: {', '.join(f'{one.delta:+g} in {one.span}' for one in rows)}"
        for name, rows in by_class.items()
    )


def _base(section: Section, figure: Figure) -> Cell:
    in_time = section.nanoseconds(figure.series, figure.lead)
    return Cell(number(figure.lead), remark=cells.nanoseconds(in_time))


def _in_units(column: Column, series: Series) -> Cell:
    row = column.changes.get(series.name)
    return cells.in_units(row.lead if row else None)


def _overhead(column: Column, series: Series) -> Cell:
    row = column.changes.get(series.name)
    cell = cells.in_percent(row.lead if row else None)
    # A mitigation may take a NOP's place, and leave the count as it was.
    if remark := cells.costly_remark(column.costly_in(series.probe)):
        cell = replace(cell, remark=remark, tone="" if cell.tone == "quiet" else cell.tone)
    return cells.unless_idle(column, cell)


def _header(section: Section) -> list[str]:
    return ["", "unit", *(column.name for column in section.columns)]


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
        [
            Cell(name),
            Cell(series.unit),
            *(cells.figure(c.figures.get(name)) for c in section.columns),
        ]
        for name, series in section.rows.items()
    ]
    caption = f"Each variant has {listing(list(dict.fromkeys(map(_count, section.columns))))}."
    if section.columns[0].account:
        caption += " A recorded row has the mean of one call."
    if len({len(column.runs) for column in section.columns}) > 1:
        rows.append([Cell("runs"), Cell(""), *(Cell(str(len(c.runs))) for c in section.columns)])
        caption = "The variants differ in their number of runs."
    return Table("Figures", caption + _mean_caption(section), _header(section), rows, 2)


def _single(section: Section, figures: list[Figure]) -> Table:
    (column,) = section.columns
    is_net = any(one.net for one in figures)
    columns = {
        "": [Cell(one.series.name) for one in figures],
        "unit": [Cell(one.series.unit) for one in figures],
        "net" if is_net else "estimate": [cells.figure(one, is_net) for one in figures],
    }
    optional: dict[str, list[float | None]] = {
        "net mean": [one.mean and round(one.mean, 2) for one in figures],
        "ns": [section.nanoseconds(one.series, one.lead) for one in figures],
        "turns of rep": [one.rep_turns for one in figures],
    }
    # Beside paths, the stamps' p99 would only say which samples an interrupt hit.
    if not paths.measured(column):
        optional["raw p99" if is_net else "p99"] = [one.p99 for one in figures]
    for heading, values in optional.items():
        if any(values):
            columns[heading] = [Cell(number(value)) for value in values]
    rows = [list(row) for row in zip(*columns.values(), strict=True)]
    caption = f"From {_count(column)}.{_mean_caption(section)}"
    return Table("Figures", caption, list(columns), rows, 2)


def _machines(section: Section) -> Table:
    shown = [
        series
        for series in section.rows.values()
        if is_headline(series) or series.span in ("u2k", "k2u") or series.probe == PROGRAM
    ]
    rows = []
    for column in section.columns:
        first = column.runs[0]
        state = column.name.removeprefix(f"{machines.cpu(first)}, ")
        digest = machines.digest(machines.state(first))
        hosts = {str(host(run).get("hostname")) for run in column.runs}
        labels = [machines.cpu(first), f"{state}: {digest}" if digest else state]
        counts = [str(len(hosts)), str(len(column.runs))]
        figures = [cells.figure(column.figures.get(series.name)) for series in shown]
        rows.append([*map(Cell, labels + counts), *figures])
    header = ["CPU", "mitigations", "hosts", "runs", *(f"{s.name} ({s.unit})" for s in shown)]
    caption = f"A row for each CPU and mitigation state.{_mean_caption(section)}"
    return Table("Machines", caption, header, rows, 2)
