# SPDX-License-Identifier: GPL-2.0
"""What a gate must know before it trusts any row: are the sides alike, and is each run whole?"""

from collections.abc import Callable, Collection, Iterator, Sequence

from xperf_lab.errors import UsageError
from xperf_lab.results.model import EXACT, host, identity, recording_flaws, spans_of
from xperf_lab.results.recordings import net_totals, rows_of
from xperf_lab.results.types import Run

# A median or a mean of fewer may be that of a disturbance.
FEWEST_SAMPLES = 8
# Two recordings with the same --time are as long as each other, to within this fraction.
_SAME_LENGTH = 0.02

Sides = tuple[Sequence[Run], Sequence[Run]]


def _setting(key: str) -> Callable[[Run], object]:
    return lambda run: run.get("settings", {}).get(key)


def is_counted(run: Run) -> bool | None:
    """Counted rows keep no raw figures, so they cannot meet a raw recording halfway."""
    if not rows_of(run) or run["clock"]["unit"] != EXACT:
        return None
    return "kernel" in net_totals(run)


# These change the figures, and are no property of the kernel under test.
_SETUP: dict[str, Callable[[Run], object]] = {
    "architecture": lambda run: host(run).get("arch"),
    "CPU model": lambda run: host(run).get("cpu_model"),
    "hypervisor": lambda run: host(run).get("hypervisor"),
    "core type": lambda run: run.get("environment", {}).get("core_type"),
    "the host's core type": lambda run: run.get("kvm_host", {}).get("core_type"),
    "stamps being on": lambda run: run.get("stamps", {}).get("available"),
    "stamps being built in": lambda run: run.get("build", {}).get("stamps"),
    "--detail": _setting("detail"),
    "--working-set": _setting("working_set"),
    "--caches-off": _setting("caches_off"),
    "--with": lambda run: run["settings"].get("with", "none") if run.get("settings") else None,
    "a recording's counts being net": is_counted,
    "the recorded program": lambda run: run.get("recording", {}).get("command"),
}


def require_like(sides: Sides, probes: Collection[str] = ()) -> None:
    """Refuse sides between which a difference need not be the kernel's."""
    if reasons := list(_unlike(sides, probes)):
        raise UsageError(f"the gate compares like with like, but {'; '.join(reasons)}")


def _unlike(sides: Sides, probes: Collection[str]) -> Iterator[str]:
    runs = [*sides[0], *sides[1]]
    for name, read in _SETUP.items():
        values = dict.fromkeys(str(v) for v in map(read, runs) if v not in (None, "unknown"))
        if len(values) > 1:
            yield f"the runs differ in {name}: {' and '.join(list(values)[:2])}"
    for probe in probes:
        if len({"u2k" in spans for run in runs if (spans := spans_of(run, probe))}) > 1:
            yield f"only some runs split {probe}, and the stamps are part of its total"
        measured = (run["probes"][probe] for run in runs if probe in run.get("probes", {}))
        calls = {one["call"] for one in measured if "call" in one}
        if len(calls) > 1:
            yield f"{probe} stands for different calls: {' and '.join(sorted(calls))}"
    seconds = [length for run in runs if (length := run.get("recording", {}).get("seconds"))]
    if seconds and max(seconds) > min(seconds) * (1 + _SAME_LENGTH):
        yield f"the process was recorded for {min(seconds):g} s and for {max(seconds):g} s"
    base, new = ({identity(run) for run in side} - {None} for side in sides)
    if base & new:
        yield "the same run is on both sides"


def flaws(sides: Sides, probes: Collection[str]) -> Iterator[str]:
    """Yield each reason to doubt that the runs measured what they claim."""
    for side, runs in zip(("base", "new"), sides, strict=True):
        for run in runs:
            yield from (f"a {side} run {flaw}" for flaw in _flaws(run, probes))


def _flaws(run: Run, probes: Collection[str]) -> Iterator[str]:
    if of_recording := recording_flaws(run):
        yield from of_recording
    elif run.get("partial"):
        yield "was cut short"
    for check in run.get("checks", []):
        if isinstance(check, dict) and check.get("verdict") == "failed":
            yield f"failed the check {check.get('check')}"
    if not run.get("probes"):
        return
    for name in probes:
        probe = run["probes"].get(name)
        if probe is None:
            yield f"lacks {name}"
            continue
        kept, dropped = probe.get("samples"), sum(probe.get("dropped", {}).values())
        # A recorded row has as many calls as the program made.
        fewest = dropped if "calls" in probe else max(FEWEST_SAMPLES, dropped)
        if kept is not None and kept < fewest:
            yield f"kept {kept:g} of {kept + dropped:g} samples of {name}"
        # A refill is a difference, and may be anything.  A probe need not sleep.
        spans = (s for span, s in probe["spans"].items() if span not in ("refill", "asleep"))
        if "calls" not in probe and any(span["estimate"] <= 0 for span in spans):
            yield f"has an estimate of 0 or below for {name}"
