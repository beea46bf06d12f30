# SPDX-License-Identifier: GPL-2.0
"""What a study takes for granted of a CPU, held against what a boot reports."""

from collections.abc import Sequence
from fnmatch import fnmatchcase

from xperf_lab.compare.effect import NOT_IN_EFFECT
from xperf_lab.results.model import host
from xperf_lab.results.types import Run
from xperf_lab.study.model import Study
from xperf_lab.target import Variant


def warnings(study: Study, variant: Variant, runs: Sequence[Run]) -> list[str]:
    """Return what to store with a boot, so that every report shows it."""
    why = unmet(variant, runs)
    pcid = pcid_warning(study, runs) if variant is study.variants[0] else None
    return [text for text in (why and f"{variant.name} {why}", pcid) if text]


def unmet(variant: Variant, runs: Sequence[Run]) -> str | None:
    """Explain a variant whose feature the kernel did not turn on, as on a CPU without it."""
    if not variant.expect:
        return None
    for run in runs:
        states = {"delivery": run.get("environment", {}).get("delivery")}
        states |= host(run).get("vulnerabilities") or {}
        if not any(fnmatchcase(f"{name}: {states[name]}", variant.expect) for name in states):
            return f"is {NOT_IN_EFFECT} on this CPU: the kernel does not report '{variant.expect}'"
    return None


def pcid_warning(study: Study, runs: Sequence[Run]) -> str | None:
    """Explain a study about PCID that ran on a CPU without it."""
    asked = any("pcid" in f"{v.boot.append} {v.boot.cpu_model}" for v in study.variants)
    if not asked or not runs or any(host(run).get("pcid") is not False for run in runs):
        return None
    emulated = host(runs[0]).get("emulator", "none") != "none"
    cpu = "QEMU's emulation" if emulated else "This CPU"
    return (
        f"{cpu} has no PCID, so every variant ran without it. "
        "To see what it saves, use KVM or a lab box with a CPU that has it"
        + ("; Bochs counts its instructions." if emulated else ".")
    )
