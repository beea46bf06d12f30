# SPDX-License-Identifier: GPL-2.0
"""hyperfine's --export-json, of versions 1 and 2."""

import json
import re
from typing import Any

from xperf_lab.importers.source import Source
from xperf_lab.results.shapes import is_number

_START = re.compile(r'\{\s*"(results|schema_version|metadata)"\s*:')


def read(source: Source) -> None:
    """Make a run of each timing of each command, unless the command failed in it."""
    end, line = 0, 1
    while '"results"' in source.text and (start := _START.search(source.text, end)):
        first = line + source.text.count("\n", end, start.start())
        try:
            document, end = json.JSONDecoder().raw_decode(source.text, start.start())
            commands = [(_name(one), _timings(one)) for one in document["results"]]
        except json.JSONDecodeError as error:
            source.refuse(error.lineno, f"damaged or truncated JSON: {error.msg}")
        except (AttributeError, KeyError, TypeError, ValueError, RecursionError):
            needs = '"command", and "times" or "measurements"'
            source.refuse(None, f'each of hyperfine\'s "results" needs {needs}')
        line = first + source.text.count("\n", start.start(), end)
        source.take(*range(first, line + 1))
        _add(source, first, commands)


def _add(source: Source, line: int, commands: list[tuple[str, list[tuple[Any, Any]]]]) -> None:
    names = [name for name, _ in commands]
    for place, (name, timings) in enumerate(commands):
        # The export leaves out --prepare, which may be all that two commands differ in.
        if earlier := names[:place].count(name):
            name = f"{name} #{earlier + 1}"
        for number, (seconds, status) in enumerate(timings, 1):
            if not is_number(seconds):
                source.refuse(None, f"{seconds!r:.40} is not a time")
            if status == 0:
                source.add(line, name, seconds, "s")
            else:
                source.skip(None, f"left out timing {number} of {name}, which failed")


def _name(result: dict[str, Any]) -> str:
    """Return the command or its name, with the parameters that it does not show."""
    name = str(result.get("name") or result["command"])
    hidden = []
    for key, value in (result.get("parameters") or {}).items():
        text = str(value["value"] if isinstance(value, dict) else value)
        if not re.search(rf"(?<![\w.]){re.escape(text)}(?![\w.])", name):
            hidden.append(f"{key}={text}")
    return f"{name} ({', '.join(hidden)})" if hidden else name


def _timings(result: dict[str, Any]) -> list[tuple[Any, Any]]:
    """Return each timing's seconds and exit status."""
    if "measurements" in result:
        runs = result["measurements"]
        return [(run["time_wall_clock"]["value"], run.get("exit_code", 0)) for run in runs]
    times = list(result["times"])
    return list(zip(times, result.get("exit_codes") or [0] * len(times), strict=True))
