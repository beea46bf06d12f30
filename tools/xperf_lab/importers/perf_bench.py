# SPDX-License-Identifier: GPL-2.0
"""The default output of `perf bench`."""

import re
from dataclasses import dataclass, field

from xperf_lab.importers.numbers import NUMBER
from xperf_lab.importers.source import Source

_RUNNING = re.compile(r"# Running '?(\w+/[\w-]+)'? benchmark.*")
# What tells two runs of one benchmark apart, and so belongs in the metric's name.
_FUNCTION = re.compile(r"# function '(.+?)' .*")
_SETUP = re.compile(
    r"# Copying (\S+) bytes.*|# Executed .* between two (threads)|# \d+ groups == (\d+ \w+) run"
    r"|# (?:Created/joined \d+ threads|Enabled/disabled breakpoint \d+ time) with (.+)"
)
# Groups of 20 are the default, and go without saying.
_GROUP = re.compile(r"# (?!20 )(\d+) sender and receiver \w+ per group")
_SUMMARY = re.compile(r"Run summary \[PID \d+\]: (.+?)(?: for \d+ secs)?\.?")
_ADDRESS = re.compile(r" ?\b0x[0-9a-f]+")
_THREADS = re.compile(
    r"(?:Wokeup|Requeued) \d+ of (\d+ threads) .*|Avg per-thread .*\d+/(\d+ threads).*"
)
_NUMA_OPTIONS = re.compile(r'# Running .*"perf bench numa \S+ ?(.*)"')
_NAMED_BY = {
    "getppid()": "syscall/basic", "getpgid()": "syscall/getpgid", "fork()": "syscall/fork",
    "execve()": "syscall/execve", "pipe": "sched/pipe",
}  # fmt: skip
_EXECUTED = re.compile(rf"# Executed [\d.,' ]+ ({'|'.join(map(re.escape, _NAMED_BY))}) ")
_NUMA = re.compile(rf"\S+, ({NUMBER}), (secs|nsecs|GB/sec), (\S.*)")
_TOTAL = re.compile(rf"Total time: ({NUMBER}) \[sec\]")
_FIGURES = (
    re.compile(rf"(?P<value>{NUMBER}) (?P<unit>usecs/op|cycles/byte)"),
    re.compile(rf"(?P<value>{NUMBER})d? (?P<unit>(?:bytes|[KMG]B)/sec)"),
    re.compile(rf"Averaged (?P<value>{NUMBER}) (?P<unit>operations/sec) .*"),
    re.compile(rf"(?:Wokeup|Requeued|Avg per-thread) .* in (?P<value>{NUMBER}) (?P<unit>ms) \(.*"),
)
_EPOLL = re.compile(r"Averaged (\d+) (ADD|MOD|DEL) operations .*")
# The same figure as usecs/op, or the parts of an average that follows.
_FURNITURE = re.compile(
    r"# (Running|Executed|function|Copying|Created|Enabled|\d)|#$"
    r"|[\d.,' ]+ (ops/sec|usecs/op/cpu)$|Run summary|Futex hashing|\[(thread|Run) "
)
_GIGABYTES = {"bytes/sec": 2.0**-30, "KB/sec": 2.0**-20, "MB/sec": 2.0**-10, "GB/sec": 1.0}


@dataclass
class _Benchmark:
    name: str
    details: dict[str, str] = field(default_factory=dict)
    total: tuple[int, str] | None = None
    done: bool = False

    def title(self) -> str:
        return " ".join(filter(None, ["perf bench", self.name, *self.details.values()]))


def read(source: Source) -> None:
    """Take one figure per benchmark: the time per operation, or else the rate or total time."""
    current: _Benchmark | None = None
    for number, line in source.lines():
        if match := _RUNNING.fullmatch(line):
            _finish(source, current)
            current = _Benchmark(match[1])
            source.take(number)
        elif (match := _EXECUTED.match(line)) and (current is None or current.done):
            # An excerpt without the "# Running" line.
            _finish(source, current)
            current = _Benchmark(_NAMED_BY[match[1]])
            _read_line(source, current, number, line)
        elif current is not None:
            _read_line(source, current, number, line)
        elif _FIGURES[0].fullmatch(line):
            source.skip(number, 'perf bench\'s "# Running ..." line, which names this, is missing')
    _finish(source, current)


def _read_line(source: Source, benchmark: _Benchmark, number: int, line: str) -> None:
    if match := _FUNCTION.fullmatch(line):
        benchmark.details["function"] = match[1]
    elif match := _SETUP.fullmatch(line):
        benchmark.details["setup"] = next(filter(None, match.groups()))
    elif match := _GROUP.fullmatch(line):
        benchmark.details["group"] = f"groups of {match[1]},"
    elif match := _SUMMARY.fullmatch(line):
        benchmark.details["setup"] = f"({_ADDRESS.sub('', match[1])})"
    elif match := _NUMA_OPTIONS.fullmatch(line):
        benchmark.details["setup"] = match[1].strip()
    elif match := _TOTAL.fullmatch(line):
        benchmark.total = number, match[1]
    elif match := _NUMA.fullmatch(line):
        name = f"{benchmark.title()} {match[3]}"
        source.add(number, name, source.number(number, match[1]), match[2])
    elif match := _EPOLL.fullmatch(line):
        name = f"{benchmark.title()} {match[2]}"
        source.add(number, name, source.number(number, match[1]), "operations", "higher")
    elif match := next(filter(None, (figure.fullmatch(line) for figure in _FIGURES)), None):
        value, unit = source.number(number, match["value"]), match["unit"]
        if threads := _THREADS.fullmatch(line):  # An excerpt may lack the summary.
            benchmark.details.setdefault("setup", threads[1] or threads[2])
        # perf picks the prefix by the size of the figure, so two runs need not agree on it.
        if unit in _GIGABYTES:
            value, unit = value * _GIGABYTES[unit], "GB/s"
        source.add(number, benchmark.title(), value, unit)
        benchmark.done = True
        if benchmark.total:
            source.take(benchmark.total[0])
            benchmark.total = None
    if _FURNITURE.match(line) or (line.startswith("#") and benchmark.name.startswith("numa")):
        source.take(number)


def _finish(source: Source, benchmark: _Benchmark | None) -> None:
    if benchmark and benchmark.total:
        number, text = benchmark.total
        source.add(number, benchmark.title(), source.number(number, text), "s")
