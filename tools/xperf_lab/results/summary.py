# SPDX-License-Identifier: GPL-2.0
"""One result as a short table, for the end of `xperf-lab run`."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from statistics import median
from typing import Any

from xperf_lab.results import paths, points, recordings
from xperf_lab.results.model import (
    NET_NOTE,
    PARTS,
    caveats,
    host,
    metric_unit,
    ordered_spans,
    setup_notes,
    warnings,
)
from xperf_lab.results.text import MISSING, average, number, plural, printable, table, wrap
from xperf_lab.results.types import Probe, Result, Run, UserPoint

_NET_COLUMNS = {"net": "net", "net_mean": "net mean", "rep_turns": "rep turns"}
_MOST_SLOW_PATHS = 3
_COLUMNS = ("estimate", "min", "p50", "p99", "max")


def render(result: Result) -> str:
    """Show each variant's probes, recording and metrics."""
    groups: dict[tuple[str, str], list[Run]] = defaultdict(list)
    for run in result["runs"]:
        groups[run.get("variant") or "", run.get("clock", {}).get("unit", "")].append(run)
    blocks = [_block(variant, unit, runs) for (variant, unit), runs in groups.items()]
    return "\n\n".join("\n".join(map(printable, block)) for block in blocks) + "\n"


def _block(variant: str, unit: str, runs: list[Run]) -> list[str]:
    recorded = recordings.account(runs)
    folded = "means" if recorded else "medians"
    facts = {
        "variant": variant,
        "kernel": _seen(runs, "kernel", "arch"),
        "cpu": _seen(runs, "cpu_model"),
        "cmdline": _seen(runs, "cmdline"),
        "with": "; ".join(dict.fromkeys(run.get("settings", {}).get("with", "") for run in runs)),
        "runs": f"{len(runs)}; the table has their {folded}" if len(runs) > 1 else "",
    }
    lines = table([[f"{key}:", value] for key, value in facts.items() if value], left=(0, 1))
    probes: dict[str, list[Probe]] = defaultdict(list)
    for run in runs:
        if not recordings.rows_of(run):
            for name, probe in run.get("probes", {}).items():
                probes[name].append(probe)
    if recorded:
        rows = [recorded.caption(), *table(recorded.table())]
        lines = [*wrap(recorded.sentence(), indent=""), "", *rows, "", *lines]
    for name, measured in probes.items():
        lines += ["", *_probe(name, unit, measured)]
    if any(run.get("metrics") for run in runs):
        lines += ["", *_metrics(runs)]
    notes = [line for note in recorded.notes() for line in wrap(note)] if recorded else []
    for run in runs:
        stamps = run.get("stamps", {})
        is_split = any("entry" in probe["spans"] for probe in run.get("probes", {}).values())
        if stamps.get("reason") and not stamps.get("used") and not is_split:
            notes.append(f"No split: {stamps['reason']}.")
            if stamps.get("remedy"):
                notes.append(f"To get one, {stamps['remedy']}.")
        notes += [f"skipped {name}: {why}" for name, why in run.get("skipped", {}).items()]
    notes += [f"warning: {warning}" for warning in warnings(runs)]
    spans = (span for found in probes.values() for one in found for span in one["spans"].values())
    if any("net" in span for span in spans):
        notes.append(NET_NOTE)
    notes += setup_notes(runs) + caveats([unit] if probes or recorded else [])
    return [*lines, "", *dict.fromkeys(notes)] if notes else lines


def _seen(runs: list[Run], *keys: str) -> str:
    texts = (" ".join(str(host(run).get(key, "")) for key in keys).strip() for run in runs)
    return "; ".join(filter(None, dict.fromkeys(texts)))


