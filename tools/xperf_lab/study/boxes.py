# SPDX-License-Identifier: GPL-2.0
"""Variants that run on a lab box."""

import math
import shlex
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from xperf_lab import box, package
from xperf_lab.box import kernels, oneshot, survey
from xperf_lab.errors import UsageError
from xperf_lab.kernel import KernelSpec, cache, recipe
from xperf_lab.package.trim import parse_modules
from xperf_lab.study.model import Booted, Study, Variant

# What a box allows each command at the least.
_TIMEOUT = 1800


class Box:
    """One box, for the length of a study. It is first contacted when a variant needs it."""

    def __init__(self, shell: box.Shell, builds: bool, stack: ExitStack) -> None:
        self.shell, self.builds, self._stack = shell, builds, stack
        self._scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="xperf-")))
        self._installed: dict[KernelSpec, str] = {}

    @cached_property
    def driver(self) -> box.Driver:
        """Once it has taken the box back to its usual kernel, the study's kernels are removed."""
        self._stack.callback(self._remove_kernels)
        return self._stack.enter_context(box.drive(self.shell))

    @cached_property
    def _config(self) -> Path:
        path = self._scratch / "box.config"
        path.write_text(survey.read_config(self.shell))
        return path

    def complete(self, spec: KernelSpec) -> KernelSpec:
        """Return a spec that starts from the box's own config, unless it has one."""
        if spec.arch != self.driver.facts.arch:
            arch = self.driver.facts.arch
            raise UsageError(f"{self.shell.name} is {arch}, not {spec.arch}; give --arch {arch}")
        return replace(spec, config=spec.config or self._config)

    def install(self, spec: KernelSpec, identity: str) -> str:
        """Build and install a kernel, once, under a release of its own. Return that."""
        if spec not in self._installed:
            fragment = self._scratch / "release.config"
            fragment.write_text(f'CONFIG_LOCALVERSION="-study{cache.digest(identity)[:8]}"\n')
            whole = replace(self.complete(spec), fragments=(*spec.fragments, fragment))
            # A distribution's config takes hours to build with all its modules.
            modules = f"{self.shell.name}:/proc/modules"
            loaded = (
                None if spec.config else parse_modules(survey.read_modules(self.shell), modules)
            )
            (path,) = package.build(whole, "tar", self._scratch, loaded).paths
            self._installed[spec] = box.install(self.shell, path)
            path.unlink()
        return self._installed[spec]

    def _remove_kernels(self) -> None:
        if self._installed and not self.driver.lost:
            for release in set(self._installed.values()):
                box.remove(self.shell, release)


@dataclass
class BoxTarget:
    """Boots one variant on its box."""

    study: Study
    variant: Variant
    machine: Box
    _release: str = ""

    def identity(self) -> str:
        """Name the kernel by what goes into it, or by its image if it is installed already."""
        return self._identity

    @cached_property
    def _identity(self) -> str:
        if self.machine.builds:
            return recipe.prepare(self.machine.complete(self.variant.kernel)).key
        return kernels.choose(self.machine.driver.facts, self.variant.release).image_sha256

    def prepare(self) -> None:
        """Build and install the kernel, if the study describes one."""
        if self.machine.builds:
            self._release = self.machine.install(self.variant.kernel, self._identity)
        else:
            self._release = kernels.choose(self.machine.driver.facts, self.variant.release).release

    def boot(self) -> Booted:
        """Boot once, and run xperf and then the workloads."""
        study, variant = self.study, self.variant
        xperf = self.machine.shell.root + oneshot.PROGRAM
        commands = [
            shlex.join(variant.wrap(xperf, ["timeout", f"{w.timeout:g}", "sh", "-c", w.command]))
            for w in study.workloads
        ]
        timeout = max(_TIMEOUT, variant.caches_off, *(w.timeout for w in study.workloads))
        outcome = self.machine.driver.boot(
            box.Boot(variant.boot.append, variant.isolate),
            variant.xperf_args(study.xperf_args),
            commands,
            math.ceil(timeout),
            self._release,
        )
        assert outcome.result is not None
        for run in outcome.result["runs"]:
            run["build"] = run["build"] | {"code": self._identity[:12]}
        return Booted(outcome.result, [(ran.status, ran.output) for ran in outcome.outputs])


@contextmanager
def targets(study: Study, variants: Sequence[Variant]) -> Iterator[dict[str, BoxTarget]]:
    """Yield a target for each variant. Afterwards every box is as it was."""
    with ExitStack() as stack:
        # If one kernel of a box is built, all are: they must differ by their variant alone.
        building = {variant.host for variant in variants if variant.builds}
        shells = {v.host: box.Shell(v.host, v.ssh_config) for v in reversed(variants)}
        machines = {host: Box(shell, host in building, stack) for host, shell in shells.items()}
        yield {v.name: BoxTarget(study, v, machines[v.host]) for v in variants}
