# SPDX-License-Identifier: GPL-2.0
"""The one loop that boots variants.  Rounds take turns in direction, so a steady drift cancels."""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Protocol

from xperf_lab import process, results, ui
from xperf_lab.errors import FailedError, LabError
from xperf_lab.results import Run
from xperf_lab.target import Booted, Target

# Each variant boots at most so often.
MOST_BOOTS = 1000


class Store(Protocol):
    """Where a campaign's boots go.  The first round is 1."""

    def has(self, variant: str, number: int) -> bool:
        """Say whether a boot is done."""

    def keep(self, variant: str, number: int, runs: list[Run]) -> None:
        """Store a boot's runs."""


def stop(variant: str, error: LabError) -> None:
    """Let any failure end the campaign."""
    raise error


def require_success(booted: Booted) -> None:
    """The calls of a program that failed are not those that were meant to be compared."""
    if booted.recorded and (status := booted.recorded.status):
        said = process.tail(booted.recorded.stderr)
        raise FailedError(f"the recorded program ended with status {status}\n{said}".strip())


@dataclass
class Campaign:
    """The first of several targets is the baseline.

    If on_failure returns, only that variant is given up, and failures has its error.  Each message
    starts with where, for when other campaigns run beside this one.
    """

    targets: Mapping[str, Target]
    store: Store
    rounds: int
    on_failure: Callable[[str, LabError], None] = stop
    where: str = ""
    failures: dict[str, LabError] = field(default_factory=dict)

    def pending(self) -> list[tuple[int, str]]:
        """List the round and the variant of each boot that remains, in order."""
        names = list(self.targets)
        return [
            (number, name)
            for number in range(1, self.rounds + 1)
            for name in (names if number % 2 else names[::-1])
            if not self.store.has(name, number)
        ]

    def run(self) -> None:
        """Do the boots that the store lacks."""
        pending, planned = self.pending(), self.rounds * len(self.targets)
        if len(pending) < planned:
            ui.note(f"{self.where}Resuming: {planned - len(pending)} of {planned} boots are done")
        # All builds come first: one between two boots would heat the machine for the second.
        for name in dict.fromkeys(name for _, name in self._open(pending)):
            with self.attempt(name):
                self.targets[name].machine.prepare()
        if pending := self._open(pending):
            self._boot_all(pending)

    def runs_of(self, variant: str, number: int, booted: Booted) -> list[Run]:
        """Return what is to be stored of a boot."""
        require_success(booted)
        if len(self.targets) == 1:
            return booted.result["runs"]
        return results.label(booted.result, baseline=variant == next(iter(self.targets)))["runs"]

    @contextmanager
    def attempt(self, variant: str) -> Iterator[None]:
        """Do something for a variant, which may fail."""
        try:
            yield
        except LabError as error:
            self.on_failure(variant, error)
            self.failures[variant] = error

    def _open(self, boots: list[tuple[int, str]]) -> list[tuple[int, str]]:
        return [(number, name) for number, name in boots if name not in self.failures]

    def _boot_all(self, pending: list[tuple[int, str]]) -> None:
        began, done = time.monotonic(), 0
        first = self.targets[pending[0][1]]
        with ui.progress(f"Booting {first.machine.title()}", len(pending)) as advance:
            while pending:
                number, name = pending[0]
                left = _left((time.monotonic() - began) / done * len(pending)) if done else ""
                if name:
                    ui.note(f"{self.where}boot {done + 1} of {done + len(pending)}: {name}{left}")
                with self.attempt(name):
                    booted = self.targets[name].boot()
                    self.store.keep(name, number, self.runs_of(name, number, booted))
                rest = self._open(pending[1:])
                advance(len(pending) - len(rest))
                pending, done = rest, done + 1


def _left(seconds: float) -> str:
    if seconds < 90:
        return f", about {seconds:.0f} s left"
    hours, minutes = divmod(round(seconds / 60), 60)
    return f", about {f'{hours} h ' if hours else ''}{minutes} min left"
