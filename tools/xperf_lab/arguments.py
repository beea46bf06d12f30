# SPDX-License-Identifier: GPL-2.0
"""tests/xperf/test_own_calls.py still imports this."""

from xperf_lab.job import split_probes as split_probes
