# SPDX-License-Identifier: GPL-2.0
"""The lines, such as "Before:" and "After:", with which people say what figures are of."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence

# A line that begins with one of these words names a setup wherever it stands.
_SETUP = re.compile(r"(?i)\W*(before|after|old|new|with|without|baseline|(un)?patched)\b.*")
# These may also be mere headings: a lead-in, a banner, a comment, an option, a command.
_HEADING = re.compile(r".*\w.*:|[=*#\[-]+ ?\w.*|[\w.-]+=\S+|\S*\$ \S.*")
# What tells repeats apart says nothing of their setup.
_COUNTER = re.compile(
    r"(?i)\b(run|try|round|iteration|pass|attempt|repeat|trial|boot|sample)"
    r"\W{0,3}\d+( ?(/|of) ?\d+)?"
    r"|\b(\d+(st|nd|rd|th)|first|second|third|fourth|fifth|next|last|another) (run|try|time|boot)\b"
    r"|\bagain\b|\d{4}-\d\d-\d\d|\d\d:\d\d:\d\d|^\W*\d+\W*$"
)
_DECORATION = " =*#[]-:"


def of_figures(lines: Mapping[int, str], figures: Sequence[tuple[int, str]]) -> list[str]:
    """Return the label that each figure stands under, or "".

    lines holds what no reader understood, by number.  A figure is its line and its name.
    """
    above = _labels_above(lines, [line for line, _ in figures])
    repeats = Counter(name for _, name in figures)
    times_seen = Counter(text for texts in above.values() for text in texts)
    in_force, result = "", [""] * len(figures)
    for index in sorted(range(len(figures)), key=lambda index: figures[index][0]):
        line, name = figures[index]
        # A heading that comes with every repeat of the figure below it only names a section.
        telling = [
            text
            for text in above.pop(line, ())
            if names_a_setup(text) or times_seen[text] != repeats[name]
        ]
        in_force = ", ".join(telling) or in_force
        result[index] = in_force
    return result


def names_a_setup(label: str) -> bool:
    """Whether a label says what was measured even when it is the only one."""
    return bool(_SETUP.fullmatch(label))


def _labels_above(lines: Mapping[int, str], figures: list[int]) -> dict[int, list[str]]:
    """Return for each line of figures the labels between it and the one before."""
    above: dict[int, list[str]] = {line: [] for line in figures}
    pending: list[str] = []
    for number in sorted({*lines, *above}):
        if number in above:
            above[number], pending = pending, []
        elif text := _label(lines[number]):
            pending.append(text)
    return above


def _label(line: str) -> str:
    line = " ".join(line.split()).rstrip(",;|")  # A spreadsheet pads a row with empty cells.
    if not (_SETUP.fullmatch(line) or _HEADING.fullmatch(line)):
        return ""
    return " ".join(_COUNTER.sub("", line).split()).strip(_DECORATION + ",()")
