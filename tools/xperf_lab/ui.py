# SPDX-License-Identifier: GPL-2.0
"""Notes, warnings and progress.  All of it goes to standard error."""

import difflib
import importlib.util
import os
import re
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import TYPE_CHECKING, TextIO

if TYPE_CHECKING:
    from rich.progress import Progress

FIRST_HEARTBEAT_SECONDS = 2
HEARTBEAT_SECONDS = 30

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")

_bars = threading.Lock()


def is_terminal(stream: TextIO) -> bool:
    """Whether the stream can show a line that redraws itself."""
    return stream.isatty() and os.environ.get("TERM") != "dumb"


def is_interactive() -> bool:
    """Whether progress bars are shown.  "make run" works without Rich."""
    if not is_terminal(sys.stderr) or importlib.util.find_spec("rich") is None:
        return False
    # Ubuntu 22.04's is too old for these bars.
    return hasattr(importlib.import_module("rich.progress"), "TaskProgressColumn")


def use_colour(stream: TextIO) -> bool:
    """Whether to colour what is written to the stream."""
    return is_terminal(stream) and not os.environ.get("NO_COLOR")


def note(message: str) -> None:
    """Say what is happening."""
    _say(_plain(message))


def _plain(text: str) -> str:
    """A message may quote a file's keys and names, which must not steer the terminal."""
    return _CONTROL.sub(" ", text)


def _say(message: str) -> None:
    with suppress(OSError):  # a full log must not turn one exit status into another
        print(message, file=sys.stderr, flush=True)


def warn(message: str) -> None:
    """Report something that does not stop the command."""
    _labelled("warning", "1;33", message)


def error(message: str) -> None:
    """Report why the command stops."""
    _labelled("error", "1;31", message)


def _labelled(label: str, style: str, message: str) -> None:
    if use_colour(sys.stderr):
        label = f"\033[{style}m{label}\033[0m"
    _say(f"xperf-lab: {label}: {_plain(message)}")


def suggestion(word: str, choices: Iterable[str]) -> str:
    """Return "; did you mean X?" for the closest choice, or "" if none is close."""
    close = difflib.get_close_matches(word, list(choices), n=1, cutoff=0.7)
    return f"; did you mean {close[0]}?" if close else ""


@contextmanager
def progress(title: str, total: int | None = None) -> Iterator[Callable[..., None]]:
    """Show a bar, and yield ``advance(steps=1, detail="")`` to move it.

    It also takes ``completed`` and ``total``, for work whose size shows only on the way.
    Bars nest.  Off a terminal the title is printed, and now and then the detail.
    """
    if not is_interactive():
        note(title)
        yield _heartbeat()
        return

    with _bars:
        display = _display()
        display.start()
        task = display.add_task(_plain(title), total=total, detail="")

    def advance(
        steps: int = 1, detail: str = "", completed: int | None = None, total: int | None = None
    ) -> None:
        display.update(task, advance=steps, completed=completed, total=total, detail=_plain(detail))

    try:
        yield advance
    finally:
        with _bars:
            display.remove_task(task)
            if not display.tasks:
                display.stop()
                _display.cache_clear()
                note(title)


def _heartbeat() -> Callable[..., None]:
    """Return an ``advance`` for a log.  It prints a detail soon, and then at long intervals."""
    due = time.monotonic() + FIRST_HEARTBEAT_SECONDS

    def advance(steps: int = 1, detail: str = "", **_counts: int | None) -> None:
        nonlocal due
        if detail and time.monotonic() >= due:
            note(f"  {detail}")
            due = time.monotonic() + HEARTBEAT_SECONDS

    return advance


@cache
def _display() -> "Progress":
    from rich import progress as columns
    from rich.console import Console
    from rich.table import Column

    return columns.Progress(
        columns.TextColumn("{task.description}", markup=False),
        columns.BarColumn(bar_width=20),
        columns.TaskProgressColumn(),
        columns.TimeElapsedColumn(),
        # A column of its own making would be cut short, where this one wraps.
        columns.TextColumn("{task.fields[detail]}", markup=False, table_column=Column()),
        console=Console(file=sys.stderr, no_color=not use_colour(sys.stderr)),
        transient=True,
        redirect_stdout=sys.stdout.isatty(),
    )
