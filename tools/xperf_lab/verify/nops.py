# SPDX-License-Identifier: GPL-2.0
"""NOPs planted in the kernel's own code, at places that every line has."""

import difflib
import re
from dataclasses import dataclass

from xperf_lab.errors import UnsupportedError
from xperf_lab.kernel import KernelSpec, index, recipe


@dataclass(frozen=True)
class Padding:
    """count NOPs follow the first match of after, and must grow this span of these probes."""

    path: str
    after: bytes
    count: int
    span: str
    probes: tuple[str, ...] = ("syscall", "fault")


def _in_function(start: bytes, statement: bytes) -> bytes:
    return rb"^%s(?:.*\n)+?\t%s.*\n" % (re.escape(start), re.escape(statement))


_GETPPID = _in_function(b"SYSCALL_DEFINE0(getppid)", b"rcu_read_lock()")
_FAULT = _in_function(b"vm_fault_t handle_mm_fault(", b"__set_current_state(")
_HANDLERS = (
    Padding("kernel/sys.c", _GETPPID, 7, "handler", ("syscall",)),
    Padding("mm/memory.c", _FAULT, 11, "handler", ("fault",)),
)
PADDINGS = {
    "x86_64": (
        Padding("arch/x86/entry/calling.h", rb"^\.macro PUSH_AND_CLEAR_REGS.*\n", 3, "entry"),
        Padding("arch/x86/entry/calling.h", rb"^\.macro POP_REGS.*\n", 5, "exit"),
        *_HANDLERS,
    ),
    "arm64": (
        Padding("arch/arm64/kernel/entry.S", rb"^\t\.macro\s+clear_gp_regs.*\n", 3, "entry"),
        Padding("arch/arm64/kernel/entry.S", rb"^\tmsr\s+spsr_el1, x22.*\n", 5, "exit"),
        *_HANDLERS,
    ),
}


def patch(spec: KernelSpec) -> bytes:
    """Return the patch that plants them, on top of all that a spec applies."""
    found, rows = recipe.prepare(spec), list[bytes]()
    for path in dict.fromkeys(padding.path for padding in PADDINGS[spec.arch]):
        content = found.changes.get(path) or index.read(found.source.tree / path)
        before = after = content.data if content else b""
        for padding in (padding for padding in PADDINGS[spec.arch] if padding.path == path):
            if not (match := re.search(padding.after, after, re.MULTILINE)):
                raise UnsupportedError(f"{path} has no place that is known for NOPs")
            nop = b'\tasm volatile("nop");\n' if path.endswith(".c") else b"\tnop\n"
            after = after[: match.end()] + nop * padding.count + after[match.end() :]
        old, new = before.splitlines(keepends=True), after.splitlines(keepends=True)
        names = f"a/{path}".encode(), f"b/{path}".encode()
        rows += difflib.diff_bytes(difflib.unified_diff, old, new, *names)
    return b"".join(rows)


def expected(arch: str, probe: str) -> dict[str, int]:
    """Return by how much they grow a probe's spans."""
    growth = {padding.span: padding.count for padding in PADDINGS[arch] if probe in padding.probes}
    return growth | {"total": sum(growth.values())}
