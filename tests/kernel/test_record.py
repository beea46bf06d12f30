# SPDX-License-Identifier: GPL-2.0
"""xperf record: every crossing of a program is counted and split, and the program is unharmed."""

import json
import re
import shutil
import signal
from dataclasses import replace
from pathlib import Path

import pytest
from tests.results.schema import checked_runs

from xperf_lab import results, vm
from xperf_lab.job import carry
from xperf_lab.kernel import ARCHES, DEFAULT_LINE, KernelSpec, build

pytestmark = pytest.mark.full

SUBJECT = "/bin/subject"
RECORD = [vm.XPERF, "record"]
NOPS = Path(__file__).parent / "patches/nops-getppid.patch"
x86_only = pytest.mark.parametrize("arch", ["x86_64"], indirect=True)
one_line = pytest.mark.parametrize("line", [DEFAULT_LINE], indirect=True)


def recording(*program, clock="exact"):
    return [*RECORD, "--clock", clock, "--json", "--", *program]


def run_of(result):
    (run,) = checked_runs(result.stdout[result.stdout.index("{") :])
    return run


def calls(run, name):
    """Whether or not they slept."""
    return sum(run["probes"].get(row, {"calls": 0})["calls"] for row in (name, f"{name}:slept"))


def medians(run, name):
    return {span: figures["p50"] for span, figures in run["probes"][name]["spans"].items()}


def with_libraries(*names):
    """This machine's programs, at their own paths."""
    paths = [Path(shutil.which(name)) for name in names]
    return {str(file): file for path in paths for file in (path, *carry.libraries(path))}


@pytest.fixture(scope="module")
def guest(stamped, boot_on, programs, check_output):
    def run(*commands, files=(), kernel=stamped, route="switch", **options):
        files = programs("subject") | dict(files)
        output = vm.run_guest(kernel, boot_on(route, **options), commands, files)
        check_output(replace(output, results=[]))
        return output.results

    return run


@pytest.fixture(scope="module")
def shared(guest, programs):
    """The results of all that can share one boot, by name."""
    probe = [vm.XPERF, "--clock", "exact", "--json"]
    unarmed = [*probe, "--no-split", "-p", "syscall,fault"]
    commands = {
        "alone": unarmed,
        "beside": [SUBJECT, "beside", *unarmed],
        "family": recording(SUBJECT, "family"),
        "few": recording(SUBJECT, "touch", "100"),
        "many": recording(SUBJECT, "touch", "300"),
        "probed": [*probe, "-p", "syscall"],
        "refused": [SUBJECT, "nobody", *recording(SUBJECT, "getsid", "5")],
        "allowed": [SUBJECT, "perfmon", *recording(SUBJECT, "getsid", "5")],
        "setuid": [SUBJECT, "chmod", "4755", "/bin/root"],
        "gained": [SUBJECT, "perfmon", *recording("/bin/root", "say")],
    }
    files = {"/bin/root": programs("subject")[SUBJECT]}
    return dict(zip(commands, guest(*commands.values(), files=files), strict=True))


def test_it_follows_threads_fork_and_exec(shared, arch):
    family, few, many, probed = (run_of(shared[n]) for n in ("family", "few", "many", "probed"))

    expected = {"getppid": 200, "getpgid": 50, "getsid": 25, "fchdir": 7, "execve": 2}
    assert {name: calls(family, f"sys:{name}") for name in expected} == expected
    assert [family["probes"][f"sys:{name}"]["errors"] for name in ("fchdir", "getsid")] == [7, 0]
    assert family["recording"]["lost"] == 0 < family["recording"]["crossing_share"] < 1
    assert abs(calls(many, "page-fault") - calls(few, "page-fault") - 200) <= 2  # the stack moves

    nap = medians(family, "sys:clock_nanosleep:slept")
    nanoseconds = nap["asleep"] << ARCHES[arch].icount_shift
    assert nap["handler"] < 50_000 and 1.9e6 < nanoseconds < 12e6
    assert "asleep" not in medians(family, "sys:getppid")
    assert medians(family, "sys:getppid")["handler"] == medians(probed, "syscall")["handler"]


