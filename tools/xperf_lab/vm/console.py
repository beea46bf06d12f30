# SPDX-License-Identifier: GPL-2.0
"""Sorting the serial port's bytes into kernel messages and the frames that init/link.c sends."""

import base64
import binascii
import io
import re
import string
import zlib
from dataclasses import dataclass, field
from typing import BinaryIO

# The kernel may print so much.  One that warns in a loop would otherwise fill the memory.
MESSAGES_LIMIT = 256 << 20
# init stops a command that prints more than this into its pipes.
OUTPUT_LIMIT = 1 << 30

# These are the values of init.h's `enum ending`, for a command that did not end by itself.
ENDED_BY_HOST, ENDED_BY_OUTPUT_LIMIT = 1, 2

# `everything` drops its older half when it has so many bytes.
_SCROLLBACK = 16 << 20
_BULK_MAX = 1 << 16

# SeaBIOS leaves out an MP table that would list more.
_FEW_CPUS = "its kernel needs CONFIG_SMP, and on x86 CONFIG_ACPI for more than 19"

_PIECES = re.compile(
    rb"(?P<digits>[\x80-\xbf]+)|(?P<end>\xff)"
    rb"|(?:[\x00-\x7f]+|[\xc0-\xdf][\x80-\xbf]?|[\xe0-\xef][\x80-\xbf]{0,2}"
    rb"|[\xf0-\xfe][\x80-\xbf]{0,3})"
)
_UNFINISHED = re.compile(rb"(?:[\xc0-\xfe]|[\xe0-\xfe][\x80-\xbf]|[\xf0-\xfe][\x80-\xbf]{2})\Z")
# The first line of a report after which the kernel is dead.  A lockdep "BUG:" is not one.
_CRASH = re.compile(
    rb"^.*(Kernel panic|PANIC: |Oops: |Internal error: |Unable to handle kernel|kernel BUG at"
    rb"|BUG: (unable to handle|kernel NULL pointer|.*stack guard)).*\n",
    re.MULTILINE,
)
_BASE64 = bytes.maketrans(
    bytes(range(0x80, 0xC0)),
    f"{string.ascii_uppercase}{string.ascii_lowercase}{string.digits}+/".encode(),
)


def _text(data: bytearray) -> str:
    return data.decode(errors="replace")


@dataclass
class Streams:
    """What one command has printed so far, and its status and duration once it has ended."""

    stdout: bytearray = field(default_factory=bytearray)
    stderr: bytearray = field(default_factory=bytearray)
    status: int | None = None
    nanoseconds: int = 0
    ending: int = 0


class Console:
    """Takes the bytes in pieces of any size.  bulk has what went through the virtio console."""

    def __init__(self, bulk: BinaryIO | None = None, cpus: int = 1) -> None:
        self._bulk, self._cpus = bulk or io.BytesIO(), cpus
        self.commands = [Streams()]
        self.started = False
        self.done = False
        # A scouting guest waits for the answer to this.
        self.question: bytes | None = None
        self.fault: str | None = None
        self.crash: str | None = None
        self._searched = 0
        self._messages = bytearray()
        self._everything = bytearray()
        self._frame = bytearray()
        self._held = b""

    @property
    def messages(self) -> str:
        """The kernel's messages."""
        return _text(self._messages)

    @property
    def everything(self) -> str:
        """The kernel's messages and the commands' output, as a terminal would show them."""
        return _text(self._everything)

    def feed(self, data: bytes) -> None:
        """Take the next bytes."""
        data = self._held + data
        unfinished = _UNFINISHED.search(data, max(len(data) - 3, 0))
        self._held = unfinished[0] if unfinished else b""
        for piece in _PIECES.finditer(data, 0, len(data) - len(self._held)):
            if piece["digits"]:
                self._frame += piece[0]
            elif piece["end"]:
                self._take_frame()
            else:
                text = piece[0].replace(b"\r", b"")
                self._messages += text
                self._everything += text
        if not self.crash and (found := _CRASH.search(self._messages, self._searched)):
            self.crash = found[0].decode(errors="replace").strip()
        self._searched = self._messages.rfind(b"\n") + 1
        if len(self._messages) + len(self._frame) > MESSAGES_LIMIT:
            self.fault = f"printed more messages than the limit of {MESSAGES_LIMIT >> 20} MiB"
        if len(self._everything) > _SCROLLBACK:
            del self._everything[: -_SCROLLBACK // 2]

    def _take_frame(self) -> None:
        coded, self._frame = self._frame, bytearray()
        try:
            frame = base64.b64decode(coded.translate(_BASE64) + b"==")
        except binascii.Error:
            frame = b""
        if len(frame) < 5 or zlib.adler32(frame[:-4]) != int.from_bytes(frame[-4:]):
            self.fault = "sent output that arrived damaged"
            return
        kind, payload, current = frame[:1], frame[1:-4], self.commands[-1]
        if kind == b"b":
            kind, size = payload[:1], int.from_bytes(payload[1:])
            payload = self._bulk.read(min(size, _BULK_MAX))
            if len(payload) < size:
                self.fault = "sent output that did not arrive"
        if kind == b"s":
            current.status, current.ending = payload[0], int.from_bytes(payload[9:])
            current.nanoseconds = int.from_bytes(payload[1:9], "little")
            self.commands.append(Streams())
        elif kind == b"q":
            self.question = payload
        elif kind == b"c":
            self.started = True
            if payload[0] < self._cpus:
                self.fault = f"brought up only {payload[0]} of its {self._cpus} CPUs; {_FEW_CPUS}"
        elif kind == b"d":
            self.done = True
        else:
            (current.stdout if kind == b"o" else current.stderr).extend(payload)
            self._everything += payload
