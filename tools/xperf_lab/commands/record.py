# SPDX-License-Identifier: GPL-2.0
"""xperf-lab record: split every syscall and page fault of a program, in a guest or on a box."""

import argparse
import os
import sys
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from xperf_lab import files, results, ui
from xperf_lab.campaign.result_file import ResultFile
from xperf_lab.campaign.runner import Campaign
from xperf_lab.commands import Subparsers, options
from xperf_lab.errors import FailedError
from xperf_lab.job import Caller, Measurement
from xperf_lab.job.write_back import Bounds, WriteBack
from xperf_lab.results.text import listing
from xperf_lab.target import Booted, Lab

DESCRIPTION = """\
Build a kernel that can record, boot it, and run PROGRAM in it under `xperf record`. The
program gets its arguments, input and environment, and the files that it looks up. Its output,
its exit status and the files that it writes come back, and the table goes to standard error."""

EPILOG = """\
examples:
  xperf-lab record -o ls.json -- ls -lR /usr/include >/dev/null
  xperf-lab record --with seccomp,audit -- sh -c 'sort | uniq -c' <words
  xperf-lab record --host lab1 --boots 5 --file bench.sql -- sqlite3 db '.read bench.sql'
"""

_STDOUT, _STDERR = 1, 2


def add_parser(subparsers: Subparsers) -> None:
    """Add the subcommand."""
    parser = subparsers.add_parser(
        "record",
        help="split every syscall and page fault of a program",
        description=DESCRIPTION,
        epilog=EPILOG,
    )
    options.add_kernel_options(parser)
    options.add_boot_options(parser)
    options.add_target_options(parser)
    options.add_result_options(parser)
    options.add(parser, ["with"])
    options.add_program(parser, "+")
    parser.set_defaults(func=main)


@dataclass
class _Relaying(Campaign):
    """Passes on what each boot printed, and remembers the last boot."""

    # The program's standard output goes to this descriptor.
    output: int = _STDOUT
    last: Booted | None = None
    failed: bool = False

    def runs_of(self, variant: str, number: int, booted: Booted) -> list[results.Run]:
        assert booted.recorded
        self.last = booted
        self._relay(self.output, booted.recorded.stdout_bytes)
        self._relay(_STDERR, booted.recorded.stderr_bytes)
        for problem in booted.problems:
            self._complain(problem)
        return booted.result["runs"]

    def _relay(self, descriptor: int, data: bytes) -> None:
        """Neither a reader that has left nor a full disk may cost the recording."""
        stream = sys.stdout if descriptor == _STDOUT else sys.stderr
        try:
            stream.flush()
            stream.buffer.write(data)
            stream.buffer.flush()
        except OSError as error:
            with open(os.devnull, "wb") as null:
                os.dup2(null.fileno(), descriptor)
            if not isinstance(error, BrokenPipeError):
                self._complain(f"cannot write the program's output: {error.strerror}")

    def _complain(self, problem: str) -> None:
        self.failed = True
        ui.error(problem)


def main(args: argparse.Namespace) -> int:
    """Run the subcommand."""
    variant = options.variant(args)
    kept = ResultFile(options.output(args))
    # With --json, standard output is the result's.
    output = _STDERR if args.json else _STDOUT
    job = options.job(args, options.program(args))
    job = replace(job, caller=Caller.of_this_process(output))
    with Lab() as lab, kept:
        target = lab.target(variant, job)
        target.check()
        campaign = _Relaying({"": target}, kept, args.boots, output=output)
        try:
            campaign.run()
        finally:
            if campaign.last:
                _bring_files_back(target.measurement, campaign.last)
    if args.json:
        files.write_output(None, results.dumps(kept.result))
    with suppress(BrokenPipeError):
        sys.stderr.write(results.render(kept.result))
    if campaign.failed:
        return FailedError.status
    status = max(run["recording"]["status"] for run in kept.runs)
    scouted = target.measurement.mirror.scouted
    if status and scouted and not scouted.statuses[0]:
        ui.warn(
            "the program succeeded in the scouting boot, and failed when recorded; "
            "it may need more memory than a guest can have, or files that only --file can give it"
        )
    return status


def _bring_files_back(measurement: Measurement, booted: Booted) -> None:
    """Every boot starts from the same files.  Those of a run that went wrong replace none."""
    ((workload, carried),) = measurement.carried.items()
    bounds = Bounds()
    if not booted.problems:
        bounds = Bounds.of(measurement.folder, carried.files, workload.argv[1:])
    back = WriteBack(measurement.mirror, bounds)
    back.apply(booted.changes)

    def names(paths: list[Path]) -> str:
        here = measurement.folder
        shown = [path.relative_to(here) if path.is_relative_to(here) else path for path in paths]
        return listing(sorted(map(str, shown)), most=4)

    if back.made:
        ui.note(f"The program has changed {names(back.made)}")
    if back.displaced:
        ui.note(f"What it has replaced or removed is in {back.before}")
    if back.kept_apart:
        ui.note(f"Not put in place, but below {back.written}: {names(back.kept_apart)}")
    if back.not_removed:
        ui.note(f"Removed by the program, but not here: {names(back.not_removed)}")
