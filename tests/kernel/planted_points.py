# SPDX-License-Identifier: GPL-2.0
"""Points in the kernel's own code, at places that every line has."""

import difflib
import re

from xperf_lab.kernel import index, recipe

X86_ENTRY, ARM64_ENTRY = "arch/x86/entry/entry_64.S", "arch/arm64/kernel/entry.S"
X86_SYSCALL = "arch/x86/entry/syscall_64.c"
OLDER_PATHS = {X86_SYSCALL: "arch/x86/entry/common.c"}
NOPS = {"asm": 13, "c": 7, "exit": 5}


def asm(*names, nops=0):
    return ("\tnop\n" * nops).join(f"\tXPERF_POINT {name}\n" for name in names)


def c(*names, nops=0):
    return ('\tasm volatile("nop");\n' * nops).join(f"\txperf_point({name});\n" for name in names)


def in_function(start, statement):
    return rf"^{re.escape(start)}(?:.*\n)+?\t{re.escape(statement)}.*\n"


# Each row is a file, what the points follow there, and the points.
GETPPID = in_function("SYSCALL_DEFINE0(getppid)", "rcu_read_lock()")
GETPID = r"^SYSCALL_DEFINE0\(getpid\)\n\{\n"
GETUID = r"^SYSCALL_DEFINE0\(getuid\)\n\{\n"
GENERIC = [
    ("kernel/sys.c", GETPPID, c("c_from", "c_to", nops=NOPS["c"])),
    ("kernel/sys.c", GETPID, c("twice", "twice")),
    ("kernel/sys.c", GETUID, "\tint i;\n\n\tfor (i = 0; i < 1000; i++)\n\t" + c("looped")),
]
PLACES = {
    "x86_64": [
        # No stack and user CR3; then RSP as the scratch register of the switch.
        (X86_ENTRY, r"^\tXPERF_SYSCALL_FIRST\n", asm("early")),
        (X86_ENTRY, r"^\tSWITCH_TO_KERNEL_CR3 scratch_reg=%rsp\n", asm("switched")),
        # User GS and user CR3, on the entry stack
        (X86_ENTRY, r"^\tXPERF_EXCEPTION_FIRST .*\n", asm("early")),
        # In noinstr C, once the exit work is done
        (X86_SYSCALL, r"^\tsyscall_exit_to_user_mode\(regs\);\n", c("noinstr")),
        # Every path expands this macro: NMIs, FRED and the 32-bit syscalls too.
        (
            "arch/x86/entry/calling.h",
            r"^\.macro PUSH_AND_CLEAR_REGS.*\n",
            asm("asm_from", "asm_to", nops=NOPS["asm"]),
        ),
        (
            X86_ENTRY,
            r"^\tXPERF_EXIT_SWITCHING words=2\n",
            asm("exit_from", "exit_to", nops=NOPS["exit"]),
        ),
        (X86_ENTRY, r"^\tSWITCH_TO_USER_CR3_STACK scratch_reg=%rdi\n", asm("late")),
        # After VERW, while the carry flag holds the request for the last stamp
        (
            X86_ENTRY,
            r"^\tCLEAR_CPU_BUFFERS\n(?=\tXPERF_EXIT_LAST_STAMP\n(?!\tsysretq))",
            asm("late"),
        ),
    ],
    "arm64": [
        (ARM64_ENTRY, r"^\t\.macro\s+kernel_entry,.*\n", asm("early")),
        (
            ARM64_ENTRY,
            r"^\t\.macro\s+clear_gp_regs.*\n",
            asm("asm_from", "asm_to", nops=NOPS["asm"]),
        ),
        ("arch/arm64/kernel/entry-common.c", r"^\tdo_el0_svc\(regs\);\n", c("noinstr")),
        # From here on the flags hold the request for the exit stamps.
        (
            ARM64_ENTRY,
            r"^\tmsr\s+spsr_el1, x22.*\n",
            asm("exit_from", "exit_to", nops=NOPS["exit"]),
        ),
        (ARM64_ENTRY, r"^\tldp\s+x28, x29, \[sp, #16 \* 14\]\n", asm("late")),
    ],
}
REFUSED = {
    "x86_64": [
        (X86_ENTRY, r"^SYM_CODE_START\(entry_SYSCALL_64\)\n", asm("before_swapgs")),
        (X86_ENTRY, r"^\tpopq\t%rsp\n", asm("user_stack")),
        (X86_ENTRY, r"^native_irq_return_ldt:\n", asm("espfix")),
        (X86_ENTRY, r"^SYM_CODE_START\(error_entry\)\n", asm("x" * 32)),
    ],
    "arm64": [(ARM64_ENTRY, r"^SYM_CODE_START_LOCAL\(tramp_exit\)\n", asm("trampoline"))],
}


def plant(text, place, points):
    end = re.search(place, text, re.MULTILINE).end()
    return text[:end] + points + text[end:]


def _path_in(found, path):
    return path if path in found.changes else OLDER_PATHS.get(path, path)


def patch(spec, rows):
    """Return the patch that plants these rows, on top of the series."""
    found, diff = recipe.prepare(spec), []
    rows = [(_path_in(found, path), place, points) for path, place, points in rows]
    for path in dict.fromkeys(row[0] for row in rows):
        content = found.changes.get(path) or index.read(found.source.tree / path)
        before = after = content.data.decode()
        for _, place, points in (row for row in rows if row[0] == path):
            after = plant(after, place, points)
        old, new = before.splitlines(keepends=True), after.splitlines(keepends=True)
        diff += difflib.unified_diff(old, new, f"a/{path}", f"b/{path}")
    return "".join(diff)
