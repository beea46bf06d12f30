# SPDX-License-Identifier: GPL-2.0
"""Numbers and tables as plain text, the same in every command."""

import math
import re
import textwrap
from collections.abc import Container, Sequence

MISSING = "-"

_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(value: object) -> str:
    """Return text from a file as one line that cannot steer a terminal."""
    return _UNPRINTABLE.sub(" ", str(value))


def number(value: float | None, *, sign: bool = False) -> str:
    """Show a whole number in full and others to four digits. A missing one is never 0."""
    if value is None:
        return MISSING
    if value == 0:
        return "0"
    plus = "+" if sign else ""
    if not 1e-6 <= abs(value) < 1e15:
        return f"{value:{plus}.3e}"
    places = 0 if value == round(value) else max(1, 3 - math.floor(math.log10(abs(value))))
    return f"{value:{plus}.{places}f}"


def average(value: float, *, sign: bool = False) -> str:
    """Show a mean of counts: to a hundredth if it is small, and never with zeros at its end."""
    places = 2 if abs(value) < 100 else 1
    if round(value, places) == 0:
        return number(value, sign=sign)
    return f"{value:{'+' if sign else ''}.{places}f}".rstrip("0").removesuffix(".")


def large(value: float) -> str:
    """Show a sum to three digits, in words where it has seven or more."""
    for word, size in (("billion", 1e9), ("million", 1e6)):
        if abs(value) >= size:
            return f"{float(f'{value / size:.3g}'):g} {word}"
    return f"{value:,.0f}"


def percent(value: float | None) -> str:
    """Show a change in percent. One that is not zero never reads as zero."""
    if value is None:
        return MISSING
    if value == 0:
        return "0%"
    return f"{value:+.2f}%" if abs(value) >= 0.005 else f"{value:+.1g}%"


def plural(count: int, noun: str) -> str:
    """Return "1 run" or "2 runs"."""
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"


def table(rows: Sequence[Sequence[str]], left: Container[int] = (0,)) -> list[str]:
    """Align rows of equal length in columns: to the right, except those in left."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return [
        "  ".join(
            cell.ljust(width) if index in left else cell.rjust(width)
            for index, (cell, width) in enumerate(zip(row, widths, strict=True))
        ).rstrip()
        for row in cells
    ]


def wrap(note: str, width: int = 100, indent: str = "  ") -> list[str]:
    """Break a note into lines for a terminal."""
    return textwrap.wrap(printable(note), width, subsequent_indent=indent, break_on_hyphens=False)


def listing(names: Sequence[str], most: int = 8) -> str:
    """Join names with commas, and count those that would make the line too long."""
    shown = ", ".join(map(printable, names[:most])) or "nothing"
    return shown if len(names) <= most else f"{shown} and {len(names) - most} more"
