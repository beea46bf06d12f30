# SPDX-License-Identifier: GPL-2.0
"""The kernel's recorder, and xperf record with --pid, with --with, and at an untimely end."""

import re
import signal
import struct
from dataclasses import replace

import pytest
from tests.kernel.test_record import SUBJECT, calls, medians, run_of

from xperf_lab import vm

pytestmark = pytest.mark.boot

RECORD = [vm.XPERF, "record", "--clock", "exact"]
JSON = [*RECORD, "--json"]
GETSID = ["--", SUBJECT, "getsid", "50"]
CONDITIONS = {
    "seccomp": {"entry"},
    "audit": {"entry", "exit"},
    "rseq": {"exit"},
    "signal-pending": {"exit"},
    "tracepoints": {"entry", "exit"},
}
NR_GETSID = {"x86_64": 124, "arm64": 156}
ACTIONS = {"/refuses.bpf": 0x50001, "/kills.bpf": 0x80000000}


def service(target, *options):
    """subject starts a service, and sends SIGTERM to the target once that is recorded."""
    return [SUBJECT, "service", target, *options, "--pid", "PID"]


COMMANDS = {
    "plain": [*JSON, *GETSID],
    "table": [*RECORD, "--table", "/proc/self/fd/1", *GETSID],
    "only run": [*JSON, "--no-split", "--with", "seccomp", "--", SUBJECT, "say", "6"],
    "script": [*JSON, "--", "/bin/script"],
    "nested": [*RECORD, "--", *RECORD, *GETSID],
    "hide": [SUBJECT, "chmod", "711", "/bin/hidden"],
    "unreadable": [SUBJECT, "perfmon", *JSON, "--", "/bin/hidden", "getsid", "50"],
    "timed": service("nobody", *JSON, "--time", "0.2"),
    "interrupted": service("xperf", *JSON),
    "too soon": service("xperf", *JSON, "--time", "100"),
    "ended": service("service", *JSON, "--time", "100"),
    "untraceable": service("nobody", SUBJECT, "perfmon", *JSON, "--time", "0.1"),
    "kernel thread": [*RECORD, "--pid", "2"],
    "unread": [SUBJECT, "unread", *JSON, "-o", "/tmp/unread", "--", SUBJECT, "say"],
    "unread file": [SUBJECT, "show", "/tmp/unread"],
    "killed": [*RECORD, "-o", "/tmp/killed", "--", SUBJECT, "stubborn"],
    "killed file": [SUBJECT, "show", "/tmp/killed"],
    **{name: [*JSON, "--with", name, *GETSID] for name in CONDITIONS},
    **{path: [*JSON, "--with", f"seccomp={path}", *GETSID] for path in ACTIONS},
    "ptrace": [*JSON, "--with", "ptrace", "--", SUBJECT, "family"],
    "childless": [*RECORD, "--with", "ptrace,audit", "--", SUBJECT, "childless"],
    "child left": [*JSON, "--with", "ptrace,audit", "--", SUBJECT, "leave"],
}


@pytest.fixture(scope="module")
def ran(kernel, boot_on, programs, check_output, tmp_path_factory):
    """The results of one boot, by name."""
    folder, subject = tmp_path_factory.mktemp("recorder"), programs("subject")[SUBJECT]
    files = {SUBJECT: subject, "/bin/hidden": subject, "/bin/sh": subject}
    for path, action in ACTIONS.items():
        code = [(0x20, 0, 0, 0), (0x15, 0, 1, NR_GETSID[kernel.arch]), (6, 0, 0, action)]
        code.append((6, 0, 0, 0x7FFF0000))
        files[path] = folder / path[1:]
        files[path].write_bytes(b"".join(struct.pack("HBBI", *insn) for insn in code))
    files["/bin/script"] = folder / "script"
    files["/bin/script"].write_text("true\n")
    files["/bin/script"].chmod(0o755)
    output = vm.run_guest(kernel, boot_on("switch", "audit=1"), list(COMMANDS.values()), files)
    check_output(replace(output, results=[]))
    return dict(zip(COMMANDS, output.results, strict=True))


def test_its_abi_and_the_lives_of_its_threads(kernel, boot_on, programs, check_output):
    boot = boot_on("switch", accel="emulated", cpus=2)
    output = vm.run_guest(kernel, boot, [["/bin/recorders"]], programs("recorders"))
    check_output(output)
    assert "storm" in output.results[0].stdout


def test_a_clone_costs_the_same_with_any_number_of_cpus(kernel, boot_on, programs):
    """The others stay offline, or the scheduler itself would have more to do.

    About half of the calls refill a cache, so the median is a matter of chance.  So is the
    minimum, which one lucky call sets.  The lower quartile is neither.
    """
    handlers = []
    for cpus in (1, 16):
        boot = boot_on("switch", "maxcpus=1", cpus=cpus)
        command = [*JSON, "--", SUBJECT, "threads", "101"]
        (result,) = vm.run_guest(kernel, boot, [command], programs("subject")).results
        run = run_of(result)
        (row,) = run["probes"].keys() & {"sys:clone", "sys:clone3"}
        histogram = run["probes"][row]["spans"]["handler"]["histogram"]
        handlers.append(sorted(value for value, count in histogram for _ in range(count))[25])
    assert handlers[1] == pytest.approx(handlers[0], rel=0.01)


