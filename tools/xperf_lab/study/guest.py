# SPDX-License-Identifier: GPL-2.0
"""A variant that runs in QEMU."""

from dataclasses import replace

from xperf_lab import vm
from xperf_lab.kernel import build, recipe
from xperf_lab.study import guest_files
from xperf_lab.study.model import Booted, Study, Variant
from xperf_lab.trace.elf import text_digest
from xperf_lab.vm import qemu


class GuestTarget:
    """Boots one variant in QEMU, with the workloads in its initramfs."""

    def __init__(self, study: Study, variant: Variant) -> None:
        self._study, self._variant = study, variant
        self._packed = [
            guest_files.pack(workload, study.folder, variant.kernel.arch)
            for workload in study.workloads
        ]

    def identity(self) -> str:
        """Name the kernel by what goes into it, without building it."""
        return recipe.prepare(self._variant.kernel).key

    def prepare(self) -> None:
        """Build the kernel."""
        vm.check_accel(self._variant.kernel.arch, self._variant.boot)
        qemu.check(self._variant.kernel.arch, self._variant.boot)
        self._kernel = build(self._variant.kernel)
        self._code = text_digest(self._kernel.vmlinux)

    def boot(self) -> Booted:
        """Boot once, and run xperf and then the workloads."""
        study, variant, kernel = self._study, self._variant, self._kernel
        timeout = variant.boot.timeout + sum(workload.timeout for workload in study.workloads)
        boot = vm.resolve_accel(kernel, replace(variant.boot, timeout=timeout))
        commands = [vm.xperf_command(boot, variant.xperf_args(study.xperf_args))]
        commands += [variant.wrap(vm.XPERF, argv) for argv, _ in self._packed]
        files = {place: path for _, needed in self._packed for place, path in needed.items()}
        measured, *others = vm.run_guest(kernel, boot, commands, files).results
        result = vm.result_of(kernel, boot, measured)
        for run in result["runs"]:
            run["build"] = run["build"] | {"code": self._code}
        return Booted(result, [(ran.status, ran.stdout + ran.stderr) for ran in others])
