# SPDX-License-Identifier: GPL-2.0
"""One file being imported: its lines, which of them were understood, and the figures."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any, NoReturn

from xperf_lab.errors import UsageError
from xperf_lab.importers import units
from xperf_lab.importers.numbers import parse_number
from xperf_lab.results import Run
from xperf_lab.results.text import listing, plural, printable

# No tool writes a figure on a longer line, and patterns stay quick on shorter ones.
_LONGEST_LINE = 400
MOST_LINES = 200_000

_MAIL_QUOTE = re.compile(r"^ *(> ?)+")
# A terminal's colour codes, and the marks of no width that pasting leaves behind.
_INVISIBLE = re.compile("\x1b\\[[0-9;?]*[A-Za-z]|[\u200b\ufeff]")


@dataclass(frozen=True)
class Options:
    """What the user said of things that a file cannot say for itself."""

    better: str | None = None
    decimal: str | None = None
    passes: bool = False


class Source:
    """Readers take lines from here, and put figures back."""

    def __init__(self, text: str, origin: str, options: Options) -> None:
        if text.count("\n") > MOST_LINES:
            raise UsageError(f"{origin} is longer than the limit of {MOST_LINES} lines")
        self.text = unicodedata.normalize("NFKC", _INVISIBLE.sub("", text))
        self.origin = origin
        self.options = options
        self.skipped: list[str] = []
        self._unread = {
            number: _MAIL_QUOTE.sub("", line).rstrip()
            for number, line in enumerate(self.text.split("\n"), 1)
        }
        self._runs: dict[tuple[str, int], Run] = {}
        self._seen: Counter[tuple[str, str]] = Counter()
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

    def take_matching(self, pattern: re.Pattern[str]) -> None:
        """Mark as understood the lines that a tool prints around its figures."""
        self.take(*(number for number, line in self.lines() if pattern.match(line)))

    def skip(self, line: int | None, why: str) -> None:
        """Leave a figure out, and tell the user."""
        self.take(line or 0)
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
        better = better or units.direction(unit)
        if better is None:
            self.refuse(
                line,
                f"cannot tell whether more {unit or 'of it'} is better for {name}. "
                'Pass --better higher or --better lower, or add a column "better"',
            )
        if repeat is None:
            repeat = self._seen[system, name]
        self._seen[system, name] += 1
        source = {"tool": self._tool, "file": PurePath(self.origin).name}
        run = self._runs.setdefault((system, repeat), {"source": source, "host": {}, "metrics": {}})
        if self._tool not in run["source"]["tool"].split(", "):
            run["source"]["tool"] += f", {self._tool}"
        run["host"] = self.host | run["host"]
        run["metrics"][name] = {"value": value, "unit": unit, "better": better, **extra}
        first = self._runs.get((system, 0), run)["metrics"].get(name, {"unit": unit})
        if first["unit"] != unit:
            self.refuse(line, f"{name} is in {unit} here, but in {first['unit']} above")

    def runs(self) -> list[Run]:
        """Return the runs found. Each system is a variant, if there are several."""
        several = len({system for system, _ in self._runs}) > 1
        return [
            {"variant": system, **run} if several and system else run
            for (system, _), run in self._runs.items()
        ]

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
