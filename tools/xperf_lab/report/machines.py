# SPDX-License-Identifier: GPL-2.0
"""Tell machines apart by CPU and by the mitigations in effect."""

from collections.abc import Iterable, Sequence

from xperf_lab.results.model import EMULATED, EXACT, host
from xperf_lab.results.types import Run

State = tuple[tuple[str, str], ...]

NOT_AFFECTED = "Not affected"


def state(run: Run) -> State:
    """Return what the kernel said of each vulnerability."""
    reported = host(run).get("vulnerabilities") or {}
    return tuple(sorted((name, str(text)) for name, text in reported.items()))


def cpu(run: Run) -> str:
    """Return the name of a run's CPU.  An emulator's is named after a real one."""
    name = str(host(run).get("cpu_model") or "unknown CPU")
    is_emulated = (run.get("clock") or {}).get("unit") in (EXACT, EMULATED)
    return f"emulated {name}" if is_emulated else name


def labels(runs: Iterable[Run]) -> dict[State, str]:
    """Give each state a short label, since it takes a dozen lines to spell one out."""
    known = sorted({state(run) for run in runs} - {()})
    return {(): "unknown"} | {one: f"M{number}" for number, one in enumerate(known, 1)}


def digest(one: State) -> str:
    """Sum up a state in a few words."""
    texts = [text.removeprefix("KVM: ") for _, text in one]
    counts = {
        "mitigated": sum(text.startswith("Mitigation") for text in texts),
        "vulnerable": sum(text.startswith("Vulnerable") for text in texts),
    }
    words = ["PTI"] if "PTI" in dict(one).get("meltdown", "") else []
    return ", ".join(words + [f"{count} {word}" for word, count in counts.items() if count])


def names(runs: Sequence[Run]) -> list[str]:
    """Name each run's row. Stamps add to the total, so stamped runs have rows of their own."""
    label = labels(runs)
    return [f"{cpu(run)}, {label[state(run)]}{', stamped' if stamped(run) else ''}" for run in runs]


def stamped(run: Run) -> bool:
    """Tell whether the kernel took stamps during a run."""
    return any("u2k" in probe["spans"] for probe in (run.get("probes") or {}).values())
