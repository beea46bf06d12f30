# SPDX-License-Identifier: GPL-2.0
"""A report as one HTML page that needs no other file, no script and no network."""

from importlib.resources import files

import jinja2
from markupsafe import Markup

from xperf_lab import __version__
from xperf_lab.report import findings, plots, tables
from xperf_lab.report.analysis import Report, Section
from xperf_lab.report.paper import NARROW, WIDE
from xperf_lab.results.model import caveats
from xperf_lab.results.text import printable


def render(report: Report) -> str:
    """Return the page."""
    sections = [
        {
            "name": section.name,
            "baseline": section.columns[0].name,
            "compared": len(section.columns) > 1,
            "findings": findings.of(report, section),
            "plots": _plots(report, section),
            "results": tables.results(report, section),
            "details": tables.details(report, section),
        }
        for section in report.sections
    ]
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
        legend=tables.legend(report),
        origin=f"{findings.origin(report)}. By xperf-lab {__version__}.",
        caveats=caveats(row.unit for one in report.sections for row in one.rows.values()),
        has_spans=any(row.span == "u2k" for one in report.sections for row in one.rows.values()),
    )
    # As ASCII, the page survives any locale and any mail program.
    return page.encode("ascii", "xmlcharrefreplace").decode()


def _plots(report: Report, section: Section) -> list[tuple[plots.Plot, Markup, Markup]]:
    """Draw each plot for a wide screen and for a narrow one.  The style sheet shows one."""
    pairs = zip(*(plots.draw(report, section, paper) for paper in (WIDE, NARROW)), strict=True)
    return [
        (wide, Markup(plots.inline_svg(wide)), Markup(plots.inline_svg(narrow)))
        for wide, narrow in pairs
    ]
