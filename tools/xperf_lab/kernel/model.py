# SPDX-License-Identifier: GPL-2.0
"""A kernel that is ready to boot, whether it was built here or came as an image."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from xperf_lab.kernel.arch import ARCHES


@dataclass(frozen=True)
class Kernel:
    """A finished kernel in the cache."""

    image: Path
    vmlinux: Path
    config: Path  # An image may come without one, and then this file is empty.
    log: Path | None  # of the make that finished it, so only of what had to be compiled
    arch: str
    release: str
    stamps: bool
    origin: dict[str, Any] = field(default_factory=dict, compare=False, repr=False)

    @property
    def cross_compile(self) -> str:
        """The prefix of the binutils that can read it."""
        return ARCHES[self.arch].cross_compile

    def describe(self) -> dict[str, Any]:
        """Return what went into it, for the "build" object of a result."""
        return dict(self.origin)
