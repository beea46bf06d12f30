# SPDX-License-Identifier: GPL-2.0
"""Where a plot's panels and labels go.  Matplotlib's own layout takes longer than all the rest.

Lengths are in inches.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from xperf_lab.results.text import printable

_LETTER = 0.072  # the width of a wide one
_DIGIT = 0.062
_TITLE, _AXIS, _GUTTER = 0.28, 0.47, 0.3


@dataclass(frozen=True)
class Paper:
    """A width to draw in, and what fits across it."""

    width: float
    panels_across: int
    keys_across: int
    legend_height: float
    longest_label: int

    def panels(
        self,
        titles: list[str],
        labels: list[str],
        pitch: float = 0.24,
        across: int = 2,
        legend: bool = False,
    ) -> tuple[Figure, list[Axes]]:
        """Make a grid of panels with a line for each label, which only the leftmost ones show."""
        across = min(across, len(titles), self.panels_across)
        labels = [shortened(label, self.longest_label) for label in labels]
        left = 0.2 + _LETTER * max(map(len, labels))
        width, height = (self.width - left) / across, pitch * len(labels) + 0.1
        top, step = self.legend_height if legend else 0, _TITLE + height + _AXIS
        whole = top + math.ceil(len(titles) / across) * step
        figure = Figure(figsize=(self.width, whole))
        panels = []
        for index, title in enumerate(titles):
            row, place = divmod(index, across)
            x, bottom = left + place * width, whole - top - (row + 1) * step + _AXIS
            panel = figure.add_axes(
                (x / self.width, bottom / whole, (width - _GUTTER) / self.width, height / whole)
            )
            panel.set_title(shortened(title, int(width / _LETTER)), y=1)
            panel.set_ylim(len(labels) - 0.45, -0.55)
            shown = labels if place == 0 else []
            panel.set_yticks(range(len(shown)), shown)
            panel.xaxis.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 5, 10]))
            panels.append(panel)
        return figure, panels


WIDE = Paper(width=9.0, panels_across=3, keys_across=7, legend_height=0.3, longest_label=44)
NARROW = Paper(width=4.0, panels_across=1, keys_across=3, legend_height=0.6, longest_label=22)


def shortened(text: str, most: int) -> str:
    """Return a name with its middle left out, if it is too long."""
    text = printable(text)
    return text if len(text) <= most else f"{text[: most // 2]}\u2026{text[1 - most // 2 :]}"


def label_bars(panel: Axes, labels: Mapping[int, tuple[float, str]], start: float = 0) -> None:
    """Write each line's text after the end of its bar, and make the axis long enough for it."""
    inches = panel.get_position().width * panel.figure.bbox.width / panel.figure.dpi
    length = 1 - start
    for y, (end, text) in labels.items():
        panel.annotate(text, (end, y), (3, 0), textcoords="offset points", va="center")
        room_for_bar = max(1 - _DIGIT * len(text) / inches, 0.3)
        length = max(length, (end - start) / room_for_bar)
    panel.set_xlim(start, start + length)
