# SPDX-License-Identifier: GPL-2.0
"""The one place that writes xperf's commands and reads its result, for every kind of machine."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from xperf_lab import process, results
from xperf_lab.errors import FailedError, UnsupportedError, UsageError
from xperf_lab.job import programs
from xperf_lab.job.exchange import TIMED_OUT, Command, CommandResult, Reply, Request, Traits
from xperf_lab.job.model import Job, Workload
from xperf_lab.results.model import annotated

# These are places in a machine's root.
XPERF = "/bin/xperf"
_FILTER = "/seccomp.bpf"
_RECORDING = "/.xperf-recording.json"
_TABLE = "/.xperf-table.txt"

_ERRORS = {UsageError.status: UsageError, UnsupportedError.status: UnsupportedError}

_Packed = tuple[list[str], dict[str, Path]]


@dataclass(frozen=True)
class Booted:
    """What one boot gave: xperf's result, and how each workload ended.

    After a recording, `recorded` has the program's output and status, and `table` xperf's table.
    """

    result: results.Result
    outputs: Sequence[CommandResult] = ()
    recorded: CommandResult | None = None
    table: str = ""


@dataclass(frozen=True)
class Measurement:
    """A job on a machine with these traits.  xperf is the static program, if not our own."""

    job: Job
    traits: Traits
    xperf: Path | None = None

    def files(self) -> dict[str, Path]:
        """Return the user's files that go to the machine, by their place there."""
        # Of several filters, xperf takes the last.
        filters = [one.file for one in self.job.conditions if one.file]
        found = {_FILTER: filters[-1]} if filters else {}
        for _, needed in (self._program, *self._workloads):
            found |= needed
        return found

    def placed(self) -> Job:
        """Return the job as the machine sees it."""
        job, traits = self.job, self.traits
        conditions = tuple(
            replace(one, file=Path(traits.root + _FILTER)) if one.file else one
            for one in job.conditions
        )
        return replace(job, conditions=conditions)

    def command(self) -> Command:
        """Return xperf's command."""
        job, traits = self.job, self.traits
        xperf, limit = traits.root + XPERF, max(traits.timeout, job.caches_off or 0)
        options = ["--clock", traits.clock] if traits.clock else ["--check"]
        if traits.isolated_cpu is not None:
            options += ["--cpu", str(traits.isolated_cpu)]
        if job.program:
            options += ["-o", traits.root + _RECORDING, "--table", traits.root + _TABLE]
            argv = (xperf, "record", *options, "--", *self._program[0])
            return Command(argv, limit + job.program.timeout, folder=traits.root)
        if traits.expects_stamps and not (job.split or job.no_split):
            options.append("--split")
        return Command(
            (xperf, "run", "--json", *options, *self.placed().options()), limit, vital=True
        )

    def workloads(self) -> list[Command]:
        """Return the workloads' commands."""
        job, xperf = self.job, self.traits.root + XPERF
        commands = []
        for workload, (argv, _) in zip(job.workloads, self._workloads, strict=True):
            if job.caches_off:
                argv = [xperf, "caches-off", "--time", str(job.caches_off), "--", *argv]
            commands.append(Command(tuple(argv), workload.timeout))
        return commands

    def request(self) -> Request:
        """Return all that the machine must do in one boot."""
        job, xperf = self.job, self.traits.root + XPERF
        if job.counter == "cycles" and self.traits.arch != "arm64":
            raise UnsupportedError("--counter cycles is for arm64")
        return Request(
            [self.command(), *self.workloads()],
            self.files() | {XPERF: self.xperf or programs.xperf_binary(self.traits.arch)},
            fetch=(_RECORDING, _TABLE) if job.program else (),
            boot_options=job.boot_options,
            cpus=job.cpus_needed,
            trial=(xperf, "run", *self.placed().options(), "--version"),
        )

    def read(self, reply: Reply) -> Booted:
        """Return what the boot gave, or raise the error that xperf's status stands for."""
        ran, *outputs = reply.results
        recording = reply.fetched.get(_RECORDING)
        if recording is None:
            self._require_success(ran)
            return Booted(_labelled(ran.stdout, reply), outputs)
        result = _labelled(recording.decode(errors="replace"), reply)
        # xperf ends with the program's status, unless it has a failure of its own to report.
        if ran.status != result["runs"][0]["recording"]["status"]:
            self._require_success(ran)
        table = reply.fetched.get(_TABLE, b"").decode(errors="replace")
        return Booted(result, outputs, ran, table)

    def _require_success(self, ran: CommandResult) -> None:
        if ran.status == TIMED_OUT:
            raise FailedError(
                f"xperf did not finish within its limit of {self.command().timeout:g} s"
            )
        if ran.status:
            kind = _ERRORS.get(ran.status, FailedError)
            raise kind(f"xperf ended with status {ran.status}:\n{process.tail(ran.stderr)}")

    @cached_property
    def _program(self) -> _Packed:
        if self.job.program is None:
            return [], {}
        # This needs pyelftools, which a plain run does without.
        from xperf_lab.job import carry

        argv, files = carry.pack(self.job.program, self.job.folder, self.traits.arch)
        if self.traits.has_distribution:
            argv = carry.within(self.traits.root, argv, files)
        return argv, files

    @cached_property
    def _workloads(self) -> list[_Packed]:
        return [self._pack(workload) for workload in self.job.workloads]

    def _pack(self, workload: Workload) -> _Packed:
        if self.traits.has_distribution:
            return ["sh", "-c", f"exec 2>&1\n{workload.command}"], {}
        from xperf_lab.job import carry

        return carry.pack(workload, self.job.folder, self.traits.arch)


def _labelled(text: str, reply: Reply) -> results.Result:
    try:
        result = results.parse(text, "xperf's output")
    except UsageError as error:
        raise FailedError(str(error)) from None
    return results.new(annotated(run, reply.labels) for run in result["runs"])
