# SPDX-License-Identifier: GPL-2.0
"""Read other benchmarks' output as runs with metrics.

A reader takes a Source, hands it the figures that it recognises, and leaves the rest.
A new format is one module and one row below.
"""

from collections.abc import Callable

from xperf_lab import ui
from xperf_lab.errors import UsageError
from xperf_lab.files import MIB
from xperf_lab.importers import (
    hyperfine,
    lebench,
    lmbench,
    lmbench_summary,
    mode_switch,
    perf_bench,
    phoronix,
    table,
    unixbench,
    will_it_scale,
)
from xperf_lab.importers.setups import Found, with_variants
from xperf_lab.importers.source import Options, Source
from xperf_lab.results import Run

__all__ = [
    "SIZE_LIMIT",
    "NoFiguresError",
    "Options",
    "find",
    "parse",
    "parse_one_setup",
    "with_variants",
]

SIZE_LIMIT = 16 * MIB

Reader = Callable[[Source], None]

# The readers of one tier share a file, since a log may hold several tools' output. The
# first tier to find a figure has the file to itself.
_TIERS: tuple[dict[str, Reader], ...] = (
    {"Phoronix Test Suite": phoronix.read},
    {"hyperfine": hyperfine.read},
    {
        "LEBench": lebench.read,
        "will-it-scale": will_it_scale.read,
        "UnixBench CSV": unixbench.read_csv,
    },
    {
        "UnixBench": unixbench.read,
        "lmbench summary": lmbench_summary.read,
        "perf bench": perf_bench.read,
        "mode-switch-stat": mode_switch.read,
        "lmbench": lmbench.read,
    },
    {"CSV": table.read},
)


class NoFiguresError(UsageError):
    """The text holds nothing that a reader knows."""


def parse(text: str, origin: str, options: Options | None = None) -> list[Run]:
    """Return the runs in a benchmark's output, with a variant for each setup if it has several."""
    return with_variants(find(text, origin, options))


def parse_one_setup(text: str, origin: str) -> list[Run]:
    """Return the runs in what one variant printed.  Its own setups become parts of the names."""
    return [
        {
            "source": run["source"],
            "host": run["host"],
            "metrics": {f"{run['variant']}: {name}": one for name, one in run["metrics"].items()},
        }
        if "variant" in run
        else run
        for run in parse(text, origin)
    ]


def find(text: str, origin: str, options: Options | None = None) -> list[Found]:
    """Return the runs in a benchmark's output, and warn of whatever was left out."""
    if not text.strip():
        raise NoFiguresError(f"{origin}: the file is empty")
    if text.lstrip().startswith("{") and '"xperf-' in text:
        raise UsageError(f"{origin} is already an xperf file: give it to compare or report")
    source = Source(text, origin, options or Options())
    for tier in _TIERS:
        for tool, read in tier.items():
            source.begin(tool)
            read(source)
        if found := source.found():
            for warning in source.warnings():
                ui.warn(warning)
            return found
    known = ", ".join(tool for tier in _TIERS for tool in tier)
    causes = "".join(f"\n  {cause}" for cause in source.skipped[:5])
    raise NoFiguresError(
        f"{origin}: found no benchmark figures. "
        f"The known formats are {known} (name, value, unit).{causes}"
    )
