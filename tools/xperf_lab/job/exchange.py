# SPDX-License-Identifier: GPL-2.0
"""What is asked of a machine for one boot, and what it gives back."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from xperf_lab.job.caller import Caller
from xperf_lab.job.mirror import Change, Mirror
from xperf_lab.results import Run

# The status of a command that ran out of time, as timeout(1) gives it.
TIMED_OUT = 124

# A user's program in a guest has the mirror as its root, and sees the request's files here.
OUTSIDE_MIRROR = "/dev/xperf-lab"
# A box has the mirror in this folder of the request's files.
MIRROR_ON_BOX = "/host"


@dataclass(frozen=True)
class Traits:
    """What decides how commands are written for a machine."""

    arch: str
    # A boot's first command may take so many seconds.
    timeout: float
    # This is "exact" or "emulated" if the machine's clock is not a real one.
    clock: str | None = None
    # The request's files arrive below this folder.
    root: str = ""
    # A machine with a distribution has programs of its own.
    has_distribution: bool = False
    # A result without the split is an error on this machine.
    expects_stamps: bool = False
    # This CPU is kept free for measuring.
    isolated_cpu: int | None = None


@dataclass(frozen=True)
class Program:
    """A user's program, which runs among the mirror's files.  folder is a path of this machine."""

    argv: tuple[str, ...]
    folder: Path
    caller: Caller
    # It runs under a recorder, which must outlive it.
    recorded: bool = False


@dataclass(frozen=True)
class Command:
    """A program and its arguments.  If a vital one fails, a machine may leave out the rest."""

    argv: tuple[str, ...]
    timeout: float
    vital: bool = False
    # The command runs this, by itself or under xperf.  Its time counts from its own start.
    program: Program | None = None


@dataclass(frozen=True)
class Request:
    """The commands of one boot, and what they need.  Files are named by their place in the root."""

    commands: Sequence[Command]
    files: Mapping[str, Path]
    # These files come back after the commands, if they exist.
    fetch: Sequence[str] = ()
    boot_options: str = ""
    cpus: int = 1
    # A machine whose boots are slow runs this first, and does not boot if it fails.
    trial: Sequence[str] = ()
    # Further arguments for an emulator.
    emulator_options: Sequence[str] = ()
    # The users' programs get these files, and what they change there comes back.
    mirror: Mirror | None = None


@dataclass(frozen=True)
class CommandResult:
    """One command that has ended.  Signal N gives the status 128 + N."""

    argv: tuple[str, ...]
    status: int
    stdout: str
    stderr: str
    # This is how long it ran, by the machine's own clock.
    seconds: float = 0
    # These are its outputs as they were written, which need not be text.
    stdout_bytes: bytes = b""
    stderr_bytes: bytes = b""
    # The machine has stopped it for this reason, which completes "the program ...".
    stopped: str = ""

    @classmethod
    def of(cls, argv: Sequence[str], status: int, out: bytes, err: bytes, nanoseconds: int) -> Self:
        """Return the result for what a machine sent."""
        stdout, stderr = out.decode(errors="replace"), err.decode(errors="replace")
        return cls(tuple(argv), status, stdout, stderr, nanoseconds / 1e9, out, err)

    def timed_out(self, limit: float) -> Self:
        """Return the result of a command that was stopped after so many seconds."""
        reason = f"did not finish in {limit:g} s; a longer timeout allows more"
        return replace(self, status=TIMED_OUT, stopped=reason)


@dataclass(frozen=True)
class Reply:
    """What one boot gave.  labels are the keys that describe the machine in a result."""

    results: Sequence[CommandResult]
    fetched: Mapping[str, bytes]
    labels: Run
    changes: Sequence[Change] = ()
    # Each of these sentences says why the programs' figures or files cannot be trusted.
    problems: Sequence[str] = ()
