# SPDX-License-Identifier: GPL-2.0
"""Bad input, files, signals, terminals, and the pages that describe the options."""

import json
import os
import pty
import re
import resource
import signal
import subprocess
import time
from pathlib import Path

import pytest

import xperf_lab

QUICK = ("-p", "syscall", "-n", 256)
FROZEN = {"result-v1.json": "syscall/u2k", "result-v1-stock.json": "syscall/total"}
COMMANDS = ["run", "record", "info", "check", "caches-off"]


@pytest.mark.parametrize(
    ("args", "text"),
    [
        ("frobnicate", "unknown command 'frobnicate'"),
        ("--frobnicate", "bad option '--frobnicate'"),
        ("run extra", "unexpected argument 'extra'"),
        ("info --split", "see 'xperf info --help'"),
        ("--probe", "--probe needs a value"),
        ("--probe sycall", "syscall-null"),
        ("--probe fault,", "not ''"),
        *[(f"--samples {n}", "whole number") for n in ("0", "-1", "1e3", "1.5", "9" * 30, "10x")],
        *[(f"--time {t}", "seconds") for t in ("0", "-1", "nan", "inf", "1e9", "1s", "0,5")],
        *[(f"--cpu {c}", "--cpu takes") for c in ("-1", "1-0", "0,", "x", "99999999999999999999")],
        ("--cpu 8191", "CPU 8191"),
        *[(f"--working-set {s}", "size") for s in ("0", "-4K", "1T", "1G", "K", "17179869185G")],
        ("--samples 5 --time 1", "not both"),
        ("--detail --no-split", "contradicts"),
        ("--json --histogram", "--histogram"),
        ("--clock fast", "auto, exact or emulated"),
        ("--caches-off 3601", "3600"),
        ("caches-off -- true", "needs --time"),
        ("caches-off --time 1", "a command"),
        ("--time 1000 -o /no/such/folder/out.json", "No such file"),
        ("--time 1000 -o /", "Is a directory"),
    ],
)
def test_bad_input_is_named_at_once(xperf, args, text):
    done = xperf(*args.split(), status=2)
    assert text in done.stderr
    assert not done.stdout


@pytest.mark.parametrize(("text", "size"), [("5000", 5000), ("8k", 8192), ("1MiB", 1 << 20)])
def test_sizes(sim, text, size):
    assert sim.run(*QUICK, "--working-set", text)["settings"]["working_set"] == size


def test_a_file_is_replaced_through_its_link_and_keeps_its_mode(xperf, runs_of, tmp_path):
    target, link = tmp_path / "old result", tmp_path / "latest"
    target.touch(mode=0o640)
    link.symlink_to(target)
    assert "syscall: 256 samples" in xperf(*QUICK, "-o", link).stdout
    assert runs_of(target.read_text())[0]["probes"]["syscall"]["samples"] == 256
    assert target.stat().st_mode & 0o777 == 0o640
    assert sorted(tmp_path.iterdir()) == [link, target]


def test_a_failed_write_keeps_the_old_file_and_the_new_result(xperf, runs_of, tmp_path):
    path = tmp_path / "result.json"
    path.write_text("old")

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

    done = xperf(*QUICK, "-o", path, preexec_fn=limit, status=4)
    assert "File too large" in done.stderr
    assert (path.read_text(), list(tmp_path.iterdir())) == ("old", [path])
    assert runs_of(done.stdout)[0]["probes"]["syscall"]["samples"] == 256


def test_a_full_disk(xperf):
    assert "No space left" in xperf(*QUICK, "-o", "/dev/full", status=4).stderr
    with open("/dev/full", "w") as full:
        for args in (QUICK, (*QUICK, "--json"), ["info"], ["--help"]):
            assert "No space left" in xperf(*args, stdout=full, status=4).stderr


