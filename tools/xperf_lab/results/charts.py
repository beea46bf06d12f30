# SPDX-License-Identifier: GPL-2.0
"""A result's distributions as bars of text, as `xperf --histogram` draws them."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import accumulate

from xperf_lab.results.text import printable
from xperf_lab.results.types import Result

_ROWS = 20
_BAR_WIDTH = 50
# So much of each tail shares one row, or one interrupt would squeeze the rest into a row.
_TAIL = 0.005


def render(result: Result) -> str:
    """Draw each span of each probe, with the samples of all runs together."""
    pooled: dict[str, Counter[float]] = defaultdict(Counter)
    for run in result["runs"]:
        for name, probe in run["probes"].items():
            for span, figures in probe["spans"].items():
                title = f"{name}/{span}, raw, in {run['clock']['unit']}"
                pooled[title].update(dict(figures.get("histogram", ())))
    step = result["runs"][0]["clock"].get("step") or 1
    charts = ([printable(title), *_bars(bins, step)] for title, bins in pooled.items() if bins)
    return "".join("\n" + "\n".join(lines) + "\n" for lines in charts)


def _bars(bins: Counter[float], step: float) -> Iterator[str]:
    values, total = sorted(bins), bins.total()
    ranks = list(zip(values, accumulate(bins[value] for value in values), strict=True))
    first, last = (next(v for v, rank in ranks if rank >= q * total) for q in (_TAIL, 1 - _TAIL))
    # Rows hold whole steps, centred on the counter's levels, or it would draw a comb.
    width = step * math.ceil((last - first + step) / step / _ROWS)
    start = step * (round(first / step) - 0.5)
    rows = min(_ROWS, math.floor((last - start) / width) + 1)
    counts: Counter[int] = Counter()
    for value in values:
        counts[min(max(math.floor((value - start) / width), -1), rows)] += bins[value]
    for row in sorted({*range(rows), *counts}):
        low, high = math.ceil(start + row * width), math.ceil(start + (row + 1) * width) - 1
        label = {-1: "less", rows: "more"}.get(row, f"{low} to {high}" if low < high else str(low))
        bar = "#" * math.ceil(_BAR_WIDTH * counts[row] / max(counts.values()))
        yield f"{label:>18} {100 * counts[row] / total:6.2f}% |{bar}"
