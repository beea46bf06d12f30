# SPDX-License-Identifier: GPL-2.0
"""lmbench's raw result files, and the lines that its lat_* and bw_* programs print."""

import re
from dataclasses import dataclass

from xperf_lab.importers.numbers import NUMBER, parse_number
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
    x: str  # how the curve's own program prints the first of a pair


@dataclass
class _OpenCurve:
    """A curve whose points are being read.  Other programs print bare pairs too."""

    kind: _Curve
    words: tuple[str, ...]
    heading: int
    last_line: int
    last_x: float = 0
    spacing: int = 0  # A mail may have doubled every line break.

    def take_point(self, line: int, text: str) -> bool:
        """Accept a pair if it is printed like the others, and follows them in place and size."""
        x, distance = parse_number(text) or 0, line - self.last_line
        self.spacing = self.spacing or distance
        if distance > self.spacing or x <= self.last_x or not re.fullmatch(self.kind.x, text):
            return False
        self.last_line, self.last_x = line, x
        return True


_FIVE_PLACES, _SIX_PLACES = r"\d+[.,]\d{5}", r"\d+[.,]\d{6}"
_SIZE = r"0[.,]\d{6}|\d+[.,]\d\d"
_CURVES = (
    _Curve(r'"?size=(\d+k) ovr=.*', "Context switch, {0}, {x} processes", "us", "lower", r"\d+"),
    _Curve(r'"?mappings', "Mapping, {x} MB", "us", "lower", _SIX_PLACES),
    _Curve(r'"?((?:\w+ )+bcopy \w+)', "{0}, {x} MB", "MB/s", "higher", _SIZE),
    _Curve(r'"?(Socket bandwidth using \S+)', "{0}, {x} MB", "MB/s", "higher", _SIX_PLACES),
    _Curve(r'"?([\w/ ]+ bandwidth)', "{0}, {x} MB", "MB/s", "higher", _SIZE),
    _Curve(r'"stride=(\d+)', "{load}, stride {0}, {x} MB", "ns", "lower", _FIVE_PLACES),
    _Curve(r"(Memory load parallelism)", "{0}, {x} MB", "loads", "higher", _SIX_PLACES),
)


def read(source: Source) -> None:
    """Take the "name: figure unit" lines, and each point of the curves."""
    curve: _OpenCurve | None = None
    load = "Memory load latency"
    found = False
    for number, line in source.lines():
        if match := _SETTING.fullmatch(line):
            source.host[_HOST_KEYS[match[1]]] = match[2]
        elif curve and (match := _POINT.fullmatch(line)) and curve.take_point(number, match[1]):
            kind = curve.kind
            name = kind.name.format(*curve.words, x=match[1].replace(",", "."), load=load)
            _add(source, number, name, match[2], kind.unit, kind.better)
            source.take(curve.heading)
            found = True
        elif _read_line(source, number, line):
            curve, found = None, True
        elif line in ("Memory load latency", "Random load latency"):
            load = line
        elif line:
            curve = _begin_curve(number, line)
    if found:
        source.take_matching(_FURNITURE)


def _begin_curve(number: int, line: str) -> _OpenCurve | None:
    for kind in _CURVES:
        if match := re.fullmatch(kind.heading, line):
            return _OpenCurve(kind, match.groups(), heading=number, last_line=number)
    return None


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
