# SPDX-License-Identifier: GPL-2.0
"""What the hooks assume of code that lies too far away to be a patch's context."""

import re
from collections.abc import Iterator
from pathlib import Path

from xperf_lab.kernel import index
from xperf_lab.kernel.patches import Changes, Patch
from xperf_lab.kernel.placing import is_code

_NEEDS = re.compile(rb"^Needs: (no )?(\w+) in (\S+)$", re.MULTILINE)

_FEATURES = "arch/x86/include/asm/cpufeatures.h"
_FEATURE = re.compile(rb"^#define (X86_FEATURE_\w+)\s+\( *(\d+) *\* *32 *\+ *(\d+) *\)", re.M)

_X86_ENTRY = "arch/x86/entry/entry_64.S"
_KEEPS_CARRY = re.compile(
    r"(popq?|movq?|swapgs|SWAPGS|CLEAR_CPU_BUFFERS|SYM_INNER_LABEL|ANNOTATE_\w+|UNWIND_HINT\w*)\b"
    r"|[\w.]+:$"
)
_ARM64_ENTRY = "arch/arm64/kernel/entry.S"
_SETS_FLAGS = re.compile(r"(f?c?cmp|c?cmn|tst|(add|sub|and|bic|neg|adc|sbc)s|bl|blr|msr\s+nzcv)\b")


def unmet_needs(tree: Path, patch: Patch) -> Iterator[str]:
    """Check the lines "Needs: [no] WORD in FILE" of a patch that adapts xperf to an interface."""
    for absent, word, name in _NEEDS.findall(patch.data):
        content = index.read(tree / name.decode())
        if content and bool(re.search(rb"\b%s\b" % word, content.data)) == bool(absent):
            state = "has" if absent else "lacks"
            yield f"{patch.name} does not apply: {name.decode()} {state} {word.decode()}"


def feature_clashes(changes: Changes) -> Iterator[str]:
    """With a bit that a vendor has given another meaning, that CPU would turn the stamps on."""
    header = changes.get(_FEATURES)
    bits = {name: bit for name, *bit in _FEATURE.findall(header.data if header else b"")}
    ours = bits.pop(b"X86_FEATURE_XPERF", None)
    for name, bit in bits.items():
        if bit == ours:
            yield f"{_FEATURES}: {name.decode()} has the bit of X86_FEATURE_XPERF"


def exit_hazards(changes: Changes) -> Iterator[str]:
    """Find what would make the last stamp overwrite the registers of a thread that is no probe."""
    yield from _x86_carry(_statements(changes, _X86_ENTRY))
    yield from _x86_stack(_statements(changes, _X86_ENTRY))
    yield from _arm64_flags(_statements(changes, _ARM64_ENTRY))


def _statements(changes: Changes, path: str) -> list[str]:
    content = changes.get(path)
    lines = content.data.splitlines(keepends=True) if content else []
    return [line.decode(errors="replace").strip() for line in lines if is_code(line)]


def _x86_carry(statements: list[str]) -> Iterator[str]:
    """The request for the last stamp travels in CF."""
    in_flight = False
    for statement in statements:
        if statement.startswith("XPERF_EXIT_CONSUME"):
            in_flight = True
        elif statement.split() in (["XPERF_EXIT_LAST_STAMP"], ["jmp", ".Lswapgs_and_iret"]):
            in_flight = False
        elif in_flight and not _KEEPS_CARRY.match(statement):
            in_flight = False
            yield f"{_X86_ENTRY}: {statement!r} follows XPERF_EXIT_CONSUME, and may change CF"


def _x86_stack(statements: list[str]) -> Iterator[str]:
    """The exit hooks find the request by its distance from the stack pointer."""
    words = 0
    for statement in statements:
        if re.match(r"movq\s.*TSS_sp0\), %rsp", statement):
            words = 0
        elif statement.startswith("push"):
            words += 1
        elif statement.startswith("pop"):
            words -= 1
        elif (hook := re.match(r"XPERF_\w+ words=(\d+)", statement)) and int(hook[1]) != words:
            yield f"{_X86_ENTRY}: the entry stack holds {words} words at {statement!r}"


def _arm64_flags(statements: list[str]) -> Iterator[str]:
    """The request travels in NZCV, through the rest of kernel_exit."""
    in_flight = False
    for statement in statements:
        if statement.startswith("xperf_exit_consume"):
            in_flight = True
        elif statement == "xperf_exit_last":
            in_flight = False
        elif in_flight and _SETS_FLAGS.match(statement):
            yield f"{_ARM64_ENTRY}: {statement!r} follows xperf_exit_consume, and may change NZCV"
