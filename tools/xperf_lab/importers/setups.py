# SPDX-License-Identifier: GPL-2.0
"""Runs are repeats only if their system, kernel and label agree.  Others become variants."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from xperf_lab.results import Run

UNLABELLED = "unlabelled"


@dataclass(frozen=True)
class Found:
    """A run, with the name that its tool gave the system, and the label that a person gave it."""

    run: Run
    system: str = ""
    label: str = ""

    @property
    def kernel(self) -> str:
        """The release that the tool reported, if it did."""
        return str(self.run["host"].get("kernel", ""))


def with_variants(found: Sequence[Found]) -> list[Run]:
    """Return the runs, with a variant name wherever that is needed to keep setups apart."""
    names = [""] * len(found)
    names = _refined(names, found, lambda one: one.system, _tools)
    names = _refined(names, found, lambda one: one.kernel, _tools)
    names = _refined(names, found, lambda one: one.label or UNLABELLED, _metrics)
    return [
        {"variant": name, **one.run} if name else one.run
        for name, one in zip(names, found, strict=True)
    ]


def _refined(
    names: list[str],
    found: Sequence[Found],
    trait: Callable[[Found], str],
    topics: Callable[[Found], list[str]],
) -> list[str]:
    """Add a trait to the names, if runs of one name and on one topic differ in it."""
    seen = defaultdict(set)
    for name, one in zip(names, found, strict=True):
        if trait(one):
            for topic in topics(one):
                seen[name, topic].add(trait(one))
    if all(len(traits) == 1 for traits in seen.values()):
        return names
    return [", ".join(filter(None, pair)) for pair in zip(names, map(trait, found), strict=True)]


def _tools(one: Found) -> list[str]:
    """Two tools may spell one system or kernel differently."""
    return str(one.run["source"]["tool"]).split(", ")


def _metrics(one: Found) -> list[str]:
    return list(one.run["metrics"])
