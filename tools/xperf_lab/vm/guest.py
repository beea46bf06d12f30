# SPDX-License-Identifier: GPL-2.0
"""One running emulator: listening to it, and ending it within the time limit."""

import os
import re
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from xperf_lab import process
from xperf_lab.errors import FailedError, LabError, UsageError
from xperf_lab.job import CommandResult, programs
from xperf_lab.kernel import Kernel, cache, config
from xperf_lab.vm import emulators, initramfs, kernel_options, kvm_host, qemu
from xperf_lab.vm.console import Console
from xperf_lab.vm.spec import BootSpec

Commands = Sequence[Sequence[str]]

# Run as a command, the guest's first process prints the file that it is given.
INIT = "/init"
_INIT_SOURCE = Path(__file__).with_name("init.c")

CONSOLE_LINES = 30

# Broken entry code can fault again and again without ever reaching the panic's reboot.
SECONDS_AFTER_CRASH = 5

# Without one of these, built in, the guest stays silent or never reaches init.
NEEDED_OPTIONS = {
    "x86_64": ("BLK_DEV_INITRD", "BINFMT_ELF", "SERIAL_8250_CONSOLE"),
    "arm64": ("BLK_DEV_INITRD", "BINFMT_ELF", "SERIAL_AMBA_PL011_CONSOLE"),
}

_CHATTER = re.compile(r"warning:|^\d+i\[")
_BAD_CPU = re.compile(
    r"unable to find CPU model|Property .* not found|Invalid CPU|CPU model .* requires"
)


@dataclass(frozen=True)
class GuestOutput:
    """What a guest printed."""

    results: list[CommandResult]
    # This has every kernel message from the first on, as dmesg does.
    console: str


class GuestError(FailedError):
    """The guest panicked, hung or vanished.  ``output`` has what it printed until then."""

    def __init__(self, message: str, output: GuestOutput, details: str = "") -> None:
        super().__init__(message + details)
        self.cause, self.output = message, output


class Guest:
    """A guest that is running its commands."""

    def __init__(
        self,
        child: "subprocess.Popen[bytes]",
        errors: Path,
        boot: BootSpec,
        commands: Commands,
        bulk: BinaryIO | None = None,
        host_cpus: Sequence[int] = (),
    ) -> None:
        self.boot = boot
        # Under KVM, each of its CPUs is pinned to one of these.
        self.host_cpus = host_cpus
        self._name = emulators.of(boot).TITLE
        self._child = child
        self._errors = errors
        self._commands = commands
        self._deadline = time.monotonic() + boot.timeout
        self._console = Console(bulk, kernel_options.cpus_expected(boot))
        self._ended = False
        self._news = threading.Condition()
        self._listener = threading.Thread(target=self._listen, daemon=True)
        self._listener.start()

    def _listen(self) -> None:
        assert self._child.stdout
        while not self._ended:
            data = os.read(self._child.stdout.fileno(), 1 << 16)
            with self._news:
                self._console.feed(data)
                self._ended = not data or self._console.done or bool(self._console.fault)
                if self._console.crash:
                    self._deadline = min(self._deadline, time.monotonic() + SECONDS_AFTER_CRASH)
                self._news.notify_all()
            # QEMU writes byte by byte, so let some gather.
            time.sleep(0.005)

    @property
    def running(self) -> bool:
        """Whether it is still at work, and within its time limit."""
        return not self._ended and time.monotonic() < self._deadline

    @property
    def text(self) -> str:
        """The kernel's messages and the commands' output so far."""
        with self._news:
            return self._console.everything

    def wait_for(self, pattern: str) -> re.Match[str]:
        """Wait until the kernel or a command has printed something, and return the match."""
        regex = re.compile(pattern, re.MULTILINE)
        self._wait(lambda: regex.search(self._console.everything))
        if match := regex.search(self.text):
            return match
        raise self._failure(f"ended without printing {pattern!r}")

    def finish(self) -> GuestOutput:
        """Wait for the last command, and return what the guest printed."""
        self._wait(lambda: False)
        if self._console.fault or not self._console.done:
            raise self._failure("stopped before its commands were done")
        return self._output()

    def stop(self) -> None:
        """End the emulator.  The guest has no disk, so nothing can be lost."""
        self._child.kill()
        self._listener.join()

    def _wait(self, enough: Callable[[], object]) -> None:
        with self._news:
            while self.running and not enough():
                self._news.wait(min(self._deadline - time.monotonic(), threading.TIMEOUT_MAX))

    def _output(self) -> GuestOutput:
        results = [
            CommandResult.of(
                argv, one.status, bytes(one.stdout), bytes(one.stderr), one.nanoseconds
            )
            for argv, one in zip(self._commands, self._console.commands, strict=False)
            if one.status is not None
        ]
        return GuestOutput(results, self._console.messages)

    def _how_it_ended(self) -> str:
        try:
            status = self._child.wait(process.GRACE_SECONDS)
        except subprocess.TimeoutExpired:
            return f"{self._name} closed the serial port"
        if status < 0:
            return f"{self._name} was killed by signal {-status}"
        # QEMU catches these, says so, and exits with status 0.
        if caught := re.search(r"on signal \d+.*", self._errors.read_text(errors="replace")):
            return f"QEMU ended {caught[0]}"
        if re.search("Triple fault|3rd .* exception", self._resets()):
            return f"{self._name} logged a triple fault"
        if status:
            return f"{self._name} exited with status {status}"
        if self.boot.accel == "kvm":
            # The host's kernel handles a triple fault, so QEMU logs none.
            return "it reset or powered off, as after a triple fault"
        return f"it reset or powered off, and {self._name} logged no triple fault"

    def _resets(self) -> str:
        """The emulator's log of CPU resets, with the registers at each."""
        log = self._errors.with_name(qemu.RESET_LOG)
        return log.read_text(errors="replace") if log.exists() else ""

    def _failure(self, otherwise: str) -> LabError:
        console, timed_out = self._console, not self._ended
        if not (timed_out or console.done or console.fault):
            otherwise += f": {self._how_it_ended()}"
        self.stop()
        said = self._errors.read_text(errors="replace").splitlines()
        complaints = "\n".join(line for line in said if not _CHATTER.search(line))
        if complaints and not console.everything:
            if _BAD_CPU.search(complaints):
                return UsageError(f"bad --cpu-model: {said[-1]}")
            return GuestError(
                f"{self._name} did not start:\n{process.tail(complaints)}", self._output()
            )

        hint = ""
        if console.crash:
            what = f"crashed: {console.crash}"
        elif timed_out:
            what, hint = f"did not finish in {self.boot.timeout:g} s", "; --timeout allows more"
        else:
            what = console.fault or otherwise
        if not console.everything.strip():
            return GuestError(f"the guest {what}", self._output(), f"{hint}\nIt printed nothing.")
        log = cache.root() / "failed-boot.log"
        log.write_text(
            f"{console.everything}\n--- {self._name}'s log of CPU resets\n{self._resets()}"
        )
        last = process.tail(f"{console.everything.rstrip()}\n{complaints}", CONSOLE_LINES)
        details = f"{hint}\nThe console's last lines (all are in {log}):\n{last}"
        return GuestError(f"the guest {what}", self._output(), details)


