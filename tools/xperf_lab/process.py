# SPDX-License-Identifier: GPL-2.0
"""Running other programs, and making sure that they end when we do."""

import os
import re
import shlex
import shutil
import signal
import socket
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from xperf_lab.errors import FailedError, UnsupportedError

Command = Sequence[str | Path]

GRACE_SECONDS = 5

_HARMLESS = re.compile(r"PATH|HOME|TMPDIR|PKG_CONFIG_PATH|(CCACHE|DISTCC)_\w+")


def build_environment() -> dict[str, str]:
    """Return an environment without variables that could change a build behind the cache's back."""
    kept = {name: value for name, value in os.environ.items() if _HARMLESS.fullmatch(name)}
    return kept | {"LC_ALL": "C"}


def require(program: str, package: str | None = None, needed_by: str = "") -> str:
    """Return the path of a program, or say which Debian package has it."""
    path = shutil.which(program) or shutil.which(program, path="/usr/sbin:/sbin")
    if path is None:
        why = f", and {needed_by} needs it" if needed_by else ""
        raise UnsupportedError(
            f"{program} is missing{why}; install the package {package or program}"
        )
    return path


def quote(command: Command) -> str:
    """Return a command as one would type it."""
    return shlex.join(map(str, command))


def tail(text: str, lines: int = 20) -> str:
    """Return the last lines of a program's output, indented for an error message."""
    return "\n".join(f"  {line}" for line in text.rstrip().splitlines()[-lines:])


def tied_to_us(command: Command) -> Command:
    """Return a command that dies with the calling thread, even if that is killed outright."""
    return ["setpriv", "--pdeathsig", "KILL", *command] if shutil.which("setpriv") else command


@contextmanager
def spawn(command: Command, **options: Any) -> Iterator["subprocess.Popen[Any]"]:
    """Start a program in its own process group, and end that group on the way out."""
    options.setdefault("stdin", subprocess.DEVNULL)
    require(str(command[0]))
    with subprocess.Popen(command, process_group=0, **options) as child:
        try:
            yield child
        finally:
            if child.poll() is None:
                _end_group(child)


def _end_group(child: "subprocess.Popen[Any]") -> None:
    # SIGTERM first: on that, make deletes the target that it was writing.
    for number in (signal.SIGTERM, signal.SIGKILL):
        with suppress(ProcessLookupError):
            os.killpg(child.pid, number)
        with suppress(subprocess.TimeoutExpired):
            child.wait(GRACE_SECONDS)
            return


def output(command: Command, cwd: Path | None = None, env: Mapping[str, str] | None = None) -> str:
    """Run a program and return what it printed, or fail with its last lines."""
    pipe = subprocess.PIPE
    with spawn(command, cwd=cwd, env=env, stdout=pipe, stderr=pipe, errors="replace") as child:
        out, err = child.communicate()
    if child.returncode:
        raise FailedError(f"{quote(command)} failed:\n{tail(out + err)}")
    return str(out)


@contextmanager
def claim(name: str) -> Iterator[None]:
    """Hold a name against all other commands on this machine, or raise OSError."""
    # An abstract socket's name is a lock with no file.
    with socket.socket(socket.AF_UNIX) as lock:
        lock.bind(f"\0xperf-lab-{name}")
        yield
