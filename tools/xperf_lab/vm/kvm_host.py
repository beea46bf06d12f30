# SPDX-License-Identifier: GPL-2.0
"""The host of a KVM guest: which of its CPUs the guest gets, and what state they are in.

A guest cannot see that it has moved to another kind of core, nor how the host sets the clock.
"""

import json
import os
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from xperf_lab import cmdline, process
from xperf_lab.errors import FailedError
from xperf_lab.job import programs
from xperf_lab.kernel import ARCHES
from xperf_lab.results.types import Facts, Run

DEVICES = Path("/sys/devices")
# Of what `xperf info` warns of, these affect a guest too.
_HOST_CHECKS = ("governor", "boost", "smt")
_THREAD_SECONDS = 30


def _read(path: Path) -> str:
    return path.read_text().strip() if path.exists() else ""


def by_preference(allowed: set[int], devices: Path = DEVICES) -> list[int]:
    """Return the CPUs of the fastest kind: one thread of each core, and then their siblings."""

    def fact(cpu: int, name: str) -> str:
        return _read(devices / f"system/cpu/cpu{cpu}/{name}")

    efficient = cmdline.parse_cpus(_read(devices / "cpu_atom/cpus"))

    def kind(cpu: int) -> tuple[bool, str]:
        return cpu in efficient, fact(cpu, "regs/identification/midr_el1")

    def speed(cpu: int) -> tuple[bool, int, int, int]:
        capacity, hertz = fact(cpu, "cpu_capacity"), fact(cpu, "cpufreq/cpuinfo_max_freq")
        return cpu not in efficient, int(capacity or 0), int(hertz or 0), cpu

    def has_later_sibling(cpu: int) -> bool:
        siblings = cmdline.parse_cpus(fact(cpu, "topology/thread_siblings_list")) & allowed
        return cpu < max(siblings, default=cpu)

    ranked = sorted(allowed, key=speed, reverse=True)
    return sorted((cpu for cpu in ranked if kind(cpu) == kind(ranked[0])), key=has_later_sibling)


@contextmanager
def reserved(count: int, purpose: str = "vcpu") -> Iterator[list[int]]:
    """Yield a host CPU for each of the guest's.  The last, on which xperf measures, is the best.

    Guests that run at the same time get different ones, as long as there are enough.
    """
    candidates = by_preference(os.sched_getaffinity(0))
    free: list[int] = []
    with ExitStack() as locks:
        for cpu in candidates:
            if len(free) < count:
                with suppress(OSError):
                    locks.enter_context(process.claim(f"{purpose}-{cpu}"))
                    free.append(cpu)
        best, *others = free or candidates
        others = others or [best]
        yield [*(others[index % len(others)] for index in range(count - 1)), best]


@contextmanager
def confined(cpus: Sequence[int]) -> Iterator[None]:
    """Keep a program that the block starts on these CPUs, if there are any.

    On a host with two kinds of core, an arm64 QEMU cannot even start unless it keeps to one.
    """
    before = os.sched_getaffinity(0)
    os.sched_setaffinity(0, cpus or before)
    try:
        yield
    finally:
        os.sched_setaffinity(0, before)


def pin_threads(qemu: "subprocess.Popen[bytes]", cpus: Sequence[int]) -> None:
    """Give each vCPU of a starting QEMU its own CPU.  QEMU names their threads."""
    wanted = {f"CPU {index}/KVM": cpu for index, cpu in enumerate(cpus)}
    deadline = time.monotonic() + _THREAD_SECONDS
    while wanted and qemu.poll() is None:
        if time.monotonic() > deadline:
            raise FailedError(f"cannot pin the guest's CPUs: QEMU has no thread {min(wanted)!r}")
        time.sleep(0.01)
        # A thread, or QEMU itself, may end at any time.
        with suppress(FileNotFoundError, ProcessLookupError):
            for thread in Path(f"/proc/{qemu.pid}/task").iterdir():
                if (name := _read(thread / "comm")) in wanted:
                    os.sched_setaffinity(int(thread.name), {wanted.pop(name)})


def labels_of(arch: str, cpus: Sequence[int]) -> Run:
    """Return what a result says about the host."""
    info: process.Command = [programs.xperf_binary(arch), "info", "--json", "--cpu", str(cpus[-1])]
    (found,) = json.loads(process.output(info))["cpus"]
    qemu = process.output([ARCHES[arch].qemu, "--version"]).partition("\n")[0]
    state: Facts = {"cpus": list(cpus), "qemu": qemu}
    state |= {key: found["host"][key] for key in ("kernel", "vulnerabilities")}
    for key in ("core_type", "governor", "boost", "smt_siblings"):
        state[key] = found["environment"][key]
    warnings = [
        f"the host's {finding['check']}: {finding['text']}"
        for finding in found["findings"]
        if finding["check"] in _HOST_CHECKS and finding["level"] == "warning"
    ]
    if cpus.count(cpus[-1]) > 1:
        warnings.append(f"the host had too few CPUs, so the guest's shared its CPU {cpus[-1]}")
    return {"kvm_host": state, "warnings": warnings}
