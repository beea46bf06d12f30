# SPDX-License-Identifier: GPL-2.0
"""Steps a guest through probes with QEMU's gdb stub."""

import re
import socket
import tempfile
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import islice
from pathlib import Path as File

from xperf_lab import vm
from xperf_lab.errors import FailedError, UnsupportedError
from xperf_lab.kernel import Kernel
from xperf_lab.trace.decode import decode
from xperf_lab.trace.elf import Image
from xperf_lab.trace.gdb import GuestGoneError, Stub
from xperf_lab.trace.isa import ISAS
from xperf_lab.trace.probe import Site
from xperf_lab.trace.spans import SLEEP, WAKE
from xperf_lab.trace.steps import ATTEMPTS, WARM_UP, Path, Steps, in_kernel, usual_crossing
from xperf_lab.vm.initramfs import Files

STEP_LIMIT = 500_000
# An interrupt that takes longer has missed its loop, and the next one would be the tick.
INTERRUPT_LIMIT = 40_000

_CHUNK = 256
# x86's rep stos.  A rep movs may fault on user memory, and is stepped to see that.
_REP = re.compile(rb"\xf3[\x48]?[\xaa\xab]")
# In gdb's registers: RCX, and the byte of EFLAGS that has IF.
_RCX, _FLAGS, _INTERRUPTS = 2 * 8, 17 * 8 + 1, 2


def step(
    kernel: Kernel, boot: vm.BootSpec, command: list[str], files: Files, sites: Sequence[Site]
) -> list[Steps]:
    """Boot, and follow each site of xperf's command in turn."""
    with (
        tempfile.TemporaryDirectory(prefix="xperf-") as folder,
        socket.socket(socket.AF_UNIX) as listener,
    ):
        path = str(File(folder, "gdb"))
        listener.bind(path)
        listener.listen()
        chardev = f"socket,id=gdb,path={path.replace(',', ',,')}"
        stopped = ["-S", "-chardev", chardev, "-gdb", "chardev:gdb"]
        with vm.start_guest(kernel, boot, [command], files, stopped) as guest:
            try:
                with Stub.accept(listener, lambda: guest.running) as stub:
                    stepper = Stepper(stub, kernel)
                    stepper.settle(sites[0])
                    return [usual_crossing(s, stepper.crossings(s), stepper.code) for s in sites]
            except GuestGoneError:
                # One of these knows why: a panic, the time limit, or xperf's own refusal.
                vm.result_of(kernel, boot, guest.finish().results[0])
                raise FailedError("xperf ended without running the probe") from None


class Stepper:
    """Follows sites in one guest.  code has the bytes at each address that it has passed."""

    def __init__(self, stub: Stub, kernel: Kernel) -> None:
        self._stub, self._kernel, self._isa = stub, kernel, ISAS[kernel.arch]
        self._chunks: dict[int, bytes] = {}
        # Some versions of QEMU run a rep once more, to find its count at 0.
        self._extra_turns: int | None = None
        self.code: dict[int, bytes] = {}

    def settle(self, first: Site) -> None:
        """Run the guest past the blocks that xperf throws away."""
        self._run_to(first)
        self._run_to_address(first.settled)

    def crossings(self, site: Site) -> Iterator[Path]:
        """Run the guest to a site, and yield the path of one crossing after another."""
        if site.interrupt:
            yield from self._interrupts(site)
            return
        for _ in range(WARM_UP):
            self._run_to(site)
            self._stub.step()
        while True:
            self._run_to(site)
            yield self._cross(site, site.address)

    def _interrupts(self, site: Site) -> Iterator[Path]:
        for _ in range(ATTEMPTS):
            self._run_to(site)
            with self._stub.interruptible():
                pc = next(filter(in_kernel, islice(self._steps(), INTERRUPT_LIMIT)), None)
            if pc:
                yield self._cross(site, pc)
            else:
                self._run_to_address(site.resume)

    def _steps(self) -> Iterator[int]:
        while True:
            self._stub.step()
            yield self._register(self._isa.pc_offset)

    def _register(self, at: int) -> int:
        return int.from_bytes(self._stub.registers()[at : at + 8], "little")

    def _run_to_address(self, address: int) -> None:
        self._stub.set_breakpoint(address)
        self._stub.resume()
        self._stub.clear_breakpoint(address)

    def _run_to(self, site: Site) -> None:
        self._run_to_address(site.address)
        # The kernel's decompressor may have code at the same address.
        while self._stub.memory(site.address, len(site.code)) != site.code:
            self._stub.step()
            self._run_to_address(site.address)

    def _cross(self, site: Site, pc: int) -> Path:
        path: list[int] = []
        while pc != site.resume:
            if len(path) >= STEP_LIMIT:
                raise FailedError(f"the crossing did not end within {STEP_LIMIT} instructions")
            path.append(pc)
            if pc not in self.code:
                self.code[pc] = self._fetch(pc)
            if self.code[pc].startswith(self._isa.waits):
                self._run_to_address(self._wake_up(site, path))
            else:
                self._stub.step()
            pc = self._register(self._isa.pc_offset)
            if pc == path[-1] and (rep := _REP.match(self.code[pc])):
                path += [pc] * self._finish_rep(pc, pc + rep.end())
                pc = self._register(self._isa.pc_offset)
        return tuple(path)

    @cached_property
    def _image(self) -> Image:
        return Image(self._kernel.vmlinux)

    def _wake_up(self, site: Site, path: list[int]) -> int:
        """Return where a probe that has left its CPU idle runs again.  No step would get there."""
        ran = decode(self._kernel.arch, self._image, list(filter(in_kernel, path)), self.code)
        if all(instruction.symbol != SLEEP for instruction in ran):
            raise UnsupportedError(f"{site.probe} leaves the CPU idle; stepping it takes stamps")
        return path[-1] - ran[-1].address + self._image.addresses[WAKE]

    def _finish_rep(self, pc: int, following: int) -> int:
        """Run the rest of a rep, and return how many instructions that counts as."""
        turns = self._register(_RCX)
        if self._extra_turns is None:
            steps = 0
            while self._register(self._isa.pc_offset) == pc:
                self._stub.step()
                steps += 1
            # After a fault, the CPU would be in its handler instead.
            if self._register(self._isa.pc_offset) == following:
                self._extra_turns = steps - turns
            return steps
        # Unlike a step, this would let an interrupt in, and with it another task.
        flags = self._stub.registers()[_FLAGS]
        self._set_flags(flags & ~_INTERRUPTS)
        self._run_to_address(following)
        self._set_flags(flags)
        return turns + self._extra_turns

    def _set_flags(self, byte: int) -> None:
        registers = bytearray(self._stub.registers()[: _FLAGS + 3])
        registers[_FLAGS] = byte
        self._stub.set_registers(registers)

    def _fetch(self, pc: int) -> bytes:
        # Read now, from the guest: boot has patched the text, and PTI will unmap it.
        start, offset = pc - pc % _CHUNK, pc % _CHUNK
        data = self._chunk(start)
        if offset + self._isa.longest > _CHUNK:
            data += self._chunk(start + _CHUNK)
        return data[offset : offset + self._isa.longest]

    def _chunk(self, start: int) -> bytes:
        if not self._chunks.get(start):
            self._chunks[start] = self._stub.memory(start, _CHUNK)
        return self._chunks[start]
