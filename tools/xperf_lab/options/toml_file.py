# SPDX-License-Identifier: GPL-2.0
"""Checked access to a TOML file. Every complaint names the line."""

import re
import tomllib
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from os.path import exists, expanduser, isdir
from pathlib import Path
from typing import Any

from xperf_lab import ui
from xperf_lab.errors import UsageError
from xperf_lab.files import read_text
from xperf_lab.results.text import printable

SIZE_LIMIT = 256 << 10

_MARK = "-at-line-"

# tomllib's time and memory grow with the square of a key's parts. Ours have three at most.
_MOST_DOTS = 100
_PART = r"""[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+"""
_DEEP_KEY = re.compile(rf"(?:^|[\[{{,])(?:{_PART}\.){{{_MOST_DOTS + 1}}}", re.MULTILINE)


class _Decimal(float):
    """A number with a point, and its text."""

    def __init__(self, text: str) -> None:
        self.text = text


@dataclass(frozen=True)
class Section:
    """One table of a file, and the keys and indices that lead to it."""

    origin: Path
    source: str
    trail: tuple[str | int, ...]
    data: dict[str, Any]

    def __contains__(self, key: str) -> bool:
        return key in self.data

    def error(self, key: str | None, message: str) -> UsageError:
        """Return an error at a key's line, or at the table's first key."""
        line = self._line(key or next(iter(self.data), ""))
        return UsageError(printable(f"{self.origin}{f':{line}' if line else ''}: {message}"))

    def allow(self, keys: Collection[str], title: str) -> None:
        """Refuse any other key."""
        for key in self.data:
            if key not in keys:
                hint = ui.suggestion(key.lower(), keys) or f"; it takes {', '.join(keys)}"
                raise self.error(key, f"{title} has no key {key!r:.60}{hint}")

    def text(self, key: str, choices: Collection[str] = ()) -> str | None:
        """Return a string, which must be one of choices if there are any."""
        value: str | None = self._get(key, (str,), "text in quotes")
        if value is not None and "\0" in value:
            raise self.error(key, f"{key} holds a NUL character")
        if value is not None and choices and value not in choices:
            hint = ui.suggestion(value, choices)
            raise self.error(key, f"{key} is {' or '.join(choices)}, not {value!r:.60}{hint}")
        return value

    def written(self, key: str) -> str | None:
        """Return a string, or a number as it was written: as a version, 6.10 is not 6.1."""
        value = self.data.get(key)
        if type(value) in (int, _Decimal):
            return value.text if isinstance(value, _Decimal) else str(value)
        return self.text(key)

    def texts(self, key: str) -> tuple[str, ...]:
        """Return a list of strings. One string counts as a list of one."""
        value = self._get(key, (list, str), "a list of texts")
        values = [value] if isinstance(value, str) else value or []
        if not all(isinstance(item, str) and "\0" not in item for item in values):
            raise self.error(key, f"{key} must be a list of texts, not {value!r:.60}")
        return tuple(filter(None, values))

    def flag(self, key: str) -> bool | None:
        """Return a boolean."""
        value: bool | None = self._get(key, (bool,), "true or false")
        return value

    def count(self, key: str, most: int, least: int = 1) -> int | None:
        """Return a whole number within bounds."""
        value: int | None = self._get(key, (int,), "a whole number")
        if value is not None and not least <= value <= most:
            raise self.error(key, f"{key} must be from {least} to {most}, not {value}")
        return value

    def seconds(self, key: str) -> float | None:
        """Return a time of up to a day."""
        value: float | None = self._get(key, (int, _Decimal), "a number of seconds")
        if value is not None and not 0 < value <= 86400:
            raise self.error(key, f"{key} must be above 0 and at most 86400 seconds, not {value}")
        return value

    def find(self, key: str, name: str, *also: Path) -> Path:
        """Find the file that a key names: beside this one, or else in one of the other folders."""
        places = [folder / expanduser(name) for folder in (self.origin.resolve().parent, *also)]
        for place in places:
            if exists(place):
                return place
        near = (one.name for path in places if isdir(path.parent) for one in path.parent.iterdir())
        raise self.error(key, f"{key}: there is no {name}{ui.suggestion(Path(name).name, near)}")

    def table(self, key: str) -> "Section":
        """Return a [table], or an empty one."""
        data = self._get(key, (dict,), f"one table, as in [{key}]") or {}
        return Section(self.origin, self.source, (*self.trail, key), data)

    def tables(self, key: str, most: int) -> Iterator["Section"]:
        """Yield each of the [[tables]] of a name."""
        rows = self._get(key, (list,), f"written [[{key}]], with double brackets") or []
        if len(rows) > most:
            raise self.error(key, f"{len(rows)} of [[{key}]] are more than the limit of {most}")
        for index, data in enumerate(rows):
            if not isinstance(data, dict):
                raise self.error(key, f"{key} must be written [[{key}]], not as a list")
            yield Section(self.origin, self.source, (*self.trail, key, index), data)

    def _get(self, key: str, types: tuple[type, ...], wanted: str) -> Any:
        value = self.data.get(key)
        if value is not None and type(value) not in types:
            found = "" if isinstance(value, dict | list) else f", not {value!r:.60}"
            raise self.error(key, f"{key} must be {wanted}{found}")
        return value

    def _line(self, key: str) -> int | None:
        # tomllib keeps no positions. So write each line's number into this key wherever it
        # stands, parse that, and see which of them has landed in this table.
        word = re.compile(rf"(?<![\w-]){re.escape(key)}(?=[\"']?\s*[=.\]])")
        lines = enumerate(self.source.split("\n"), 1)
        try:
            data: Any = tomllib.loads(
                "\n".join(word.sub(rf"\g<0>{_MARK}{number}", line) for number, line in lines)
            )
            for step in self.trail:
                data = data[step]
            marked = (
                name.removeprefix(key + _MARK) for name in data if name.startswith(key + _MARK)
            )
            return min(map(int, marked))
        except (ValueError, LookupError):
            return None


def read(path: Path) -> Section:
    """Return the top table of a file."""
    source = read_text(path, SIZE_LIMIT)
    if deep := _DEEP_KEY.search(source):
        number = source.count("\n", 0, deep.start()) + 1
        raise UsageError(f"{path}:{number}: not a study: this key has over {_MOST_DOTS} dots")
    try:
        return Section(path, source, (), tomllib.loads(source, parse_float=_Decimal))
    except RecursionError:
        raise UsageError(f"{path}: not a study: it is nested too deeply") from None
    except ValueError as error:
        where = re.search(r"at line (\d+)", str(error))
        line = source.split("\n")[int(where[1]) - 1].strip() if where else ""
        shown = f"\n  {printable(line[:200])}" if line else ""
        raise UsageError(f"{path}: not valid TOML: {error}{shown}") from None
