# SPDX-License-Identifier: GPL-2.0
"""xperf-lab record runs the user's own program: what it gets, and what comes back."""

import gzip
import os
import re
import subprocess
import sys

import pytest

from xperf_lab import results
from xperf_lab.kernel import host_arch

pytestmark = [pytest.mark.boot, pytest.mark.parametrize("arch", [host_arch()], indirect=True)]

DESCRIBE = "find . ../a -printf '%p %y %m %n %T@ %l\\n'"


@pytest.fixture
def work(tmp_path):
    (tmp_path / "work").mkdir()
    return tmp_path / "work"


@pytest.fixture
def record(kernel, repo, work):
    """Record in the folder `work`, and return the process and the run that it saved."""

    def run(*words, **options):
        saved = work.parent / "result.json"
        command = [repo / "tools/xperf-lab", "record", "--accel", "exact", "-o", saved, *words]
        options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE} | options
        if "input" in options:
            del options["stdin"]
        environment = os.environ | {"TMPDIR": str(work.parent), "GREETING": "it's me"}
        done = subprocess.run(command, cwd=work, env=environment, stderr=subprocess.PIPE, **options)
        print(done.stderr.decode(errors="replace"))
        return done, results.load(saved)["runs"][0]

    return run


def syscalls(run):
    counts = {}
    for name, probe in run["probes"].items():
        if name.startswith("sys:"):
            call = name.split(":")[1]
            counts[call] = counts.get(call, 0) + probe["calls"]
    return counts


def test_arguments_input_output_status_and_files_are_the_programs(record, work):
    (work / "uname").write_text("#!/bin/sh\necho the wrong one\n")
    (work / "uname").chmod(0o755)
    (work / "old").write_text("before")
    (work / "job.sh").write_text(
        '#!/bin/sh\nsort -r | gzip >out.gz\nprintf "%s|" "$@" "$GREETING"\nuname\n'
        "printf 'caf\\351' >&2\nmv old new\nexit 7\n"
    )
    (work / "job.sh").chmod(0o755)
    lines = [b"%06d\n" % number for number in range(30_000)]
    done, run = record("--", "./job.sh", "it's (here)", "", b"\xff", input=b"".join(lines))
    assert (done.returncode, done.stdout) == (7, b"it's (here)||\xff|it's me|Linux\n")
    assert b"caf\xe9" in done.stderr and b"sys:execve" in done.stderr
    assert gzip.decompress((work / "out.gz").read_bytes()) == b"".join(reversed(lines))
    assert ((work / "new").read_text(), (work / "old").exists()) == ("before", False)
    assert (run["recording"]["status"], syscalls(run)["execve"]) == (7, 5)


@pytest.mark.parametrize(
    "program",
    [
        ["ls", "-lR", "/usr/include/linux/netfilter"],
        pytest.param([sys.executable, "-I", "-c", "import json, sqlite3"], marks=pytest.mark.full),
    ],
    ids=["ls", "python"],
)
def test_the_calls_are_those_of_strace(record, work, program):
    summary = work.parent / "strace"
    null = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL}
    # A background job ignores SIGINT, and Python then sets no handler.
    strace = ["env", "--default-signal", "strace", "-fc", "-o", summary, *program]
    subprocess.run(strace, cwd=work, check=True, stderr=subprocess.PIPE, **null)
    rows = re.findall(r"(?m)^ *(?:[\d.]+ +){3}(\d+) +(?:\d+ +)?(\w+)$", summary.read_text())
    expected = {name: int(count) for count, name in rows if name != "total"}
    done, run = record("--", *program, **null)
    counted = syscalls(run)
    # strace counts a call when it returns.
    counted.pop("exit_group", None)
    assert (done.returncode, counted) == (0, expected)


@pytest.mark.full
def test_named_files_are_copied_faithfully_and_memory_grows(record, work):
    for folder in (work / "a", work.parent / "a"):
        (folder / "empty").mkdir(parents=True)
        (folder / "f").write_text(str(folder))
    (work / "a/link").symlink_to("empty")
    (work / "a/twin").hardlink_to(work / "a/f")
    (work / "a/f").chmod(0o4604)
    with (work / "big").open("wb") as stream:
        stream.seek(300 << 20)
        stream.write(b"the end")
    script = f"{DESCRIBE}; cat a/f ../a/f; tail -c 7 big"
    expected = subprocess.check_output(["sh", "-c", script], cwd=work)
    done, _ = record("--file", ".", "--file", "../a", "--", "sh", "-c", script)
    assert done.stdout == expected


@pytest.mark.full
def test_a_library_that_is_loaded_late_is_found_without_seccomp(record, work):
    """pthread_exit() opens libgcc_s.  The scout works as on a kernel without filters."""
    (work / "late.c").write_text(
        "#include <pthread.h>\n#include <stdio.h>\n"
        'int main(void) { puts("ok"); pthread_exit(0); }\n'
    )
    subprocess.run(["gcc", "-o", "late", "late.c"], cwd=work, check=True)
    done, _ = record("--append", "xperf-lab.unfiltered", "--with", "seccomp", "--", "./late")
    assert (done.returncode, done.stdout) == (0, b"ok\n")


@pytest.mark.full
def test_a_closed_pipe_and_a_child_that_goes_on_printing_cost_no_recording(record):
    reader, writer = os.pipe()
    os.close(reader)
    done, run = record("--", "sh", "-c", "while echo more; do :; done & seq 9999", stdout=writer)
    os.close(writer)
    assert done.returncode == run["recording"]["status"] == 0


@pytest.mark.full
def test_a_program_that_runs_out_of_time_is_saved_and_replaces_no_file(record, work):
    (work / "old").write_text("before")
    script = "trap '' TERM; echo half >old; echo begun; while :; do :; done"
    done, run = record("--timeout", "8", "--", "sh", "-c", script)
    assert (done.returncode, done.stdout) == (4, b"begun\n")
    assert "did not finish in 8 s" in run["recording"]["cut_short"] and syscalls(run)["write"] == 2
    assert (work / "old").read_text() == "before"
    (kept,) = work.parent.glob(f"xperf-files-*/written{work}/old")
    assert kept.read_text() == "half\n"


@pytest.mark.full
def test_a_file_that_only_the_measured_boot_reads_is_not_taken_for_zeros(record, work):
    (work / "data").write_text("contents")
    script = (
        "read line </proc/cmdline; test -f data; case $line in *scout*) ;; *) read a <data; esac"
    )
    done, run = record("--", "sh", "-c", script)
    assert done.returncode == 4 and f"{work}/data" in run["recording"]["cut_short"]


@pytest.mark.full
def test_a_file_past_the_limit_is_refused_when_it_is_opened(kernel, lab, work):
    with (work / "huge").open("w") as stream:
        stream.truncate(2 << 30)
    done = lab("record", "--accel", "exact", "--", "cat", "huge", cwd=work)
    assert done.returncode == 2 and "limit of 1 GiB" in done.stderr


@pytest.mark.full
def test_a_program_that_needs_too_much_memory_is_refused(kernel, lab, work):
    program = "dd", "if=/dev/zero", "of=/dev/null", "bs=5G", "count=1", "iflag=fullblock"
    done = lab("record", "--accel", "exact", "--timeout", 600, "--", *program, cwd=work)
    assert done.returncode == 2 and "limit of 4 GiB" in done.stderr
