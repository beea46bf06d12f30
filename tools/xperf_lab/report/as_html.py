# SPDX-License-Identifier: GPL-2.0
"""A report as one HTML page that needs no other file, no script and no network."""

from importlib.resources import files

import jinja2
from markupsafe import Markup

from xperf_lab import __version__
from xperf_lab.report import findings, plots, recorded, tables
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
            "opening": [] if report.by_machine else recorded.opening(section),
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
        terms=_terms(report),
    )
    # As ASCII, the page survives any locale and any mail program.
    return page.encode("ascii", "xmlcharrefreplace").decode()


def _terms(report: Report) -> dict[str, str]:
    """Return the terms that the page uses."""
    columns = [column for section in report.sections for column in section.columns]
    spans = {figure.series.span for column in columns for figure in column.figures.values()}
    terms = {}
    if any(column.account for column in columns):
        terms["Kernel work"] = "The handlers of all the program's syscalls and faults."
        terms["Crossing"] = "The rest of their time: the way into the kernel, and the way out."
        if len(columns) == 1:
            spans &= {"entry"}
    if "u2k" in spans:
        terms["u2k, k2u"] = "The hardware's way from user mode into the kernel, and back."
    if "entry" in spans:
        terms["entry, exit"] = "The kernel's code before and after the handler, with mitigations."
        terms["handler"] = "The syscall or the fault itself."
    if "instrument" in spans:
        terms["instrument"] = "xperf's copy of its stamps."
        terms["Costly"] = "An instruction that takes far longer than others, and counts as one."
    return terms


def _plots(report: Report, section: Section) -> list[tuple[plots.Plot, Markup, Markup]]:
    """Draw each plot for a wide screen and for a narrow one.  The style sheet shows one."""
    pairs = zip(*(plots.draw(report, section, paper) for paper in (WIDE, NARROW)), strict=True)
    return [
        (wide, Markup(plots.inline_svg(wide)), Markup(plots.inline_svg(narrow)))
        for wide, narrow in pairs
    ]
