# SPDX-License-Identifier: GPL-2.0
"""Boots a kernel under an emulator's debugger, and makes a trace of each probe."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby

from xperf_lab import ui, vm
from xperf_lab.errors import FailedError, UnsupportedError
from xperf_lab.job import Job, Measurement
from xperf_lab.kernel import Kernel
from xperf_lab.trace import spans, step_bochs, step_qemu
from xperf_lab.trace.decode import Decoded, decode
from xperf_lab.trace.elf import Image
from xperf_lab.trace.isa import ISAS
from xperf_lab.trace.lines import source_lines
from xperf_lab.trace.model import Instruction, Trace
from xperf_lab.trace.probe import Site, find_sites
from xperf_lab.trace.steps import Steps, in_kernel
from xperf_lab.vm import emulators, machine

_DEBUGGERS = {"qemu": step_qemu.step, "bochs": step_bochs.step}


def record_all(
    kernel: Kernel, boot: vm.BootSpec, probes: Sequence[str], job: Job | None = None
) -> list[Trace]:
    """Return the usual crossing of each probe, whatever accelerator the boot asks for."""
    sites = find_sites(kernel.arch, probes)
    with ui.progress(f"Tracing {', '.join(probes)} on Linux {kernel.release}"):
        return follow(kernel, boot, sites, job or Job(), with_lines=True)


def follow(
    kernel: Kernel, boot: vm.BootSpec, sites: Sequence[Site], job: Job, with_lines: bool = False
) -> list[Trace]:
    """Trace several probes in one boot, with the job's other options."""
    emulator = emulators.of(boot)
    if boot.emulator not in _DEBUGGERS:
        raise UnsupportedError(f"{emulator.TITLE} cannot be stepped")
    image, origin = Image(kernel.vmlinux), kernel.describe()
    if kernel.stamps and not image.marks:
        raise UnsupportedError("this kernel's series is of an earlier method: rebuild the kernel")
    job = replace(job, probes=tuple(site.probe for site in sites))
    boot = replace(boot, accel="exact", timeout=boot.timeout * len(sites))
    boot = machine.widened(boot, job.boot_options, job.cpus_needed)
    measurement = Measurement(job, machine.traits_of(kernel.arch, boot))
    command, files = list(measurement.command().argv), measurement.files()
    stepped = _DEBUGGERS[boot.emulator](kernel, boot, command, files, sites)
    environment = {
        "kernel": kernel.release,
        "compiler": origin["compiler"].partition(";")[0],
        "cflags": origin["cflags"],
        "config": origin["config_sha256"][:12],
        "patches": " ".join(origin["patches"]),
        "cpu_model": emulator.cpu_model(kernel.arch, boot),
        "append": boot.append,
    }
    if job.conditions:
        environment["with"] = ",".join(sorted(map(str, measurement.placed().conditions)))

    def trace(site: Site, steps: Steps) -> Trace:
        if not steps.usual:
            ui.warn(f"the crossings of {site.probe} differ from one another; took the commonest")
        stays = _stays(kernel.arch, image, steps)
        decoded = [step for stay in stays for step in stay]
        names, stamped = _spans(kernel.arch, stays)
        addresses = [step.address for step in decoded] if with_lines else []
        lines = source_lines(image, addresses, f"{kernel.cross_compile}addr2line")
        instructions = tuple(
            Instruction(s.symbol, s.offset, s.text, span, lines.get(s.address), s.own)
            for s, span in zip(decoded, names, strict=True)
        )
        user = site.user if stamped else {}
        return Trace(site.probe, kernel.arch, stamped, instructions, user, environment)

    return list(map(trace, sites, stepped))


def _stays(arch: str, image: Image, steps: Steps) -> list[list[Decoded]]:
    """Return each stay in the kernel.  A probe such as open-close has two."""
    decoded = iter(decode(arch, image, list(filter(in_kernel, steps.path)), steps.code))
    path = spans.awake([next(decoded) if in_kernel(pc) else None for pc in steps.path], ISAS[arch])
    return [list(filter(None, stay)) for inside, stay in groupby(path, key=bool) if inside]


def _spans(arch: str, stays: list[list[Decoded]]) -> tuple[list[str], bool]:
    """Name the span of each instruction, and say whether that was by stamps."""
    names: list[str] = []
    stamps = None
    for stay in stays:
        stamps = spans.stamps_in(stay, ISAS[arch])
        names += spans.by_stamps(stay, *stamps) if stamps else spans.by_symbols(stay, ISAS[arch])
    if not names:
        raise FailedError("the probe did not enter the kernel")
    return names, bool(stamps)
