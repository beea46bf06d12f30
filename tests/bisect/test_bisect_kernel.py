# SPDX-License-Identifier: GPL-2.0
"""A bisection of real kernels."""

import runpy
from pathlib import Path

import pytest


@pytest.mark.full
def test_it_finds_one_instruction_past_a_commit_that_does_not_build(lab):
    made = runpy.run_path(str(Path(__file__).with_name("kernel_history.py")))
    assert len(made["COMMITS"]) > 12
    ends = ["--kernel", made["history"](), "--good", "good", "--bad", "main", "--restart"]
    done = lab("bisect", *ends, "--probe", "syscall", "--arch", "x86_64", "--accel", "exact")
    assert done.returncode == 0, done.stderr
    lines = done.stdout.splitlines()
    assert lines[0].startswith("The first bad commit is") and made["CULPRIT"] in lines[0]
    assert f'("{made["BROKEN"]}")\n' in done.stderr and "does not build" in done.stderr

    rows = {words[0]: words[-1] for words in map(str.split, lines) if len(words) == 4}
    spans = ("u2k", "entry", "handler", "exit", "k2u", "total")
    assert [rows[span] for span in spans] == ["0", "0", "0", "+1", "0", "+1"]
    (added,) = (line for line in lines if line.startswith(("+", "-")))
    assert "entry_SYSCALL_64" in added and "lfence  [! barrier]" in added
    assert "  arch/x86/entry/entry_64.S:" in added
