# SPDX-License-Identifier: GPL-2.0
"""Run shell text as root on a box: through OpenSSH, or on this machine."""

import os
import shlex
import subprocess
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from xperf_lab.errors import FailedError, UnsupportedError, UsageError

_SSH_OPTIONS = (
    # Nobody is there to type a password after each of many reboots.
    "BatchMode=yes",
    "ConnectTimeout=30",
    # Notice a box that dies in the middle of a command.
    "ServerAliveInterval=15",
    "ServerAliveCountMax=8",
    # A shared connection outlives the boot it was made to, and then hangs its users.
    "ControlPath=none",
    "ClearAllForwardings=yes",
    "RemoteCommand=none",
    "RequestTTY=no",
)
_SSH_FAILED = 255
_AS_ROOT = '[ "$(id -u)" = 0 ] || set -- sudo -n "$@"; exec "$@"'
# This marks where a script's output starts: login scripts print things too.
_BEGIN = "xperf-lab: begin"
_PREAMBLE = "export LC_ALL=C PATH=$PATH:/usr/sbin:/sbin; umask 022; set -eu; "
_PREAMBLE += f"echo '{_BEGIN}'; echo '{_BEGIN}' >&2\n"


class UnreachableError(FailedError):
    """The box did not answer, or the connection broke."""


@dataclass(frozen=True)
class Shell:
    """A box. host is an ssh destination, or None for this machine."""

    host: str | None
    ssh_config: Path | None = None
    # This goes in front of every path, so that tests can use a folder as a box.
    root: str = ""
    # ssh talks to this command, for a box that it cannot reach directly.
    proxy: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        host = self.host
        if host is not None and (not host or host[0] == "-" or not _is_word(host)):
            raise UsageError(f"{host!r} is not an ssh destination, such as lab1 or root@lab1")
        if self.ssh_config is not None and not os.path.exists(self.ssh_config):
            raise UsageError(f"{self.ssh_config}: no such ssh config file")

    @property
    def name(self) -> str:
        """What messages call the box."""
        return self.host or "local"

    @property
    def option(self) -> str:
        """The command-line options that select the box."""
        words = ["--host", self.host] if self.host else ["--local"]
        if self.ssh_config:
            words += ["--ssh-config", str(self.ssh_config)]
        return shlex.join(words)

    def path(self, path: str) -> str:
        """Return a path on the box, quoted for its shell."""
        return shlex.quote(self.root + path)

    def argv(self, script: str, privileged: bool = True) -> list[str]:
        """Return the local command that runs script on the box."""
        command = ["sh", "-c", _PREAMBLE + script]
        if privileged:
            command = ["sh", "-c", _AS_ROOT, "sh", *command]
        if self.host is None:
            return command
        return [*self.ssh(), shlex.join(command)]

    def ssh(self, *more: str) -> list[str]:
        """Return the command that logs in, with more options."""
        words = ["ssh", *more, *(f"-o{option}" for option in _SSH_OPTIONS)]
        if self.ssh_config:
            words += ["-F", str(self.ssh_config)]
        if self.proxy:
            words.append(f"-oProxyCommand={shlex.join(self.proxy).replace('%', '%%')}")
        return [*words, "--", self.name]

    def run(self, script: str, what: str, **options: Any) -> str:
        """Run script as streams() does, and return its standard output as text."""
        return self.streams(script, what, **options)[0].decode(errors="replace")

    def streams(
        self,
        script: str,
        what: str,
        stdin: Path | None = None,
        timeout: float = 1800,
        privileged: bool = True,
    ) -> tuple[bytes, bytes]:
        """Run script and return both its outputs.  what completes "could not ..." if it fails."""
        argv = self.argv(script, privileged)
        try:
            with open(stdin, "rb") if stdin else nullcontext(subprocess.DEVNULL) as source:
                done = subprocess.run(
                    argv, stdin=source, capture_output=True, timeout=timeout, check=False
                )
        except FileNotFoundError as error:
            if error.filename != "ssh":
                raise
            raise UnsupportedError("ssh is missing: install the OpenSSH client") from None
        except subprocess.TimeoutExpired:
            raise UnreachableError(
                f"{self.name}: could not {what}: no answer within {timeout:.0f} s"
            ) from None
        mark = f"{_BEGIN}\n".encode()
        _, began, output = done.stdout.partition(mark)
        errors = done.stderr.split(mark, 1)[-1]
        if done.returncode == 0 and began:
            return output, errors
        said = "\n".join(errors.decode(errors="replace").strip().splitlines()[-12:])
        said = said or f"exit status {done.returncode}"
        if self.host and (done.returncode == _SSH_FAILED or done.returncode < 0):
            if began:
                raise UnreachableError(
                    f"{self.name}: lost the connection, trying to {what}: {said}"
                )
            raise UnreachableError(f"{self.name}: cannot connect: {said}{self._login_hint(said)}")
        if not began:
            raise UnsupportedError(
                f"{self.name}: cannot run commands{' as root' if privileged else ''}: {said}\n"
                "Use root, or an account with a POSIX shell that may sudo without a password."
            )
        raise FailedError(f"{self.name}: could not {what}: {said}")

    def _login_hint(self, said: str) -> str:
        if "Host key verification failed" in said or "Permission denied" in said:
            return f"\n`ssh {shlex.quote(self.name)} true` must work without asking anything."
        return ""


def _is_word(text: str) -> bool:
    return text.isprintable() and " " not in text


def write_file(path: str, text: str) -> str:
    """Return shell text that puts text at path (quoted already), whole or not at all."""
    return f"printf '%s\\n' {shlex.quote(text.rstrip())} >{path}.new\nmv {path}.new {path}"
