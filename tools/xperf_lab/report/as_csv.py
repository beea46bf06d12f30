# SPDX-License-Identifier: GPL-2.0
"""A report as one CSV table: a line for each row of each variant, at full precision."""

import csv
import io
from collections.abc import Iterator

from xperf_lab.compare.verdict import Change
from xperf_lab.report.analysis import Column, Report
from xperf_lab.results.model import EXACT
from xperf_lab.results.recordings import PROGRAM
from xperf_lab.results.text import printable

_HEADER = (
    "variant", "name", "unit", "better", "replicates", "value", "error95", "p99",
    "baseline", "delta", "percent", "percent_low", "percent_high", "verdict",
    "net", "rep_turns", "net_percent", "net_mean", "calls", "cost_percent", "cost_verdict",
)  # fmt: skip

_Field = str | float | None


def render(report: Report) -> str:
    """Return the table. What was not measured is an empty field."""
    out = io.StringIO()
    writer = csv.DictWriter(out, _HEADER, lineterminator="\n")
    writer.writeheader()
    for section in report.sections:
        for column in section.columns:
            for line in _lines(column, section.columns[0].name):
                fields = {"variant": column.name, **line}
                writer.writerow({key: _field(value) for key, value in fields.items()})
    return out.getvalue()


def _lines(column: Column, base: str) -> Iterator[dict[str, _Field]]:
    for name, figure in column.figures.items():
        row = column.changes.get(name)
        yield {
            "name": name,
            "unit": figure.series.unit,
            "better": figure.series.better,
            "replicates": len(figure.replicates),
            "value": figure.value,
            "error95": figure.error,
            "p99": figure.p99,
            "net": figure.net,
            "rep_turns": figure.rep_turns or None,
            "net_percent": row.net.percent if row and row.net else None,
            "net_mean": figure.mean,
            "calls": figure.calls
            if figure.series.recorded and figure.series.probe != PROGRAM
            else None,
            "cost_percent": row.cost.percent if row and row.cost else None,
            "cost_verdict": row.cost.verdict if row and row.cost else None,
            **(_change(base, row) if row else {}),
        }
    for one in column.costly:
        counts: dict[str, _Field] = {"value": one.new, "baseline": base, "delta": one.delta}
        yield {"name": one.name, "unit": EXACT, "better": "lower", **counts}
    for kind, mean in column.means.items():
        yield {"name": f"geometric mean: {kind.lower()}", **_change(base, mean), "delta": None}


def _change(base: str, change: Change) -> dict[str, _Field]:
    low, high = change.ci95_percent or (None, None)
    return {
        "baseline": base,
        "delta": change.delta,
        "percent": change.percent,
        "percent_low": low,
        "percent_high": high,
        "verdict": change.verdict,
    }


def _field(value: _Field) -> str:
    if not isinstance(value, str):
        return "" if value is None else f"{value:.12g}"
    # A spreadsheet runs text that starts like a formula, and may split at a semicolon.
    cells = printable(value).split(";")
    return ";".join(f"'{c}" if c.lstrip(' "').startswith(tuple("=+-@")) else c for c in cells)
