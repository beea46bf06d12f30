# SPDX-License-Identifier: GPL-2.0
"""A lab box, reached over SSH."""

import math
import shlex
import tempfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from xperf_lab import box, cmdline, package
from xperf_lab.box import boot_options, checks, kernels, oneshot, survey
from xperf_lab.errors import UsageError
from xperf_lab.kernel import KernelSpec, cache, recipe
from xperf_lab.package.trim import parse_modules
from xperf_lab.target.base import Booted, Job, Variant

# What a box allows each command at the least.
_TIMEOUT = 1800


@dataclass(frozen=True)
class Access:
    """How to reach a box and to reset it, and what its results say of that."""

    shell: box.Shell
    limits: box.Limits
    labels: dict[str, str] = field(default_factory=dict)


Connect = Callable[[Variant], AbstractContextManager[Access]]


def limits(variant: Variant, reset_command: str | None = None) -> box.Limits:
    """Return a variant's limits.  Its own reset command comes before the one given."""
    lease = variant.lease or box.Limits.lease
    return box.Limits(lease=lease, reset_command=variant.reset_command or reset_command)


@contextmanager
def by_ssh(variant: Variant) -> Iterator[Access]:
    """Reach the box that a variant names."""
    yield Access(box.Shell(variant.host, variant.ssh_config), limits(variant))


class Box:
    """One box, for the length of a command. It is first contacted when a variant needs it."""

    def __init__(self, connect: Connect, variant: Variant, stack: ExitStack) -> None:
        self._connect, self._variant, self._stack = connect, variant, stack
        self._installed: dict[str, str] = {}

    @cached_property
    def access(self) -> Access:
        """The way to it."""
        return self._stack.enter_context(self._connect(self._variant))

    @cached_property
    def driver(self) -> box.Driver:
        """Once it has taken the box back to its usual kernel, those built here are removed."""
        drive = box.drive(self.access.shell, limits=self.access.limits)
        self._stack.callback(self._remove_all)
        return self._stack.enter_context(drive)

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
            self._installed[identity] = box.install(self.driver.shell, path)
            path.unlink()
        return self._installed[identity]

    def remove(self, identity: str) -> None:
        """Take away a kernel that install() put there."""
        if identity in self._installed and not self.driver.lost:
            self._go_home()
            box.remove(self.driver.shell, self._installed.pop(identity))

    def _remove_all(self) -> None:
        for identity in list(self._installed):
            self.remove(identity)

    def _go_home(self) -> None:
        """A one-shot boot ends with its lease, which a build would outlast."""
        if self.driver.facts.token:
            self.driver.go_home(after_failure=False)


@dataclass
class BoxTarget:
    """See Target."""

    variant: Variant
    job: Job
    box: Box
    _release: str = ""

    def check(self) -> None:
        if self.variant.host:
            box.Shell(self.variant.host, self.variant.ssh_config)
        boot_options.parse_user(self.variant.boot.append)
        if self.variant.builds and self.variant.kernel.slim:
            raise UsageError("--slim leaves out the drivers that a box needs")

    def machine(self) -> str | None:
        return self.box.access.shell.host

    def identity(self) -> str:
        return self._identity

    @cached_property
    def _identity(self) -> str:
        if self.variant.builds:
            return recipe.prepare(self.box.complete(self.variant.kernel)).key
        return kernels.choose(self.box.driver.facts, self.variant.release).image_sha256

    def prepare(self) -> None:
        if self.variant.builds:
            self._release = self.box.install(self.variant.kernel, self._identity)
        else:
            self._release = kernels.choose(self.box.driver.facts, self.variant.release).release

    def title(self) -> str:
        return f"{self._release} on {self.machine()}"

    def code(self) -> str:
        return self._identity[:12]

    def boot(self) -> Booted:
        job, variant, driver = self.job, self.variant, self.box.driver
        xperf = driver.shell.root + oneshot.PROGRAM
        commands = [
            shlex.join(variant.wrap(xperf, ["timeout", f"{w.timeout:g}", "sh", "-c", w.command]))
            for w in job.workloads
        ]
        timeout = max(_TIMEOUT, variant.caches_off, *(w.timeout for w in job.workloads))
        xperf_args = variant.xperf_args(job.xperf_args)
        append = f"{cmdline.needed_by(xperf_args)} {variant.boot.append}".strip()
        boot = box.Boot(append, variant.isolate)
        outcome = driver.boot(boot, xperf_args, commands, math.ceil(timeout), self._release)
        assert outcome.result is not None
        for run in outcome.result["runs"]:
            run["box"] = run["box"] | self.box.access.labels
        return Booted(outcome.result, [(ran.status, ran.output) for ran in outcome.outputs])

    def discard(self) -> None:
        self.box.remove(self._identity)
