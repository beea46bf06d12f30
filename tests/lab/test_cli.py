# SPDX-License-Identifier: GPL-2.0
"""The command line as a whole: help, early refusals, man pages, completion and terminals."""

import itertools
import os
import pty
import shlex
import subprocess
import sys

import pytest

from xperf_lab import __version__, files, manual
from xperf_lab.cli import make_parser
from xperf_lab.errors import UsageError

PARSERS = {parser.prog: parser for parser, _ in manual.commands(make_parser())}


def test_version(lab):
    assert lab("--version").stdout == f"xperf-lab {__version__}\n"


@pytest.mark.parametrize("name", PARSERS)
def test_every_help_has_an_example_that_parses(name):
    text = PARSERS[name].format_help().replace("\\\n", " ").partition("\nexample")[2]
    examples = [line for line in map(str.strip, text.splitlines()) if line.startswith("xperf-lab ")]
    assert examples
    for example in examples:
        words = shlex.split(example, comments=True)[1:]
        command = itertools.takewhile(lambda word: not word.startswith(("<", ">", "|")), words)
        assert make_parser().parse_args(list(command)).func


def test_run_needs_only_the_standard_library(repo, empty_cache, tree):
    def without_libraries(*words):
        command = [sys.executable, "-S", "-m", "xperf_lab", *words]
        return subprocess.run(command, cwd=repo / "tools", capture_output=True, text=True)

    done = without_libraries("run", "--dry-run", "--no-stamps", "--kernel", tree)
    assert (done.returncode, done.stderr) == (0, "")
    assert "would be built" in done.stdout
    assert "-nic none" in done.stdout
    assert not (empty_cache / "build.lock").exists()

    result = repo / "tests/compat/result-v1.json"
    done = without_libraries("report", "--format", "html", result)
    assert (done.returncode, "'make' installs" in done.stderr) == (3, True)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--boots", "0"], "from 1 to 1000"),
        (["--timeout", "nan"], "seconds above 0"),
        (["--arch", "riscv"], "invalid choice"),
        (["--probe", "sycall"], "not 'sycall'"),
        (["--samples", "many"], "not 'many'"),
        (["-p", "sycall"], "not 'sycall'"),
        (["--histogram", "--json"], "goes with the table"),
        *(([flag, ""], "is empty") for flag in ("--harden", "--with", "-p", "--config", "--host")),
        (["--fragment", "absent.config"], "cannot read absent.config"),
        (["-o", "/absent/result.json"], "no directory /absent"),
    ],
)
def test_bad_options_are_refused_before_the_source_is_looked_for(lab, words, message):
    done = lab("run", "--kernel", "no-such-tree", *words)
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr


def test_the_man_pages_are_up_to_date(repo):
    kept = {path.name: path.read_text() for path in repo.glob("docs/man/xperf-lab*.1")}
    assert kept == manual.pages(), "run 'make man'"


def test_groff_has_no_complaint():
    text = "".join(manual.pages().values())
    done = subprocess.run(
        ["groff", "-man", "-ww", "-z", "-Tutf8"], input=text, capture_output=True, text=True
    )
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("xperf-lab r", ["run", "record", "report"]),
        ("xperf-lab run --no-st", ["--no-stamps"]),
        ("xperf-lab run --boots 2 --arch ''", ["x86_64", "arm64"]),
        ("xperf-lab box pl", ["plan"]),
        ("xperf-lab box plan --ho", ["--host"]),
        ("xperf-lab build --patch ''", []),
    ],
)
def test_completion(lab, typed, offered):
    ask = f"COMP_WORDS=({typed}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1)); _shtab_xperf_lab"
    script = f'{lab("--completion").stdout}\n{ask}; echo "${{COMPREPLY[@]}}"'
    assert subprocess.check_output(["bash", "-c", script], text=True).split() == offered


@pytest.mark.parametrize(("no_color", "coloured"), [("", True), ("1", False)])
def test_a_terminal_gets_progress_and_colour(repo, tree, write, no_color, coloured):
    fragment = write("a.config", "CONFIG_CHILD=y\n")
    ours, theirs = pty.openpty()
    command = [repo / "tools/xperf-lab", "build", "--no-stamps", "--kernel", tree]
    environment = os.environ | {"TERM": "xterm", "NO_COLOR": no_color}
    subprocess.run([*command, "--fragment", fragment], stderr=theirs, env=environment, check=False)
    shown = os.read(ours, 1 << 16)
    os.close(ours)
    os.close(theirs)
    assert b"\033[?25l" in shown  # the bar hides the cursor
    assert (b"\033[1;31merror" in shown) == coloured


def test_a_failed_write_keeps_the_old_file(write, monkeypatch):
    def full(*_args):
        raise OSError(28, "No space left on device")

    path = write("result.json", "old")
    monkeypatch.setattr(type(path), "replace", full)
    with pytest.raises(UsageError, match="No space left"):
        files.write_atomic(path, "new")
    assert [each.read_text() for each in path.parent.iterdir()] == ["old"]


def test_a_disk_that_fills_is_noticed_when_python_is_unbuffered(repo, tmp_path):
    command = 'trap "" XFSZ; ulimit -f 1; "$0" -m xperf_lab report --format json "$1" >out'
    done = subprocess.run(
        ["sh", "-c", command, sys.executable, repo / "tests/compat/result-v1.json"],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(repo / "tools"), "PYTHONUNBUFFERED": "1"},
        capture_output=True,
        text=True,
    )
    assert (done.returncode, "File too large" in done.stderr) == (4, True)


def test_an_output_that_the_shell_opened_is_appended_to(write):
    log = write("log", "earlier\n")
    with log.open("a") as stream:
        files.write_atomic(f"/dev/fd/{stream.fileno()}", "later\n")
    assert log.read_text() == "earlier\nlater\n"


@pytest.mark.parametrize("command", ["run", "study s", "bisect", "box run --host h"])
def test_boots_have_a_limit(lab, command):
    done = lab(*command.split(), "--boots", "1001")
    assert (done.returncode, "from 1 to 1000" in done.stderr) == (2, True)


def test_a_files_keys_cannot_steer_the_terminal(lab, write):
    run = '{"metrics": {"\\u001b[2Jevil": 1}}'
    path = write("r.json", f'{{"format": "xperf-result", "version": 1, "runs": [{run}]}}')
    done = lab("report", path)
    assert (done.returncode, "evil" in done.stderr, "\033" in done.stderr) == (2, True, False)
