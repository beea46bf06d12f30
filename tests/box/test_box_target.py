# SPDX-License-Identifier: GPL-2.0
"""`run` and `bisect`, against a fake box."""

import json
import os
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest

from xperf_lab import box as lab_box
from xperf_lab import cmdline
from xperf_lab import package as packaging
from xperf_lab.errors import FailedError
from xperf_lab.job.caller import Caller, Input
from xperf_lab.kernel import config, recipe

ON_LAB1 = ("--host", "lab1", "--arch", "x86_64")
# The running kernel's image holds what a crossing costs.  Each boot adds a little.
TIMED = """#!/bin/sh
case $* in *--version) exit 0 ;; esac
cd "$FAKE_ROOT"
cost=$(cat $(find boot -path "*$(cat proc/sys/kernel/osrelease)*" -name 'vmlinuz*'))
printf '{"format": "xperf-result", "version": 1, "runs": [{"method": 2, "host": {"boot_id": "%s"},
  "clock": {"unit": "ticks", "source": "tsc", "hz": 1e9, "step": 1},
  "probes": {"syscall": {"samples": 999, "spans": {"total": {"estimate": %s.%s}}}}}]}' \
  "$(cat proc/sys/kernel/random/boot_id)" "$cost" "$(wc -l <knobs/boots)"
"""


@pytest.fixture
def builds(box, make_package, monkeypatch, tmp_path):
    """At each build, the kernel that the box ran and how many of ours it held."""
    seen = []

    def cost(spec):
        return file.read_text() if (file := Path(spec.kernel, "cost")).exists() else "100"

    def build(spec, kind, folder, loaded):
        seen.append((box.kernel, len(list(box.root.glob("lib/modules/*xperf")))))
        if cost(spec) == "broken":
            raise FailedError("make failed")
        name = config.read(spec.fragments[-1])["CONFIG_LOCALVERSION"].strip('"')
        return SimpleNamespace(paths=[make_package(f"6.12.1{name}-xperf", image=cost(spec))])

    monkeypatch.setattr(packaging, "build", build)
    monkeypatch.setattr(recipe, "prepare", lambda spec: SimpleNamespace(key=cost(spec)))
    return seen


def test_run_builds_boots_and_leaves_the_box_as_it_was(box, builds, on_box):
    before, usual = box.state(), box.kernel
    status, output, errors = on_box("run", *ON_LAB1, "--boots", 2, "--append", "v=1", "--json")
    assert status == 0, errors
    assert [run["box"]["host"] for run in json.loads(output)["runs"]] == ["lab1"] * 2
    assert [cmdline.has(line, "v") for line in box.boots] == [True, True, False, False]
    assert "v=1 had no visible effect" in errors
    assert (len(builds), box.kernel, box.state()) == (1, usual, before)


def test_run_boots_an_installed_release_and_leaves_it_there(box, package, builds, on_box):
    release = lab_box.install(box.shell, package)
    status, _, errors = on_box("run", *ON_LAB1, "--release", release, "--isolate", 2)
    assert (status, builds) == (0, []), errors
    assert "rcu_nocbs=2" in box.boots[0] and (box.root / "lib/modules" / release).exists()


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ([*ON_LAB1, "--append", "panic=0"], "could leave the box waiting"),
        ([*ON_LAB1, "--accel", "exact"], "--accel is for an emulator"),
        ([*ON_LAB1, "--slim"], "drivers that a box needs"),
        ([*ON_LAB1, "--release", "r", "--cflags=-O1"], "give no kernel options"),
        ([*ON_LAB1, "--arch", "arm64"], "give --arch x86_64"),
        ([*ON_LAB1, "--cpus", "2"], "--cpus is for an emulator"),
        (["--isolate", "0"], "needs --host"),
        (["--place-tags", "icelake"], "KEY=VALUE"),
    ],
)
def test_a_mistake_costs_no_build_and_no_reboot(box, builds, on_box, words, cause):
    status, _, errors = on_box("run", *words)
    assert (status, cause in errors, builds, box.boots) == (2, True, [], []), errors


