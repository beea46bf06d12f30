# SPDX-License-Identifier: GPL-2.0
"""The tables and paragraphs that an answer is made of, and how they look as plain text."""

import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from xperf_lab.results.text import printable, table

WIDTH = 100
# A longer label would squeeze the figures, so it gets a line of its own.
_LONGEST_LABEL = 18
_NARROWEST_WORDS = 24


@dataclass(frozen=True)
class Table:
    """Each row has a label, then figures, and with has_words a last cell of words."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    has_words: bool = True


# A string is a paragraph.
Block = Table | str


def as_text(blocks: Iterable[Block], width: int = WIDTH) -> str:
    """Lay blocks out in lines of at most this width, as far as the figures allow."""
    parts = [
        _table(block, width) if isinstance(block, Table) else _wrap(block, width)
        for block in blocks
    ]
    return "\n\n".join(map("\n".join, parts)) + "\n"


def _wrap(text: str, width: int, indent: str = "") -> list[str]:
    return textwrap.wrap(printable(text), width, subsequent_indent=indent, break_on_hyphens=False)


def _table(block: Table, width: int) -> list[str]:
    rows = [block.header, *block.rows]
    end = len(block.header) - 1 if block.has_words else len(block.header)
    labels = [row[0] if len(row[0]) <= _LONGEST_LABEL else "" for row in rows]
    starts = table([[label, *row[1:end]] for label, row in zip(labels, rows, strict=True)])
    margin = max(map(len, starts)) + 2
    lines = []
    for row, label, start in zip(rows, labels, starts, strict=True):
        if row[0] != label:
            lines += _wrap(row[0], width)
        words = row[-1] if block.has_words else ""
        first, *rest = _wrap(words, max(width - margin, _NARROWEST_WORDS), "  ") or [""]
        lines += [(start.ljust(margin) + first).rstrip(), *(" " * margin + line for line in rest)]
    return lines
