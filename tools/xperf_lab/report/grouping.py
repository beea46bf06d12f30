# SPDX-License-Identifier: GPL-2.0
"""Decide which runs belong together, and which groups may be set side by side."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePath

from xperf_lab.cmdline import as_typed
from xperf_lab.compare.comparison import distinct
from xperf_lab.errors import UsageError
from xperf_lab.report import machines
from xperf_lab.results.model import EXACT, host, machine_of
from xperf_lab.results.shapes import is_number
from xperf_lab.results.text import listing
from xperf_lab.results.types import Run

# More files than this are taken for repeats or for a survey, and not for a column each.
MOST_COLUMNS = 12

Groups = dict[str, list[Run]]


@dataclass(frozen=True)
class Input:
    """The runs of one file, and the argument (that file, or a folder) that led to it."""

    argument: str
    file: str
    runs: list[Run]


@dataclass(frozen=True)
class Grouping:
    """Named groups of runs, the baseline first, in sections that share a unit and a method."""

    sections: dict[str, Groups]
    by_machine: bool


def group(inputs: Sequence[Input], by: str = "auto", baseline: str | None = None) -> Grouping:
    """Group runs by "variant", "argument", "file", "setup" or "machine"."""
    kept = {id(run) for run in distinct([run for one in inputs for run in one.runs])}
    pairs = [(one, run) for one in inputs for run in one.runs if id(run) in kept]
    runs = [run for _, run in pairs]
    by = _choose(inputs, runs) if by == "auto" else by
    if by == "machine":
        names = machines.names(runs)
    elif by == "setup":
        names = _setups(runs)
    else:
        names = _short([one.file if by == "file" else one.argument for one, _ in pairs])
        if by == "variant":
            names = [run.get("variant") or name for run, name in zip(runs, names, strict=True)]
    groups: Groups = {}
    for name, run in sorted(zip(names, runs, strict=True), key=lambda pair: _position(pair[1])):
        groups.setdefault(name, []).append(run)
    if baseline is not None and baseline not in groups:
        raise UsageError(f"--baseline {baseline}: the columns are {listing(list(groups))}")
    marked = (name for name, members in groups.items() if any(r.get("baseline") for r in members))
    order = sorted(groups) if by == "machine" else [baseline or next(marked, names[0]), *groups]
    return Grouping(_sections({name: groups[name] for name in order}), by == "machine")


def _position(run: Run) -> float:
    """A study's variants keep the order of its file."""
    position = (run.get("study") or {}).get("position")
    return position if position and is_number(position) else 0


def _choose(inputs: Sequence[Input], runs: list[Run]) -> str:
    if any(run.get("variant") for run in runs):
        return "variant"
    if _count(runs, "cpu_model") > 1:
        return "machine"
    if 1 < len({one.argument for one in inputs}) <= MOST_COLUMNS:
        return "argument"
    if _count(runs, "hostname") > 1:
        return "machine"
    # Imported runs say too little of their setup to be pooled on the strength of it.
    if len(inputs) <= MOST_COLUMNS and not any(run.get("probes") for run in runs):
        return "file"
    return "setup"


def _count(runs: list[Run], key: str) -> int:
    return len({str(host(run)[key]) for run in runs if host(run).get(key)})


def _short(paths: list[str]) -> list[str]:
    """Name each path by the fewest trailing parts that tell them all apart."""
    parts = {path: PurePath(path.removesuffix(".json")).parts for path in dict.fromkeys(paths)}
    for depth in range(1, max(map(len, parts.values())) + 1):
        names = {path: str(PurePath(*whole[-depth:])) for path, whole in parts.items()}
        if len(set(names.values())) == len(names):
            return [names[path] for path in paths]
    return paths


def _setups(runs: list[Run]) -> list[str]:
    """Name each run after what sets its kernel apart from the others' kernels."""
    keys = [
        (
            (str(host(run).get("kernel", "")), *as_typed(str(host(run).get("cmdline", "")))),
            repr([machines.state(run), run.get("build"), host(run).get("cpu_model")]),
            repr([(run.get("settings") or {}).get(key) for key in ("detail", "working_set")]),
        )
        for run in runs
    ]
    setups = list(dict.fromkeys(keys))
    if len(setups) == 1:
        return ["all runs"] * len(runs)
    shared = set.intersection(*(set(key[0]) for key in setups))
    names: dict[object, str] = {}
    taken = set()
    for number, key in enumerate(setups, 1):
        name = " ".join(word for word in key[0] if word not in shared) or "default"
        names[key] = f"setup {number}" if name in taken or len(name) > 40 else name
        taken.add(name)
    return [names[key] for key in keys]


def _sections(groups: Groups) -> dict[str, Groups]:
    everything = [run for runs in groups.values() for run in runs]
    # Where each box has measured the baseline, its variants are held against its own.
    boxes = set(map(machine_of, everything))
    by_box = len(boxes) > 1 and boxes == {machine_of(r) for r in everything if r.get("baseline")}
    by_basis = len(set(map(_basis, everything)) - {None}) > 1
    sections: dict[str, Groups] = {}
    for name, runs in groups.items():
        for run in runs:
            words = []
            if by_box:
                words.append(str(machine_of(run)))
            if by_basis:
                words.append(_basis(run) or "imported")
            sections.setdefault(", ".join(words), {}).setdefault(name, []).append(run)
    return sections


def _basis(run: Run) -> str | None:
    """Name what a run's probes can be compared with."""
    if not run.get("probes"):
        return None
    unit = run["clock"]["unit"]
    arch = f"{host(run).get('arch', 'unknown')} " if unit == EXACT else ""
    return f"{arch}{unit}, method {run['method']}"
