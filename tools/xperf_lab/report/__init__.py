# SPDX-License-Identifier: GPL-2.0
"""Reports: runs are grouped, the groups analysed, and the analysis written in one format.

A new format is one module with a render(report) function, and one row in FORMATS.
"""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from xperf_lab.report.analysis import Report

# Each is imported only when asked for: the page alone needs Matplotlib.
FORMATS = {
    "text": "as_text",
    "markdown": "as_markdown",
    "csv": "as_csv",
    "benchstat": "as_benchstat",
    "html": "as_html",
}
TITLE = "The cost of a user/kernel crossing"


def write(report: "Report", format: str) -> str:
    """Return an analysed report in one of FORMATS."""
    text: str = importlib.import_module(f"{__name__}.{FORMATS[format]}").render(report)
    return text
