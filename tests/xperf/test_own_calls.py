# SPDX-License-Identifier: GPL-2.0
"""sys:NAME(ARG,...), on this machine's kernel.  What a call writes shows what it was given."""

import json
import re
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from xperf_lab.job import split_probes

QUICK = ("--samples", 8, "--no-split")


def quoted(text):
    return '"' + re.sub(r'["\\]', r"\\\g<0>", text).replace("\n", "\\n") + '"'


@settings(max_examples=25)
@given(
    text=st.text("ab ,()'\"\\\né:", min_size=1, max_size=12),
    offset=st.integers(0, 500),
    base=st.sampled_from(["{}", "{:#x}", "0{:o}", " {} "]),
)
def test_strings_numbers_and_files_reach_the_kernel(xperf, tmp_path_factory, text, offset, base):
    path, data = tmp_path_factory.mktemp("a (folder), too") / "out", text.encode()
    path.touch()
    call = (
        f"sys:pwrite64(file:{quoted(str(path))}, {quoted(text)},{len(data)},{base.format(offset)})"
    )
    run = xperf.run("--probe", f"syscall,{call},fstat", *QUICK)
    assert path.read_bytes() == bytes(offset) + data
    assert run["probes"]["sys:pwrite64"]["call"] == call
    assert split_probes(f"syscall,{call},fstat") == ("syscall", call, "fstat")


def test_a_buffer_has_its_size_and_a_file_does_not_grow(xperf, tmp_path):
    (tmp_path / "out").touch()
    xperf("--probe", "sys:write(file:out,buf:64K,65536)", *QUICK, cwd=tmp_path)
    assert (tmp_path / "out").read_bytes() == bytes(65536)


def test_a_probe_that_only_times_an_error_says_so(xperf):
    probes = xperf.run("--probe", "sys:close(-1),sys:getpid", *QUICK)["probes"]
    assert "Bad file descriptor" in probes["sys:close"]["warning"]
    assert "warning" not in probes["sys:getpid"] and probes["sys:close"]["samples"] == 8


@pytest.mark.parametrize("call", ['openat(-100,"/dev/null",0)', "pipe2(buf,0)", "dup(1)"])
def test_what_a_call_opens_is_closed_again(xperf, call):
    limited = type(xperf)("prlimit", "--nofile=32", *xperf.command)
    (probe,) = limited.run("--probe", f"sys:{call}", "--samples", 500)["probes"].values()
    assert (probe["samples"], probe["dropped"]) == (500, {})


def test_two_probes_of_one_syscall_go_by_their_text(xperf):
    calls = ["sys:read(file:/dev/zero,buf,1)", "sys:read(file:/dev/zero,buf,64)"]
    assert list(xperf.run("--probe", ",".join(calls), *QUICK)["probes"]) == calls


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        ("raed(0)", "no syscall 'raed'"),
        ("", "a syscall's name or number"),
        ("read(0", "',' or ')'"),
        ("read(0 1)", "',' or ')' at '1)'"),
        ("read(08)", "a number"),
        ("read(99999999999999999999)", "a number"),
        ('read("a)', "a closing quote"),
        ("read(1,2,3,4,5,6,7)", "six arguments"),
        ("read(buf:65M)", "up to 64M"),
        ("read(file:/absent)", "cannot open '/absent'"),
        ("getpid()x", "another probe"),
        ("exit_group(0)", "xperf record"),
        ("setsid()", "cannot be repeated: it gives success, and then 'Operation not permitted'"),
        ("read(file:/dev/zero,buf,65536)", "argument 2 holds only 4096; use buf:65536"),
        ('read(file:/dev/zero,"a",4096)', "argument 2 holds only 2"),
        ("munmap(buf,65536)", "argument 1 holds only 4096"),
        ("getrandom(buf:100,101,0)", "past the end of its argument 1"),
        ("getrandom(buf:64K,1000000,0)", "past the end of its argument 1"),
        ('fstat(1,"a")', "past the end of its argument 2"),
        ("dup3(0,1,0)", "standard input, output or error"),
        ("prlimit64(0,7,buf,0)", "resource limits"),
        ('rt_sigprocmask(0,"AAAAAAAA",0,8)', "blocked signals"),
        ("shmget(0,4096,0600)", "leaves the machine changed"),
        ("ppoll(0,0,0,0,0)", "blocks"),
        (",sys:".join(f"close(-{n})" for n in range(1, 10)), "at most 8"),
    ],
)
def test_a_bad_call_is_refused_with_its_cause(xperf, tmp_path, call, cause):
    assert cause in xperf("--probe", f"sys:{call}", *QUICK, status=2, cwd=tmp_path).stderr


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "g").write_text("first")
    (tmp_path / "h").write_text("second")
    (tmp_path / "sub").mkdir()
    return tmp_path


def contents(folder):
    return {path: path.is_file() and path.read_text() for path in folder.rglob("*")}


@pytest.mark.parametrize(
    "call",
    [
        'renameat(-100,"g",-100,"h")',
        'renameat2(file:sub,"../g",-100,"new",1)',
        'unlinkat(-100,"g",0)',
        'unlinkat(-100,"sub",0x200)',
        'mkdirat(file:sub,"g",0700)',
        'mknodat(-100,"new",010600,0)',
        'linkat(-100,"g",-100,"new",0)',
        'symlinkat("g",-100,"new")',
        'openat(-100,"new",0301,0600)',
        'write(file:g,"a",4096)',
    ],
)
def test_a_refused_call_has_changed_no_file(xperf, folder, call):
    before = contents(folder)
    assert call in xperf("--probe", f"sys:{call}", *QUICK, status=2, cwd=folder).stderr
    assert contents(folder) == before


def test_a_refused_signal_was_never_sent(xperf):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as other:
        assert "was not tried" in xperf("-p", f"sys:kill({other.pid},9)", status=2).stderr
        assert xperf.run("-p", f"sys:kill({other.pid},0)", *QUICK)["probes"]["sys:kill"]["samples"]
    assert other.returncode == 0


@pytest.mark.parametrize(
    ("call", "fails"),
    [
        ('unlinkat(-100,"absent",0)', True),
        ('mkdirat(-100,"sub",0700)', True),
        ('renameat2(-100,"g",-100,"h",2)', False),
        ('openat(-100,"new",0101,0600)', False),
        ("getrandom(buf:100,100,0)", False),
        ('faccessat(-100,"sub/../sub/../g",0)', False),
    ],
)
def test_its_repeatable_neighbours_are_still_timed(xperf, folder, call, fails):
    (probe,) = xperf.run("--probe", f"sys:{call}", *QUICK, cwd=folder)["probes"].values()
    assert (probe["samples"], "warning" in probe) == (8, fails)


@pytest.mark.parametrize("call", ['chdir("sub")', 'chdir("..")', "fchdir(file:sub)", "umask(0777)"])
def test_the_result_file_has_its_place_and_mode_whatever_the_call(xperf, folder, call):
    xperf("--probe", f"sys:{call}", *QUICK, "-o", "out", cwd=folder)
    (probe,) = json.loads((folder / "out").read_text())["runs"][0]["probes"].values()
    assert probe["samples"] == 8
    assert (folder / "out").stat().st_mode == (folder / "g").stat().st_mode


def test_a_syscall_newer_than_the_compilers_headers_has_its_name(xperf):
    for spelling in ("mseal", "462"):
        assert list(xperf.run("-p", f"sys:{spelling}(0,0,0)", *QUICK)["probes"]) == ["sys:mseal"]
