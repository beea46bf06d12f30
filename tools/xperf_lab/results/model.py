# SPDX-License-Identifier: GPL-2.0
"""The few questions that everyone asks of a run."""

import re
from collections.abc import Iterable, Iterator
from typing import Any, Unpack, cast

from xperf_lab.results.text import plural
from xperf_lab.results.types import Facts, Metric, Result, Run, Span, StudyMark

FORMAT = "xperf-result"
VERSION = 1

# The spans that add up to "total", in the order in which a crossing passes them.
PARTS = ("u2k", "entry", "handler", "instrument", "exit", "k2u")
_SPAN_ORDER = (
    "u2k",
    "entry",
    "entry.pagetable",
    "entry.trampoline",
    "entry.asm",
    "entry.c",
    "handler",
    "instrument",
    "exit",
    "exit.c",
    "exit.asm",
    "exit.pagetable",
    "k2u",
    "total",
)

SECONDS = {"ns": 1e-9, "us": 1e-6, "ms": 1e-3, "s": 1.0, "min": 60.0}

EXACT = "instructions"
EMULATED = "emulated"
NET_NOTE = "Net figures leave out the instrument's own share."
UNIT_CAVEATS = {
    EXACT: "These are instruction counts, not latencies: a CR3 write counts one, as a NOP does.",
    EMULATED: "Figures marked emulated come from an emulator's clock. They are not latencies.",
}

# These vulnerabilities, and these clauses of the others, do not bear on a guest's own crossings.
_OF_HOSTS_ONLY = ("itlb_multihit", "vmscape", "old_microcode")
_OFF_THE_PATH = re.compile(r"[;,] (SMT|STIBP|IBPB|IBRS_FW|RSB|PBRSB|VMX|KVM)[^;]*")


def new(runs: Iterable[Run]) -> Result:
    """Wrap runs in a result of the current version."""
    return {"format": FORMAT, "version": VERSION, "runs": list(runs)}


def merge(results: Iterable[Result]) -> Result:
    """Join the runs of several results. Of other top-level keys, the first value is kept."""
    merged = new([])
    for result in results:
        merged = {**merged, **result, **merged}
        merged["runs"].extend(result["runs"])
    return merged


def label(result: Result, **keys: Unpack[Run]) -> Result:
    """Return a copy of result with keys, such as variant and round, set on every run."""
    return {**result, "runs": [run | keys for run in result["runs"]]}


def annotated(run: Run, keys: Run) -> Run:
    """Return a copy of run with keys set.  Notes and warnings are added to those that it has."""
    added: Facts = dict(keys)
    for key, earlier in (("notes", run.get("notes", [])), ("warnings", run.get("warnings", []))):
        if texts := added.pop(key, None):
            added[key] = earlier + texts
    return cast(Run, {**run, **added})


def uncounted(run: Run, why: str) -> Run:
    """Return an exact run with the reason why it has only the stamps' raw counts."""
    return annotated(run, {"notes": [f"No net counts, paths or costly instructions: {why}"]})


def ordered_spans(names: Iterable[str]) -> list[str]:
    """Sort spans as a crossing passes them. Others, such as "refill", follow the total."""
    rank = {name: place for place, name in enumerate(_SPAN_ORDER)}
    return sorted(dict.fromkeys(names), key=lambda name: rank.get(name, len(_SPAN_ORDER)))


def host(run: Run) -> dict[str, Any]:
    """Return what a run says about its machine. Imported runs may say nothing."""
    return run.get("host", {})


def spans_of(run: Run, probe: str) -> dict[str, Span]:
    """Return a probe's spans, or none if the run lacks it."""
    measured = run.get("probes", {}).get(probe)
    return measured["spans"] if measured else {}


def tick_rate(run: Run) -> float | None:
    """Return the rate of a run's clock, if that is a real clock of a fixed, known rate."""
    clock = run.get("clock", {})
    hz = clock.get("hz") or 0
    return float(hz) if clock.get("unit") == "ticks" and hz >= 1 else None


def recording_flaws(run: Run) -> list[str]:
    """Say in which ways a recording is not the whole of its program."""
    recording, flaws = run.get("recording", {}), []
    if lost := recording.get("lost"):
        flaws.append(f"lost {lost} records")
    if privileged := recording.get("privileged"):
        flaws.append(f"did not follow {plural(privileged, 'exec')} that gained privilege")
    if unsupported := recording.get("unsupported"):
        flaws.append(f"did not follow {plural(unsupported, '32-bit program')}")
    if not flaws and (reason := recording.get("cut_short")):
        flaws.append(f"is incomplete ({reason.removesuffix('.')})")
    elif status := recording.get("status"):
        flaws.append(f"had a program that exited with {status}")
    return flaws


