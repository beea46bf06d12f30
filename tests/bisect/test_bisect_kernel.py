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


def planted(folder, *patches):
    """Make a history with a commit for each (subject, patch) on top of the timed one."""

    def git(*args):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
        subprocess.run(["git", "-C", folder, *identity, *args], check=True)

    git("clone", "-q", "--shared", "--no-checkout", kernel_history.history(timed=True), ".")
    git("read-tree", "main")
    for subject, patch in patches:
        git("apply", "--cached", patch)
        git("commit", "-qm", subject)


@pytest.mark.full
def test_it_finds_a_path_that_one_call_in_64_takes(lab, repo, tmp_path):
    """The first commit adds the counter and an empty function, so the usual path then stays."""
    text = (repo / "tests/kernel/patches/rare-path.patch").read_text()
    counter, slow = tmp_path / "counter.patch", tmp_path / "slow.patch"
    counter.write_text(text.replace(".rept 200", ".rept 0"))
    line = '\tasm volatile(".rept {}; nop; .endr");\n'.format
    head = "--- a/kernel/sys.c\n+++ b/kernel/sys.c\n@@ -985,3 +985,3 @@\n"
    slow.write_text(f"{head} {{\n-{line(0)}+{line(200)} }}\n")
    later = tmp_path / "later.patch"
    later.write_text("--- /dev/null\n+++ b/NOTES\n@@ -0,0 +1 @@\n+Nothing.\n")
    (tree := tmp_path / "linux").mkdir()
    planted(tree, ("sys: Count", counter), ("sys: Dawdle", slow), ("docs: Add notes", later))
    ends = ["--kernel", tree, "--good", "main~2", "--bad", "main", "--probe", "syscall"]
    done = lab("bisect", *ends, "--arch", "x86_64", "--accel", "exact", "--timeout", 600)
    assert done.returncode == 0, done.stderr
    assert "sys: Dawdle" in done.stdout.splitlines()[0]
    assert re.search(r"on average \(\+[23]\.\d+\)", done.stdout) and "rare_path" in done.stdout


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
    planted(tmp_path, ("sys: Pad getppid", repo / "tests/kernel/patches/nops-getppid.patch"))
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
