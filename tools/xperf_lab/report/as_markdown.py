# SPDX-License-Identifier: GPL-2.0
"""A report as Markdown, in which text from a result file stays text."""

import html
import re

from xperf_lab.report import findings, recorded, tables
from xperf_lab.report.analysis import Report
from xperf_lab.report.cells import Table
from xperf_lab.results.text import printable

# Everything that could begin markup or a link. An underscore within a word cannot, and
# nor can the "~0" of a cell, which has no partner to close it.
_MARKUP = re.compile(r"[\\`*\[\]|#$@]|(?<![^\W_])_|_(?![^\W_])|(?<! )~|~(?!0)|:(?=//)|(?<=www)\.")


def render(report: Report) -> str:
    """Return the title, the tables and the notes."""
    blocks = [f"# {escape(report.title)}"]
    if not report.by_machine:
        blocks += (escape(said) for one in report.sections for said in recorded.opening(one))
    blocks.append(escape(findings.origin(report)))
    for section in report.sections:
        suffix = f" ({section.name})" if section.name else ""
        said = findings.of(report, section)
        blocks.append(
            "\n".join(f"- {escape(name + suffix)}: {escape(text)}" for name, text in said)
        )
        for table in tables.results(report, section) + tables.details(report, section):
            blocks += _table(table, suffix)
    for table in tables.legend(report):
        blocks += _table(table, "")
    if report.notes:
        blocks += ["## Notes", "\n".join(f"- {escape(note)}" for note in report.notes)]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _table(table: Table, suffix: str) -> list[str]:
    left = len(table.header) if table.prose else min(table.labels, 2)
    rows = [
        list(map(escape, table.header)),
        ["---" if index < left else "--:" for index in range(len(table.header))],
        *([f"{escape(c.text)} {c.beside}".strip() for c in row] for row in table.rows),
    ]
    lines = "\n".join(f"| {' | '.join(row)} |" for row in rows)
    return [f"## {escape(table.title + suffix)}", escape(table.caption), lines]


def escape(text: str) -> str:
    """Return text that Markdown shows as it is."""
    plain = html.escape(printable(text), quote=False)
    return _MARKUP.sub(r"\\\g<0>", f" {plain}")[1:]