def _probe(name: str, unit: str, measured: list[Probe]) -> list[str]:
    dropped: Counter[str] = Counter()
    for probe in measured:
        dropped.update(probe.get("dropped", {}))
    samples = round(sum(probe.get("samples", 0) for probe in measured))
    title = f"{name}, in {unit}: {plural(samples, 'sample')}"
    if +dropped:
        title += "; dropped " + ", ".join(f"{n} {reason}" for reason, n in (+dropped).items())
    spans: dict[str, list[Any]] = {
        span: [probe["spans"][span] for probe in measured if span in probe["spans"]]
        for span in ordered_spans(span for probe in measured for span in probe["spans"])
    }
    known = {key for found in spans.values() for figures in found for key in figures}
    columns = {key: head for key, head in _NET_COLUMNS.items() if key in known}
    # Beside paths, the stamps' percentiles would only say which samples an interrupt hit.
    counted = all(probe.get("paths") for probe in measured)
    if not counted:
        columns |= {key: key for key in _COLUMNS}
    elif "u2k" in spans:
        columns["estimate"] = "raw"
    rows = [["  span", *columns.values()]]
    for span, found in spans.items():
        indent = "    " if "." in span else "  "
        rows.append([indent + span, *(_median(s.get(key) for s in found) for key in columns)])
    details = [*_points(measured), *_slow_paths(measured), *_costly(measured[-1])]
    return [title, *table(rows), *details, *_apart(measured), *_errors(measured, spans)]


def _points(measured: list[Probe]) -> list[str]:
    found: dict[str, list[UserPoint]] = defaultdict(list)
    for probe in measured:
        for name, point in probe.get("points", {}).items():
            found[name].append(point)
    if not found:
        return []
    rows = [["  point", "in", "net", "raw", ""]]
    for name, seen in found.items():
        distances = [_median(p.get("net") for p in seen), _median(p.get("estimate") for p in seen)]
        rows.append([f"  {name}", seen[0].get("span", MISSING), *distances, points.remark(seen)])
    return table(rows, left=(0, 1, 4))


def _slow_paths(measured: list[Probe]) -> Iterator[str]:
    slow = paths.slow_paths(paths.pooled(measured))
    for path in slow[:_MOST_SLOW_PATHS]:
        yield from wrap(f"  slow path: {path}", indent="    ")
    if rest := slow[_MOST_SLOW_PATHS:]:
        weight = average(sum(path.weight for path in rest))
        yield f"  and {plural(len(rest), 'more slow path')}, worth {weight} of the mean"


def _apart(measured: list[Probe]) -> Iterator[str]:
    if kept := paths.kept_apart(measured):
        yield from wrap(f"  kept apart, for each crossing: {kept}", indent="    ")


def _costly(probe: Probe) -> Iterator[str]:
    costly = probe.get("costly", {})
    parts = [span for span in ordered_spans(costly) if span in PARTS] or list(costly)
    for span in parts:
        if found := ", ".join(f"{name} ({n:g})" for name, n in costly[span].items()):
            yield from wrap(f"  costly in {span}: {found}", indent="    ")


def _errors(measured: list[Probe], spans: dict[str, list[Any]]) -> Iterator[str]:
    if errors := [probe["net_error"] for probe in measured if "net_error" in probe]:
        yield f"  net total is {number(median(errors), sign=True)} from an unarmed round trip"
    bounds = [probe["net_bound"] for probe in measured if "net_bound" in probe]
    if bounds:
        yield f"  net total may lie up to {number(median(bounds))} from the truth"
    for span, found in spans.items():
        nets = [figures["net"] for figures in found if figures.get("net") is not None]
        if nets and median(nets) < 0:
            within = not bounds or -median(nets) <= median(bounds)
            how = "zero within" if within else "below zero by more than"
            yield f"  net {span} is {how} the error"
    if errors := [probe["u2k_error"] for probe in measured if "u2k_error" in probe]:
        yield f"  u2k is too long by up to {number(median(errors))}, a turn of the probe's loop"


def _metrics(runs: list[Run]) -> list[str]:
    values: dict[tuple[str, str], list[float]] = defaultdict(list)
    for run in runs:
        for name, metric in run.get("metrics", {}).items():
            values[name, metric_unit(run, metric)].append(metric["value"])
    rows = [[name, _median(found), unit] for (name, unit), found in values.items()]
    return table([["metric", "value", "unit"], *rows], left=(0, 2))


def _median(values: Iterable[float | None]) -> str:
    known = [value for value in values if value is not None]
    return number(median(known) if known else None)