@one_line
def test_nops_in_a_handler_grow_that_span_by_their_number(guest, arch):
    padded = build(KernelSpec(arch=arch, patches=(NOPS,)))
    command = recording(SUBJECT, "family")
    (before,), (after,) = map(run_of, guest(command)), map(run_of, guest(command, kernel=padded))
    grown = {
        (name, span): medians(after, name)[span] - count
        for name in ("sys:getppid", "sys:getpgid", "sys:getsid")
        for span, count in medians(before, name).items()
        if span in ("entry", "handler", "exit")
    }
    assert {place: n for place, n in grown.items() if n} == {("sys:getppid", "handler"): 37}


@x86_only
def test_the_counts_are_those_of_strace(guest):
    ls = shutil.which("ls")
    argv = [shutil.which("sh"), "-c", f"{ls} -lR /usr; {ls} /nowhere; {SUBJECT} getsid 9"]
    traced = [shutil.which("strace"), "-c", "-f", *argv]
    ours, theirs = guest(recording(*argv), traced, files=with_libraries("sh", "ls", "strace"))
    rows = re.findall(r"^ *(?:[\d.]+ +){3}(\d+) +(?:(\d+) +)?(\w+)$", theirs.stderr, re.MULTILINE)
    expected = {f"sys:{name}": int(count) for count, _, name in rows if name != "total"}
    run = run_of(ours)
    names = {name.removesuffix(":slept") for name in run["probes"] if name.startswith("sys:")}
    assert len(expected) > 10 and {name: calls(run, name) for name in names} == expected
    assert ours.stdout.startswith(theirs.stdout)


@x86_only
@one_line
def test_perf_sees_the_same_crossings(guest):
    perf, files = shutil.which("perf"), with_libraries("sh", "perf")
    listen = f"{perf} record -q -o data -e xperf:xperf_crossing -- {' '.join(recording(SUBJECT))}"
    argv = [shutil.which("sh"), "-c", f"{listen} getsid 25 >/dev/null; {perf} script -i data"]
    ours, theirs = guest(recording(SUBJECT, "getsid", "25"), argv, files=files)
    print(theirs.stdout[-600:], theirs.stderr)
    entries = re.findall(r"xperf_crossing: .*\bnr=124 .*\bentry=(\d+)", theirs.stdout)
    assert entries == [str(medians(run_of(ours), "sys:getsid")["entry"])] * 25


def test_output_signals_and_status_are_the_programs(guest):
    programs = ["say", "7"], ["raise", str(int(signal.SIGSEGV))], ["await"]
    commands = [[*RECORD, "--", SUBJECT, *words] for words in programs]
    said, crashed, signalled, plain = guest(*commands, [SUBJECT, *programs[1]], accel="emulated")
    assert (said.status, said.stdout) == (7, "out as 0\n") and said.stderr.startswith("err\n")
    assert re.search(r"% time +calls +errors.*sys:write.*fixed part", said.stderr, re.DOTALL)
    assert crashed.status == plain.status != 0 and re.search(
        r" 1 +0( +-){6} +sys:tgkill", crashed.stderr
    )
    assert signalled.status == 9


def test_lost_records_are_counted(guest):
    command = recording(SUBJECT, "flood", "200000", clock="emulated")
    flooded, base = map(run_of, guest(command, [*command[:-1], "0"], accel="emulated", memory=128))
    seen, fixed = (sum(p.get("calls", 0) for p in r["probes"].values()) for r in (flooded, base))
    assert 0 < flooded["recording"]["lost"] < 200_000 and base["recording"]["lost"] == 0
    assert (flooded["partial"], base["partial"]) == (True, False)
    assert abs(seen - fixed + flooded["recording"]["lost"] - 200_000) <= 2  # the stack moves


def test_it_takes_cap_perfmon_and_ends_where_privilege_is_gained(shared):
    refused, allowed, gained = shared["refused"], shared["allowed"], shared["gained"]
    assert (refused.status, refused.stdout) == (3, "") and "CAP_PERFMON" in refused.stderr
    assert calls(run_of(allowed), "sys:getsid") == 5
    assert gained.stdout.startswith("out as 0\n")
    assert run_of(gained)["partial"]
    assert (run_of(gained)["recording"]["privileged"], calls(run_of(gained), "sys:write")) == (1, 0)