def test_a_recorded_call_with_its_fixed_part_is_the_probes(ran):
    """That is what the baseline is for. Here it leads to raw counts, which say so."""
    run, table = run_of(ran["plain"]), ran["table"].stdout
    assert run["recording"]["totals"] == {} and not run["partial"]
    assert not any("net_mean" in span for span in run["probes"]["sys:getsid"]["spans"].values())

    sentence = r"Of the program's \d+ instructions \(raw\), (.*)% was user code, (.*)% kernel work"
    shares = re.match(rf"{sentence} and (.*)% crossing\.\n", table).groups()
    assert sum(map(float, shares)) == pytest.approx(100, abs=0.2) and ran["table"].stderr == ""
    rows = [row.split() for row in table.splitlines() if re.search(" (sys:|page-fault)", row)]
    assert [float(row[0]) for row in rows] == sorted((float(row[0]) for row in rows), reverse=True)

    (getsid,) = (row for row in rows if row[-1] == "sys:getsid")
    total, entry, handler, exit_ = map(int, getsid[3:7])
    probe = medians(run, "syscall")
    assert (entry, exit_) == (probe["entry"], probe["exit"])
    assert total == entry + handler + exit_ + probe["u2k"] + probe["k2u"]


def test_counting_begins_with_the_exec(ran):
    for name in ("plain", "seccomp", "script"):
        run = run_of(ran[name])
        assert calls(run, "sys:execve") == 1, name
        assert calls(run, "sys:prctl") == calls(run, "sys:getppid") == 0, name


def test_it_can_only_run_the_program(ran):
    run = run_of(ran["only run"])
    assert (ran["only run"].status, run["recording"]["status"], run["probes"]) == (6, 6, {})


def test_a_program_that_its_user_cannot_read_is_recorded(ran):
    assert calls(run_of(ran["unreadable"]), "sys:getsid") == 50


@pytest.mark.parametrize(
    ("name", "cut_short"),
    [("timed", ""), ("interrupted", ""), ("too soon", "interrupted"), ("ended", "process ended")],
)
def test_all_threads_of_a_service_are_recorded(ran, name, cut_short):
    assert ran[name].status == 0, ran[name].stderr
    run = run_of(ran[name])
    assert calls(run, "sys:getsid") == 300 and run["recording"]["command"][0] == SUBJECT
    assert run["partial"] == bool(cut_short) and cut_short in run["recording"].get("cut_short", "")
    assert "status" not in run["recording"]


def test_the_time_is_kept(ran):
    assert 0.2 <= run_of(ran["timed"])["recording"]["seconds"] < 0.22


@pytest.mark.parametrize(
    ("name", "status", "cause"),
    [
        ("untraceable", 3, "CAP_SYS_PTRACE"),
        ("kernel thread", 2, "kernel thread"),
        ("nested", 3, "itself being recorded"),
    ],
)
def test_a_refusal_names_its_cause(ran, name, status, cause):
    assert (ran[name].status, ran[name].stdout) == (status, "") and cause in ran[name].stderr


def test_what_was_recorded_is_saved(ran):
    unread, killed = run_of(ran["unread file"]), run_of(ran["killed file"])
    assert unread["recording"]["status"] == ran["unread"].status == 128 + signal.SIGPIPE
    assert calls(unread, "sys:write") == 1 and unread["partial"]
    assert calls(killed, "sys:getsid") == 40 and killed["partial"]
    assert "status" not in killed["recording"]
    assert run_of(ran["child left"])["recording"]["status"] == 0


@pytest.mark.parametrize(("name", "grown"), CONDITIONS.items())
def test_a_condition_grows_its_own_spans(ran, name, grown):
    run = run_of(ran[name])
    before, after = medians(run_of(ran["plain"]), "sys:getsid"), medians(run, "sys:getsid")
    assert run["settings"]["with"] == name and calls(run, "sys:getsid") == 50
    assert after["handler"] == before["handler"]
    assert [span for span in grown if after[span] < before[span] + 10] == []


def test_a_users_filter_binds_the_program(ran):
    assert run_of(ran["/refuses.bpf"])["probes"]["sys:getsid"]["errors"] == 50
    killed = run_of(ran["/kills.bpf"])
    assert killed["recording"]["status"] == 128 + signal.SIGSYS and killed["partial"]
    assert "seccomp filter has killed" in ran["/kills.bpf"].stderr


def test_the_tracer_follows_threads_and_children_and_is_no_child(ran):
    rows = run_of(ran["ptrace"])["probes"]
    expected = {"getppid": 200, "getpgid": 50, "getsid": 25}
    assert {name: rows[f"sys:{name}:slept"]["calls"] for name in expected} == expected
    assert ran["childless"].status == 0
