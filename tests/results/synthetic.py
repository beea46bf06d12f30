# SPDX-License-Identifier: GPL-2.0
"""Made-up runs with known answers, for the tests of results, compare and report."""

import itertools
from datetime import UTC, datetime

from xperf_lab import results

_boots = itertools.count()


def run(spans, unit="ticks", boot="shared", at=None, probe="syscall", host=None, **keys):
    """One run. spans is a total, or {span: estimate}; boot=None gives it a boot of its own."""
    spans = spans if isinstance(spans, dict) else {"total": spans}
    figures = {
        name: {"estimate": value, "p50": value, "p99": 2 * value, "histogram": [[value, 100]]}
        for name, value in spans.items()
    }
    if at is not None:
        keys["started"] = datetime.fromtimestamp(at, UTC).isoformat()
    return {
        "method": 1,
        "clock": {"unit": unit, "source": "tsc", "hz": 2e9 if unit == "ticks" else None},
        "host": {
            "arch": "x86_64",
            "cpu_model": "Model A",
            "kernel": "6.12.0",
            "boot_id": boot or f"boot {next(_boots)}",
            **(host or {}),
        },
        "probes": {probe: {"samples": 100, "dropped": {}, "spans": figures}},
        **keys,
    }


def side(values, **keys):
    """A result with a run for each value."""
    return results.new(run(value, **keys) for value in values)


def metrics(values, unit="us", better="lower", **keys):
    """An imported run with these {name: value}."""
    found = {name: {"value": v, "unit": unit, "better": better} for name, v in values.items()}
    return {"metrics": found, **keys}


def saved(path, *runs):
    """Write runs as a result file, and return its path."""
    results.save(results.new(runs), path)
    return path
