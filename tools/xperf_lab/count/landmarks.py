# SPDX-License-Identifier: GPL-2.0
"""The places in xperf and in the kernel that the plugin watches.  It knows of no others."""

import re
import struct
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum, auto
from itertools import takewhile

from xperf_lab.count.plugin import Uncounted
from xperf_lab.trace import spans
from xperf_lab.trace.decode import linked_code
from xperf_lab.trace.elf import Image
from xperf_lab.trace.isa import ISAS
from xperf_lab.trace.probe import Site


class Role(IntEnum):
    """What a landmark means.  plugin/plugin.h has them in the same order."""

    # A probe reads the counter for the first time.  The value is its site's number.
    OPEN = 0
    # The same, in a probe whose crossing is an interrupt.
    OPEN_LOOP = auto()
    CLOSE = auto()
    # The instruction by which a probe faults.
    STORE = auto()
    # These five are the signs of xperf/collect/witness.h.
    BLOCK = auto()
    SKIP = auto()
    KEEP = auto()
    PROGRAM = auto()
    END = auto()
    CALL = auto()
    # A return from an exception or a syscall.
    RETURN = auto()
    # The load by which the kernel switches to another task's stack.  The value is its size.
    SWITCH = auto()
    # An interrupt's vector.
    INTERRUPT = auto()
    # This stay is an interrupt of user mode, though its vector did not tell.
    USER_INTERRUPT = auto()
    # The vector of an exception that undoes an instruction, and of one that does not.
    FAULT = auto()
    TRAP = auto()
    # The stamps between which the probe sleeps.
    SLEEP = auto()
    WAKE = auto()
    # A task runs for the first time, begins to exit, and leaves its CPU for good.
    # DYING's value is the row of a crossing that never returns.
    BIRTH = auto()
    DYING = auto()
    DEATH = auto()
    # The handler starts when this function returns.
    ENTRY_WORK = auto()
    # The span of that name starts here at the latest.
    HANDLER = auto()
    EXIT = auto()
    # The value is the row of a recording: for now, and for good.
    KIND = auto()
    NAME = auto()
    # The value says whether the instructions from here on are the instrument's.
    OWN = auto()
    # A return has jumped here only because of where it lies.
    THUNK = auto()


@dataclass(frozen=True, order=True)
class Landmark:
    """An address, or 0 for any of the kernel's.  The code there must match, under the mask."""

    address: int
    role: Role
    value: int = 0
    code: bytes = b""
    mask: bytes = b""

    def packed(self) -> bytes:
        """Return it as plugin/code.c reads it."""
        mask = self.mask or b"\xff" * len(self.code)
        return struct.pack("=QII16s16s", self.address, self.role, self.value, self.code, mask)


@dataclass(frozen=True)
class _Machine:
    """What differs between the architectures.  Code is in hexadecimal, with "/" before a mask."""

    calls: tuple[str, ...]
    returns: tuple[str, ...]
    # The function that switches tasks, and its first load from the next task.
    switch: tuple[str, str]
    vectors: Callable[[Image], Iterator[Landmark]]


def _x86_vectors(image: Image) -> Iterator[Landmark]:
    for name, address in image.addresses.items():
        if name.startswith("asm_sysvec_") or name == "asm_exc_nmi":
            yield Landmark(address, Role.INTERRUPT)
        elif name.startswith("asm_exc_"):
            yield Landmark(address, Role.FAULT if name == "asm_exc_page_fault" else Role.TRAP)
        elif name in ("irq_entries_start", "spurious_entries_start"):
            # Each device's interrupt has a stub of 8 or 16 bytes.
            yield from (Landmark(stub, Role.INTERRUPT) for stub in _extent(image, address)[::8])


def _arm64_vectors(image: Image) -> Iterator[Landmark]:
    # Those of exceptions within the kernel.  User mode's may lie in KPTI's trampoline.
    offsets = {0x200: Role.FAULT, 0x280: Role.INTERRUPT, 0x300: Role.INTERRUPT}
    for name, address in image.addresses.items():
        if name in ("vectors", "__bp_harden_el1_vectors"):
            for table in _extent(image, address)[:-0x400:0x800]:
                yield from (Landmark(table + offset, role) for offset, role in offsets.items())
        elif re.fullmatch(r"el0t_(64|32)_(irq|fiq)", name):
            yield Landmark(address, Role.USER_INTERRUPT)


def _extent(image: Image, address: int) -> range:
    symbol = image.find(address)
    return range(address, symbol.start + symbol.size if symbol else address)


