# SPDX-License-Identifier: GPL-2.0
"""Did it get slower? Runs become series, replicates, intervals and then verdicts."""

from xperf_lab.compare.amount import Amount
from xperf_lab.compare.comparison import RESOLUTION, Comparison, compare
from xperf_lab.compare.gate import Gate, apply_gate, gate_counts
from xperf_lab.compare.output import as_json, render
from xperf_lab.compare.row import Row

__all__ = [
    "RESOLUTION",
    "Amount",
    "Comparison",
    "Gate",
    "Row",
    "apply_gate",
    "as_json",
    "compare",
    "gate_counts",
    "render",
]
