# SPDX-License-Identifier: GPL-2.0
"""What a user's program inherits: its environment, its input, and the kinds of its outputs.

A program makes other calls for a file than for a pipe, so each stream keeps its kind.
"""

import os
import select
import stat
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, Self

from xperf_lab import files, ui
from xperf_lab.errors import UsageError

# A terminal, a socket and any other device count as a pipe.
Kind = Literal["null", "file", "pipe"]

INPUT_LIMIT = 1024 * files.MIB
# A box gets its input beforehand, and waits so many seconds for a pipe's first byte.
PATIENCE = 5

_CHUNK = 128 << 10


def kind_of(descriptor: int) -> Kind:
    """Say what one of our descriptors is."""
    status = os.fstat(descriptor)
    if stat.S_ISREG(status.st_mode):
        return "file"
    is_null = stat.S_ISCHR(status.st_mode) and status.st_rdev == os.stat(os.devnull).st_rdev
    return "null" if is_null else "pipe"


class Input:
    """A standard input, which is kept for every boot.  A pipe is read only as far as it must be."""

    def __init__(self, descriptor: int | None = None) -> None:
        self.kind: Kind = "null" if descriptor is None else kind_of(descriptor)
        self.data = bytearray()
        self._open = None if self.kind == "null" else descriptor
        if descriptor is not None and self.kind == "file":
            start = os.lseek(descriptor, 0, os.SEEK_CUR)
            _require_room(os.fstat(descriptor).st_size - start)
            self.read_rest()
            # The file may be meant for a shell's loop around us.
            os.lseek(descriptor, start, os.SEEK_SET)

    def read_ready(self) -> bytes | None:
        """Return what has arrived, without waiting, or None at the end."""
        if self._open is None:
            return None
        if not select.select([self._open], [], [], 0)[0] or _belongs_to_others(self._open):
            return b""
        chunk = os.read(self._open, _CHUNK)
        if not chunk:
            self._open = None
            return None
        _require_room(len(self.data) + len(chunk))
        self.data += chunk
        return chunk

    def read_rest(self) -> None:
        """Read to the end.  A terminal, or a pipe that stays silent, counts as empty."""
        if self._open is None or os.isatty(self._open):
            return
        if not select.select([self._open], [], [], PATIENCE)[0]:
            ui.warn(f"standard input has sent nothing in {PATIENCE} s, so the program gets none")
            self._open = None
        while self._open is not None:
            select.select([self._open], [], [])
            self.read_ready()


def _belongs_to_others(descriptor: int) -> bool:
    """A job in the background is stopped if it reads from its terminal."""
    try:
        return os.tcgetpgrp(descriptor) != os.getpgrp()
    except OSError:
        return False


def _require_room(size: int) -> None:
    if size > INPUT_LIMIT:
        limit = files.format_size(INPUT_LIMIT)
        raise UsageError(f"standard input is larger than the limit of {limit}")


def _finding_programs() -> dict[str, str]:
    return {"PATH": os.defpath} | {
        name: os.environ[name] for name in ("PATH", "HOME") if name in os.environ
    }


@dataclass(frozen=True)
class Caller:
    """By default a program has no input, prints into pipes, and inherits only PATH and HOME."""

    environment: Mapping[str, str] = field(default_factory=_finding_programs)
    input: Input = field(default_factory=Input)
    output: Kind = "pipe"
    # If it is joined, standard error goes where standard output does, in the order written.
    errors: Kind | Literal["joined"] = "pipe"

    @classmethod
    def of_this_process(cls, output: int) -> Self:
        """Describe our own caller.  The program's standard output is bound for that descriptor."""
        environment, source = _callers_environment(), Input(0)
        if os.path.sameopenfile(output, 2):
            return cls(environment, source, kind_of(output), "joined")
        return cls(environment, source, kind_of(output), kind_of(2))


def _callers_environment() -> dict[str, str]:
    """Python adds a locale to os.environ, and our launcher a folder to PYTHONPATH."""
    strings = os.fsdecode(Path("/proc/self/environ").read_bytes()).split("\0")
    found = dict(string.split("=", 1) for string in strings if "=" in string)
    first, _, others = found.get("PYTHONPATH", "").partition(":")
    if first and Path(first).resolve() == Path(__file__).resolve().parents[2]:
        found["PYTHONPATH"] = others
        if not others:
            del found["PYTHONPATH"]
    return found
