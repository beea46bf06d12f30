# SPDX-License-Identifier: GPL-2.0
"""Puts the plugin's counts of a whole program into its recording."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from xperf_lab.count import landmarks, witness
from xperf_lab.count.landmarks import Landmark, Role
from xperf_lab.count.output import Counts
from xperf_lab.errors import FailedError
from xperf_lab.results import Run
from xperf_lab.results.types import Probe, Span
from xperf_lab.trace.elf import Image

_SPANS = ("entry", "handler", "exit", "total")

# A crossing is this if it passes no landmark with a name.
_TRAP = "trap"
# A new task's way to user mode.
_BIRTH = "new-task"
# The crossing in which a task exits or is killed.
_DEATH = "task-exit"
_FAULT = "page-fault"
# A syscall that reached no handler: an unknown one, or one that was refused.
_UNHANDLED = "sys:unhandled"
_KINDS = {
    _UNHANDLED: re.compile(r"do_syscall_64|do_el0_svc\w*|do_\w+_syscall_32|do_int80_emulation"),
    _FAULT: re.compile(r"asm_exc_page_fault|el0_[di]a"),
}
_SYSCALL = re.compile(r"__(x64|arm64|ia32)_(?:compat_)?sys_(?!ni_syscall$)(\w+)")
# The functions of these syscalls have another name than users know.
_CALLED = {
    "arm64_personality": "personality",
    "fadvise64_64": "fadvise64",
    "newfstat": "fstat",
    "newlstat": "lstat",
    "newstat": "stat",
    "newuname": "uname",
    "sendfile64": "sendfile",
    "umount": "umount2",
}
# With any of these in a recording, the kernel's recorder has not seen all calls.
_NOT_ALL_CALLS = ("lost", "privileged", "unsupported", "cut_short")


def rows_of(image: Image) -> tuple[list[str], list[Landmark]]:
    """Return the name of each row that a kernel can have, and the landmarks that choose one."""
    places = {landmarks.birth(image): (Role.NAME, _BIRTH)}
    places[landmarks.address_of(image, "do_exit")] = Role.DYING, _DEATH
    # A 32-bit syscall without arguments shares its function with the 64-bit one, which wins.
    for symbol, address in sorted(image.addresses.items()):
        if call := _SYSCALL.fullmatch(symbol):
            table = "sys32" if call[1] == "ia32" else "sys"
            places[address] = Role.NAME, f"{table}:{_CALLED.get(call[2], call[2])}"
        for kind, pattern in _KINDS.items():
            if pattern.fullmatch(symbol):
                places[address] = Role.KIND, kind
    numbers = {_TRAP: 0}
    found = [
        Landmark(address, role, numbers.setdefault(name, len(numbers)))
        for address, (role, name) in places.items()
    ]
    return list(numbers), found


def counted(run: Run, counts: Counts, names: Sequence[str]) -> Run:
    """Return a recording with the plugin's rows and totals."""
    if counts.program is None:
        raise FailedError("xperf recorded the program, but QEMU's plugin did not see it start")
    stamped, errors = _stamped(run)
    rows = {names[row["row"]]: row for row in counts.program["rows"]}
    recording = run["recording"]
    # The recorder and the plugin stop at different moments, which matters if a child lives on.
    is_whole = not (counts.program["survivors"] or any(map(recording.get, _NOT_ALL_CALLS)))
    if stamped and is_whole:
        calls = {name: row["calls"] for name, row in rows.items()}
        if differences := list(_differences(stamped, calls)):
            raise witness.disagreement("the program's calls", differences)
    found = {name: _row(row, errors.get(name)) for name, row in rows.items()}
    kernel = sum(row["sums"][1] for row in rows.values())
    crossing = sum(row["sums"][3] for row in rows.values()) - kernel
    recording = {
        **recording,
        "totals": {"kernel": kernel, "crossing": crossing, "user": counts.program["user"]},
        "crossing_share": round(crossing / (kernel + crossing), 4),
        "apart": {"thunks": counts.program["thunks"], "interrupts": counts.program["interrupts"]},
    }
    return {**run, "probes": found, "recording": recording}


def _stamped(run: Run) -> tuple[Counter[str], Counter[str]]:
    """Return the calls and the errors of the kernel's recorder, in our rows.

    It has a second row for the calls that slept. And it keeps a call after which the task was
    killed, as an incomplete one, where we have the task's exit.
    """
    calls: Counter[str] = Counter()
    errors: Counter[str] = Counter()
    for name, row in run.get("probes", {}).items():
        if "calls" in row:
            ours = name.removesuffix(":slept")
            calls[ours] += int(row["calls"] - row["dropped"].get("incomplete", 0))
            errors[ours] += int(row.get("errors", 0))
    return calls, errors


def _differences(theirs: Mapping[str, int], calls: Mapping[str, int]) -> Iterator[str]:
    """Hold the calls against the kernel's recorder.

    That one knows a syscall by its number, even if it was refused, and we by its handler.
    """
    for name in sorted(theirs.keys() & calls.keys()):
        if theirs[name] < calls[name] or (name == _FAULT and theirs[name] > calls[name]):
            yield f"{name} was stamped {theirs[name]} times, and counted {calls[name]} times"
    ours, all_theirs = (
        sum(count for name, count in side.items() if name.startswith("sys"))
        for side in (calls, theirs)
    )
    if ours != all_theirs:
        yield f"{all_theirs} syscalls were stamped, and {ours} counted"


def _row(row: Mapping[str, Any], errors: int | None) -> Probe:
    calls = row["calls"]
    spans: dict[str, Span] = {}
    for name, total, squares in zip(_SPANS, row["sums"], row["squares"], strict=True):
        mean = total / calls
        deviation = math.sqrt(max(0, squares - total * mean) / max(1, calls - 1))
        net = round(mean, 4)
        spans[name] = {"estimate": net, "net_mean": net, "net_stddev": round(deviation, 4)}
    found: Probe = {"calls": calls, "samples": calls, "dropped": {}, "spans": spans}
    return found if errors is None else {**found, "errors": errors}
