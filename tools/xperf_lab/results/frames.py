# SPDX-License-Identifier: GPL-2.0
"""A result as one long table, for a notebook."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from xperf_lab.results.model import boot_of, host, metric_unit, ordered_spans
from xperf_lab.results.types import Result, Run

if TYPE_CHECKING:
    import pandas

_FIGURES = (
    "net",
    "net_mean",
    "rep_turns",
    "corrected",
    "ns",
    "mean",
    "stddev",
    "min",
    "p50",
    "p90",
    "p99",
    "max",
)
_COLUMNS = (
    "run", "variant", "round", "boot", "kernel", "cpu_model",
    "name", "probe", "span", "unit", "samples", "value", *_FIGURES,
)  # fmt: skip


def frame(result: Result) -> "pandas.DataFrame":
    """Return a row for each span and each metric of each run. What is missing is NaN."""
    import pandas

    rows = [
        {"run": number, "variant": run.get("variant"), "round": run.get("round")}
        | {"boot": boot_of(run), **{key: host(run).get(key) for key in ("kernel", "cpu_model")}}
        | figures
        for number, run in enumerate(result["runs"])
        for figures in _figures(run)
    ]
    numbers = dict.fromkeys(("value", *_FIGURES), float)
    return pandas.DataFrame(rows, columns=_COLUMNS).astype(numbers)


def _figures(run: Run) -> Iterator[dict[str, object]]:
    for probe, measured in run.get("probes", {}).items():
        for span in ordered_spans(measured["spans"]):
            figures = measured["spans"][span]
            yield {
                "name": f"{probe}/{span}",
                "probe": probe,
                "span": span,
                "unit": run["clock"]["unit"],
                "samples": measured.get("samples"),
                "value": figures["estimate"],
                **{key: figures.get(key) for key in _FIGURES},
            }
    for name, metric in run.get("metrics", {}).items():
        yield {"name": name, "unit": metric_unit(run, metric), "value": metric["value"]}
