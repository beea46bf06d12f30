# SPDX-License-Identifier: GPL-2.0
"""Steps a guest through a probe, and notes the address and bytes of each instruction."""

from collections import Counter
from dataclasses import dataclass

from xperf_lab.errors import FailedError
from xperf_lab.trace.gdb import Stub
from xperf_lab.trace.isa import Isa
from xperf_lab.trace.probe import Site

# The first crossings find page tables and per-CPU lists empty.
WARM_UP = 16
# Batched work, such as refilling a page list, makes a few crossings longer than the rest.
# The usual path is the first one to be seen this often.
AGREEING = 3
ATTEMPTS = 15
STEP_LIMIT = 500_000

_CHUNK = 256


@dataclass(frozen=True)
class Steps:
    """The addresses executed from a site up to its resume point, and the bytes at each.

    seen of the stepped crossings took this path.
    """

    path: tuple[int, ...]
    code: dict[int, bytes]
    seen: int
    stepped: int


def in_kernel(address: int) -> bool:
    """Say whether an address is in the upper half."""
    return address >= 1 << 63


class Stepper:
    """Follows one site in one guest."""

    def __init__(self, stub: Stub, isa: Isa, site: Site) -> None:
        self._stub, self._isa, self._site = stub, isa, site
        self._chunks: dict[int, bytes] = {}
        self._code: dict[int, bytes] = {}

    def usual_crossing(self) -> Steps:
        """Run the guest to the site, and step crossings until their paths agree."""
        for _ in range(WARM_UP):
            self._run_to(self._site.address)
            self._stub.step()
        paths: Counter[tuple[int, ...]] = Counter()
        while paths.total() < ATTEMPTS and max(paths.values(), default=0) < AGREEING:
            self._run_to(self._site.address)
            paths[self._cross()] += 1
        path, seen = paths.most_common(1)[0]
        return Steps(path, {pc: self._code[pc] for pc in path}, seen, paths.total())

    def _pc(self) -> int:
        at = self._isa.pc_offset
        return int.from_bytes(self._stub.registers()[at : at + 8], "little")

    def _run_to(self, address: int) -> None:
        self._stub.set_breakpoint(address)
        self._stub.resume()
        # Another program, such as init, may have code at the same address.
        while self._stub.memory(address, len(self._site.code)) != self._site.code:
            self._stub.step()
            self._stub.resume()
        self._stub.clear_breakpoint(address)

    def _cross(self) -> tuple[int, ...]:
        path: list[int] = []
        pc = self._site.address
        while pc != self._site.resume:
            if len(path) == STEP_LIMIT:
                raise FailedError(f"the crossing did not end within {STEP_LIMIT} instructions")
            path.append(pc)
            if pc not in self._code:
                self._code[pc] = self._fetch(pc)
            self._stub.step()
            pc = self._pc()
        return tuple(path)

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
