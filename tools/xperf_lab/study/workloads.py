# SPDX-License-Identifier: GPL-2.0
"""Turns what the workloads of one boot printed into runs with metrics."""

from collections import defaultdict
from collections.abc import Sequence
from typing import cast

from xperf_lab import process
from xperf_lab.errors import UsageError
from xperf_lab.job import CommandResult, Workload
from xperf_lab.results import Run
from xperf_lab.results.types import Metric

# A workload's run shares these with xperf's. The clock tells whether its times are emulated.
_SHARED = (
    "clock", "host", "environment", "settings", "build", "box", "kvm_host", "boot", "started",
)  # fmt: skip


def runs_of(
    workloads: Sequence[Workload], outputs: Sequence[CommandResult], measured: Run
) -> tuple[list[Run], list[str]]:
    """Return the runs of the workloads beside xperf's, and a message for each that gave none."""
    found: dict[str, list[Run]] = {}
    failures = []
    for workload, ran in zip(workloads, outputs, strict=True):
        try:
            if ran.stopped:
                raise UsageError(f"workload {workload.name} {ran.stopped}")
            if ran.status:
                raise UsageError(f"workload {workload.name} ended with status {ran.status}")
            found[workload.name] = _read(workload, ran)
        except UsageError as error:
            failures.append(f"{error}\n{process.tail(ran.stdout + ran.stderr, 5)}".rstrip())

    # Two workloads may print a figure of the same name. They are no repeats of each other.
    owners = defaultdict(set)
    for name, runs in found.items():
        for metric in (metric for run in runs for metric in run["metrics"]):
            owners[metric].add(name)
    shared = cast(Run, {key: value for key, value in measured.items() if key in _SHARED})
    labelled: list[Run] = []
    for name, runs in found.items():
        for run in runs:
            metrics = {
                f"{name}: {metric}" if len(owners[metric]) > 1 else metric: figure
                for metric, figure in run["metrics"].items()
            }
            labelled.append({**run, **shared, "metrics": metrics, "workload": name})
    return labelled, failures


def _read(workload: Workload, ran: CommandResult) -> list[Run]:
    # Every command loads this module, and `make run` has no library for XML.
    from xperf_lab import importers
    from xperf_lab.importers.numbers import parse_number

    origin, text = f"workload {workload.name}", ran.stdout + ran.stderr
    if workload.pattern is None:
        try:
            return importers.parse_one_setup(text, origin)
        except importers.NoFiguresError:
            took = Metric(value=ran.seconds, unit="s", better="lower")
            note = f"The {origin} printed no figure that xperf knows, so its figure is its time."
            return [{"metrics": {workload.name: took}, "notes": [note]}]
        except UsageError as error:
            raise UsageError(f"{error} For other output, give a pattern.") from None
    runs: list[Run] = []
    for figure in workload.pattern.findall(text):
        if (value := parse_number(figure, ".")) is None:
            raise UsageError(f"{origin}: the pattern found {figure!r:.60}, which is no number")
        metric = Metric(value=value, unit=workload.unit, better=workload.better)
        runs.append({"metrics": {workload.name: metric}})
    if not runs:
        raise UsageError(f"{origin}: the pattern matches nothing in its output")
    return runs
