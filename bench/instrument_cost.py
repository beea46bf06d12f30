# SPDX-License-Identifier: GPL-2.0
"""The instrument's own cost in instructions, against an unpatched kernel (docs/safety.md)."""

import sys

from xperf_lab.kernel import ARCHES, KernelSpec
from xperf_lab.results.types import Span
from xperf_lab.target import Job, Lab, Variant
from xperf_lab.verify.routes import NO_THUNKS
from xperf_lab.vm import BootSpec

ISOLATION = {"x86_64": f"pti=on {NO_THUNKS}", "arm64": "kpti=1"}
PROBES = ("syscall", "fault")
INNER = ("entry", "handler", "exit")


def measure(arch: str, *words: str, append: str = "", stamps: bool = True) -> list[dict[str, Span]]:
    """Return the spans of each probe."""
    boot = BootSpec(f"{ISOLATION[arch]} {append}", accel="exact")
    job = Job.from_arguments(["--probe", ",".join(PROBES), *words])
    target = Lab().target(Variant("", KernelSpec(arch=arch, stamps=stamps), boot), job)
    probes = target.boot(net=not (words or append)).result["runs"][0]["probes"]
    return [probes[name]["spans"] for name in PROBES]


def report(arch: str) -> None:
    """Print the table's rows for one architecture."""
    states = measure(arch, append="xperf=off"), measure(arch, "--no-split"), measure(arch)
    for probe, unpatched, *others in zip(PROBES, measure(arch, stamps=False), *states, strict=True):
        base, armed = unpatched["total"]["estimate"], others[-1]
        added = [spans["total"]["estimate"] - base for spans in others]
        added += [armed[span]["estimate"] - (armed[span]["net"] or 0) for span in INNER]
        added.append((armed["total"]["net"] or 0) - (unpatched["total"]["net"] or 0))
        print(f"| {arch} | {probe} | {base} | {' | '.join(f'{n:+}' for n in added)} |", flush=True)


if __name__ == "__main__":
    print(f"| | Probe | Unpatched | Dormant | Unarmed | Armed | {' | '.join(INNER)} | Net |")
    for name in sys.argv[1:] or ARCHES:
        report(name)
