# SPDX-License-Identifier: GPL-2.0
"""What is done in a one-shot boot once it is up: quiet the box, and run the commands."""

from dataclasses import dataclass, replace

from xperf_lab import cmdline, ui
from xperf_lab.box import boot_options, oneshot, transfer
from xperf_lab.box.spec import Boot
from xperf_lab.box.survey import InstalledKernel, Survey
from xperf_lab.errors import FailedError
from xperf_lab.job import Command, CommandResult, Reply, Request
from xperf_lab.job.exchange import MIRROR_ON_BOX, TIMED_OUT
from xperf_lab.job.mirror import Mirror
from xperf_lab.results import Run


@dataclass(frozen=True)
class Session:
    """A boot that is up.  The box waits for lease seconds between two commands."""

    facts: Survey
    kernel: InstalledKernel
    boot: Boot
    lease: int

    def serve(self, request: Request) -> Reply:
        """Quiet the box, run the commands, and fetch the files."""
        shell = self.facts.shell
        script = oneshot.renew(shell, self.lease + 120)
        script += "\n" + oneshot.settle(self.facts, self.boot.tune)
        state = Survey(shell, shell.run(script, "quiet the box"))
        labels: Run = {
            "box": {
                "host": shell.name,
                "bootloader": self.facts["loader"],
                "watchdog": state["watchdog"] == "active",
                "tuned": sorted(set(state.all("tuned"))),
            },
            "build": {"release": self.kernel.release, "image_sha256": self.kernel.image_sha256},
            "warnings": self._read_back(state),
        }
        for warning in labels["warnings"]:
            ui.warn(f"{shell.name}: {warning}")

        ui.note(f"{shell.name}: measuring")
        ran = []
        for command in request.commands:
            ran.append(self._run(command))
            if command.vital and ran[-1].status:
                break
        fetched = {}
        for place in request.fetch:
            printed = self._run(Command(("cat", shell.root + oneshot.ROOT + place), timeout=300))
            if printed.status == 0:
                fetched[place] = printed.stdout_bytes
        reply = Reply(ran, fetched, labels)
        return self._with_changes(reply, request.mirror) if request.mirror else reply

    def _with_changes(self, reply: Reply, mirror: Mirror) -> Reply:
        top = self.facts.shell.root + oneshot.ROOT + MIRROR_ON_BOX
        packed = self._run(Command(("tar", "-cf", "-", "-C", top, "."), timeout=1800))
        if packed.status:
            problem = f"the program's files did not come back: {packed.stderr.strip()}"
            return replace(reply, problems=[problem])
        return replace(reply, changes=transfer.read_changes(packed.stdout_bytes, mirror, top))

    def _run(self, command: Command) -> CommandResult:
        shell = self.facts.shell
        script = oneshot.timed(shell, command, self.lease)
        printed, errors = shell.streams(script, "measure", timeout=command.timeout + 120)
        output, _, last = printed.rpartition(b"\n")
        status, nanoseconds = map(int, last.split())
        result = CommandResult.of(command.argv, status, output, errors, nanoseconds)
        # A program may also end with that status by itself.
        if status == TIMED_OUT and result.seconds >= command.timeout:
            return result.timed_out(command.timeout)
        return result

    def _read_back(self, state: Survey) -> list[str]:
        """Return warnings of what was asked for and is not in effect."""
        cpu = self.boot.isolate
        if cpu is not None and cpu not in cmdline.parse_cpus(state["isolated"]):
            raise FailedError(
                f"{state.shell.name}: CPU {cpu} is not isolated; "
                "the kernel needs CONFIG_CPU_ISOLATION"
            )
        unknown = {cmdline.name(word) for word in cmdline.split(state["unknown"])}
        warnings = [
            f"the kernel reports the boot option {word} as unknown"
            for word in boot_options.parse_user(self.boot.append)
            if cmdline.name(word) in unknown
        ]
        if self.facts["systemd"] and state["guard"] != "active":
            warnings.append("the guard is not running: the box will not reboot if it loses touch")
        return warnings
