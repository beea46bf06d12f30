# SPDX-License-Identifier: GPL-2.0
"""Driving a box through any number of one-shot boots, and then back to its usual kernel."""

import hashlib
import os
import secrets
import socket
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from xperf_lab import cmdline, process, ui
from xperf_lab.box import boot_options, checks, kernels, oneshot, transfer
from xperf_lab.box.session import Session
from xperf_lab.box.shell import Shell, UnreachableError
from xperf_lab.box.spec import DEFAULT_TIMEOUT, Boot, Limits
from xperf_lab.box.survey import InstalledKernel, Survey, survey
from xperf_lab.errors import FailedError, LabError, UnsupportedError, UsageError
from xperf_lab.job import Job, Measurement, Reply, Request, Traits, Workload
from xperf_lab.results import Result

POLL_SECONDS = 3.0


class FellBackError(FailedError):
    """The kernel did not stay up, and the box is safely in its usual one."""


@dataclass(frozen=True)
class CommandOutput:
    """A command's exit status (124 if it ran out of time), and both its streams."""

    status: int
    output: str


@dataclass(frozen=True)
class Outcome:
    """What Driver.boot() gave."""

    result: Result | None
    outputs: list[CommandOutput]
    boot_id: str
    cmdline: str


@dataclass
class Driver:
    """Drives one box."""

    shell: Shell
    release: str | None = None
    limits: Limits = field(default_factory=Limits)
    # This is the static xperf for boot().  By default it is built.
    program: Path | None = None
    stop: threading.Event = field(default_factory=threading.Event)

    def __post_init__(self) -> None:
        self.facts: Survey = survey(self.shell)
        # This tells this user's interrupted run, which we take over, from somebody else's.
        identity = f"{socket.gethostname()} {os.getuid()}" if self.shell.host else "local"
        self.owner = hashlib.sha256(identity.encode()).hexdigest()[:8]
        self._usual = None if self.facts.token else self.facts["kernel"]
        self._read_id = f"cat {self.shell.path('/proc/sys/kernel/random/boot_id')}"
        # This is the ID of the boot that we have asked to end.
        self._leaving: str | None = None
        self.lost = False
        token = self.facts.token or self.facts["armed"]
        if self.facts.token and not token.startswith(self.owner):
            raise UnsupportedError(
                f"{self.shell.name}: somebody else's `box run` has booted it. If that has ended, "
                "the box reboots when the lease runs out; so does `reboot` on the box."
            )
        self._touched = bool(token) and token.startswith(self.owner)

    def note(self, text: str) -> None:
        """Report progress."""
        ui.note(f"{self.shell.name}: {text}")

    def boot(
        self,
        boot: Boot,
        xperf_args: Sequence[str] | None = (),
        commands: Sequence[str] = (),
        timeout: int = DEFAULT_TIMEOUT,
        release: str | None = None,
    ) -> Outcome:
        """Boot once, run xperf (unless xperf_args is None) and then each shell command.

        timeout is for each of them.
        """
        workloads = tuple(Workload("", command, timeout=timeout) for command in commands)
        job = replace(Job.from_arguments(xperf_args or ()), workloads=workloads)
        kernel = self.choose(release)
        measurement = Measurement(job, self.traits(kernel, boot, timeout), self.program)
        if xperf_args is None:
            reply = self.serve(kernel, boot, Request(measurement.workloads(), {}))
            result, ran = None, reply.results
        else:
            booted = measurement.read(self.serve(kernel, boot, measurement.request()))
            result, ran = booted.result, booted.outputs
        outputs = [CommandOutput(one.status, one.stdout) for one in ran]
        return Outcome(result, outputs, self.facts["boot_id"], self.facts["cmdline"])

    def choose(self, release: str | None) -> InstalledKernel:
        """Return the installed kernel of that release, or else the only one."""
        if release not in (None, self.facts["kernel"]):
            # It may have been installed since the last survey.
            self.facts = survey(self.shell)
        return kernels.choose(self.facts, release or self.release)

    def traits(self, kernel: InstalledKernel, boot: Boot, timeout: float) -> Traits:
        """Describe the box as it will be in such a boot."""
        return Traits(
            self.facts.arch,
            timeout,
            root=self.shell.root + oneshot.ROOT,
            has_distribution=True,
            expects_stamps=kernel.stamps and "xperf=off" not in cmdline.split(boot.append),
            isolated_cpu=boot.isolate,
        )

    def serve(self, kernel: InstalledKernel, boot: Boot, request: Request) -> Reply:
        """Do what is requested, in one boot.  This calls the public methods below, in order."""
        if self.shell.host is None:
            raise UsageError("a reboot would end this process: drive the box from another machine")
        boot, token = boot.needing(request.boot_options), f"{self.owner}-{secrets.token_hex(4)}"
        self.send(request)
        self.start(kernel, boot, token)
        self.await_reboot()
        self.check_arrival(kernel, boot, token)
        return Session(self.facts, kernel, boot, self.limits.lease).serve(request)

    def send(self, request: Request) -> None:
        """Copy the files to the box, and run the trial, before a reboot is spent."""
        checks.require(self.facts)
        self._touched = True
        with tempfile.NamedTemporaryFile(prefix="xperf-") as archive:
            transfer.pack(request, self.shell.root + oneshot.ROOT, Path(archive.name))
            script = oneshot.receive_files(self.shell, request.trial)
            complaint = self.shell.run(script, "copy the files", stdin=Path(archive.name))
        if complaint:
            raise UsageError(f"{self.shell.name}: {complaint.strip()}")

    def options(self, kernel: InstalledKernel, boot: Boot) -> list[str]:
        """Return what is added to the usual command line."""
        words = list(boot_options.SAFETY)
        if kernel.stamps:
            words.append("xperf=on")
        if self.facts.arch == "x86_64" and not kernel.takes_fred:
            words.append("fred=off")
        if boot_options.in_fips_mode(self.facts.usual_cmdline):
            words.append("fips=0")
        if boot.isolate is not None:
            words += boot_options.isolation(boot.isolate, self.facts["cpus"])
        return words + boot_options.parse_user(boot.append)

    def start(
        self, kernel: InstalledKernel, boot: Boot, token: str, resume: str | None = None
    ) -> None:
        """Arm a one-shot boot, and reboot."""
        if self.stop.is_set():
            raise KeyboardInterrupt
        loader = checks.require(self.facts)
        added = self.options(kernel, boot)
        if resume:
            added.append(f"systemd.wants={oneshot.RESUME_UNIT}")
        options = boot_options.compose(
            self.facts.usual_cmdline, [*added, f"{boot_options.TOKEN}={token}"]
        )
        self._touched = True
        script = oneshot.arm(loader, kernel, options, self.limits.lease, resume)
        self.note(
            f"booting {kernel.release} once" + (f", with {boot.append}" if boot.append else "")
        )
        self._then_reboot(script, "set up a one-shot boot")

    def _then_reboot(self, script: str, what: str) -> None:
        # The boot ID is read anew, since the lease may have run out after the last survey.
        self._leaving = self.shell.run(f"{script}\n{self._read_id}", what).split()[-1]
        try:
            self.shell.run(oneshot.reboot(self.facts), "reboot", timeout=300)
        except UnreachableError:
            # Going down can cut the connection. The boot ID will tell.
            pass
        except LabError:
            self._leaving = None
            raise

    def await_reboot(self, interruptible: bool = True) -> None:
        """Wait until the box answers: from a new boot, if we have asked for one."""
        said = self._poll(interruptible)
        if said and self.limits.reset_command:
            self.note(f"no answer within {self.limits.reboot} s; running the reset command")
            environment = os.environ | {"XPERF_HOST": self.shell.name}
            done = subprocess.run(
                self.limits.reset_command,
                shell=True, env=environment, stdin=subprocess.DEVNULL, stdout=2, check=False,
            )  # fmt: skip
            said = f"the reset command exited with {done.returncode}" if done.returncode else None
            said = said or self._poll(interruptible)
        if said:
            self.lost = True
            raise UnreachableError(
                f"{self.shell.name}: it did not return within {self.limits.reboot} s ({said}).\n"
                "Reset it or cycle its power. The one-shot entry is good for one boot only, so "
                "the usual kernel will come up."
            )

    def _poll(self, interruptible: bool) -> str | None:
        """Survey the box once it is up.  If time runs out, return the last that was heard."""
        deadline = time.monotonic() + self.limits.reboot
        while True:
            if interruptible and self.stop.is_set():
                raise KeyboardInterrupt
            try:
                boot_id = self.shell.run(self._read_id, "read the boot ID", timeout=120).strip()
                if boot_id != self._leaving:
                    self.facts = survey(self.shell)
                    self._leaving = None
                    return None
                said = "it has not gone down"
            except LabError as error:
                said = str(error).removeprefix(f"{self.shell.name}: ").splitlines()[0]
            if time.monotonic() > deadline:
                return said
            time.sleep(POLL_SECONDS)

    def check_arrival(self, kernel: InstalledKernel, boot: Boot, token: str) -> None:
        """Check that this is the kernel, and these the options, that were asked for."""
        facts, name = self.facts, self.shell.name
        if facts.token is None:
            raise FellBackError(
                f"{name}: {kernel.release} did not come up"
                + (f" with {boot.append}" if boot.append else "")
                + f", and the box fell back to {facts['kernel']}. It panicked, was refused by the "
                "bootloader, or could not be reached; the box's console tells which."
            )
        words = cmdline.split(facts["cmdline"])
        missing = [word for word in self.options(kernel, boot) if word not in words]
        if facts["kernel"] != kernel.release or facts.token != token or missing:
            raise FailedError(
                f"{name}: asked for {kernel.release}, but {facts['kernel']} came up with: "
                + facts["cmdline"]
                + (f"\nMissing from that: {cmdline.join(missing)}" if missing else "")
            )

    def leave(self) -> None:
        """Take our entry away, and if a kernel of ours is running, start the reboot."""
        script, what = oneshot.disarm(self.facts), "take the one-shot entry away"
        if self.facts.token:
            self.note("rebooting into the usual kernel")
            self._then_reboot(script, what)
        else:
            self.shell.run(script, what)

    def go_home(self, after_failure: bool) -> None:
        """Leave the box on its usual kernel, from whatever state it is in."""
        if not self._touched or self.lost:
            return
        if after_failure or self._leaving:
            self.await_reboot(interruptible=False)
        self.leave()
        if self._leaving:
            self.await_reboot(interruptible=False)
        running = self.facts["kernel"]
        if self.facts.token or running in self.facts.installed:
            raise FailedError(
                f"{self.shell.name}: {running} is still running; look at the boot menu"
            )
        if self._usual not in (None, running):
            ui.warn(f"{self.shell.name}: it ran {self._usual} before, but its default is {running}")
        self.note(f"back on {running}")


@contextmanager
def drive(
    shell: Shell,
    release: str | None = None,
    limits: Limits | None = None,
    program: Path | None = None,
    stop: threading.Event | None = None,
) -> Iterator[Driver]:
    """Yield a Driver.  However the block ends, the box is taken back to its usual kernel."""
    with ExitStack() as stack:
        try:
            name = hashlib.sha256(repr(shell).encode()).hexdigest()
            stack.enter_context(process.claim(f"box-{name}"))
        except OSError:
            raise UnsupportedError(f"{shell.name}: another xperf-lab here is using it") from None
        current = Driver(shell, release, limits or Limits(), program, stop or threading.Event())
        try:
            yield current
        except BaseException as error:
            if isinstance(error, UnreachableError) and not current.lost:
                current.note("lost touch; waiting for it, to take it back to its usual kernel")
            try:
                current.go_home(after_failure=True)
            except LabError as second:
                ui.error(str(second))
            raise
        current.go_home(after_failure=False)