def test_the_time_limit_holds_on_a_box(box, package, on_box, fake_xperf):
    release = lab_box.install(box.shell, package)
    fake_xperf.write_text("#!/bin/sh\ncase $* in *--version) ;; *) exec sleep 60 ;; esac\n")
    status, _, errors = on_box("run", *ON_LAB1, "--release", release, "--timeout", 1)
    assert status == 4 and "within its limit of 1 s" in errors


RECORDING = """#!/bin/sh
case $* in *--version) exit 0 ;; esac
while [ "$1" != -- ]; do
  case $1 in -o) result=$2 ;; esac
  shift
done
shift
"$@"
status=$?
printf '{"format":"xperf-result","version":1,"runs":[{"method":3,"clock":{"unit":"ticks"},
  "recording":{"status":%s},"probes":{"p":{"spans":{"total":{"estimate":1}}}}}]}' $status >"$result"
exit $status
"""


def test_a_recorded_programs_output_cannot_pass_for_the_result(
    box, package, on_box, fake_xperf, tmp_path
):
    release = lab_box.install(box.shell, package)
    fake_xperf.write_text(RECORDING)
    printed = '{\n "format": "xperf-result"\n}\n'
    program = ["sh", "-c", 'printf "$0"; echo "CPU is busy" >&2; exit 7', printed]
    saved = tmp_path / "r.json"
    done = on_box("record", *ON_LAB1, "--release", release, "-o", saved, "--", *program)
    assert done[:2] == (7, printed) and "CPU is busy\n" in done[2]
    assert json.loads(saved.read_text())["runs"][0]["recording"] == {"status": 7}


def test_a_program_on_a_box_gets_its_input_and_sends_its_files_back(
    box, package, on_box, fake_xperf, tmp_path, monkeypatch
):
    release = lab_box.install(box.shell, package)
    fake_xperf.write_text(RECORDING)
    (work := tmp_path / "work").mkdir()
    (work / "data/empty").mkdir(parents=True)
    (work / "data/old").write_text("old")
    (work / "data/link").symlink_to(work / "data/old")
    (tmp_path / "above").write_text("above ")
    monkeypatch.chdir(work)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    reader, writer = os.pipe()
    os.write(writer, b"input ")
    os.close(writer)
    monkeypatch.setattr(Caller, "of_this_process", lambda _: Caller(input=Input(reader)))
    script = "cat - ../above data/link >data/empty/new; rm data/old; yes >&2 &"
    named = "--file", "data", "--file", "../above"
    status, _, errors = on_box(
        "record", *ON_LAB1, "--release", release, *named, "--", "sh", "-c", script
    )
    assert status == 0, errors[-2000:]
    assert (work / "data/empty/new").read_text() == "input above old"
    assert sorted(os.listdir(work / "data")) == ["empty", "link"]


def test_bisect_times_commits_on_the_box(box, builds, on_box, fake_xperf, tmp_path, monkeypatch):
    monkeypatch.setenv("XPERF_CACHE", str(tmp_path / "cache"))
    fake_xperf.write_text(TIMED)
    (tree := tmp_path / "linux").joinpath("arch").mkdir(parents=True)
    (tree / "arch/Kconfig").touch()
    (tree / "Makefile").write_text("VERSION = 6\nPATCHLEVEL = 12\nSUBLEVEL = 0\n")
    git = ["git", "-C", tree, "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    subprocess.run([*git, "init", "-q"], check=True)
    for cost in ("100", "101", "150", "151"):
        (tree / "cost").write_text(cost)
        subprocess.run([*git, "add", "."], check=True)
        subprocess.run([*git, "commit", "--no-gpg-sign", "-qm", f"costs {cost}"], check=True)
    before, usual = box.state(), box.kernel
    ends = ["--kernel", tree, "--good", "HEAD~3", "--bad", "HEAD", "--no-stamps"]
    status, output, errors = on_box("bisect", *ON_LAB1, *ends, "--probe", "syscall", "--boots", 3)
    assert status == 0, errors
    assert '("costs 150")' in output.splitlines()[0]
    assert {running for running, _ in builds} == {usual} and max(n for _, n in builds) == 1
    assert box.state() == before
