# SPDX-License-Identifier: GPL-2.0
"""xperf's own list of recent syscalls, against the table of each kernel line."""

import re

import pytest

from xperf_lab.kernel.source import pristine_source

FIRST_RECENT, FIRST_X32 = 335, 512


@pytest.mark.full
def test_every_recent_syscall_of_the_line_has_its_name(repo, source):
    ours = re.findall(r'\[(\d+)\] = "(\w+)"', (repo / "xperf/os/syscalls.c").read_text())
    table = pristine_source(source) / "arch/x86/entry/syscalls/syscall_64.tbl"
    rows = re.findall(r"^(\d+)\s+\w+\s+(\w+)", table.read_text(), re.MULTILINE)
    recent = {row for row in rows if FIRST_RECENT <= int(row[0]) < FIRST_X32}
    assert recent and recent <= set(ours)
