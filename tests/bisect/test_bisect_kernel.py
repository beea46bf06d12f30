# SPDX-License-Identifier: GPL-2.0
"""A bisection of real kernels."""

import os
import re
import subprocess
from xml.etree import ElementTree

import pytest
from tests.bisect import kernel_history


@pytest.mark.full
def test_it_finds_one_instruction_past_a_commit_that_does_not_build(lab):
    made = vars(kernel_history)
    assert len(made["COMMITS"]) > 12
    ends = ["--kernel", made["history"](), "--good", "good", "--bad", "main", "--restart"]
    done = lab("bisect", *ends, "--probe", "syscall", "--arch", "x86_64", "--accel", "exact")
    assert done.returncode == 0, done.stderr
    lines = done.stdout.splitlines()
    assert lines[0].startswith("The first bad commit is") and made["CULPRIT"] in lines[0]
    assert f'("{made["BROKEN"]}")\n' in done.stderr and "does not build" in done.stderr

    header, figures = done.stdout.partition("net instructions")[2].splitlines()[:2]
    changes = dict(zip(header.split(), figures.split()[1:], strict=True))
    spans = ("u2k", "entry", "handler", "exit", "k2u", "change")
    assert [changes[span] for span in spans] == ["0", "0", "0", "+1", "0", "+1"]
    (added,) = (line for line in lines if line.startswith(("+", "-")))
    assert "entry_SYSCALL_64" in added and "lfence  [! barrier]" in added
    assert "  arch/x86/entry/entry_64.S:" in added


@pytest.mark.full
@pytest.mark.parametrize(
    "words",
    [
        ["--probe", "syscall", "--with", "seccomp"],
        ["--probe", "sys:getppid", "--", "sh", "-c", "for i in 1 2 3 4 5 6 7 8; do sh -c :; done"],
    ],
    ids=["condition", "program"],
)
def test_it_hunts_under_a_condition_and_in_a_program(lab, repo, tmp_path, words):
    def git(*args):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
        subprocess.run(["git", "-C", tmp_path, *identity, *args], check=True)

    git("clone", "-q", "--shared", "--no-checkout", kernel_history.history(timed=True), ".")
    git("read-tree", "main")
    git("apply", "--cached", repo / "tests/kernel/patches/nops-getppid.patch")
    git("commit", "-qm", "sys: Pad getppid")
    ends = ["--kernel", tmp_path, "--good", "main~2", "--bad", "main", "--span", "handler"]
    done = lab("bisect", *ends, "--arch", "x86_64", "--accel", "exact", "--timeout", 600, *words)
    assert done.returncode == 0, done.stderr
    assert "sys: Pad getppid" in done.stdout.splitlines()[0]
    assert re.search(r"/handler: .*\(\+37\)", done.stdout)


@pytest.mark.full
def test_the_manuals_ci_job(repo, tmp_path):
    page = (repo / "docs/regression-hunt.md").read_text()
    (tmp_path / "gate").write_text(re.search(r"```sh\n(#!/bin/sh.*?)```", page, re.DOTALL)[1])
    tree = tmp_path / "linux"
    subprocess.run(["git", "clone", "-q", "--shared", kernel_history.history(), tree], check=True)
    environment = os.environ | {"PATH": f"{repo / 'build/bin'}:{os.environ['PATH']}"}

    def job(*commits):
        status = subprocess.call(
            ["sh", "-e", tmp_path / "gate", *commits], cwd=tree, env=environment
        )
        failures = ElementTree.parse(tree / "xperf.xml").findall("testcase[failure]")
        return status, {case.get("name") for case in failures}, (tree / "xperf.md").read_text()

    status, failed, summary = job("good", "origin/main")
    assert (status, "gate fail" in summary) == (1, True)
    assert failed == {"syscall/exit", "syscall/total", "syscall/exit: barrier"}
    assert job("origin/main~1", "origin/main")[:2] == (0, set())