_MACHINES = {
    "x86_64": _Machine(
        # Direct, also with a prefix that fills room; indirect, also with REX and NOTRACK.
        calls=("e8", "2ee8", "ff10/ff38", "40ff10/f0ff38", "3eff10/ffff38", "3e40ff10/fff0ff38"),
        # IRETQ, SYSRETQ and SYSRETL
        returns=("48cf", "480f07", "0f07"),
        switch=("__switch_to_asm", r"movq \w+\(%rsi\), %rsp"),
        vectors=_x86_vectors,
    ),
    "arm64": _Machine(
        # BL and BLR
        calls=("00000094/000000fc", "00003fd6/1ffcffff"),
        # ERET
        returns=("e0039fd6",),
        switch=("cpu_switch_to", r"ldp x19, x20, "),
        vectors=_arm64_vectors,
    ),
}

_SIGNS = {
    "witness_block": Role.BLOCK,
    "witness_skip": Role.SKIP,
    "witness_keep": Role.KEEP,
    "witness_program_starts": Role.PROGRAM,
    "witness_end": Role.END,
}


def of_xperf(program: Image, sites: Sequence[Site]) -> Iterator[Landmark]:
    """Yield xperf's signs, and where each site reads the counter."""

    def at(address: int, role: Role, value: int = 0) -> Landmark:
        return Landmark(address, role, value, program.code(address, 16))

    yield from (at(program.addresses[name], role) for name, role in _SIGNS.items())
    for number, site in enumerate(sites):
        yield at(site.reads[0], Role.OPEN_LOOP if site.interrupt else Role.OPEN, number)
        yield at(site.reads[1], Role.CLOSE)
        if site.probe.startswith("fault"):
            yield at(site.address, Role.STORE)


def of_kernel(arch: str, image: Image) -> Iterator[Landmark]:
    """Yield what it takes to follow tasks and interrupts."""
    machine, is_read = _MACHINES[arch], ISAS[arch].counter_read.match
    yield from _patterns(machine.returns, Role.RETURN)
    yield _switch(arch, image)
    yield from machine.vectors(image)
    yield Landmark(birth(image), Role.BIRTH)
    for function, role in ((spans.SLEEP, Role.SLEEP), (spans.WAKE, Role.WAKE)):
        if function in image.addresses:
            code = _function(arch, image, function)
            yield from (Landmark(at, role) for at, _, text in code if is_read(text))


def of_spans(arch: str, image: Image) -> Iterator[Landmark]:
    """Yield what it takes to cut a recorded program's crossings, and to make their counts net."""
    yield from _patterns(_MACHINES[arch].calls, Role.CALL)
    single = {
        spans.ENTRY_WORK: Role.ENTRY_WORK,
        "do_task_dead": Role.DEATH,
        "its_return_thunk": Role.THUNK,
    }
    for name, address in image.addresses.items():
        if spans.HANDLER.match(name):
            yield Landmark(address, Role.HANDLER)
        elif spans.EXIT.match(name):
            yield Landmark(address, Role.EXIT)
        elif name in single:
            yield Landmark(address, single[name])
    marks = {point.end: False for point in image.points} | image.marks
    marks |= {point.begin: True for point in image.points}
    yield from (Landmark(address, Role.OWN, own) for address, own in marks.items())


def birth(image: Image) -> int:
    """Return where a new task starts.  From Linux 6.6 on, x86's ret_from_fork() comes later."""
    return image.addresses.get("ret_from_fork_asm") or address_of(image, "ret_from_fork")


def packed(landmarks: Iterable[Landmark]) -> bytes:
    """Return the plugin's file of landmarks."""
    return b"".join(landmark.packed() for landmark in sorted(set(landmarks)))


def _patterns(patterns: Iterable[str], role: Role) -> Iterator[Landmark]:
    for pattern in patterns:
        code, _, mask = pattern.partition("/")
        yield Landmark(0, role, 0, bytes.fromhex(code), bytes.fromhex(mask))


def _function(arch: str, image: Image, name: str) -> Iterator[tuple[int, int, str]]:
    extent = _extent(image, address_of(image, name))
    return takewhile(lambda found: found[0] in extent, linked_code(arch, image, extent.start))


def _switch(arch: str, image: Image) -> Landmark:
    function, load = _MACHINES[arch].switch
    for address, size, text in _function(arch, image, function):
        if re.match(load, text):
            return Landmark(address, Role.SWITCH, size, image.code(address, size))
    raise Uncounted(f"this kernel's {function} does not switch tasks in the way that we know")


def address_of(image: Image, name: str) -> int:
    """Return a symbol's address.  Without it, the kernel cannot be counted."""
    if name not in image.addresses:
        raise Uncounted(f"this kernel has no symbol {name}")
    return image.addresses[name]
