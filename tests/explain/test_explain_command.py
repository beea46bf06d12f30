# SPDX-License-Identifier: GPL-2.0
"""The command from end to end, with kernels that stand in: a file says how long a path is."""

import json
import os
import re
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from xperf_lab import cli, results
from xperf_lab.errors import FailedError
from xperf_lab.explain import counting, output, timing
from xperf_lab.job import Booted
from xperf_lab.kernel import PatchMismatch, recipe
from xperf_lab.trace.model import Instruction, Trace

STORED = Path(__file__).parents[1] / "compat/result-v1.json"
HOSTILE = "<script>alert(1)</script> | [x](http://e.test) `é` \x1b[2J #1"
ENVIRONMENT = {"compiler": "gcc 12.2.0", "cflags": "", "cpu_model": "Skylake-Client", "append": ""}


class Target:
    """A tree's length is in its file "length", and each patch adds 1."""

    def __init__(self, variant, booted):
        self.spec, self.machine, self.booted = variant.kernel, self, booted
        self.length = None

    def check(self):
        pass

    def prepare(self):
        if self.length is None:
            file = Path(self.spec.kernel, "length")
            text = file.read_text() if file.exists() else "10"
            if not text.isdigit():
                raise FailedError("make failed")
            self.length = int(text) + len(self.spec.patches)

    def emulated(self):
        self.prepare()
        return SimpleNamespace(release="6.12.0"), None

    def title(self):
        return "a stand-in"

    def trace(self, probes):
        path = tuple(Instruction("f", n, "nop", "entry") for n in range(self.length))
        return [Trace(probe, self.spec.arch, False, path, {}, ENVIRONMENT) for probe in probes]

    def boot(self):
        self.booted.append((self.length, self.spec.stamps))
        run = results.load(STORED)["runs"][0]
        ticks = 10 * self.length + len(self.booted) % 3
        run["probes"] = {"syscall": {"spans": {"total": {"estimate": ticks}}}}
        run["clock"] = {"unit": "ticks", "source": "tsc", "hz": 1e9}
        run["boot"] = str(len(self.booted))
        return Booted(results.new([run]))


