# SPDX-License-Identifier: GPL-2.0
"""A study, with everything that its variants inherit worked out."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from xperf_lab.kernel import KernelSpec
from xperf_lab.results import Result
from xperf_lab.vm import BootSpec


@dataclass(frozen=True)
class Variant:
    """One column of the table.

    host: the lab box that it runs on, or None for QEMU.
    builds: whether the study says anything about its kernel. If it does so for no variant
    of a box, that boots a kernel that `box install` put there: release, or the only one.
    caches_off: the time limit in seconds of each command that runs without caches, or 0.
    expect: what the kernel's report of its mitigations must say for the name to be true.
    """

    name: str
    kernel: KernelSpec
    boot: BootSpec
    builds: bool = False
    host: str | None = None
    ssh_config: Path | None = None
    release: str | None = None
    isolate: int | None = None
    caches_off: int = 0
    expect: str = ""

    def xperf_args(self, shared: tuple[str, ...]) -> list[str]:
        """Return xperf's arguments for this variant."""
        return [*shared, *(["--caches-off", str(self.caches_off)] if self.caches_off else [])]

    def wrap(self, xperf: str, argv: list[str]) -> list[str]:
        """Return a workload's command for this variant, given the path of xperf."""
        wrapper = [xperf, "caches-off", "--time", str(self.caches_off), "--"]
        return [*wrapper, *argv] if self.caches_off else argv


@dataclass(frozen=True)
class Workload:
    """A command of the user's. pattern finds its figure, if no importer knows its output."""

    name: str
    command: str
    files: tuple[str, ...] = ()
    timeout: float = 600
    pattern: re.Pattern[str] | None = None
    unit: str = ""
    better: str = "lower"


@dataclass(frozen=True)
class Study:
    """The first variant is the baseline. Relative paths start from folder."""

    title: str
    folder: Path
    variants: tuple[Variant, ...]
    xperf_args: tuple[str, ...]
    workloads: tuple[Workload, ...] = ()
    boots: int | None = None


@dataclass(frozen=True)
class Booted:
    """What one boot gave: xperf's result, and each workload's exit status and output."""

    result: Result
    outputs: list[tuple[int, str]]


class Target(Protocol):
    """A variant, and the means to boot it."""

    def identity(self) -> str:
        """Name the kernel by what goes into it, without building it."""

    def prepare(self) -> None:
        """Build the kernel, and put it in place."""

    def boot(self) -> Booted:
        """Boot once, and run xperf and then the workloads."""
