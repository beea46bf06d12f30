# SPDX-License-Identifier: GPL-2.0
"""A report in the Go benchmark format, with a line for each replicate, for benchstat."""

import re
from collections.abc import Iterable

from xperf_lab.compare.series import Series
from xperf_lab.report.analysis import Report
from xperf_lab.results.model import EXACT
from xperf_lab.results.text import printable


def render(report: Report) -> str:
    """Return the lines. Several variants get a "variant" key: use benchstat -col variant."""
    rows = [series for section in report.sections for series in section.rows.values()]
    names = _names(rows)
    lines = _unit_lines(rows)
    for section in report.sections:
        for column in section.columns:
            lines.append("")
            if section.name:
                lines.append(f"basis: {printable(section.name)}")
            if len(section.columns) > 1 or section.name:
                lines.append(f"variant: {printable(column.name)}")
            for row, figure in column.figures.items():
                unit = _unit(figure.series)
                lines += (f"{names[row]} 1 {value:.12g} {unit}" for value in figure.replicates)
    return "\n".join(lines) + "\n"


def _unit(series: Series) -> str:
    unit = "-".join(printable(series.unit).split()) or "units"
    return f"{unit}/op" if series.probe is not None else unit


def _unit_lines(rows: list[Series]) -> list[str]:
    directions: dict[str, set[str]] = {}
    # A recording's counts vary from boot to boot.
    exact = not any(series.recorded for series in rows)
    for series in rows:
        directions.setdefault(_unit(series), set()).add(series.better)
    lines = []
    for unit, better in directions.items():
        if len(better) == 1:
            assumption = " assume=exact" if exact and unit == f"{EXACT}/op" else ""
            lines.append(f"Unit {unit} better={better.pop()}{assumption}")
    return lines


def _names(rows: Iterable[Series]) -> dict[str, str]:
    """Give each row a name with a capital and no spaces, which no other row has."""
    names: dict[str, str] = {}
    taken = set()
    for series in rows:
        if series.name in names:
            continue
        text = series.name if series.probe is None else series.probe
        # A final -8 would be read as a number of CPUs, and a slash as the start of a key.
        name = re.sub(r"[^A-Za-z0-9.+]+", "_", text).strip("_")
        name = f"Benchmark{name[:1].upper()}{name[1:]}"
        if series.span is not None:
            name += "/span=" + re.sub(r"[^\w.]", "_", series.span)
        names[series.name] = f"{name}_{len(names)}" if name in taken else name
        taken.add(name)
    return names
