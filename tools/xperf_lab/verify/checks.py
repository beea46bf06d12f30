# SPDX-License-Identifier: GPL-2.0
"""The checks, in the order in which they run."""

import functools
import tempfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from xperf_lab import count, vm
from xperf_lab.errors import FailedError, LabError, UnsupportedError, UsageError
from xperf_lab.job import Job
from xperf_lab.kernel import Kernel, KernelSpec, build
from xperf_lab.results.model import PARTS
from xperf_lab.trace.model import Trace
from xperf_lab.verify import bystander, nops, placement
from xperf_lab.verify.routes import FRED, ROUTES, on_route

_NULL_PROBES = ("syscall-null", "fault-null", "trap-null")
_PROBES = ("syscall", "fault", *_NULL_PROBES)


@dataclass(frozen=True)
class Verdict:
    """One check on one route.  It passed if it was not skipped and found no problem."""

    check: str
    route: str
    problems: list[str]
    skipped: str = ""


class _SkipError(Exception):
    """The kernel has nothing that this check could look at."""


def verify(spec: KernelSpec, kernel: Kernel, boot: vm.BootSpec) -> Iterator[Verdict]:
    """Check a spec's kernel against a copy with NOPs, and yield each verdict as it is reached."""
    # One that does not boot at all would run into the time limit once for each check.
    vm.run_guest(kernel, replace(boot, accel="exact"), [[vm.XPERF, "--version"]])
    padded = functools.cache(lambda: _with_nops(spec))
    names = list(ROUTES[spec.arch])
    if "CONFIG_X86_FRED" in kernel.describe()["options"]:
        names.append(FRED)
    for name in names:
        routed = on_route(spec.arch, name, replace(boot, accel="exact"))
        if name == FRED and (why := _without_fred(kernel, routed)):
            yield Verdict("all", name, [], why)
            continue
        route = _Route(kernel, routed, padded)
        checks = {"spans": route.spans, "edges": route.edges, "handler": route.handler}
        if "switch" in name:
            checks["switch"] = route.switch
        checks |= {"nops": route.nops, "canary": route.canary}
        yield from (_verdict(check, name, run) for check, run in checks.items())


def _without_fred(kernel: Kernel, boot: vm.BootSpec) -> str:
    """Say why this boot would not go through FRED.  Its checks would pass on the IDT too."""
    try:
        vm.check_boot(kernel.arch, boot)
    except (UnsupportedError, UsageError) as error:
        return str(error).splitlines()[0]
    (run,) = vm.measure(kernel, boot, ["--no-split", "--probe", "syscall"])["runs"]
    return "" if run["environment"].get("delivery") == FRED else "the kernel did not turn FRED on"


def _verdict(check: str, route: str, run: Callable[[], Iterable[str]]) -> Verdict:
    try:
        return Verdict(check, route, list(run()))
    except _SkipError as why:
        return Verdict(check, route, [], str(why))
    except LabError as error:
        return Verdict(check, route, [" ".join(map(str.strip, str(error).splitlines()[:2]))])


def _with_nops(spec: KernelSpec) -> Kernel:
    with tempfile.TemporaryDirectory(prefix="xperf-") as folder:
        (patch := Path(folder, "nops.patch")).write_bytes(nops.patch(spec))
        return build(replace(spec, patches=(*spec.patches, patch)))


class _Route:
    def __init__(self, kernel: Kernel, boot: vm.BootSpec, padded: Callable[[], Kernel]) -> None:
        self._kernel, self._boot, self._padded = kernel, boot, padded

    def _shortest(self, kernel: Kernel) -> dict[str, dict[str, float]]:
        """Not the median, which for a fault can lie on the edge between two paths."""
        (run,) = vm.measure(kernel, self._boot, ["--split", "--probe", ",".join(_PROBES)])["runs"]
        counts = {
            name: {
                span: least
                for span, figures in probe["spans"].items()
                if (least := figures["min"]) is not None
            }
            for name, probe in run["probes"].items()
        }
        if unsplit := [name for name in _PROBES if not counts.get(name, {}).keys() >= {*PARTS}]:
            raise FailedError(f"no split of {', '.join(unsplit)}")
        return counts

    @functools.cached_property
    def _counts(self) -> dict[str, dict[str, float]]:
        return self._shortest(self._kernel)

    @functools.cached_property
    def _traces(self) -> list[Trace]:
        return count.traces(self._kernel, self._boot, _NULL_PROBES, Job(detail=True))

    def spans(self) -> Iterator[str]:
        for probe, spans in self._counts.items():
            if (added := sum(spans[name] for name in PARTS)) != spans["total"]:
                yield f"{probe}: the spans add up to {added:g}, and the total is {spans['total']:g}"

    def edges(self) -> Iterator[str]:
        for trace in self._traces:
            yield from placement.edges(trace)

    def handler(self) -> Iterator[str]:
        for trace in self._traces:
            yield from placement.handler(trace)

    def switch(self) -> Iterator[str]:
        if not any(map(placement.switches, self._traces)):
            raise _SkipError("this kernel does not switch page tables")
        for trace in self._traces:
            yield from placement.finer_stamps(trace)

    def nops(self) -> Iterator[str]:
        before, after = self._counts, self._shortest(self._padded())
        for probe in ("syscall", "fault"):
            growth = {span: int(after[probe][span] - n) for span, n in before[probe].items()}
            growth = {span: more for span, more in growth.items() if more}
            if growth != (expected := nops.expected(self._kernel.arch, probe)):
                yield f"{probe}: planted {expected}, but the spans grew by {growth}"

    def canary(self) -> Iterator[str]:
        return bystander.watch(self._kernel, self._boot)