def test_a_closed_pipe_does_not_cost_the_file(xperf, runs_of, tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    done = xperf(*QUICK, "-o", tmp_path / "out", stdout=writer, status=4)
    os.close(writer)
    assert "Broken pipe" in done.stderr
    assert runs_of((tmp_path / "out").read_text())


def cpu_seconds(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rsplit(")")[-1].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_run_is_kept_and_marked(xperf, runs_of, tmp_path, number):
    command = [*xperf.command, "-p", "syscall,trap", "-t", "1000", "-o", tmp_path / "out"]
    with subprocess.Popen(
        command,
        stdout=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(number, signal.SIG_DFL),
    ) as process:
        while process.poll() is None and cpu_seconds(process.pid) < 0.2:
            time.sleep(0.01)
        process.send_signal(number)
        assert "Partial: interrupted" in process.communicate(timeout=60)[0]
    (run,) = runs_of((tmp_path / "out").read_text())
    assert process.returncode == -number
    assert run["partial"]
    assert all(probe["samples"] for probe in run["probes"].values())


@pytest.mark.parametrize(("no_color", "coloured"), [("", True), ("1", False)])
def test_colour_and_progress_are_for_terminals(sim, no_color, coloured):
    args, env = ("-p", "syscall", "-t", 0.6), {"TERM": "xterm", "NO_COLOR": no_color}
    env |= {"SIM_SCALE": 100}
    master, slave = pty.openpty()
    sim(*args, env=env, stdout=slave, stderr=slave)
    shown = b""
    while b"To get one" not in shown:
        shown += os.read(master, 1 << 16)
    os.close(master)
    os.close(slave)
    assert b"measuring on CPU" in shown
    assert (b"\033[" in shown) == coloured
    piped = sim(*args, env=env)
    assert "\033" not in piped.stdout
    assert not piped.stderr


def test_both_programs_have_one_version(xperf):
    assert xperf("--version").stdout == f"xperf {xperf_lab.__version__}\n"


def complete(xperf, repo, *words):
    script = (
        'source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _xperf; echo "${COMPREPLY[@]}"'
    )
    command = ["bash", "-c", script, repo / "xperf/completion/xperf.bash", *xperf.command, *words]
    return subprocess.check_output(command, text=True).split()


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_an_example_and_agrees_with_man_page_and_completion(xperf, repo, command):
    text = xperf(command, "--help").stdout
    assert re.search(r"Examples?:\n  xperf", text)
    options = re.findall(r"^  (?:-\w,|   ) (--[a-z-]+)", text, re.M)
    assert complete(xperf, repo, command, "--") == options
    page = (repo / "docs/man/xperf.1").read_text().replace("\\-", "-")
    assert options
    assert [option for option in options if option not in page] == []


def test_completion_of_commands_and_values(xperf, repo):
    assert complete(xperf, repo, "") == COMMANDS
    assert complete(xperf, repo, "--probe", "fault,tr") == ["fault,trap", "fault,trap-null"]
    assert complete(xperf, repo, "--clock", "=", "e") == ["exact", "emulated"]
    page = (repo / "docs/man/xperf.1").read_text().replace("\\-", "-")
    assert [p for p in complete(xperf, repo, "-p", "") if not re.search(rf"\b{p}\b", page)] == []


def keys(value, path=""):
    if isinstance(value, list):
        return {key for item in value for key in keys(item, path)}
    if not isinstance(value, dict) or path.endswith(("vulnerabilities", "dropped")):
        return {path}
    return {key for name, item in value.items() for key in keys(item, f"{path}/{name}")}


@pytest.mark.parametrize("name", FROZEN)
def test_a_frozen_version_1_file_is_valid_and_its_keys_are_still_written(sim, repo, runs_of, name):
    (run,) = runs_of((repo / "tests/compat" / name).read_text())
    run["probes"] = {"syscall": run["probes"]["syscall"]}
    sim.write({"/sys/devices/system/clocksource/clocksource0/current_clocksource": "tsc"})
    today = keys(sim.run(*QUICK, "--detail", env={"SIM_STATUS": 0, "SIM_FLAGS": 1}))
    today |= keys(sim.run("-p", "syscall,fault-null", "-n", 2048, env={"SIM_SCALE": 2}))
    assert keys(run) <= today


@pytest.mark.parametrize(("name", "row"), FROZEN.items())
def test_the_lab_reads_a_frozen_version_1_file(lab, repo, name, row):
    path = repo / "tests/compat" / name
    done = lab("compare", path, path, "--json")
    assert done.returncode == 0, done.stderr
    assert row in [found["name"] for found in json.loads(done.stdout)["rows"]]


def test_an_output_that_the_shell_opened_is_appended_to(xperf, tmp_path):
    (tmp_path / "log").write_text("earlier\n")
    with (tmp_path / "log").open("a") as log:
        xperf("-p", "syscall", "-n", 8, "-o", "/dev/stdout", stdout=log)
    text = (tmp_path / "log").read_text()
    assert text.startswith("earlier\n{") and '"xperf-result"' in text and "estimate:" in text
