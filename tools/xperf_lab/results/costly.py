# SPDX-License-Identifier: GPL-2.0
"""The classes of instruction that cost far more than one.  Their names are keys of files."""

from xperf_lab import ui
from xperf_lab.errors import UsageError

TABLES = "switches page tables"
BUFFERS = "clears CPU buffers"
HISTORY = "clears branch history"
BARRIER = "barrier"
MSR_WRITE = "writes an MSR"
MSR_READ = "reads an MSR"
SYSTEM = "writes a system register"
INDIRECT = "indirect branch"
INDIRECT_THUNK = "indirect thunk"
RETURN_THUNK = "return thunk"
PLACED_THUNK = "placed thunk"
ATOMIC = "atomic"
FIRMWARE = "calls firmware"
TLB = "invalidates TLB entries"
CACHE = "cache operation"
USER_ACCESS = "toggles user access"
POINTER_AUTH = "authenticates a pointer"
FLAGS = "restores the flags"
DIVISION = "division"
STRING = "string operation"
FPU = "moves FPU state"
RANDOM = "hardware random number"
COUNTER = "reads the counter"
RETURN = "returns to user mode"

CLASSES: tuple[str, ...] = tuple(value for name, value in dict(vars()).items() if name.isupper())


def named(text: str) -> str:
    """Return the class that a user means, who may write a hyphen for a space."""
    for name in CLASSES:
        if name.lower().split() == text.lower().replace("-", " ").replace("_", " ").split():
            return name
    hint = ui.suggestion(text, CLASSES) or f"; they are: {', '.join(CLASSES)}"
    raise UsageError(f"{text!r:.60} is no costly class{hint}")
