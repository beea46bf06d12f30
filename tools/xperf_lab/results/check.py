# SPDX-License-Identifier: GPL-2.0
"""Check the parts of a result that xperf-lab relies on, so that later steps need not.

The JSON Schema describes the whole file. This check is narrower, lets unknown keys
through, and is quick enough to run on thousands of files.
"""

from typing import Any

from xperf_lab.errors import UsageError
from xperf_lab.results.model import Result

# Far above any measurement, and low enough that sums of squares stay finite.
LARGEST = 1e100

_STATISTICS = ("mean", "stddev", "min", "p50", "p99", "max")
_KINDS: dict[type, str] = {
    dict: "an object",
    list: "a list",
    str: "text",
    int: "a whole number",
    bool: "true or false",
}
_RUN_KEYS: dict[str, type] = {
    "host": dict,
    "build": dict,
    "clock": dict,
    "source": dict,
    "probes": dict,
    "metrics": dict,
    "environment": dict,
    "settings": dict,
    "skipped": dict,
    "stamps": dict,
    "findings": list,
    "checks": list,
    "warnings": list,
    "variant": str,
    "baseline": bool,
    "round": int,
}


def check(result: Result, origin: str) -> None:
    """Raise UsageError, naming the file and the key, unless result can be used."""
    runs = _member(result, "runs", list, f"{origin}: ")
    if not runs:
        raise UsageError(f"{origin}: the file holds no runs")
    for index, run in enumerate(runs):
        _check_run(run, f"{origin}: runs[{index}]")


def _check_run(run: Any, where: str) -> None:
    _expect(run, dict, where)
    for key, kind in _RUN_KEYS.items():
        if run.get(key) is not None:
            _expect(run[key], kind, f"{where}.{key}")
    if not run.get("probes") and not run.get("metrics"):
        raise UsageError(f"{where} has neither probes nor metrics")
    vulnerabilities = (run.get("host") or {}).get("vulnerabilities")
    if vulnerabilities is not None:
        _expect(vulnerabilities, dict, f"{where}.host.vulnerabilities")
    if run.get("probes"):
        _member(run, "method", int, f"{where}.")
        _member(_member(run, "clock", dict, f"{where}."), "unit", str, f"{where}.clock.")
        for name, probe in run["probes"].items():
            _check_probe(probe, f"{where}.probes.{name}")
    for name, metric in (run.get("metrics") or {}).items():
        _check_metric(metric, f"{where}.metrics.{name}")


def _check_probe(probe: Any, where: str) -> None:
    _expect(probe, dict, where)
    for key in ("samples", "pace"):
        if key in probe:
            _number(probe, key, where)
    if "dropped" in probe:
        for reason in _member(probe, "dropped", dict, f"{where}."):
            _number(probe["dropped"], reason, f"{where}.dropped")
    for name, span in _member(probe, "spans", dict, f"{where}.").items():
        place = f"{where}.spans.{name}"
        _expect(span, dict, place)
        _number(span, "estimate", place)
        for key in _STATISTICS:
            if span.get(key) is not None:
                _number(span, key, place)


def _check_metric(metric: Any, where: str) -> None:
    _expect(metric, dict, where)
    _number(metric, "value", where)
    _member(metric, "unit", str, f"{where}.")
    if metric.get("better") not in ("higher", "lower"):
        raise UsageError(f'{where}.better must be "higher" or "lower"')


def _member(parent: dict[str, Any], key: str, kind: type, prefix: str) -> Any:
    if key not in parent:
        raise UsageError(f"{prefix}{key} is missing")
    _expect(parent[key], kind, f"{prefix}{key}")
    return parent[key]


def _expect(value: Any, kind: type, where: str) -> None:
    if type(value) is not kind:
        raise UsageError(f"{where} must be {_KINDS[kind]}, not {value!r:.40}")


def is_number(value: Any) -> bool:
    """Tell whether value is a number that statistics can be done on: not NaN, not a bool."""
    return type(value) in (int, float) and -LARGEST < value < LARGEST


def _number(parent: dict[str, Any], key: str, where: str) -> None:
    if key not in parent:
        raise UsageError(f"{where}.{key} is missing")
    if not is_number(parent[key]):
        raise UsageError(f"{where}.{key} must be a finite number, not {parent[key]!r:.40}")
