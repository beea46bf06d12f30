# SPDX-License-Identifier: GPL-2.0
"""Boots a kernel under the gdb stub, and makes a trace of one probe."""

import socket
import tempfile
from dataclasses import replace
from itertools import groupby
from pathlib import Path

from xperf_lab import ui, vm
from xperf_lab.errors import FailedError
from xperf_lab.kernel import Kernel
from xperf_lab.trace import spans
from xperf_lab.trace.decode import Decoded, decode
from xperf_lab.trace.elf import Image
from xperf_lab.trace.gdb import GuestGoneError, Stub
from xperf_lab.trace.isa import ISAS
from xperf_lab.trace.lines import source_lines
from xperf_lab.trace.model import Instruction, Trace
from xperf_lab.trace.probe import Site, find_site
from xperf_lab.trace.stepper import AGREEING, Stepper, Steps, in_kernel
from xperf_lab.vm import qemu


def record(kernel: Kernel, boot: vm.BootSpec, probe: str) -> Trace:
    """Return the usual crossing of a probe, whatever accelerator the boot asks for."""
    boot = replace(boot, accel="exact", cpus=1, emulator="qemu")
    site = find_site(kernel.arch, probe)
    with ui.progress(f"Tracing {probe} on Linux {kernel.release}"):
        steps = _step(kernel, boot, probe, site)
    if steps.seen < AGREEING:
        ui.warn(
            f"the crossings differ from one another: only {steps.seen} of {steps.stepped} "
            "took the path shown"
        )
    image = Image(kernel.vmlinux)
    decoded = decode(kernel.arch, image, list(filter(in_kernel, steps.path)), steps.code)
    names, stamped = _spans(kernel.arch, steps, decoded)
    lines = source_lines(image, (d.address for d in decoded), f"{kernel.cross_compile}addr2line")
    origin = kernel.describe()
    return Trace(
        probe=probe,
        arch=kernel.arch,
        stamps=stamped,
        instructions=tuple(
            Instruction(step.symbol, step.offset, step.text, span, lines.get(step.address))
            for step, span in zip(decoded, names, strict=True)
        ),
        user=site.user if stamped else {},
        environment={
            "kernel": kernel.release,
            "compiler": origin["compiler"].partition(";")[0],
            "cflags": origin["cflags"],
            "config": origin["config_sha256"][:12],
            "patches": " ".join(origin["patches"]),
            "cpu_model": qemu.cpu_model(kernel.arch, boot),
            "append": boot.append,
        },
    )


def _step(kernel: Kernel, boot: vm.BootSpec, probe: str, site: Site) -> Steps:
    command = vm.xperf_command(boot, ["--probe", probe])
    with (
        tempfile.TemporaryDirectory(prefix="xperf-") as folder,
        socket.socket(socket.AF_UNIX) as door,
    ):
        path = str(Path(folder, "gdb"))
        door.bind(path)
        door.listen()
        chardev = f"socket,id=gdb,path={path.replace(',', ',,')}"
        stopped = ["-S", "-chardev", chardev, "-gdb", "chardev:gdb"]
        with vm.start_guest(kernel, boot, [command], qemu_args=stopped) as guest:
            try:
                with Stub.accept(door, lambda: guest.running) as stub:
                    return Stepper(stub, ISAS[kernel.arch], site).usual_crossing()
            except GuestGoneError:
                # One of these knows why: a panic, the time limit, or xperf's own refusal.
                vm.result_of(kernel, boot, guest.finish().results[0])
                raise FailedError(f"xperf ended without running the probe {probe}") from None


def _spans(arch: str, steps: Steps, decoded: list[Decoded]) -> tuple[list[str], bool]:
    """Name the span of each instruction. A probe such as open-close enters the kernel twice."""
    names: list[str] = []
    stamps: list[int] = []
    for inside, run in groupby(steps.path, key=in_kernel):
        if inside:
            stay = decoded[len(names) : len(names) + len(list(run))]
            stamps = spans.stamps_in(stay, ISAS[arch])
            names += spans.by_stamps(stay, stamps) if stamps else spans.by_symbols(stay, ISAS[arch])
    if not names:
        raise FailedError("the probe did not enter the kernel")
    return names, bool(stamps)
