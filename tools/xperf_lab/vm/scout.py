# SPDX-License-Identifier: GPL-2.0
"""The scouting boot, which learns what the user's programs need.  It gives no figure.

Its init runs the programs without xperf, and asks us for each path that they look up.  The answers
grow the mirror, so the boots that measure have every file from the start, and are not traced.
"""

import os
from dataclasses import replace
from pathlib import Path

from xperf_lab import cmdline, ui
from xperf_lab.job import Command, Request
from xperf_lab.job.mirror import Scouted
from xperf_lab.kernel import Kernel
from xperf_lab.results.text import listing
from xperf_lab.vm import guest, manifest, memory, window
from xperf_lab.vm.spec import BootSpec

_OPTIONS = (
    "xperf-lab.scout",
    # Otherwise the kernel would begin by writing to all of its memory.
    "init_on_free=0",
    # A program that wants too much must be seen to, and not just fail to get it.
    "sysctl.vm.overcommit_memory=1",
)


def scout(kernel: Kernel, boot: BootSpec, request: Request) -> Scouted:
    """Run the request's programs once, in a guest that has all the memory that it may."""
    assert request.mirror
    commands = [_bare(command) for command in request.commands if command.program]
    contents = manifest.files_for(commands, request.mirror)
    with window.shared_memory(memory.limit(boot)) as shared:
        host = _Host(request, boot, shared)
        with guest.start(
            kernel, _scouting(boot), commands, contents, shared.qemu_options, host.answer
        ) as running:
            results = running.finish().results
    if request.mirror.withheld:
        names = listing(sorted(map(str, request.mirror.withheld)))
        ui.warn(f"you may not read {names}, so the program goes without")
    if host.saw_tracer:
        ui.warn(
            "the program uses ptrace, so what it traces could not be scouted; "
            "name those programs and their files with --file, or in a study's files"
        )
    return Scouted([result.status for result in results], host.memory_needed)


def _bare(command: Command) -> Command:
    assert command.program
    program = replace(command.program, recorded=False)
    return replace(command, argv=program.argv, program=program)


def _scouting(boot: BootSpec) -> BootSpec:
    """A counting emulator skips idle time, so a program's timers would run out while we answer."""
    theirs = [word for word in cmdline.as_typed(boot.append) if not word.startswith("init_on_free")]
    return replace(
        boot,
        append=" ".join([*_OPTIONS, *theirs]),
        accel="kvm" if boot.accel == "kvm" else "emulated",
        cpu_model=boot.cpu_model if boot.emulator == "qemu" else None,
        emulator="qemu",
        memory=memory.limit(boot),
    )


class _Host:
    """Answers the questions of init.h's `enum question`."""

    def __init__(self, request: Request, boot: BootSpec, shared: window.Window) -> None:
        assert request.mirror
        self._mirror, self._boot, self._window = request.mirror, boot, shared
        self._inputs = [one.program.caller.input for one in request.commands if one.program]
        self._encoder = manifest.Encoder()
        self._unsent = memoryview(b"")
        # The first report of memory counts these bytes of files, and all of the kernel's own.
        self._first_files = request.mirror.size
        self._first_used: int | None = None
        self.memory_needed = 0
        self.saw_tracer = False

    def answer(self, command: int, question: bytes) -> None:
        kind, subject = question[:1], os.fsdecode(question[1:])
        if kind != b"+":
            self._unsent = memoryview(self._whole_answer(command, kind, subject))
        self._window.write(self._unsent[: window.CAPACITY])
        self._unsent = self._unsent[window.CAPACITY :]

    def _whole_answer(self, command: int, kind: bytes, subject: str) -> bytes:
        """An answer with data begins with a byte, which tells empty data from none."""
        data = None
        if kind == b"n":
            node = self._mirror.add_name(Path(subject))
            return self._encoder.encode(node) if node else b""
        if kind == b"c":
            if listed := self._mirror.add_listing(Path(subject)):
                return b"".join(map(self._encoder.encode, listed))
            data = self._mirror.add_opened(Path(subject))
        elif kind == b"i":
            data = self._inputs[command].read_ready()
        elif kind == b"m":
            self._note_memory(*(int(kibibytes) << 10 for kibibytes in subject.split()))
        elif kind == b"t":
            self.saw_tracer = True
        return b"" if data is None else b"+" + data

    def _note_memory(self, used: int, promised: int) -> None:
        """A kernel refuses a mapping that is larger than its memory, even if it stays unused."""
        if self._first_used is None:
            self._first_used = used
        used += self._first_files - self._first_used
        # The guest's kernel has taken its share, so the end comes somewhat before the limit.
        memory.require(self._boot, used + used // 10)
        inputs = sum(len(one.data) for one in self._inputs)
        self.memory_needed = max(used + used // 4, promised) + inputs
