# SPDX-License-Identifier: GPL-2.0
"""lmbench's raw result files, and the lines that its lat_* and bw_* programs print."""

import re
from dataclasses import dataclass

from xperf_lab.importers.numbers import NUMBER
from xperf_lab.importers.source import Source

_LINE = re.compile(
    rf"(.+?): ?({NUMBER}) ?(microseconds|nanoseconds|millisecs|[KM]B/sec)"
    rf"|(.+ parallelism): ({NUMBER})"
)
_HTTP = re.compile(rf"Avg xfer: .*, ({NUMBER}) (MB/sec)")
_TLB = re.compile(r"tlb: (\d+) pages.*")
_POINT = re.compile(rf"({NUMBER}) ({NUMBER})(?: MB/sec)?")
_FILES = re.compile(rf"(\d+k) {NUMBER} ({NUMBER}) ({NUMBER})")
_SETTING = re.compile(r"\[(HOSTNAME|RELEASE|MACHINE): (.*)\]")
_HOST_KEYS = {"HOSTNAME": "hostname", "RELEASE": "kernel", "MACHINE": "arch"}
_FURNITURE = re.compile(r"\[.*\]$")
# The scratch file's name differs from machine to machine, and is no part of the test.
_SCRATCH = re.compile(r"(?<=^File) \S+(?= write)|(?<=^Pagefaults) on \S+")


@dataclass(frozen=True)
class _Curve:
    """A heading, and what the pairs of numbers below it mean."""

    heading: str
    name: str
    unit: str
    better: str
    x: str = NUMBER  # what the first of a pair looks like


_CURVES = (
    _Curve(r'"?size=(\d+k) ovr=.*', "Context switch, {0}, {x} processes", "us", "lower", r"\d+"),
    _Curve(r'"?mappings', "Mapping, {x} MB", "us", "lower"),
    _Curve(r'"?((?:\w+ )+bcopy \w+)', "{0}, {x} MB", "MB/s", "higher"),
    _Curve(r'"?([\w/ ]+ bandwidth(?: using \S+)?)', "{0}, {x} MB", "MB/s", "higher"),
    _Curve(r'"stride=(\d+)', "{load}, stride {0}, {x} MB", "ns", "lower"),
    _Curve(r"(Memory load parallelism)", "{0}, {x} MB", "loads", "higher"),
)


def read(source: Source) -> None:
    """Take the "name: figure unit" lines, and each point of the curves."""
    curve: tuple[_Curve, tuple[str, ...], int] | None = None
    load = "Memory load latency"
    found = False
    for number, line in source.lines():
        if match := _SETTING.fullmatch(line):
            source.host[_HOST_KEYS[match[1]]] = match[2]
        elif curve and (match := _POINT.fullmatch(line)) and re.fullmatch(curve[0].x, match[1]):
            kind, words, heading = curve
            name = kind.name.format(*words, x=match[1].replace(",", "."), load=load)
            _add(source, number, name, match[2], kind.unit, kind.better)
            source.take(heading)
            found = True
        elif _read_line(source, number, line):
            curve, found = None, True
        elif line in ("Memory load latency", "Random load latency"):
            load = line
        elif line:
            headings = ((kind, re.fullmatch(kind.heading, line)) for kind in _CURVES)
            curve = next(((kind, m.groups(), number) for kind, m in headings if m), None)
    if found:
        source.take_matching(_FURNITURE)


def _read_line(source: Source, number: int, line: str) -> bool:
    if (match := _LINE.fullmatch(line)) and match[1]:
        if _LINE.match(match[1]):
            source.refuse(number, "two logs stand side by side; give each a file of its own")
        _add(source, number, _SCRATCH.sub("", match[1]), match[2], match[3], None)
    elif match:
        _add(source, number, match[4], match[5], "operations", "higher")
    elif match := _HTTP.fullmatch(line):
        _add(source, number, "HTTP bandwidth", match[1], match[2], None)
    elif match := _TLB.fullmatch(line):
        _add(source, number, "TLB size", match[1], "pages", "higher")
    elif match := _FILES.fullmatch(line):
        _add(source, number, f"File create, {match[1]}", match[2], "files/s", None)
        _add(source, number, f"File delete, {match[1]}", match[3], "files/s", None)
    else:
        return False
    return True


def _add(source: Source, line: int, name: str, text: str, unit: str, better: str | None) -> None:
    value = source.number(line, text)
    if value <= 0:
        source.skip(line, f"lmbench could not measure {name}: it printed {text}")
    else:
        source.add(line, name, value, unit, better)
