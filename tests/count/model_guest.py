# SPDX-License-Identifier: GPL-2.0
"""Plays QEMU's part for the plugin, so that a test can say what the guest executes.

An instruction of this guest is one byte.  Its kernel is linked at KERNEL, and runs at a slide.
"""

import ctypes
import shutil
import subprocess
from functools import cache

from xperf_lab.count import landmarks, output, plugin
from xperf_lab.count.landmarks import Landmark, Role

KERNEL, SLIDE = 0xFFFFFFFF81000000, 0x2600000
NOP, CALL, RETURN, LOAD = b"n", b"c", b"r", b"l"

MOST_STEPS = 200

# xperf's landmarks
SIGNS = {role: 0x401000 + 0x100 * role for role in Role if role <= Role.END}
# The kernel's, and some code without any
PLACES = {role: KERNEL + 0x1000 * role for role in Role if role >= Role.SWITCH}
PLAIN = KERNEL + 0x100000


class Block(ctypes.Structure):
    _fields_ = (
        ("address", ctypes.c_uint64),
        ("length", ctypes.c_uint),
        ("size", ctypes.c_uint),
        ("sizes", ctypes.c_char_p),
        ("bytes", ctypes.c_char_p),
        ("rest", ctypes.c_uint64 * 8),
    )


@cache
def library(folder):
    sources = [path for path in plugin.SOURCE.glob("*.c") if path.name != "qemu.c"]
    command = ["gcc", "-O1", "-shared", "-fPIC", "-D_GNU_SOURCE", "-o", folder / "model.so"]
    subprocess.run([*command, *sources], check=True)
    return folder / "model.so"


class Guest:
    """A copy of the plugin with a state of its own.  `more` are further landmarks."""

    def __init__(self, compiled, folder, more=()):
        self._plugin = ctypes.CDLL(shutil.copy(compiled, folder))
        self._plugin.code_block.restype = ctypes.c_void_p
        self._output, self._count = folder / "counts", 0
        self.cpu = 0
        places = [Landmark(address, role) for role, address in (SIGNS | PLACES).items()]
        places = [one for one in places if one.role != Role.SWITCH]
        places += [Landmark(0, Role.CALL, 0, CALL), Landmark(0, Role.RETURN, 0, RETURN), *more]
        places.append(Landmark(PLACES[Role.SWITCH], Role.SWITCH, 1, LOAD))
        (folder / "landmarks").write_bytes(landmarks.packed(places))
        assert self._plugin.code_read_landmarks(bytes(folder / "landmarks")) & 1
        assert self._plugin.follow_start(bytes(self._output)) & 1
        self._plugin.paths_limit(ctypes.c_size_t(MOST_STEPS))
        self.switch(1)

    def _run(self, address, code, begun):
        block = ctypes.byref(Block(address, len(code), len(code), b"\1" * len(code), code))
        self._plugin.code_find_switch(block)
        known = self._plugin.code_block(block)
        self._plugin.follow_block(self.cpu, ctypes.c_void_p(known), ctypes.c_uint64(self._count))
        self._count = len(code) if begun is None else begun

    def kernel(self, linked, code, begun=None):
        """Run a block of the kernel, or begin only so many of its instructions."""
        self._run(linked + SLIDE, code, begun)

    def user(self, length=1):
        self._run(0x500000, NOP * length, None)

    def sign(self, role):
        self._run(SIGNS[role], NOP, None)

    def switch(self, task):
        self.kernel(PLACES[Role.SWITCH], LOAD)
        self._plugin.follow_switch(self.cpu, ctypes.c_uint64(task))

    def interrupt(self, length):
        """Take an interrupt of so many instructions."""
        self.kernel(PLACES[Role.INTERRUPT], NOP * (length - 1) + RETURN)

    def counts(self):
        """End xperf's run, and return what the plugin wrote."""
        self.sign(Role.END)
        self.user()
        return list(output.read(self._output.read_text()))[-1]
