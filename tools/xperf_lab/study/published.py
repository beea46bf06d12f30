# SPDX-License-Identifier: GPL-2.0
"""Reads a study's [published] table."""

import re
from collections.abc import Collection, Sequence

from xperf_lab import ui
from xperf_lab.options.toml_file import Section
from xperf_lab.results.published import NO_CHANGE, Published, PublishedRow

MOST_ROWS = 200

_FIGURE = re.compile(r"[-+]?[0-9]{1,9}(\.[0-9]+)?%?")


def read(section: Section, known: Collection[str]) -> Published:
    """Check the table against the names of the study's variants."""
    section.allow(("source", "variants", "why", "row"), "[published]")
    source, variants = section.text("source"), section.texts("variants")
    if not source:
        raise section.error(None, "[published] has no source")
    for name in variants:
        if name not in known:
            hint = ui.suggestion(name, known)
            raise section.error("variants", f"the study has no variant {name!r:.60}{hint}")
        if variants.count(name) > 1:
            raise section.error("variants", f"the name {name} is used twice")
    rows = tuple(_row(row, variants) for row in section.tables("row", MOST_ROWS))
    return Published(source, rows, section.text("why") or "")


def _row(section: Section, variants: Sequence[str]) -> PublishedRow:
    section.allow(("name", "percent", "why"), "[[published.row]]")
    name, words = section.text("name"), (section.text("percent") or "").split()
    if not name:
        raise section.error(None, "this [[published.row]] has no name")
    if len(words) != len(variants):
        raise section.error("percent", f"{len(words)} figures for {len(variants)} variants")
    for word in words:
        if word != NO_CHANGE and not _FIGURE.fullmatch(word):
            raise section.error("percent", f"{word!r:.40} is no figure such as 12.5 or {NO_CHANGE}")
    figures = (None if word == NO_CHANGE else float(word.rstrip("%")) for word in words)
    return PublishedRow(name, dict(zip(variants, figures, strict=True)), section.text("why") or "")
