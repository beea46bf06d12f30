# SPDX-License-Identifier: GPL-2.0
"""A report as one HTML page that needs no other file, no script and no network."""

from collections.abc import Iterable
from importlib.resources import files

import jinja2
from markupsafe import Markup

from xperf_lab import __version__
from xperf_lab.report import plots, tables
from xperf_lab.report.analysis import Report
from xperf_lab.report.tables import Table
from xperf_lab.results.text import plural, printable

# As many columns of figures as fit across a printed page.
_ACROSS = 6


def render(report: Report) -> str:
    """Return the page."""
    sections = []
    for section in report.sections:
        lead, *rest = tables.results(report, section)
        overheads = [table for table in rest if table.has_total]
        figures = [(plot, Markup(plots.inline_svg(plot))) for plot in plots.draw(report, section)]
        sections.append(
            {
                "name": section.name,
                "lead": _narrow([lead, *overheads]),
                "plots": figures,
                "rest": _narrow(table for table in rest if not table.has_total),
                "setting": _narrow(tables.setting(section)),
            }
        )
    runs = sum(len(column.runs) for section in report.sections for column in section.columns)
    environment = jinja2.Environment(
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: value if isinstance(value, Markup) else printable(value),
    )
    template = files(__package__).joinpath("page.html").read_text(encoding="utf-8")
    page = environment.from_string(template).render(
        report=report,
        sections=sections,
        legend=_narrow(tables.legend(report)),
        origin=f"From {plural(runs, 'run')}, by xperf-lab {__version__}",
    )
    # As ASCII, the page survives any locale and any mail program.
    return page.encode("ascii", "xmlcharrefreplace").decode()


def _narrow(wide: Iterable[Table]) -> list[list[Table]]:
    """Cut each table into parts of about equal width."""
    found = []
    for table in wide:
        columns = len(table.header) - table.labels
        parts = -(-columns // (_ACROSS - 2 if table.prose else _ACROSS))
        step = -(-columns // parts)
        starts = range(table.labels, len(table.header), step)
        found.append([table.part(start, start + step) for start in starts])
    return found
