# SPDX-License-Identifier: GPL-2.0
"""A job, and what it asks of a kernel and of a boot."""

import argparse
import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, NoReturn

from xperf_lab.errors import UsageError
from xperf_lab.job.caller import Caller

OWN_CALL = "sys:"

# A comma separates two probes, unless it stands within parentheses or within a string.
_PROBE = re.compile(r"""(?:\((?:"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|[^)"'])*\)|[^,\s])+""")
_QUOTED = re.compile(r"'[^']*'" r'|"[^"$`\\]*"')
# Text that has only these, besides what is quoted, means the same without a shell.
_PLAIN_WORDS = re.compile(r"(?![ \t]*\w+=)[\w@%+=:,./ \t-]*")
_COMMAND_WORD = re.compile(r"(?:^|[|&;(`\n]|\b(?:do|then|else)\s)\s*(?:\w+=\S*\s+)*([\w./+-]+)")
# The other probes and conditions work on any kernel that xperf-lab builds.
_NEED_ENTRY_WORK = {"seccomp", "audit", "tracepoints", "irq-ipi"}


def split_probes(text: str) -> tuple[str, ...]:
    """Split a list such as "fault,sys:read(0,buf,1)"."""
    return tuple(_PROBE.findall(text))


@dataclass(frozen=True)
class Condition:
    """Entry or exit work that is in force.  Only seccomp takes a file, which holds its filter."""

    name: str
    file: Path | None = None

    @classmethod
    def split(cls, text: str) -> tuple["Condition", ...]:
        """Read a list such as "audit,seccomp=my.bpf"."""
        parts = (item.strip().partition("=") for item in text.split(","))
        return tuple(cls(name, Path(file) if equals else None) for name, equals, file in parts)

    def __str__(self) -> str:
        return f"{self.name}={self.file}" if self.file else self.name


@dataclass(frozen=True)
class Workload:
    """A command of the user's, as shell text or as words that no shell ever sees.

    pattern finds its figure, if no importer knows its output.
    """

    name: str
    command: str | tuple[str, ...]
    files: tuple[str, ...] = ()
    timeout: float = 600
    pattern: re.Pattern[str] | None = None
    unit: str = ""
    better: Literal["higher", "lower"] = "lower"

    @property
    def argv(self) -> tuple[str, ...]:
        """What is executed: a shell only for text that is more than a program and its arguments."""
        if not isinstance(self.command, str):
            return self.command
        if _PLAIN_WORDS.fullmatch(_QUOTED.sub("", self.command.strip())):
            return tuple(shlex.split(self.command))
        return "/bin/sh", "-c", self.command

    @property
    def text(self) -> str:
        """The command as shell text."""
        return self.command if isinstance(self.command, str) else shlex.join(self.command)

    @property
    def programs(self) -> list[str]:
        """The words that stand where a program would.  Some may be built into the shell."""
        return _COMMAND_WORD.findall(_QUOTED.sub("", self.text))


@dataclass(frozen=True, kw_only=True)
class Job:
    """What each boot runs: xperf, and then the workloads.

    The fields down to `caches_off` are the options of `xperf run`, with xperf's defaults.
    """

    probes: tuple[str, ...] = ()
    conditions: tuple[Condition, ...] = ()
    cpu: str | None = None
    samples: int | None = None
    time: float | None = None
    split: bool = False
    no_split: bool = False
    detail: bool = False
    working_set: str | None = None
    counter: str | None = None
    caches_off: float | None = None
    # Further arguments go to xperf unread.
    other: tuple[str, ...] = ()
    # xperf records this program in place of measuring probes.  With a timeout of 0 it has xperf's.
    program: Workload | None = None
    # The program inherits from this caller, and else little.
    caller: Caller | None = None
    workloads: tuple[Workload, ...] = ()
    # The relative paths of the program and of the workloads start from here.
    folder: Path = Path()

    def __post_init__(self) -> None:
        if self.program is None:
            return
        if options := replace(self, program=None, conditions=(), no_split=False).options():
            raise UsageError(f"a recording takes no {options[0]}")

    @classmethod
    def from_arguments(cls, words: Sequence[str]) -> "Job":
        """Read arguments of `xperf run` that a user wrote, in any form that xperf takes."""
        parser = _Parser(add_help=False, argument_default=argparse.SUPPRESS)
        parser.add_argument("-p", "--probe", dest="probes", type=split_probes, action="extend")
        parser.add_argument("--with", dest="conditions", type=Condition.split, action="extend")
        parser.add_argument("-c", "--cpu")
        parser.add_argument("-n", "--samples", type=int)
        parser.add_argument("-t", "--time", type=float)
        parser.add_argument("--working-set")
        parser.add_argument("--counter")
        parser.add_argument("--caches-off", type=float)
        for flag in ("--split", "--no-split", "--detail"):
            parser.add_argument(flag, action="store_true")
        known, other = parser.parse_known_args(words)
        fields = vars(known)
        for name in ("probes", "conditions"):
            fields[name] = tuple(fields.get(name, ()))
        return cls(**fields, other=tuple(other))

    def options(self) -> list[str]:
        """Return the options for `xperf run`."""
        values = {
            "--probe": ",".join(self.probes) or None,
            "--with": ",".join(map(str, self.conditions)) or None,
            "--cpu": self.cpu,
            "--samples": self.samples,
            "--time": self.time,
            "--working-set": self.working_set,
            "--counter": self.counter,
            "--caches-off": self.caches_off,
        }
        words = []
        for option, value in values.items():
            if value is not None:
                words += [option, str(value)]
        flags = {"--split": self.split, "--no-split": self.no_split, "--detail": self.detail}
        return [*words, *(flag for flag, given in flags.items() if given), *self.other]

    @property
    def needs_entry_work(self) -> bool:
        """Whether the kernel must be built with kconfig/entry-work.config."""
        return bool(self.program or self._names & _NEED_ENTRY_WORK)

    @property
    def cpus_needed(self) -> int:
        """How many CPUs a guest must have."""
        return 2 if "irq-ipi" in self._names else 1

    @property
    def boot_options(self) -> str:
        """The options that the kernel must boot with."""
        needed = {
            "xperf=cycles sysctl.kernel.perf_user_access=1": self.counter == "cycles",
            "audit=1": "audit" in self._names,
            "highres=on": "irq-timer" in self._names,
        }
        return " ".join(option for option, wanted in needed.items() if wanted)

    @property
    def _names(self) -> set[str]:
        return {*self.probes, *(condition.name for condition in self.conditions)}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"xperf's {message}")
