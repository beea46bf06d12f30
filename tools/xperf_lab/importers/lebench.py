# SPDX-License-Identifier: GPL-2.0
"""LEBench's output_file.csv: a row for each test's k-best and average, a column for each boot."""

import re

from xperf_lab.importers import sheet
from xperf_lab.importers.source import Source

# Some versions print a spread after the average.  With several boots its column is in doubt.
_WITH_SPREAD = re.compile(r".*average:(,\d+\.\d+(e-\d+)?){2}", re.IGNORECASE)


def read(source: Source) -> None:
    """Take each figure, in nanoseconds. A column's heading names its kernel."""
    for line, test, kernel, seconds in sheet.wide(source, "test name:", bool, _WITH_SPREAD):
        source.host = {"kernel": kernel}
        name = f"LEBench {test.removesuffix(':')}"
        source.add(line, name, round(seconds * 1e9, 3), "ns", system=kernel)
