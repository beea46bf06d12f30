# SPDX-License-Identifier: GPL-2.0
"""A box that one command holds, with the kernels that it has built for it."""

import tempfile
import threading
from contextlib import AbstractContextManager, ExitStack, nullcontext
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from xperf_lab import package
from xperf_lab.box import checks, kernels, survey
from xperf_lab.box.driver import Driver, drive
from xperf_lab.box.shell import Shell
from xperf_lab.box.spec import Boot, BoxSpec, Limits
from xperf_lab.errors import UsageError
from xperf_lab.job import Reply, Request
from xperf_lab.kernel import KernelSpec, cache
from xperf_lab.package.trim import parse_modules


@dataclass(frozen=True)
class Access:
    """How to reach a box.  A labgrid place also has a name, and a command that resets it."""

    shell: Shell
    place: str | None = None
    reset_command: str | None = None


class Box:
    """A box that ssh reaches.  It is first contacted when a variant needs it."""

    def __init__(self, spec: BoxSpec, stack: ExitStack, stop: threading.Event | None) -> None:
        self.spec, self._stack, self._stop = spec, stack, stop
        self._installed: dict[str, str] = {}

    def connect(self) -> AbstractContextManager[Access]:
        """Reach it, and hold it until the block ends."""
        return nullcontext(Access(Shell(self.spec.host, self.spec.ssh_config)))

    def drive(self) -> AbstractContextManager[Driver]:
        """Take charge of its boots until the block ends."""
        return drive(self.access.shell, limits=self.limits(self.spec), stop=self._stop)

    def serve(self, kernel: survey.InstalledKernel, boot: Boot, request: Request) -> Reply:
        """Do what is requested, in one boot."""
        return self.driver.serve(kernel, boot, request)

    def limits(self, spec: BoxSpec) -> Limits:
        """Return a variant's limits.  Its own reset command comes before that of a place."""
        reset_command = spec.reset_command or self.access.reset_command
        return Limits(spec.reboot_timeout, spec.lease, reset_command)

    @cached_property
    def access(self) -> Access:
        """The way to it."""
        return self._stack.enter_context(self.connect())

    @cached_property
    def driver(self) -> Driver:
        """Once it has taken the box back to its usual kernel, those built here are removed."""
        driving = self.drive()
        self._stack.callback(self._remove_all)
        return self._stack.enter_context(driving)

    @cached_property
    def _scratch(self) -> Path:
        return Path(self._stack.enter_context(tempfile.TemporaryDirectory(prefix="xperf-")))

    @cached_property
    def _config(self) -> Path:
        path = self._scratch / "box.config"
        path.write_text(survey.read_config(self.driver.shell))
        return path

    @cached_property
    def _modules(self) -> list[str]:
        shell = self.driver.shell
        return parse_modules(survey.read_modules(shell), f"{shell.name}:/proc/modules")

    def complete(self, spec: KernelSpec) -> KernelSpec:
        """Return a spec that starts from the box's own config, unless it has one."""
        facts = self.driver.facts
        if spec.arch != (arch := facts.arch):
            raise UsageError(f"{facts.shell.name} is {arch}, not {spec.arch}; give --arch {arch}")
        checks.require(facts)
        return replace(spec, config=spec.config or self._config)

    def install(self, spec: KernelSpec, identity: str) -> str:
        """Build and install a kernel, once, under a release of its own. Return that."""
        if identity not in self._installed:
            self._go_home()
            fragment = self._scratch / "release.config"
            fragment.write_text(f'CONFIG_LOCALVERSION="-study{cache.digest(identity)[:8]}"\n')
            whole = replace(self.complete(spec), fragments=(*spec.fragments, fragment))
            # A distribution's config takes hours to build with all its modules.
            loaded = None if spec.config else self._modules
            (path,) = package.build(whole, "tar", self._scratch, loaded).paths
            self._installed[identity] = kernels.install(self.driver.shell, path)
            path.unlink()
        return self._installed[identity]

    def remove(self, identity: str) -> None:
        """Take away a kernel that install() put there."""
        if identity in self._installed and not self.driver.lost:
            self._go_home()
            kernels.remove(self.driver.shell, self._installed.pop(identity))

    def _remove_all(self) -> None:
        for identity in list(self._installed):
            self.remove(identity)

    def _go_home(self) -> None:
        """A one-shot boot ends with its lease, which a build would outlast."""
        if self.driver.facts.token:
            self.driver.go_home(after_failure=False)