@pytest.fixture
def booted(monkeypatch, tmp_path):
    """The length of each kernel that was timed, and whether it had stamps."""
    boots = []
    monkeypatch.setenv("XPERF_CACHE", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("xperf_lab.target.Lab.target", lambda _, one, job: Target(one, boots))
    monkeypatch.setattr("xperf_lab.trace.probe.find_sites", lambda *_: None)
    monkeypatch.setattr(counting, "_add_lines", lambda *_: None)
    monkeypatch.setattr(recipe, "prepare", lambda _: None)
    monkeypatch.setattr(timing, "resolve_accel", lambda _, boot: boot)
    return boots


@pytest.fixture
def explain(booted, capsys):
    def run(*words, status=0):
        assert cli.main(["explain", *words]) == status
        printed = capsys.readouterr()
        return printed.err if status else printed.out

    return run


def patch(name="my.patch"):
    Path(name).write_text("--- a/x\n+++ b/x\n@@ -1 +1 @@\n-a\n+b\n")
    return name


def git(*words):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    return subprocess.check_output(["git", "-C", "linux", *identity, *words], text=True).strip()


def history(*lengths, subject="step"):
    Path("linux").mkdir()
    git("init", "-q", "-b", "main")
    for number, length in enumerate(lengths):
        Path("linux/length").write_text(str(length))
        git("add", "length")
        git("commit", "-q", "--allow-empty", "-m", f"{subject} {number}")
    return ["--kernel", "linux", "--base", f"main~{len(lengths) - 1}", "--new", "main"]


def rows(text):
    return [" ".join(line.split()) for line in text.splitlines()]


def test_each_architecture_has_its_rows(explain):
    printed = rows(explain("--patch", patch(), "--arch", "x86_64,aarch64", "-p", "syscall"))
    assert {"x86_64 syscall 10 11 +1 +1 -", "arm64 syscall 10 11 +1 f"} <= set(printed)


def test_each_commit_has_a_row_and_a_broken_one_counts_with_the_next(explain):
    printed = explain(*history(10, 10, 13, "broken", 12), "--each", "-p", "syscall")
    steps = re.findall(r'(?m)^\d +(\S+) +\w{12} \("step (\d)"\)(.*)', printed)
    assert [step[:2] for step in steps] == [("0", "1"), ("+3", "2"), ("-", "3"), ("-1", "4")]
    assert "does not build" in steps[2][2] and "syscall 10 12 +2 +2 -" in rows(printed)


def test_each_patch_has_a_row_and_a_cover_letter_has_none(explain):
    Path("0000-cover-letter.patch").write_text("Subject: [PATCH 0/2] Two\n")
    names = ["0000-cover-letter.patch", patch("0001.patch"), patch("0002.patch")]
    document = json.loads(explain("--patch", *names, "--each", "--format", "json"))
    steps = [(one["title"], one["crossings"][0]["rows"][-1]["new"]) for one in document["steps"]]
    assert steps == [("0001.patch", 11), ("0002.patch", 12)]


def test_an_end_that_does_not_build_is_named(explain):
    assert '("step 1"): make failed' in explain(*history(10, "broken"), status=4)


def test_the_users_repository_is_only_read(explain):
    def state():
        found = [path for path in Path("linux").rglob("*") if path.is_file()]
        return {path: (path.stat().st_mtime_ns, path.read_bytes()) for path in found}

    ends = history(10, 11, 12)
    Path("linux/length").write_text("99")
    before = state()
    assert "syscall 10 12 +2 +2 -" in rows(explain(*ends, "--each"))
    assert state() == before


def test_a_clock_times_both_sides_in_turn_with_stamps(explain, booted):
    printed = explain("--patch", patch(), "--accel", "kvm", "--boots", "6")
    assert booted == [(10, True), (11, True), (11, True), (10, True)] * 3
    assert "Timed under KVM" in printed and "6 boots a side" in printed
    assert re.search(r"syscall/total +[\d.]+ +[\d.]+ +\+10\S* +slower", printed)


def test_the_counts_are_kept_if_timing_fails(explain, monkeypatch):
    def boot(*_):
        raise FailedError("the box did not come back")

    monkeypatch.setattr(Target, "boot", boot)
    assert "come back" in explain("--patch", patch(), "--host", "lab1", "-o", "answer", status=4)
    assert "syscall 10 11 +1 +1 -" in rows(Path("answer").read_text())


def test_an_emulator_times_nothing(explain, booted):
    assert "Timed" not in explain("--patch", patch(), "--accel", "exact") and not booted


def test_a_conflict_with_the_series_is_said_and_round_trips_are_timed(explain, booted, monkeypatch):
    def prepare(spec):
        if spec.stamps and spec.patches:
            raise PatchMismatch("my.patch does not apply: hunk #1 of common.c does not match")

    monkeypatch.setattr(recipe, "prepare", prepare)
    printed = " ".join(explain("--patch", patch(), "--accel", "kvm").split())
    assert "conflicts with the series of xperf" in printed and "hunk #1 of common.c" in printed
    assert {stamps for _, stamps in booted} == {False}


def test_a_changelog_can_be_pasted_and_its_command_repeats_it(explain):
    ends = history(10, 12, 15, subject=HOSTILE)
    asked = ["--each", "--append", "pti=on nosmt", "--cflags=-O1", "--accel", "kvm"]
    printed = explain(*ends, *asked, "--format", "changelog")
    assert printed.isascii() and max(map(len, printed.splitlines())) <= 72
    assert not re.search(r"(?m)^(#|---|diff )|\x1b", printed)
    for fact in ("kernel: 6.12.0", "config: xperf's small one", "compiler: gcc 12.2.0"):
        assert fact in rows(printed)
    assert "Skylake-Client" in printed and "unit: net instructions" in " ".join(printed.split())

    git("commit", "-q", "--allow-empty", "-m", "The branch moves on")
    program, command, *words = as_bash_reads(printed.rpartition("  $ ")[2])
    assert (program, command) == ("xperf-lab", "explain")
    again = explain(*words, "--format", "changelog")
    assert again.partition("Timed")[0] == printed.partition("Timed")[0]


def as_bash_reads(command):
    printed = subprocess.check_output(["bash", "-c", f"printf '%s\\0' {command}"])
    return [os.fsdecode(word) for word in printed.split(b"\0")[:-1]]


@settings(max_examples=30)
@given(st.lists(st.text("ab '\"\\$#é\n-", max_size=8).map(lambda s: s * len(s) * 2), min_size=1))
def test_any_command_survives_being_wrapped(words):
    lines = output._command_lines(words)
    assert all(line.isascii() and len(line) <= 72 and line[0] != "#" for line in lines)
    assert as_bash_reads("\n".join(lines).removeprefix("  $")) == words


@pytest.mark.parametrize("form", ["text", "markdown", "html"])
def test_users_text_stays_text(explain, form):
    printed = explain(*history(10, 12, subject=HOSTILE), "--each", "--format", form)
    assert "\x1b" not in printed and "alert(1)" in printed
    if form != "text":
        assert "<script>" not in printed
    if form == "markdown":
        assert r"\| \[x\](http\://e.test) \`é\`" in printed


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("", "either --patch"),
        ("--base 6.1", "go together"),
        ("--patch my.patch --base 6.1 --new 6.12", "either --patch"),
        ("--base 6.1 --new 6.12 --each", "--each takes"),
        ("--patch missing.patch", "missing.patch"),
        ("--patch my.patch -o my.patch", "also an input"),
        ("--patch my.patch --host lab1 --arch x86_64,arm64", "one architecture"),
        ("--kernel . --base a --new b", "not a git repository"),
        ("--kernel 6.12 --base a --new b", "not a git repository"),
        ("--kernel linux --base main --new nowhere", "no commit nowhere"),
        ("--kernel linux --base main --new HEAD", "the same commit"),
        ("--kernel linux --base main --new main~ --each", "leads to --new"),
    ],
)
def test_bad_usage_is_refused_with_its_cause(explain, words, cause):
    patch()
    history(1, 2)
    assert cause in explain(*words.split(), status=2)