def test_other_threads_pay_nothing_more(shared):
    alone, beside = run_of(shared["alone"]), run_of(shared["beside"])
    for name in ("syscall", "fault"):
        assert medians(beside, name) == medians(alone, name)


@x86_only
@pytest.mark.parametrize("model", ["Skylake-Client", "EPYC"], ids=["SYSENTER", "SYSCALL"])
def test_32_bit_calls_are_split(guest, compile_32, model):
    (result,) = guest(recording("/bin/calls32"), files=compile_32("calls32"), cpu_model=model)
    run = run_of(result)
    assert [calls(run, name) for name in ("sys32:getppid", "sys32:getpgrp")] == [30, 40]
    by_int, fast = medians(run, "sys32:getppid"), medians(run, "sys32:getpgrp")
    assert all(
        20 < spans[s] < 400 for spans in (by_int, fast) for s in ("entry", "handler", "exit")
    )
    assert by_int["entry"] != fast["entry"]


@pytest.mark.parametrize("arch", ["arm64"], indirect=True)
def test_a_32_bit_program_on_arm64_is_refused(guest, compile_32):
    (result,) = guest([*RECORD, "--", "/bin/compat32"], files=compile_32("compat32"))
    assert result.status == 3 and "cannot follow 32-bit code" in result.stderr


@x86_only
@one_line
def test_the_lab_carries_a_program_and_gates_its_recording(stamped, lab, repo, tmp_path):
    program = ["--file", "patches/common", "--", "ls", "-l", "patches/common"]
    base, new = tmp_path / "base.json", tmp_path / "new.json"
    for path, patch in ((base, []), (new, ["--append", "pti=on"])):
        options = ["--arch", "x86_64", "--accel", "exact", "--append", "pti=off", *patch]
        done = lab("record", *options, "-o", path, *program, cwd=repo)
        assert done.returncode == 0, done.stderr
        assert "-xperf-add-the-core.patch" in done.stdout and "sys:statx" in done.stderr

    assert lab("compare", base, new, "--fail-above", "5").returncode == 1
    rows = json.loads(lab("compare", base, new, "--json").stdout)["rows"]
    change = {row["name"]: row["delta"] for row in rows}
    assert change["sys:statx/entry"] == change["page-fault/entry"] == 4
    assert "sys:statx" in lab("report", base, new).stdout
    assert lab("record", "--arch", "x86_64", "--", "sh", "-c", "exit 5").returncode == 5


@x86_only
@one_line
def test_a_compiler_finds_its_parts(stamped, lab, tmp_path):
    (tmp_path / "a.c").write_text("int answer = 42;")
    options = ["--accel", "exact", "-o", "out.json"]
    done = lab("record", *options, "--", "gcc", "-nostdinc", "-S", "-o-", "a.c", cwd=tmp_path)
    assert done.returncode == 0 and ".long\t42" in done.stdout, done.stderr
    assert calls(results.load(tmp_path / "out.json")["runs"][0], "sys:execve") == 2


@x86_only
@one_line
def test_a_study_records_a_program_in_each_variant(stamped, lab, tmp_path):
    (tmp_path / "words").write_text("one two three\n" * 10)
    (tmp_path / "study.toml").write_text(
        '[record]\ncommand = "dd if=words of=/dev/null bs=1"\nfiles = "words"\n'
        '[baseline]\nname = "off"\narch = "x86_64"\naccel = "exact"\nappend = "pti=off"\n'
        '[[variant]]\nname = "on"\nappend = "pti=on"\n'
    )
    done = lab("study", tmp_path / "study.toml", "-o", tmp_path / "out")
    assert done.returncode == 0 and "sys:read" in done.stdout, done.stderr
    runs = {run["variant"]: run for run in results.load(tmp_path / "out")["runs"]}
    assert calls(runs["on"], "sys:read") == calls(runs["off"], "sys:read") > 140
    on, off = (runs[name]["probes"]["sys:read"]["spans"] for name in ("on", "off"))
    grown = [on[span]["net_mean"] - off[span]["net_mean"] for span in ("entry", "exit")]
    assert grown == pytest.approx([4, 6], abs=0.5)
