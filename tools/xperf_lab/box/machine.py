# SPDX-License-Identifier: GPL-2.0
"""A box as a machine: it boots a kernel once, runs commands, and returns what they printed."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import NoReturn

from xperf_lab.box import boot_options, survey
from xperf_lab.box.held import Box
from xperf_lab.box.shell import Shell
from xperf_lab.box.spec import Boot, BoxSpec
from xperf_lab.errors import UsageError
from xperf_lab.job import Reply, Request, Traits
from xperf_lab.kernel import KernelSpec, recipe
from xperf_lab.package.builder import require_drivers


class BoxMachine:
    """This is a target.Machine."""

    def __init__(self, box: Box, spec: BoxSpec, kernel: KernelSpec, append: str) -> None:
        self._box, self._spec, self._kernel = box, spec, kernel
        self._boot = Boot(append, spec.isolate, spec.tune)
        self._installed: survey.InstalledKernel | None = None

    def check(self, options: str, cpus: int) -> None:
        if self._spec.host:
            Shell(self._spec.host, self._spec.ssh_config)
        boot_options.parse_user(self._boot.append)
        if self._spec.builds:
            require_drivers(self._kernel)

    def traits(self) -> Traits:
        if self._installed is None:
            return Traits(self._kernel.arch, self._spec.timeout, has_distribution=True)
        return self._box.driver.traits(self._installed, self._boot, self._spec.timeout)

    def identity(self, files: Sequence[str]) -> dict[str, str]:
        shell = self._box.access.shell
        found = {"kernel": self._kernel_key, "box": shell.name}
        checksums = survey.read_checksums(shell, files)
        return found | {f"the file {name}": checksum for name, checksum in checksums.items()}

    @cached_property
    def _kernel_key(self) -> str:
        if self._spec.builds:
            return recipe.prepare(self._box.complete(self._kernel)).key
        return self._box.driver.choose(self._spec.release).image_sha256

    def emulated(self) -> NoReturn:
        raise UsageError("only an emulator can count a path's instructions")

    def prepare(self) -> None:
        self._record()

    def _record(self) -> survey.InstalledKernel:
        if self._installed is None:
            release = self._spec.release
            if self._spec.builds:
                release = self._box.install(self._kernel, self._kernel_key)
            self._installed = self._box.driver.choose(release)
        return self._installed

    def title(self) -> str:
        return f"{self._record().release} on {self._box.access.shell.name}"

    def code(self) -> str:
        return self._kernel_key[:12]

    def boot(self, request: Request) -> Reply:
        box = self._box
        box.driver.limits = box.limits(self._spec)
        reply = box.serve(self._record(), self._boot, request)
        if box.access.place is None:
            return reply
        where = reply.labels["box"] | {"place": box.access.place}
        return replace(reply, labels=reply.labels | {"box": where})

    def discard(self) -> None:
        self._box.remove(self._kernel_key)
        self._installed = None
