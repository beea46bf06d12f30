# SPDX-License-Identifier: GPL-2.0
"""The one place that writes xperf's commands and reads its result, for every kind of machine."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from xperf_lab import process, results
from xperf_lab.errors import FailedError, UnsupportedError, UsageError
from xperf_lab.job import programs
from xperf_lab.job.caller import Caller
from xperf_lab.job.exchange import (
    MIRROR_ON_BOX,
    OUTSIDE_MIRROR,
    TIMED_OUT,
    Command,
    CommandResult,
    Program,
    Reply,
    Request,
    Traits,
)
from xperf_lab.job.mirror import Change, Mirror
from xperf_lab.job.model import Job, Workload
from xperf_lab.results.model import annotated

if TYPE_CHECKING:
    from xperf_lab.job.carry import Carried

# These are places in a machine's root.
XPERF = "/bin/xperf"
_FILTER = "/seccomp.bpf"
_RECORDING = "/.xperf-recording.json"

_ERRORS = {UsageError.status: UsageError, UnsupportedError.status: UnsupportedError}


@dataclass(frozen=True)
class Booted:
    """What one boot gave: xperf's result, and how each workload ended.

    After a recording, `recorded` has the program's output and status.
    """

    result: results.Result
    outputs: Sequence[CommandResult] = ()
    recorded: CommandResult | None = None
    # The program and the workloads have made these among the files of the measurement's mirror.
    changes: Sequence[Change] = ()
    # Each of these sentences says why their figures cannot be trusted.
    problems: Sequence[str] = ()


@dataclass(frozen=True)
class Measurement:
    """A job on a machine with these traits.  xperf is the static program, if not our own."""

    job: Job
    traits: Traits
    xperf: Path | None = None

    def files(self) -> dict[str, Path]:
        """Return the files that the user has named, by names that stay if their folder moves."""
        found = self._filter()
        for one in self.carried.values():
            for path in (one.program, *one.files):
                within = path.is_relative_to(self.folder)
                found[str(path.relative_to(self.folder) if within else path)] = path
        return found

    def placed(self, root: str | None = None) -> Job:
        """Return the job as a command sees it that has the request's files below root."""
        place = Path((self.traits.root if root is None else root) + _FILTER)
        conditions = (replace(one, file=place) if one.file else one for one in self.job.conditions)
        return replace(self.job, conditions=tuple(conditions))

    def command(self) -> Command:
        """Return xperf's command."""
        job, traits = self.job, self.traits
        options = ["--clock", traits.clock] if traits.clock else ["--check"]
        if traits.isolated_cpu is not None:
            options += ["--cpu", str(traits.isolated_cpu)]
        if job.program:
            return self._recording(job.program, options)
        if traits.expects_stamps and not (job.split or job.no_split):
            options.append("--split")
        argv = (traits.root + XPERF, "run", "--json", *options, *self.placed().options())
        return Command(argv, max(traits.timeout, job.caches_off or 0), vital=True)

    def workloads(self) -> list[Command]:
        """Return the workloads' commands.  A box runs its own programs, among its own files."""
        commands = []
        for workload in self.job.workloads:
            argv, program = workload.argv, None
            if self.traits.has_distribution:
                argv = ("sh", "-c", f"exec 2>&1\n{workload.text}")
            else:
                program = Program(argv, self.folder, Caller())
            if self.job.caches_off:
                xperf, seconds = self._programs_root + XPERF, str(self.job.caches_off)
                argv = (xperf, "caches-off", "--time", seconds, "--", *argv)
            commands.append(Command(argv, workload.timeout, program=program))
        return commands

    def request(self) -> Request:
        """Return all that the machine must do in one boot."""
        job, xperf = self.job, self.traits.root + XPERF
        if job.counter == "cycles" and self.traits.arch != "arm64":
            raise UnsupportedError("--counter cycles is for arm64")
        return Request(
            [self.command(), *self.workloads()],
            self._filter() | {XPERF: self.xperf or programs.xperf_binary(self.traits.arch)},
            fetch=(_RECORDING,) if job.program else (),
            boot_options=job.boot_options,
            cpus=job.cpus_needed,
            trial=(xperf, "run", *self.placed().options(), "--version"),
            mirror=self.mirror if self.carried else None,
        )

    def read(self, reply: Reply) -> Booted:
        """Return what the boot gave, or raise the error that xperf's status stands for."""
        ran, *outputs = reply.results
        recording = reply.fetched.get(_RECORDING)
        if recording is None:
            self._require_success(ran)
            problems = self._problems(reply, outputs)
            return Booted(_labelled(ran.stdout, reply), outputs, None, reply.changes, problems)
        (run,) = _labelled(recording.decode(errors="replace"), reply)["runs"]
        # xperf ends with the program's status, unless it has a failure of its own to report.
        if not ran.stopped and ran.status != run["recording"]["status"]:
            self._require_success(ran)
        problems = self._problems(reply, reply.results)
        if ran.stopped:
            problems.insert(0, f"the program {ran.stopped}")
        if problems:
            cut_short = run["recording"] | {"cut_short": problems[0]}
            run = annotated(run, {"recording": cut_short})
        return Booted(results.new([run]), outputs, ran, reply.changes, problems)

    @cached_property
    def folder(self) -> Path:
        """The program and the workloads start here."""
        return self.job.folder.resolve()

    @cached_property
    def mirror(self) -> Mirror:
        """The files that they get, in every boot."""
        mirror = Mirror()
        mirror.add_if_there(Path("/tmp"))
        return mirror

    @cached_property
    def carried(self) -> dict[Workload, "Carried"]:
        """What each of them names.  A box has its own workloads."""
        wanted = [] if self.traits.has_distribution else list(self.job.workloads)
        if self.job.program:
            wanted.append(self.job.program)
        if not wanted:
            return {}
        # This needs pyelftools, which a plain run does without.
        from xperf_lab.job import carry

        path = (self.job.caller or Caller()).environment.get("PATH", os.defpath)
        arch = self.traits.arch
        return {one: carry.carry(one, self.folder, path, arch, self.mirror) for one in wanted}

    @property
    def _programs_root(self) -> str:
        """This is where a user's program sees the request's files."""
        return self.traits.root if self.traits.has_distribution else OUTSIDE_MIRROR

    def _filter(self) -> dict[str, Path]:
        # Of several filters, xperf takes the last.
        filters = [one.file for one in self.job.conditions if one.file]
        return {_FILTER: filters[-1]} if filters else {}

    def _recording(self, workload: Workload, options: list[str]) -> Command:
        root, words = self._programs_root, workload.argv
        if self.traits.has_distribution:
            from xperf_lab.job import carry

            path = self.carried[workload].program
            words = (*carry.with_own_libraries(path, root + MIRROR_ON_BOX, self.mirror), *words[1:])
        options = [*options, *self.placed(root).options()]
        options += ["-o", root + _RECORDING, "--table", os.devnull]
        return Command(
            (root + XPERF, "record", *options, "--", *words),
            workload.timeout or self.traits.timeout,
            program=Program(words, self.folder, self.job.caller or Caller(), recorded=True),
        )

    def _problems(self, reply: Reply, ran: Sequence[CommandResult]) -> list[str]:
        """A program that gets further than it did in the scouting boot may lack files."""
        problems = list(reply.problems)
        statuses = self.mirror.scouted.statuses if self.carried and self.mirror.scouted else ()
        for scouted, measured in zip(statuses, ran, strict=False):
            if scouted == TIMED_OUT and measured.status != TIMED_OUT:
                problems.append(
                    "the program ran out of time in the scouting boot, and so may have lacked "
                    "files; a longer timeout allows more"
                )
        return problems

    def _require_success(self, ran: CommandResult) -> None:
        if ran.status == TIMED_OUT:
            raise FailedError(
                f"xperf did not finish within its limit of {self.command().timeout:g} s"
            )
        if ran.status:
            kind = _ERRORS.get(ran.status, FailedError)
            said = process.tail(ran.stderr or ran.stdout)
            raise kind(f"xperf ended with status {ran.status}:\n{said}")


def _labelled(text: str, reply: Reply) -> results.Result:
    try:
        result = results.parse(text, "xperf's output")
    except UsageError as error:
        raise FailedError(str(error)) from None
    return results.new(annotated(run, reply.labels) for run in result["runs"])
