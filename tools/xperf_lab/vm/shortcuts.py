# SPDX-License-Identifier: GPL-2.0
"""Short ways to use a kernel that is already built.  docs/python.md promises them."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from xperf_lab import results
from xperf_lab.job import XPERF, CommandResult, Job, Measurement, Reply, programs
from xperf_lab.kernel import Kernel, host_arch
from xperf_lab.vm import guest, machine
from xperf_lab.vm.accel import resolve_accel
from xperf_lab.vm.guest import Commands, Guest, GuestOutput
from xperf_lab.vm.initramfs import Files
from xperf_lab.vm.spec import BootSpec


@contextmanager
def start_guest(
    kernel: Kernel,
    boot: BootSpec,
    commands: Commands,
    files: Files | None = None,
    qemu_args: Sequence[str] = (),
) -> Iterator[Guest]:
    """Boot a guest that runs the commands one after another, and yield it while it does.

    A kernel with stamps boots with xperf=on, unless boot.append has an xperf= of its own.
    A guest whose commands name xperf gets it as /bin/xperf.
    """
    contents = dict(files or {})
    if XPERF not in contents and any(word in (XPERF, "xperf") for c in commands for word in c):
        contents[XPERF] = programs.xperf_binary(kernel.arch)
    with guest.launch(
        kernel, resolve_accel(kernel, boot), commands, contents, qemu_args
    ) as running:
        yield running


def run_guest(
    kernel: Kernel,
    boot: BootSpec,
    commands: Commands,
    files: Files | None = None,
    qemu_args: Sequence[str] = (),
) -> GuestOutput:
    """Run the commands in a guest.  One that fails is no error; a panic or a hang is."""
    with start_guest(kernel, boot, commands, files, qemu_args) as running:
        return running.finish()


def measure(kernel: Kernel, boot: BootSpec, xperf_args: Sequence[str] = ()) -> results.Result:
    """Boot once, and return xperf's own result.  In exact mode its counts are raw."""
    boot = resolve_accel(kernel, boot)
    measurement = Measurement(Job.from_arguments(xperf_args), machine.traits_of(kernel.arch, boot))
    return measurement.read(machine.serve(kernel, boot, measurement.request())).result


def check_arguments(words: Sequence[str]) -> None:
    """Refuse the arguments that xperf would."""
    programs.check_options(Job.from_arguments(words))


def boot_for(boot: BootSpec, xperf_args: Sequence[str]) -> BootSpec:
    """Return the boot with the kernel options and the CPUs that these arguments of xperf need."""
    job = Job.from_arguments(xperf_args)
    return machine.widened(boot, job.boot_options, job.cpus_needed)


def xperf_command(boot: BootSpec, xperf_args: Sequence[str] = ()) -> list[str]:
    """Return the command that measures, for a boot whose accelerator is settled."""
    # The caller puts any files in place itself, so the arguments stay as they are.
    command = Measurement(Job(), machine.traits_of(host_arch(), boot)).command()
    return [*command.argv, *xperf_args]


def result_of(kernel: Kernel, boot: BootSpec, ran: CommandResult) -> results.Result:
    """Return the result that xperf_command() printed, labelled with its build and its boot."""
    reply = Reply([ran], {}, machine.labels_of(kernel, boot))
    return Measurement(Job(), machine.traits_of(kernel.arch, boot)).read(reply).result
