# SPDX-License-Identifier: GPL-2.0
"""Holds the plugin's counts against the stamps'.

The stamps read QEMU's instruction counter from within the guest.  The plugin adds up what it
sees executed, from outside.  Both have the same crossings, so their sums must be equal.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from xperf_lab.count.output import RawPath
from xperf_lab.errors import FailedError
from xperf_lab.results.types import Probe
from xperf_lab.trace.assemble import Cut
from xperf_lab.trace.model import Trace
from xperf_lab.trace.probe import Site
from xperf_lab.trace.spans import ASLEEP

# xperf writes a mean with four decimals.
_ROUNDING = 1e-4
_NEARLY_ALL = 0.9
# Neither is made of instructions between two stamps.
NOT_COUNTED = ("refill", ASLEEP)


def traced_name(span: str) -> str:
    """Return what a trace calls one of a result's spans."""
    return span.replace("trampoline", "pagetable")


def _raw_sums(paths: Iterable[tuple[RawPath, Cut]]) -> Counter[str]:
    """Return all instructions that the guest's counter saw, by span, over all crossings."""
    sums: Counter[str] = Counter()
    for raw, cut in paths:
        names = _with_the_ends(cut)
        for name, length in Counter(names).items():
            sums[name] += length * raw.count
        for place, gap in raw.gaps.items():
            sums[names[place - 1] if place else "u2k"] += gap
    del sums[ASLEEP]
    sums["total"] = sums.total()
    for name, count in list(sums.items()):
        if "." in name:
            sums[name.partition(".")[0]] += count
    return sums


def _with_the_ends(cut: Cut) -> list[str]:
    """An interrupt before the one that was stamped lies in u2k, and one after it in k2u."""
    first = next(place for place, name in enumerate(cut.spans) if name)
    return ["u2k"] * first + [name or "k2u" for name in cut.spans[first:]]


def disagreement(about: str, differences: Iterable[str]) -> FailedError:
    """Return the error for it."""
    return FailedError(
        f"the stamps and QEMU's plugin disagree about {about}, so neither can be trusted: "
        + "; ".join(differences)
    )


def hold(name: str, probe: Probe, site: Site, paths: Sequence[tuple[RawPath, Cut]]) -> None:
    """Raise an error unless the two agree on each span."""
    if differences := list(_differences(probe, site, paths)):
        raise disagreement(name, differences)


def hold_points(name: str, probe: Probe, trace: Trace) -> None:
    """The same for each point.  xperf gives a median, so one path must be nearly all."""
    if trace.count < _NEARLY_ALL * trace.crossings or ASLEEP in probe["spans"]:
        return
    counted = {point: distance.raw for point, distance in trace.point_distances().items()}
    for point, found in probe.get("points", {}).items():
        stamped = found.get("estimate")
        if stamped != counted.get(point):
            difference = f"{point} lies at {stamped} by the stamps, and at {counted.get(point)}"
            raise disagreement(name, [f"{difference} by the plugin"])


def _differences(probe: Probe, site: Site, paths: Sequence[tuple[RawPath, Cut]]) -> Iterator[str]:
    samples, sums = sum(raw.count for raw, _ in paths), _raw_sums(paths)
    if samples != probe["samples"]:
        yield f"xperf kept {probe['samples']:g} samples, and the plugin {samples}"
        return
    # The loop's u2k starts at its latest read of the counter, and the plugin's at its first.
    left_out = (*NOT_COUNTED, "u2k", "total") if site.interrupt else NOT_COUNTED
    # While a probe sleeps, the counter may run on without instructions.  Stamps leave that out.
    may_idle = any(raw.switched and not cut.stamped for raw, cut in paths)
    for name, span in probe["spans"].items():
        stamped, counted = span.get("mean"), sums[traced_name(name)] / samples
        if name in left_out or stamped is None or (may_idle and stamped > counted):
            continue
        if abs(stamped - counted) > _ROUNDING:
            yield f"{name} averages {stamped:.4f} by the stamps, and {counted:.4f} by the plugin"