def machine_of(run: Run) -> str | None:
    """Return the lab box that a run was taken on, if it was."""
    box = run.get("box", {})
    return None if not box else str(box.get("place") or box.get("host"))


def boot_of(run: Run) -> str | None:
    """Return a name for the boot that a run was taken in, if it has one."""
    boot = run.get("boot", host(run).get("boot_id"))
    return None if boot in (None, "", "unknown") else str(boot)


def identity(run: Run) -> str | None:
    """Return what only a copy of this run has too, if the run says enough to tell."""
    source = run.get("source", {})
    if source.get("sha256"):
        return f"{source['sha256']} {source.get('run')}"
    if not run.get("started"):
        return None
    return f"{run['started']} {boot_of(run)} {host(run).get('hostname')}"


def study_mark(runs: Iterable[Run]) -> StudyMark:
    """Return what a study noted about a boot, if a study made it."""
    return next((run["study"] for run in runs if run.get("study")), StudyMark())


def warnings(runs: Iterable[Run]) -> list[str]:
    """Return what a reader of these runs should be told: one line for each kind of trouble."""
    found: dict[str, str] = {}
    for run in runs:
        found |= {str(text): str(text) for text in run.get("warnings", [])}
        for check in _objects(run.get("checks")):
            if check.get("verdict") == "failed":
                name = f"xperf check failed on {check.get('check')}"
                found.setdefault(name, f"{name}: {check.get('text')}")
        for name, probe in run.get("probes", {}).items():
            if probe.get("warning"):
                found.setdefault(f"probe {name}", f"{name} {probe['warning']}")
        for finding in _objects(run.get("findings")):
            if finding.get("level") == "warning":
                name = str(finding.get("check"))
                found.setdefault(name, f"{name} {finding.get('text')}")
        flaws = recording_flaws(run)
        if flaws:
            found.pop(run["recording"].get("cut_short", ""), None)
        for flaw in flaws:
            found.setdefault(re.sub(r"\d+", "", flaw), f"the recording {flaw}")
        if run.get("partial") and not flaws:
            found["partial"] = "the run was cut short"
    return list(found.values())


def setup_notes(runs: Iterable[Run]) -> list[str]:
    """Return how measuring made these runs differ from the machine's usual way, a sentence each."""
    found: list[str] = []
    for run in runs:
        found += map(str, run.get("notes", []))
        for finding in _objects(run.get("findings")):
            if (finding.get("check"), finding.get("level")) == ("delivery", "note"):
                found.append(f"Delivery: {finding.get('text')}.")
        found += _unlike_the_host(run)
    return list(dict.fromkeys(found))


def _unlike_the_host(run: Run) -> Iterator[str]:
    """Name each mitigation in which a KVM guest differs from the host's own kernel."""
    theirs = run.get("kvm_host", {}).get("vulnerabilities") or {}
    for name, state in (host(run).get("vulnerabilities") or {}).items():
        if name in theirs and name not in _OF_HOSTS_ONLY:
            guest, hosts = (_OFF_THE_PATH.sub("", str(text)) for text in (state, theirs[name]))
            # Kernel versions disagree on whether the same mitigation is enough, and on its case.
            if len({text.lower().split(": ", 1)[-1] for text in (guest, hosts)}) > 1:
                yield f"The guest's {name} is '{guest}', but the host's is '{hosts}'."


def _objects(items: list[Facts] | None) -> list[Facts]:
    return [item for item in items or () if isinstance(item, dict)]


def caveats(units: Iterable[str]) -> list[str]:
    """Return what must be said beside figures in these units."""
    kinds = (unit.partition(" ")[0] for unit in units)
    return list(dict.fromkeys(UNIT_CAVEATS[kind] for kind in kinds if kind in UNIT_CAVEATS))


def time_factor(unit: str, wanted: str) -> float | None:
    """Return what turns a time such as us/op into ns/op, or None if the units are not such."""
    (old, _, per), (new, _, wanted_per) = unit.partition("/"), wanted.partition("/")
    if old in SECONDS and new in SECONDS and per == wanted_per:
        return SECONDS[old] / SECONDS[new]
    return None


def metric_unit(run: Run, metric: Metric) -> str:
    """Name a metric's unit truthfully: a workload in an emulator read an emulated clock."""
    unit = metric["unit"]
    emulated = run.get("clock", {}).get("unit") in (EXACT, EMULATED)
    if emulated and unit != EXACT and not unit.startswith(EMULATED):
        return f"{EMULATED} {unit}".strip()
    return unit
