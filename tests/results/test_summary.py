# SPDX-License-Identifier: GPL-2.0
"""xperf travels alone, so it has tables and charts of its own.  xperf-lab's must agree."""

import re
import subprocess

import pytest

from xperf_lab import results, vm
from xperf_lab.kernel import host_arch
from xperf_lab.results import charts


@pytest.fixture(scope="module")
def measured(tmp_path_factory):
    """What xperf printed, and what it saved."""
    saved = tmp_path_factory.mktemp("summary") / "result.json"
    command = [vm.xperf_binary(host_arch()), "-p", "syscall", "-n", "2000", "--no-split"]
    # The file rounds a real clock's step, which now and then moves the edge of a chart's row.
    command += ["--clock", "emulated"]
    printed = subprocess.check_output([*command, "--histogram", "-o", saved], text=True)
    return printed, results.load(saved)


def total(text):
    """The figures of the row "total", by the heads of their columns."""
    rows = [line.split() for line in text.splitlines()]
    heads = next(row for row in rows if "estimate" in row)
    figures = next(row for row in rows if row[:1] == ["total"])
    return dict(zip(heads[1:], figures[1:], strict=True))


@pytest.mark.parametrize("column", ["estimate", "min", "p50", "p99", "max"])
def test_the_tables_agree(measured, column):
    theirs, ours = total(measured[0]), total(results.render(measured[1]))
    # Each rounds to its own number of places.
    rounding = sum(0.51 / 10 ** len(text[column].partition(".")[2]) for text in (theirs, ours))
    assert float(ours[column]) == pytest.approx(float(theirs[column]), abs=rounding)


def test_the_charts_agree(measured):
    theirs, ours = (
        re.findall(r"(?m)^.*% \|#*$", text) for text in (measured[0], charts.render(measured[1]))
    )
    assert ours and ours == theirs
