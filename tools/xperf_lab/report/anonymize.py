# SPDX-License-Identifier: GPL-2.0
"""Take out of runs what would identify a machine, a network or a person.

Only the keys in safe_keys.py stay, so a key that a later xperf adds cannot leak.
"""

import hashlib
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import Any, cast

from xperf_lab import cmdline
from xperf_lab.report.safe_keys import RUN, Each, Kind, Shape
from xperf_lab.results.model import boot_of, host
from xperf_lab.results.types import Run

REMOVED = "..."

_UNKNOWN = ("", "unknown", "(none)")
_DROPPED = object()

_WORD = re.compile(r"[\w.,:+-][\w .,:+/-]{0,99}|")
_OPTION = re.compile(r'[ynm]|-?\d+|0x[0-9a-fA-F]+|""|')
_CFLAG = re.compile(r"-[OfmgW][\w-]*(=[\w-]+)?")
# Boot options whose values say how the kernel runs, and nothing of where.
_TUNING = re.compile(
    r"mitigations|k?pti|spec\w+|ssbd|l1tf|mds|tsx\w*|mmio_stale_data|retbleed|srbds|tsa|vmscape"
    r"|gather_data_sampling|reg_file_data_sampling|indirect_target_selection|isolcpus|nohz_full"
    r"|rcu_nocbs|irqaffinity|idle|preempt|clocksource|tsc|xperf|transparent_hugepage|nosmt|fred"
)
_SWITCH = re.compile(r"on|off|auto|force|[ynm]|\d{1,3}")
# A sys: probe may be named by its whole call.
_CALL = re.compile(r'sys:\w+\((?:"[^"]*"?|[^")])*')
_CALL_ARGUMENT = re.compile(r'"[^"]*"?|(?<=file:)[^,]*')
_IDENTIFIER = re.compile(
    r"\b[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}\b"  # UUID
    r"|\b[0-9a-f]{32}\b"  # machine ID
    r"|\b([0-9a-f]{1,4}::?){3,}[0-9a-f]{1,4}\b|\b[0-9a-f]{1,4}::[0-9a-f:]+"  # MAC or IPv6 address
    r"|(?<![\w.-])\d{1,3}(\.\d{1,3}){3}(?![\w-]|\.\w)"  # IPv4 address
    r"|(?<![\w.+-])[\w.+-]+@[\w.-]+"  # user@host
    r"|\b[a-z]{2,8}://\S+"  # URL
    r"""|(?<=")(~\w*|\.\.?)?/[^"]+(?=")|(?<=')(~\w*|\.\.?)?/[^']+(?=')"""  # a path in quotes
    r"""|(?<![\w/+.~])(~\w*|\.\.?|-\w)?/(?!sys/|proc/sys/)(\\ |[^\s,"'])+"""  # any other path
    r"|(?<![\w/.+-])(?!sys/)[\w.+-]+/[\w.+-]+/[\w./+-]+",  # a relative one, by its two slashes
    re.IGNORECASE,
)


