# SPDX-License-Identifier: GPL-2.0
"""One running emulator: listening to it, and ending it within the time limit."""

import math
import os
import re
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import BinaryIO

from xperf_lab import files, process
from xperf_lab.errors import FailedError, LabError, UnsupportedError, UsageError
from xperf_lab.job import Command, CommandResult, programs
from xperf_lab.kernel import Kernel, cache, config
from xperf_lab.vm import console, emulators, initramfs, kernel_options, kvm_host, memory, qemu
from xperf_lab.vm.spec import DEFAULT_TIMEOUT, BootSpec

Commands = Sequence[Sequence[str]]
# This is given the number of the running command and its question, and prepares the answer.
Answer = Callable[[int, bytes], None]

_INIT_SOURCES = Path(__file__).with_name("init")

# These are the bytes that init/link.c takes.  The second is joined with a command's number.
_ANSWERED, _STOP = 0x01, 0x80

# After a program is stopped, xperf has so long to save its recording.  Once all commands have
# ended, the guest may be silent for so long while it sends files.
SECONDS_TO_SAVE = 60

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
        commands: Sequence[Command],
        bulk: BinaryIO | None = None,
        host_cpus: Sequence[int] = (),
        answer: Answer | None = None,
    ) -> None:
        self.boot = boot
        # Under KVM, each of its CPUs is pinned to one of these.
        self.host_cpus = host_cpus
        self._name = emulators.of(boot).TITLE
        self._child = child
        self._errors = errors
        self._commands = commands
        self._answer = answer
        # A user's program has a limit of its own, which the kernel's boot must not use up.
        self._limit = boot.timeout
        if commands and commands[0].program:
            self._limit = max(boot.timeout, DEFAULT_TIMEOUT)
        self._deadline = time.monotonic() + self._limit
        # This is the number of the command that runs, and when it is to be stopped.
        self._current = -1
        self._stop_at = math.inf
        self._console = console.Console(bulk, kernel_options.cpus_expected(boot))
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
                self._keep_time()
                if self._console.crash:
                    self._deadline = min(self._deadline, time.monotonic() + SECONDS_AFTER_CRASH)
                self._news.notify_all()
            # QEMU writes byte by byte, so let some gather.
            time.sleep(0.0005 if self._answer else 0.005)

    def _keep_time(self) -> None:
        """Set the time limits by what the guest is doing now."""
        number, now = len(self._console.commands) - 1, time.monotonic()
        if not self._console.started or self._console.crash:
            return
        if number >= len(self._commands):
            self._stop_at, self._deadline = math.inf, now + SECONDS_TO_SAVE
        elif (command := self._commands[number]).program and number != self._current:
            self._stop_at, self._limit = now + command.timeout, command.timeout
            self._deadline = self._stop_at + SECONDS_TO_SAVE
        self._current = number

    def _send(self, byte: int) -> None:
        if self._child.stdin:
            with suppress(BrokenPipeError):
                os.write(self._child.stdin.fileno(), bytes([byte]))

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

    def sent_afterwards(self) -> list[bytes | None]:
        """Return each file that init sent after the commands, or None if it had none."""
        sent = self._console.commands[len(self._commands) : -1]
        return [None if one.status else bytes(one.stdout) for one in sent]

    def stop(self) -> None:
        """End the emulator.  The guest has no disk, so nothing can be lost."""
        self._child.kill()
        self._listener.join()

    def _wait(self, enough: Callable[[], object]) -> None:
        with self._news:
            while self.running and not enough():
                self._attend()
                until = min(self._deadline, self._stop_at)
                self._news.wait(min(until - time.monotonic(), threading.TIMEOUT_MAX))

    def _attend(self) -> None:
        """Answer the guest's question, and stop a program whose time is up."""
        question, self._console.question = self._console.question, None
        if question and self._answer:
            self._answer(self._current, question)
            self._send(_ANSWERED)
        if time.monotonic() >= self._stop_at:
            # xperf may not have started the program yet, so the request is repeated.
            self._send(_STOP | self._current % _STOP)
            self._stop_at = time.monotonic() + 1

    def _output(self) -> GuestOutput:
        results = [
            _result(command, streams)
            for command, streams in zip(self._commands, self._console.commands, strict=False)
            if streams.status is not None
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
        heard, timed_out = self._console, not self._ended
        if not (timed_out or heard.done or heard.fault):
            otherwise += f": {self._how_it_ended()}"
        self.stop()
        said = self._errors.read_text(errors="replace").splitlines()
        complaints = "\n".join(line for line in said if not _CHATTER.search(line))
        if complaints and not heard.everything:
            if _BAD_CPU.search(complaints):
                return UsageError(f"bad --cpu-model: {said[-1]}")
            return GuestError(
                f"{self._name} did not start:\n{process.tail(complaints)}", self._output()
            )

        hint = ""
        if heard.crash:
            what = f"crashed: {heard.crash}"
        elif timed_out:
            what, hint = f"did not finish in {self._limit:g} s", "; --timeout allows more"
        else:
            what = heard.fault or otherwise
        if not heard.everything.strip():
            return GuestError(f"the guest {what}", self._output(), f"{hint}\nIt printed nothing.")
        log = cache.root() / "failed-boot.log"
        log.write_text(
            f"{heard.everything}\n--- {self._name}'s log of CPU resets\n{self._resets()}"
        )
        last = process.tail(f"{heard.everything.rstrip()}\n{complaints}", CONSOLE_LINES)
        details = f"{hint}\nThe console's last lines (all are in {log}):\n{last}"
        return GuestError(f"the guest {what}", self._output(), details)


def _result(command: Command, streams: console.Streams) -> CommandResult:
    assert streams.status is not None
    out, err = bytes(streams.stdout), bytes(streams.stderr)
    result = CommandResult.of(command.argv, streams.status, out, err, streams.nanoseconds)
    if streams.ending == console.ENDED_BY_HOST:
        return result.timed_out(command.timeout)
    if streams.ending == console.ENDED_BY_OUTPUT_LIMIT:
        limit = files.format_size(console.OUTPUT_LIMIT)
        return replace(result, stopped=f"printed more than the limit of {limit}")
    return result


def init_binary(arch: str) -> Path:
    """Return the guest's first process."""
    sources = {path.name: path for path in sorted(_INIT_SOURCES.glob("*.[ch]"))}
    flags = ["-static", "-O2", "-s", "-Wl,-Ttext-segment=0x10000000", "-o", "out/init"]
    flags += [name for name in sources if name.endswith(".c")]
    return programs.compiled("init", arch, sources, lambda gcc: [*gcc, *flags])


def _check_bootable(kernel: Kernel) -> None:
    options = config.read_own(kernel.config)
    names = (f"CONFIG_{name}" for name in NEEDED_OPTIONS[kernel.arch])
    missing = ", ".join(f"{name}=y" for name in names if options.get(name) != "y")
    # An image may come without its config.
    if not missing or not options:
        return
    if "image_sha256" in kernel.origin:
        raise UnsupportedError(f"Linux {kernel.release} cannot boot here: it lacks {missing}")
    raise UsageError(f"to boot in QEMU the kernel needs {missing}; use --fragment")


def launch(
    kernel: Kernel,
    boot: BootSpec,
    commands: Commands,
    contents: initramfs.Files,
    qemu_args: Sequence[str] = (),
) -> AbstractContextManager[Guest]:
    """Start a guest for commands that share the boot's time limit."""
    plain = [Command(tuple(argv), boot.timeout) for argv in commands]
    return start(kernel, boot, plain, contents, qemu_args)


@contextmanager
def start(
    kernel: Kernel,
    boot: BootSpec,
    commands: Sequence[Command],
    contents: initramfs.Files,
    qemu_args: Sequence[str] = (),
    answer: Answer | None = None,
) -> Iterator[Guest]:
    """Start a guest whose accelerator is settled, and end it on the way out."""
    emulator, boot = emulators.of(boot), kernel_options.for_release(boot, kernel.release)
    _check_bootable(kernel)
    archive = initramfs.pack({"/init": init_binary(kernel.arch), **contents}, commands)
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="xperf-guest-")))
        initrd, errors = folder / "initramfs.cpio", folder / "qemu.log"
        with initrd.open("wb") as stream:
            stream.writelines(archive)
        boot = memory.for_initramfs(boot, initrd.stat().st_size)
        what = kernel.arch, boot, kernel.image, initrd, kernel.stamps
        emulator.prepare(*what)
        command = process.tied_to_us([*emulator.command(*what), *qemu_args])
        bulk = stack.enter_context((folder / qemu.BULK_OUTPUT).open("w+b"))
        cpus = stack.enter_context(kvm_host.reserved(boot.cpus)) if boot.accel == "kvm" else []
        # Bochs's serial port has no input, and its debugger must not wait for any.
        to_guest = subprocess.PIPE if emulator is qemu else subprocess.DEVNULL
        with errors.open("wb") as log, kvm_host.confined(cpus):
            child = stack.enter_context(
                process.spawn(command, stdin=to_guest, stdout=subprocess.PIPE, stderr=log)
            )
        if len(cpus) > 1:
            kvm_host.pin_threads(child, cpus)
        guest = Guest(child, errors, boot, commands, bulk, cpus, answer)
        stack.callback(guest.stop)
        yield guest
