# SPDX-License-Identifier: GPL-2.0
"""One file being imported: its lines, which of them were understood, and the figures."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any, NoReturn, cast

from xperf_lab.errors import UsageError
from xperf_lab.importers import labels, units
from xperf_lab.importers.numbers import parse_number
from xperf_lab.importers.setups import Found
from xperf_lab.results.text import listing, plural, printable
from xperf_lab.results.types import Metric, Run

# No tool writes a figure on a longer line, and patterns stay quick on shorter ones.
_LONGEST_LINE = 400
MOST_LINES = 200_000

_MAIL_QUOTE = re.compile(r"^ *(> ?)+")
# In a table a name such as ">4k" may begin a row, so there a quote needs its space.
_SPACED_QUOTE = re.compile(r"^ *(>+( |$))+")
# What a CI job, a serial console or the kernel puts in front of each line.
_TIME_STAMP = re.compile(
    r"^(\[? ?(\d{4}-\d\d-\d\d[T ])?\d\d:\d\d:\d\d([.,]\d+)?(Z|[+-]\d\d:?\d\d)?\]?"
    r"|\[ *\d+\.\d+\])( |$)"
)
# A terminal's control, title and character-set sequences, and marks of no width.
_INVISIBLE = re.compile(
    r"\x1b(\[[0-9;?]*[A-Za-z]|\][^\x07\x1b\n]*(\x07|\x1b\\)|[()][0-9A-Z]|[=>])|[\x0f\u200b\ufeff]"
)
# Normalising would make a plain digit of these, and 120² would be 1202.
_RAISED = re.compile("(?<=[0-9])(?=[\u00b2\u00b3\u00b9\u00bc-\u00be\u2070-\u2089\u2460-\u249b])")


@dataclass(frozen=True)
class Options:
    """What the user said of things that a file cannot say for itself."""

    better: str | None = None
    decimal: str | None = None
    passes: bool = False


@dataclass(frozen=True)
class _Figure:
    line: int | None
    name: str
    metric: Metric
    tool: str
    host: dict[str, Any]
    system: str
    repeat: int | None  # None counts the times that the name has come


class Source:
    """Readers take lines from here, and put figures back."""

    def __init__(self, text: str, origin: str, options: Options) -> None:
        if text.count("\n") > MOST_LINES:
            raise UsageError(f"{origin} is longer than the limit of {MOST_LINES} lines")
        plain = unicodedata.normalize("NFKC", _RAISED.sub("^", _INVISIBLE.sub("", text)))
        lines = plain.split("\n")
        self.text = "\n".join(_TIME_STAMP.sub("", _SPACED_QUOTE.sub("", line)) for line in lines)
        self.origin = origin
        self.options = options
        self.skipped: list[str] = []
        self._unread = {
            number: _TIME_STAMP.sub("", _MAIL_QUOTE.sub("", line)).rstrip()
            for number, line in enumerate(lines, 1)
        }
        self._passed_over: dict[int, str] = {}  # no figures, but perhaps labels
        self._figures: list[_Figure] = []
        self._units: dict[tuple[str, str], str] = {}
        self.begin("")

    def begin(self, tool: str) -> None:
        """Hand the file to the next reader."""
        self._tool = tool
        self.host: dict[str, Any] = {}

    def lines(self, indented: bool = False) -> Iterator[tuple[int, str]]:
        """Yield the lines that no reader has taken, with their numbers."""
        for number, line in list(self._unread.items()):
            if len(line) <= _LONGEST_LINE:
                yield number, line.expandtabs() if indented else " ".join(line.split())

    def take(self, *numbers: int) -> None:
        """Mark lines as understood."""
        for number in numbers:
            self._unread.pop(number, None)

    def pass_over(self, number: int) -> None:
        """Mark a line as holding no figure.  It may still label the figures below it."""
        if number in self._unread:
            self._passed_over[number] = self._unread.pop(number)

    def take_matching(self, pattern: re.Pattern[str]) -> None:
        """Mark as understood the lines that a tool prints around its figures."""
        self.take(*(number for number, line in self.lines() if pattern.match(line)))

    def skip(self, line: int | None, why: str) -> None:
        """Leave a figure out, and tell the user."""
        self.pass_over(line or 0)
        self.skipped.append(printable(f"{self._at(line)}: {why}"))

    def refuse(self, line: int | None, why: str) -> NoReturn:
        """Give up on the file."""
        raise UsageError(printable(f"{self._at(line)}: {why}"))

    def number(self, line: int | None, text: str, decimal: str | None = None) -> float:
        """Read a number, or give up on the file."""
        value = parse_number(text, decimal)
        if value is None:
            self.refuse(line, f"{text!r:.40} is not a number")
        return value

    def add(
        self,
        line: int | None,
        name: str,
        value: float,
        unit: str,
        better: str | None = None,
        *,
        system: str = "",
        repeat: int | None = None,
        **extra: Any,
    ) -> None:
        """Record a figure. A name that comes again for one system starts a further run."""
        self.take(line or 0)
        unit = units.canonical(unit)
        better = better or units.direction(unit) or self.options.better
        if better is None:
            self.refuse(
                line,
                f"cannot tell whether more {unit or 'of it'} is better for {name}. "
                'Pass --better higher or --better lower, or add a column "better"',
            )
        first = self._units.setdefault((system, name), unit)
        factor = units.factor(unit, first)
        if factor is None:
            self.refuse(line, f"{name} is in {unit} here, but in {first} above")
        value = value if factor == 1 else float(f"{value * factor:.12g}")
        metric = cast(Metric, {"value": value, "unit": first, "better": better} | extra)
        figure = _Figure(line, name, metric, self._tool, dict(self.host), system, repeat)
        self._figures.append(figure)

    def found(self) -> list[Found]:
        """Return the runs: for each system and label, the first of each figure, and so on."""
        runs: dict[tuple[str, str, int], list[_Figure]] = defaultdict(list)
        seen: Counter[tuple[str, str, str]] = Counter()
        for figure, label in zip(self._figures, self._labels(), strict=True):
            count = seen[figure.system, label, figure.name]
            seen[figure.system, label, figure.name] += 1
            repeat = count if figure.repeat is None else figure.repeat
            runs[figure.system, label, repeat].append(figure)
        return [Found(self._run(run), system, label) for (system, label, _), run in runs.items()]

    def _labels(self) -> list[str]:
        """Return each figure's label, if labels part the repeats of any, or the file has one."""
        lines = self._unread | self._passed_over
        short = {number: text for number, text in lines.items() if len(text) <= _LONGEST_LINE}
        found = labels.of_figures(short, [(one.line or 0, one.name) for one in self._figures])
        names = [(one.system, one.name) for one in self._figures]
        if len(set(zip(names, found, strict=True))) > len(set(names)):
            return found
        if len(set(found)) == 1 and labels.names_a_setup(found[0]):
            return found
        return [""] * len(found)

    def _run(self, figures: list[_Figure]) -> Run:
        tools = dict.fromkeys(figure.tool for figure in figures)
        host: dict[str, Any] = {}
        for figure in figures:
            host = figure.host | host
        return {
            "source": {"tool": ", ".join(tools), "file": PurePath(self.origin).name},
            "host": host,
            "metrics": {figure.name: figure.metric for figure in figures},
        }

    def warnings(self) -> list[str]:
        """Name what was skipped, and the lines with figures that no reader understood."""
        found = self.skipped[:20]
        if len(self.skipped) > len(found):
            found.append(f"{self.origin}: skipped {len(self.skipped) - len(found)} more figures")
        if unread := [n for n, line in self._unread.items() if re.search(r"\d", line)]:
            found.append(
                f"{self.origin}: did not import {plural(len(unread), 'line')} with numbers: "
                f"{listing(list(map(str, unread)))}; "
                f"the first is {self._unread[unread[0]].strip()[:70]!r}"
            )
        return found

    def _at(self, line: int | None) -> str:
        return self.origin if line is None else f"{self.origin}, line {line}"
