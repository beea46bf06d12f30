# SPDX-License-Identifier: GPL-2.0
"""The stamps that a user's own patch added, as tables and comparisons name them."""

from collections.abc import Iterable, Iterator

from xperf_lab.results.types import Run, UserPoint

# In a comparison, a point is a span whose name starts so.
PREFIX = "point:"


def remark(points: Iterable[UserPoint]) -> str:
    """Say how many samples of these runs missed a point or passed it again, if any did."""
    points = list(points)
    counts = {
        "missed": sum(point.get("missed", 0) for point in points),
        "repeated": sum(point.get("repeated", 0) for point in points),
    }
    samples = sum(point.get("once", 0) for point in points) + sum(counts.values())
    said = [f"{word} in {n} of {samples} samples" for word, n in counts.items() if n]
    statuses = dict.fromkeys(point["status"] for point in points if point["status"] != "once")
    return ", ".join(said or statuses)


def remarks(runs: Iterable[Run]) -> Iterator[str]:
    """Yield a clause for each point that some sample did not pass exactly once."""
    found: dict[str, list[UserPoint]] = {}
    for run in runs:
        for probe, measured in run.get("probes", {}).items():
            for name, point in measured.get("points", {}).items():
                found.setdefault(f"{probe}/{PREFIX}{name}", []).append(point)
    for name, points in found.items():
        if said := remark(points):
            yield f"{name} was {said}"
