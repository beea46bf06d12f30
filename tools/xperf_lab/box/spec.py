# SPDX-License-Identifier: GPL-2.0
"""Which box the user asked for, and how to boot it."""

import re
from dataclasses import dataclass
from pathlib import Path

from xperf_lab.errors import UsageError

DEFAULT_TIMEOUT = 1800


@dataclass(frozen=True)
class Boot:
    """How to boot: the user's options, and how to quiet the box."""

    append: str = ""
    isolate: int | None = None
    tune: bool = True

    def needing(self, options: str) -> "Boot":
        """Return the boot with more options.  The user's come last, and so override them."""
        return Boot(f"{options} {self.append}".strip(), self.isolate, self.tune)


@dataclass(frozen=True)
class Limits:
    """How long to wait, in seconds, and what to try after that."""

    # The box must answer so soon after a reboot.
    reboot: int = 900
    # The box reboots itself when it has not heard from us for so long.
    lease: int = 300
    # This is run here, once, if the box does not answer in time.
    reset_command: str | None = None


@dataclass(frozen=True, kw_only=True)
class BoxSpec:
    """The box options of the command line.  One of the first four fields names the box."""

    host: str | None = None
    place: str | None = None
    place_tags: tuple[str, ...] = ()
    # The box is this machine, and after a reboot the command's output goes to this file.
    local: Path | None = None
    ssh_config: Path | None = None
    # Nothing is built.  The box boots a kernel of `box install`: release, or else the only one.
    installed: bool = False
    release: str | None = None
    isolate: int | None = None
    tune: bool = True
    # This is the limit for one run of xperf, in seconds.
    timeout: float = DEFAULT_TIMEOUT
    lease: int = Limits.lease
    reboot_timeout: int = Limits.reboot
    reset_command: str | None = None
    # This static xperf takes the place of the one that would be built.
    xperf: Path | None = None

    def __post_init__(self) -> None:
        if sum(map(bool, (self.host, self.place, self.place_tags, self.local))) != 1:
            raise UsageError("give exactly one of host, place and place tags")
        for tag in self.place_tags:
            if not re.fullmatch(r"[a-z]\w+=[\w.-]+", tag):
                raise UsageError(f"a place's tag is KEY=VALUE, as in cpu=icelake, not {tag!r:.60}")
        if self.xperf and not self.xperf.is_file():
            raise UsageError(f"--xperf: there is no file {self.xperf}")

    @property
    def name(self) -> str:
        """The box as it was asked for."""
        return self.host or self.place or " ".join(self.place_tags) or "local"

    @property
    def builds(self) -> bool:
        """Whether a kernel is built for the box."""
        return not (self.installed or self.release)
