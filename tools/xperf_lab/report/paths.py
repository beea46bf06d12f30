# SPDX-License-Identifier: GPL-2.0
"""The part of a report that is about slow paths."""

from collections.abc import Iterator

from xperf_lab.compare import slow_paths
from xperf_lab.report.analysis import Column, Section
from xperf_lab.report.cells import Cell, Table
from xperf_lab.results import paths
from xperf_lab.results.types import Probe

_MOST_OF_A_PROBE = 3


def measured(column: Column) -> dict[str, list[Probe]]:
    """Return the runs of each probe that has paths."""
    found: dict[str, list[Probe]] = {}
    for run in column.runs:
        for name, probe in run.get("probes", {}).items():
            if probe.get("paths") and "calls" not in probe:
                found.setdefault(name, []).append(probe)
    return found


def tables(section: Section) -> Iterator[Table]:
    """Yield the slow paths of a single column, or else those that the variants change."""
    base, *others = section.columns
    if not others:
        yield from _of_one(base)
        return
    rows = [
        [column.name, one.probe, *map(slow_paths.cell, (one.base, one.new)), one.where]
        for column in others
        for one in column.slow_paths
        if one.sure and not column.idle
    ]
    header = ["", "probe", base.name, "variant", "functions"]
    caption = "How often each is taken, and its instructions beyond the usual path's."
    yield from _table("Slow paths that changed", caption, header, rows)


def _of_one(column: Column) -> Iterator[Table]:
    slow, apart = [], []
    for name, probes in measured(column).items():
        for path in paths.slow_paths(paths.pooled(probes))[:_MOST_OF_A_PROBE]:
            slow.append([name, path.frequency, path.size, path.where])
        if kept := paths.kept_apart(probes):
            apart.append([name, kept])
    caption = (
        f"The {_MOST_OF_A_PROBE} that add most to each probe's mean, "
        "with their instructions beyond the usual path's."
    )
    yield from _table("Slow paths", caption, ["", "taken", "extra", "functions"], slow)
    caption = "The mean instructions of one crossing that no net figure holds."
    yield from _table("Kept apart", caption, ["", ""], apart)


def _table(title: str, caption: str, header: list[str], rows: list[list[str]]) -> Iterator[Table]:
    if rows:
        yield Table(title, caption, header, [list(map(Cell, row)) for row in rows], remarks=True)
