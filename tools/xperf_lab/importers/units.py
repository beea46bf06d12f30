# SPDX-License-Identifier: GPL-2.0
"""One spelling for each unit, and which way is better."""

import re

from xperf_lab.results.model import time_factor

_TIMES = {
    "ns": "ns|nsecs?|nanoseconds?",
    "us": "[u\u00b5\u03bc](s|secs?)|microseconds?",
    "ms": "ms|msecs?|millisecs?|milliseconds?",
    "s": "s|secs?|seconds?",
    "min": "mins?|minutes?",
}
_COSTS = {*_TIMES, "cycles", "cycle", "ticks", "clocks", "instructions", "j", "joules", "watts"}
_RATE = re.compile(r"lps|lpm|[kmgt]?i?bps|[fqrtp]ps|iops|m?w?ips|[kmgt]?flops|score|points|index")


def canonical(unit: str) -> str:
    """Spell units of time alike: usecs/op is us/op, and MB/sec is MB/s."""
    return "/".join(_time(part.strip()) for part in unit.split("/"))


def factor(unit: str, wanted: str) -> float | None:
    """Return what turns a figure in one canonical unit into another, if the two are of a kind."""
    if unit.lower() == wanted.lower() and (unit.islower() or wanted.islower() or unit == wanted):
        return 1  # but Mb/s is not MB/s
    return time_factor(unit, wanted)


def direction(unit: str) -> str | None:
    """Tell from a canonical unit whether "higher" or "lower" is better, if it says."""
    top, *bottom = canonical(re.sub(r"(?i) per ", "/", unit)).lower().split("/")
    if top in _COSTS and not _COSTS.intersection(bottom):
        return "lower"
    if _COSTS.intersection(bottom) or _RATE.fullmatch(top):
        return "higher"
    return None


def _time(word: str) -> str:
    return next((unit for unit, names in _TIMES.items() if re.fullmatch(names, word.lower())), word)
