# SPDX-License-Identifier: GPL-2.0
"""A kernel that runs none of the series' code, for a small part of the time of an unpatched one.

It keeps the series' Kconfig files and the headers that nearly every object includes, so it
shares most objects with the stamped kernel.  test_overhead.py checks that it counts as an
unpatched kernel does.
"""

import difflib

from xperf_lab.kernel import KernelSpec, recipe

HEADERS_WITH_HOOKS = ("arch/x86/include/asm/idtentry.h",)


def holds_code(path):
    if path.endswith("asm-offsets.c"):
        return False
    return path.endswith((".c", ".S", "Makefile")) or path in HEADERS_WITH_HOOKS


def hookless_spec(source, arch, folder):
    """Return a spec with a patch that takes the code out again.  It is written into the folder."""
    prepared = recipe.prepare(KernelSpec(source, arch=arch))
    rows = []
    for path, patched in prepared.changes.items():
        pristine = prepared.source.tree / path
        if holds_code(path) and pristine.exists():
            old, new = patched.data.splitlines(True), pristine.read_bytes().splitlines(True)
            names = f"a/{path}".encode(), f"b/{path}".encode()
            rows += difflib.diff_bytes(difflib.unified_diff, old, new, *names)
    patch = folder / "no-hooks.patch"
    patch.write_bytes(b"".join(rows))
    return KernelSpec(source, arch=arch, patches=(patch,))
