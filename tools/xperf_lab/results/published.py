# SPDX-License-Identifier: GPL-2.0
"""Someone else's overheads for a study's variants.  The baseline's boots keep them."""

from collections.abc import Iterable
from dataclasses import dataclass

from xperf_lab.results.model import study_mark
from xperf_lab.results.shapes import read_as
from xperf_lab.results.types import Run

NO_CHANGE = "~0"


@dataclass(frozen=True)
class PublishedRow:
    """percent is by variant, and None for NO_CHANGE.  why: what makes counts rank otherwise."""

    name: str
    percent: dict[str, float | None]
    why: str = ""


@dataclass(frozen=True)
class Published:
    """A table, where it is from, and what makes counts rank otherwise in any row."""

    source: str
    rows: tuple[PublishedRow, ...]
    why: str = ""


def of(runs: Iterable[Run]) -> Published | None:
    """Return the table that a study left with these runs."""
    stored = study_mark(runs).get("published")
    return None if stored is None else read_as(Published, stored, "study.published.")
