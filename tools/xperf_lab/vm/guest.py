# SPDX-License-Identifier: GPL-2.0
"""Running commands, and xperf above all, in a guest."""

import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from xperf_lab import arguments, process, results
from xperf_lab.errors import FailedError, LabError, UnsupportedError, UsageError
from xperf_lab.kernel import Kernel
from xperf_lab.results import recording
from xperf_lab.vm import emulators, kernel_options, machine, programs
from xperf_lab.vm.accel import check_accel, resolve_accel
from xperf_lab.vm.initramfs import Files
from xperf_lab.vm.machine import CommandResult, Commands, Guest, GuestOutput
from xperf_lab.vm.spec import BootSpec

XPERF = "/bin/xperf"

_ERRORS: dict[int, type[LabError]] = {kind.status: kind for kind in (UsageError, UnsupportedError)}


def check_boot(arch: str, boot: BootSpec) -> None:
    """Refuse what the emulator or the kernel would, before a kernel is built for it."""
    emulators.of(boot).check(arch, boot)
    check_accel(arch, boot)
    emulators.of(boot).command_line(arch, boot, stamps=True)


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
    boot = kernel_options.for_release(resolve_accel(kernel, boot), kernel.release)
    with machine.launch(kernel, boot, commands, contents, qemu_args) as guest:
        yield guest


def run_guest(
    kernel: Kernel,
    boot: BootSpec,
    commands: Commands,
    files: Files | None = None,
    qemu_args: Sequence[str] = (),
) -> GuestOutput:
    """Run the commands in a guest.  One that fails is no error; a panic or a hang is."""
    with start_guest(kernel, boot, commands, files, qemu_args) as guest:
        return guest.finish()


def xperf_command(boot: BootSpec, xperf_args: Sequence[str] = ()) -> list[str]:
    """Return the command that measures, for a boot whose accelerator is settled."""
    clock = ["--check"] if boot.accel == "kvm" else ["--clock", boot.accel]
    return [XPERF, *arguments.command(xperf_args, clock)]


def boot_for(boot: BootSpec, xperf_args: Sequence[str]) -> BootSpec:
    """Return the boot with the kernel options and the CPUs that these arguments of xperf need."""
    boot = replace(boot, cpus=max(boot.cpus, arguments.cpus_needed(xperf_args)))
    needed = arguments.boot_options(xperf_args)
    return replace(boot, append=f"{needed} {boot.append}") if needed else boot


def result_of(kernel: Kernel, boot: BootSpec, ran: CommandResult) -> results.Result:
    """Return the result that xperf_command() printed, labelled with its build and its boot."""
    if recorded := recording.take_apart(ran.status, ran.stdout):
        return _labelled(kernel, boot, recorded[0])
    if ran.status:
        kind = _ERRORS.get(ran.status, FailedError)
        said = process.tail(ran.stderr)
        raise kind(f"xperf ended with status {ran.status} in the guest:\n{said}")
    try:
        return _labelled(kernel, boot, results.parse(ran.stdout, "xperf's output"))
    except UsageError as error:
        raise FailedError(str(error)) from error


def _labelled(kernel: Kernel, boot: BootSpec, result: results.Result) -> results.Result:
    build = kernel.describe() | {
        "cpu_model": emulators.of(boot).cpu_model(kernel.arch, boot),
        "accel": boot.accel,
    }
    if boot.emulator != "qemu":
        build["emulator"] = boot.emulator
    if notes := kernel_options.notes(kernel.arch, boot):
        result = results.label(result, notes=notes)
    # The guest's boot_id need not differ between two deterministic boots.
    return results.label(result, build=build, boot=str(uuid.uuid4()))


def measure(kernel: Kernel, boot: BootSpec, xperf_args: Sequence[str] = ()) -> results.Result:
    """Boot once, run xperf, and return its result."""
    boot = boot_for(resolve_accel(kernel, boot), xperf_args)
    words, files = arguments.carried(xperf_args)
    output = run_guest(kernel, boot, [xperf_command(boot, words)], files)
    return result_of(kernel, boot, output.results[0])