class Anonymizer:
    """Gives hosts, boots and names the same stand-ins wherever they appear."""

    def __init__(self, runs: Iterable[Run]) -> None:
        self._hosts: dict[str, str] = {}
        for number, run in enumerate(runs, 1):
            # A hash of the name could be guessed back; one of a random boot ID cannot.
            boot = boot_of(run)
            stand_in = f"host-{_digest(boot)[:6] if boot else number}"
            for name in _names_of_machine(run):
                self._hosts.setdefault(name, stand_in)
                short = name.rpartition("@")[2].partition(".")[0]
                if short and not short.isdigit():  # The start of an address is no name.
                    self._hosts.setdefault(short, self._hosts[name])
        self._longest = max(map(len, self._hosts), default=0)
        self._texts: dict[str, str] = {}
        self._names: dict[str, str] = {}
        self._uses: Counter[str] = Counter()
        self._cleaners: dict[Kind, Callable[[str], str]] = {
            Kind.WORD: lambda text: text if _WORD.fullmatch(text) else REMOVED,
            Kind.TEXT: self._text,
            Kind.NAME: self._name,
            Kind.HOST: lambda text: self._hosts.get(text.lower(), "unknown"),
            Kind.BOOT: lambda text: text if text in _UNKNOWN else _digest(text),
            Kind.CMDLINE: self._cmdline,
            Kind.CFLAGS: _cflags,
            Kind.OPTION: lambda text: text if _OPTION.fullmatch(text) else REMOVED,
        }

    def run(self, run: Run) -> Run:
        """Return a copy of a run that is fit to share."""
        return cast(Run, self._clean(run, RUN))

    def _clean(self, value: Any, shape: Shape) -> Any:
        """Return what is safe of a value, or _DROPPED."""
        if isinstance(value, list):
            items = (self._clean(item, shape) for item in value)
            return [item for item in items if item is not _DROPPED]
        if isinstance(value, dict):
            members = (
                (key, self._clean(item, inner)) for key, item, inner in self._safe(value, shape)
            )
            return {key: item for key, item in members if item is not _DROPPED}
        if isinstance(value, str):
            clean = self._cleaners.get(shape) if isinstance(shape, Kind) else None
            return clean(value) if clean else _DROPPED
        return value

    def _safe(self, members: dict[str, Any], shape: Shape) -> Iterator[tuple[str, Any, Shape]]:
        for key, value in members.items():
            if isinstance(shape, Each):
                yield self._cleaners[shape.key](key), value, shape.value
            elif isinstance(shape, dict) and key in shape:
                yield key, value, shape[key]

    def _cmdline(self, line: str) -> str:
        words = []
        # What follows -- is for init, not for the kernel.
        for word in cmdline.as_typed(line.partition(" -- ")[0]):
            key, equals, value = word.partition("=")
            harmless = not equals or _TUNING.fullmatch(key) or _SWITCH.fullmatch(value)
            words.append(self._text(word if harmless else f"{key}={REMOVED}"))
        return " ".join(words)

    def _name(self, name: str) -> str:
        """Number the names that would become alike, or their figures would be mixed."""
        if name not in self._names:
            clean = self._text(name)
            self._uses[clean] += 1
            self._names[name] = clean if self._uses[clean] == 1 else f"{clean} #{self._uses[clean]}"
        return self._names[name]

    def _text(self, text: str) -> str:
        if text not in self._texts:
            clean = _CALL.sub(lambda call: _CALL_ARGUMENT.sub(REMOVED, call[0]), text)
            self._texts[text] = self._rename_hosts(_IDENTIFIER.sub(REMOVED, clean))
        return self._texts[text]

    def _rename_hosts(self, text: str) -> str:
        """Replace each host name that stands as a word, or between dashes as in 6.12-name."""
        pieces = re.split(r"([\W_])", text)
        out = []
        at = 0
        while at < len(pieces):
            ends = range(min(len(pieces), at + self._longest * 2), at, -1)
            spans = ((end, "".join(pieces[at:end]).lower()) for end in ends)
            end, name = next(((e, n) for e, n in spans if n in self._hosts), (at + 1, ""))
            out.append(self._hosts[name] if name else pieces[at])
            at = end
        return "".join(out)


def _names_of_machine(run: Run) -> list[str]:
    box = run.get("box") or {}
    names = [host(run).get("hostname"), box.get("host"), box.get("place")]
    return [name.lower() for name in names if isinstance(name, str) and name not in _UNKNOWN]


def _cflags(flags: str) -> str:
    return " ".join(flag if _CFLAG.fullmatch(flag) else REMOVED for flag in flags.split())


def _digest(boot: str) -> str:
    """Stand in for a boot ID, so that boots stay apart when shared files are pooled."""
    return hashlib.sha256(boot.encode(errors="replace")).hexdigest()[:16]