def init_binary(arch: str) -> Path:
    """Return the guest's first process."""
    flags = ["-static", "-O2", "-s", "-Wl,-Ttext-segment=0x10000000", "-o", "out/init", "init.c"]
    return programs.compiled("init", arch, {"init.c": _INIT_SOURCE}, lambda gcc: [*gcc, *flags])


def _check_bootable(kernel: Kernel) -> None:
    options = config.read_own(kernel.config)
    names = (f"CONFIG_{name}" for name in NEEDED_OPTIONS[kernel.arch])
    if missing := [f"{name}=y" for name in names if options.get(name) != "y"]:
        raise UsageError(f"to boot in QEMU the kernel needs {', '.join(missing)}; use --fragment")


@contextmanager
def launch(
    kernel: Kernel,
    boot: BootSpec,
    commands: Commands,
    contents: initramfs.Files,
    qemu_args: Sequence[str] = (),
) -> Iterator[Guest]:
    """Start a guest whose accelerator is settled, and end it on the way out."""
    emulator, boot = emulators.of(boot), kernel_options.for_release(boot, kernel.release)
    _check_bootable(kernel)
    archive = initramfs.pack({INIT: init_binary(kernel.arch), **contents}, commands)
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="xperf-guest-")))
        initrd, errors = folder / "initramfs.cpio", folder / "qemu.log"
        initrd.write_bytes(archive)
        what = kernel.arch, boot, kernel.image, initrd, kernel.stamps
        emulator.prepare(*what)
        command = process.tied_to_us([*emulator.command(*what), *qemu_args])
        bulk = stack.enter_context((folder / qemu.BULK_OUTPUT).open("w+b"))
        cpus = stack.enter_context(kvm_host.reserved(boot.cpus)) if boot.accel == "kvm" else []
        with errors.open("wb") as log, kvm_host.confined(cpus):
            child = stack.enter_context(process.spawn(command, stdout=subprocess.PIPE, stderr=log))
        if len(cpus) > 1:
            kvm_host.pin_threads(child, cpus)
        guest = Guest(child, errors, boot, commands, bulk, cpus)
        stack.callback(guest.stop)
        yield guest
