# SPDX-License-Identifier: GPL-2.0
"""An emulator as a machine: it boots a kernel, runs commands, and returns what they printed."""

import hashlib
import uuid
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from xperf_lab.job import Reply, Request, Traits
from xperf_lab.kernel import Kernel, KernelSpec, build, builder
from xperf_lab.results import Run
from xperf_lab.results.model import annotated
from xperf_lab.vm import emulators, kernel_options, kvm_host, serving
from xperf_lab.vm.accel import check_accel, check_mpx, likely_accel, resolve_accel
from xperf_lab.vm.spec import BootSpec


def check_boot(arch: str, boot: BootSpec) -> None:
    """Refuse what the emulator or the kernel would, before a kernel is built for it."""
    emulators.of(boot).check(arch, boot)
    check_accel(arch, boot)
    emulators.of(boot).command_line(arch, boot, stamps=True)


def traits_of(arch: str, boot: BootSpec) -> Traits:
    """Describe a guest."""
    accel = likely_accel(arch, boot)
    return Traits(arch, boot.timeout, clock=None if accel == "kvm" else accel)


def widened(boot: BootSpec, boot_options: str, cpus: int) -> BootSpec:
    """Return the boot with at least these kernel options and so many CPUs."""
    return replace(boot, append=f"{boot_options} {boot.append}".strip(), cpus=max(boot.cpus, cpus))


def serve(kernel: Kernel, boot: BootSpec, request: Request) -> Reply:
    """Do what is requested, in one boot whose accelerator is settled."""
    boot = widened(boot, request.boot_options, request.cpus)
    reply, host_cpus = serving.run(kernel, boot, request)
    labels = labels_of(kernel, boot)
    if host_cpus:
        labels = annotated(labels, kvm_host.labels_of(kernel.arch, host_cpus))
    return replace(reply, labels=labels)


def labels_of(kernel: Kernel, boot: BootSpec) -> Run:
    """Return what a result says about the build and the boot."""
    build = kernel.describe() | {
        "cpu_model": emulators.of(boot).cpu_model(kernel.arch, boot),
        "accel": boot.accel,
    }
    if boot.emulator != "qemu":
        build["emulator"] = boot.emulator
    # The guest's own boot_id need not differ between two deterministic boots.
    name = str(uuid.uuid4())
    return {"build": build, "boot": name}


def preview(spec: KernelSpec, boot: BootSpec, options: str, cpus: int) -> tuple[str, list[str]]:
    """Say whether the kernel is built, and return the command that would boot it."""
    found = builder.outlook(spec)
    boot = widened(replace(boot, accel=likely_accel(spec.arch, boot)), options, cpus)
    boot = kernel_options.for_release(boot, found.version)
    state = "is in the cache" if found.is_ready else "would be built"
    command = emulators.of(boot).command(
        spec.arch, boot, found.image, Path("INITRAMFS"), spec.stamps
    )
    return f"Linux {found.title} {state}", command


class GuestMachine:
    """This is a target.Machine."""

    def __init__(self, spec: KernelSpec, boot: BootSpec) -> None:
        self._spec, self._boot = spec, boot
        self._kernel: Kernel | None = None

    def check(self, options: str, cpus: int) -> None:
        check_boot(self._spec.arch, widened(self._boot, options, cpus))

    def traits(self) -> Traits:
        return traits_of(self._spec.arch, self._boot)

    def identity(self, files: Sequence[str]) -> dict[str, str]:
        return {"kernel": builder.identity(self._spec)}

    def emulated(self) -> tuple[Kernel, BootSpec]:
        if self._kernel is None:
            if "mpx" in self._spec.harden:
                check_mpx(self._spec.arch, self._boot)
            kernel = build(self._spec)
            self._kernel, self._boot = kernel, resolve_accel(kernel, self._boot)
        return self._kernel, self._boot

    def prepare(self) -> None:
        self.emulated()

    def title(self) -> str:
        kernel, boot = self.emulated()
        model = emulators.of(boot).cpu_model(kernel.arch, boot)
        return f"Linux {kernel.release} {kernel.arch} on {model} ({boot.accel})"

    def code(self) -> str:
        # A plain run does without pyelftools.
        from elftools.elf.elffile import ELFFile

        with self.emulated()[0].vmlinux.open("rb") as stream:
            text = ELFFile(stream).get_section_by_name(".text")
            return hashlib.sha256(text.data() if text else b"").hexdigest()[:12]

    def boot(self, request: Request) -> Reply:
        return serve(*self.emulated(), request)

    def discard(self) -> None:
        pass
