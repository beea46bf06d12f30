# SPDX-License-Identifier: GPL-2.0
"""The few requests of gdb's remote protocol that stepping a QEMU guest needs."""

import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TypeVar

from xperf_lab.errors import FailedError

_POLL_SECONDS = 0.2

_T = TypeVar("_T")


class GuestGoneError(FailedError):
    """The guest ended, or ran out of time, while it was being stepped."""


def _wait(attempt: Callable[[], _T], running: Callable[[], bool]) -> _T:
    while running():
        with suppress(TimeoutError):
            return attempt()
    raise GuestGoneError


class Stub:
    """A connection to the gdb stub of a stopped guest."""

    def __init__(self, connection: socket.socket, running: Callable[[], bool]) -> None:
        self._connection, self._running = connection, running
        self._received = b""

    @classmethod
    @contextmanager
    def accept(cls, listener: socket.socket, running: Callable[[], bool]) -> Iterator["Stub"]:
        """Wait for QEMU to connect. No wait outlasts running()."""
        listener.settimeout(_POLL_SECONDS)
        connection, _ = _wait(listener.accept, running)
        with connection:
            connection.settimeout(_POLL_SECONDS)
            yield cls(connection, running)

    def registers(self) -> bytes:
        """Return the general registers, in the order of gdb's target description."""
        return bytes.fromhex(self._request("g"))

    def set_registers(self, first: bytearray) -> None:
        """Write the first few of them."""
        self._expect_ok(f"G{first.hex()}")

    def memory(self, address: int, size: int) -> bytes:
        """Read through the page tables now in use. Unmapped memory gives no bytes."""
        reply = self._request(f"m{address:x},{size:x}")
        return bytes.fromhex(reply) if len(reply) == 2 * size else b""

    def set_breakpoint(self, address: int) -> None:
        """Stop at a virtual address, in any process. It need not be mapped yet."""
        self._expect_ok(f"Z1,{address:x},1")

    def clear_breakpoint(self, address: int) -> None:
        """Undo set_breakpoint."""
        self._expect_ok(f"z1,{address:x},1")

    def step(self) -> None:
        """Run one instruction. QEMU holds back interrupts and timers meanwhile."""
        self._expect_stop("s")

    @contextmanager
    def interruptible(self) -> Iterator[None]:
        """Let interrupts into the steps of a block.

        Timers stay held.  At each stop QEMU moves a running clock on to the next deadline, which
        makes the timer fire after a breakpoint.  Once arm64's timer has fired it has no deadline,
        and QEMU would move the clock on for ever.
        """
        self._expect_ok("Qqemu.sstep=5")
        yield
        self._expect_ok("Qqemu.sstep=7")

    def resume(self) -> None:
        """Run to the next breakpoint."""
        self._expect_stop("c")

    def _expect_ok(self, request: str) -> None:
        reply = self._request(request)
        if reply != "OK":
            raise FailedError(f"QEMU's gdb stub refused {request}: {reply or 'not supported'}")

    def _expect_stop(self, request: str) -> None:
        # Anything but SIGTRAP is an exit, a shutdown or a reset.
        if not self._request(request).startswith(("T05", "S05")):
            raise GuestGoneError

    def _send(self, request: str) -> None:
        # The last reply is acknowledged only now: any byte sent to a running guest stops it.
        data = request.encode()
        self._connection.sendall(b"+$%s#%02x" % (data, sum(data) % 256))

    def _request(self, request: str) -> str:
        try:
            self._send(request)
            while (end := self._received.find(b"#")) < 0 or len(self._received) < end + 3:
                more = _wait(lambda: self._connection.recv(65536), self._running)
                if not more:
                    raise ConnectionResetError
                self._received += more
        except OSError:
            raise GuestGoneError from None
        reply = self._received[self._received.index(b"$") + 1 : end]
        self._received = self._received[end + 3 :]
        return reply.decode()
