# SPDX-License-Identifier: GPL-2.0
"""A report straight from runs, without the files that the command reads."""

from xperf_lab import report
from xperf_lab.report.analysis import analyse
from xperf_lab.report.grouping import Input, group


def rendered(result, format="text", title=None):
    runs = result["runs"] if isinstance(result, dict) else list(result)
    return report.write(analyse(group([Input("result", "result", runs)]), title), format)
