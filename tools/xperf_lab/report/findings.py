# SPDX-License-Identifier: GPL-2.0
"""What a report says first: which span grew, by how much, how surely, and why."""

from collections.abc import Iterator

from xperf_lab.compare import Row
from xperf_lab.compare.effect import facts
from xperf_lab.compare.verdict import FASTER, SAME, SLOWER
from xperf_lab.report import cells, machines, paths, recorded
from xperf_lab.report.analysis import Column, Figure, Report, Section, is_headline
from xperf_lab.report.tables import costly_changes
from xperf_lab.results.model import EMULATED, PARTS, host, study_mark
from xperf_lab.results.paths import pooled, slow_paths
from xperf_lab.results.recordings import PROGRAM
from xperf_lab.results.text import average, listing, number, percent, plural

_MOST_ENTRIES = 24
# Slow paths get a sentence if they move the mean by this fraction of the usual path's change.
_NOTABLE = 0.25


def origin(report: Report) -> str:
    """Say what was measured, where and when."""
    runs = [run for section in report.sections for one in section.columns for run in one.runs]
    described = [run for run in runs if host(run).get("cpu_model")]
    kernels = [f"Linux {host(run)['kernel']}" for run in runs if host(run).get("kernel")]
    days = sorted(str(run["started"])[:10] for run in runs if run.get("started"))
    text = plural(len(runs), "run")
    if kernels:
        text += f" of {listing(list(dict.fromkeys(kernels)), 3)}"
    if described:
        text += f" on {listing(list(dict.fromkeys(map(machines.cpu, described))), 3)}"
    if days:
        text += f", {days[0]}" if days[0] == days[-1] else f", {days[0]} to {days[-1]}"
    return text


def of(report: Report, section: Section) -> list[tuple[str, str]]:
    """Return a name and a few sentences for each variant, or else for each probe."""
    if report.by_machine or len(section.columns) > _MOST_ENTRIES:
        return []
    base, *others = section.columns
    if not others:
        return _of_probes(section, base)

    def rank(column: Column) -> tuple[bool, bool, float]:
        """One costly instruction may take longer than a hundred others."""
        whole = [row for row in column.changes.values() if row.probe == PROGRAM]
        size = abs(sum(row.delta for row in whole)) if whole else _size(_largest(section, column))
        return bool(column.idle), not column.costly, -size

    ranked = sorted(others, key=rank)
    return [(one.name, " ".join(_sentences(section, base, one))) for one in ranked]


def _of_probes(section: Section, column: Column) -> list[tuple[str, str]]:
    if column.account:
        return []
    totals = [one for one in column.figures.values() if one.series.span == "total"]
    return [
        (str(total.series.probe), " ".join(_describe(section, column, total)))
        for total in totals[:_MOST_ENTRIES]
    ]


def _describe(section: Section, column: Column, total: Figure) -> Iterator[str]:
    series = total.series
    size = f"{number(total.lead)} {'emulated time' if series.unit == EMULATED else series.unit}"
    if in_time := cells.nanoseconds(section.nanoseconds(series, total.lead)):
        size += f" ({in_time})"
    found = (column.figures.get(f"{series.probe}/{span}") for span in PARTS)
    parts = [part for part in found if part and part.lead]
    if parts:
        size += ": " + ", ".join(f"{number(part.lead)} in {part.series.span}" for part in parts)
    yield f"{size}."
    if total.rep_turns:
        yield f"Of these, {number(total.rep_turns)} are turns of rep instructions."
    if slow := slow_paths(pooled(paths.measured(column).get(series.probe or "", []))):
        yield f"That is the usual path; the mean is {average(total.mean or 0)}."
        yield f"Of the slow paths, the weightiest is this: {slow[0]}."
    for part in parts:
        if costly := part.series.points[-1].costly:
            classes = ", ".join(f"{name} ({count:g})" for name, count in costly.items())
            yield f"Costly in {part.series.span}: {classes}."


def _size(row: Row | None) -> float:
    return abs(row.lead.percent or 0) if row else 0


def _largest(section: Section, column: Column) -> Row | None:
    """Return the whole crossing or metric that changed most, a sure change before any other."""
    rows = (row for name, row in column.changes.items() if is_headline(section.rows[name]))
    classes = {one.probe for one in column.costly}

    def weight(row: Row) -> tuple[bool, float, bool]:
        return row.lead.verdict in (SLOWER, FASTER), _size(row), row.probe in classes

    return max(rows, key=weight, default=None)


def _sentences(section: Section, base: Column, column: Column) -> Iterator[str]:
    row = _largest(section, column)
    if column.idle or not (row or column.account):
        yield f"{(column.idle or 'nothing to compare').capitalize()}."
        return
    if column.account:
        yield from recorded.sentences(column)
    elif row:
        yield _change(section, row, column)
        yield from _of_paths(column)
    if classes := costly_changes(column, row.probe if row else None):
        yield f"Costly instructions: {classes}."
    elif reported := facts(base.runs, column.runs):
        names = [f'"{name.rpartition(".")[2]}"' for name in reported]
        yield f"Its setup reads back differently in {listing(names, 4)}."
    if note := study_mark(column.runs).get("note"):
        yield str(note)


def _of_paths(column: Column) -> Iterator[str]:
    """Say what the usual paths do not show."""
    for row in column.changes.values():
        if row.span != "total" or row.mean is None or row.mean.beyond_chance is None:
            continue
        of_slow_paths = abs(row.mean.beyond_chance - row.lead.delta)
        if of_slow_paths > _NOTABLE * abs(row.lead.delta):
            size = average(row.mean.delta, sign=True)
            yield f"The mean of {row.probe} changes by {size} ({percent(row.mean.percent)})."
            slow = [one for one in column.slow_paths if one.sure and one.probe == row.probe]
            if most := max(slow, key=lambda one: one.path.weight, default=None):
                yield f"Slow path, {most.path.frequency} ({most.what}): {most.where}."


def _change(section: Section, row: Row, column: Column) -> str:
    lead, name = row.lead, row.probe or row.name
    if lead.verdict == SAME:
        if column.costly:
            return f"{name}: the same count."
        if any(one.sure for one in column.slow_paths):
            return "The usual paths are the same."
        return "The same counts." if lead.exact else "No change beyond the noise."
    size = f"{name}: {number(lead.delta, sign=True)} {row.unit} ("
    if in_time := section.nanoseconds(section.rows[row.name], lead.delta):
        size += f"{cells.nanoseconds(in_time, sign=True)}, "
    size += percent(lead.percent)
    if lead.exact:
        size += ", exact)"
    elif lead.ci95_percent:
        size += "; 95% interval {} to {})".format(*map(percent, lead.ci95_percent))
    else:
        size += ")"
    if lead.verdict not in (SLOWER, FASTER):
        return f"Inconclusive. {size}."
    parts = [found for span in PARTS if (found := column.changes.get(f"{row.probe}/{span}"))]
    most = max(parts, key=lambda part: part.lead.delta / lead.delta, default=None)
    return f"{size}, {number(most.lead.delta, sign=True)} in {most.span}." if most else f"{size}."
