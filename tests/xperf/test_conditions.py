# SPDX-License-Identifier: GPL-2.0
"""--with, where it touches only xperf's own process."""

import errno
import os
import platform
import shutil
import struct
import tempfile
from pathlib import Path

import pytest

QUICK = ("--probe", "syscall", "--samples", 64)
LOAD, LOAD_CONSTANT, JUMP_IF, RETURN, RETURN_A = 0x20, 0x00, 0x15, 0x06, 0x16
ALLOW, KILL, TRAP, ERRNO = 0x7FFF0000, 0x80000000, 0x30000, 0x50000
MEMBARRIER = {"x86_64": 324, "aarch64": 283}
WRITE = {"x86_64": 1, "aarch64": 64}
AUDIT_ARCH = {"x86_64": 0xC000003E, "aarch64": 0xC00000B7}
CAPS_EFFECTIVE, CAP_PERFMON = 0x02000001, 38


@pytest.fixture
def filter_for(tmp_path):
    """A filter that answers membarrier with an action, and allows the rest."""

    def write(action):
        number = MEMBARRIER[platform.machine()]
        code = [(LOAD, 0, 0, 0), (JUMP_IF, 0, 1, number), (RETURN, 0, 0, action)]
        path = tmp_path / f"{action}.bpf"
        path.write_bytes(b"".join(struct.pack("HBBI", *i) for i in [*code, (RETURN, 0, 0, ALLOW)]))
        return f"seccomp={path}"

    return write


def test_the_result_names_the_conditions(xperf):
    run = xperf.run(*QUICK, "--with", "seccomp", "--with", "ptrace")
    assert run["settings"]["with"] == "ptrace, seccomp" and run["probes"]["syscall"]["samples"]
    assert "with" not in xperf.run(*QUICK)["settings"]


def test_a_users_filter_is_in_force_and_told_from_another(xperf, filter_for):
    probe = "--probe", "sys:membarrier(0)", "--samples", 8
    denied, allowed = (
        xperf.run(*probe, "--with", filter_for(a)) for a in (ERRNO | errno.EDOM, ALLOW)
    )
    assert "out of domain" in denied["probes"]["sys:membarrier"]["warning"]
    assert "warning" not in allowed["probes"]["sys:membarrier"]
    assert denied["settings"]["with"] != allowed["settings"]["with"]


def test_a_filter_that_kills_names_the_call(xperf, filter_for):
    done = xperf("--probe", "sys:membarrier(0)", "--with", filter_for(KILL), status=3)
    assert "the seccomp filter forbids membarrier" in done.stderr
    assert done.stderr.count("xperf:") == 1


def saved(folder, *code):
    (folder / "filter").write_bytes(b"".join(struct.pack("HBBI", *insn) for insn in code))
    return f"seccomp={folder / 'filter'}"


def only_write(refusal):
    allow_write = [(JUMP_IF, 0, 1, WRITE[platform.machine()]), (RETURN, 0, 0, ALLOW)]
    return [(LOAD, 0, 0, 0), *allow_write, *refusal]


FATAL = {
    "kill": [(RETURN, 0, 0, KILL)],
    "kill-thread": [(RETURN, 0, 0, 0)],
    "trap": [(RETURN, 0, 0, TRAP)],
    "computed": [(LOAD_CONSTANT, 0, 0, KILL), (RETURN_A, 0, 0, 0)],
    "twice": [(JUMP_IF, 0, 1, 5), (RETURN, 0, 0, KILL), (RETURN, 0, 0, KILL)],
}


@pytest.mark.parametrize("refusal", [*FATAL.values(), [(RETURN, 0, 0, ERRNO | errno.EPERM)]])
def test_a_filter_need_not_allow_what_xperf_itself_calls(xperf, tmp_path, refusal):
    condition = saved(tmp_path, *only_write(refusal))
    run = xperf.run("-p", "write,fault", "-n", 256, "--with", condition, "-o", tmp_path / "out")
    assert run["probes"]["write"]["samples"] == 256 and (tmp_path / "out").exists()


@pytest.mark.parametrize("probe", ["syscall", "syscall-libc", "sys:getppid"])
@pytest.mark.parametrize("refusal", FATAL)
def test_the_filter_binds_every_kind_of_probe(xperf, tmp_path, refusal, probe):
    done = xperf("-p", probe, "--with", saved(tmp_path, *only_write(FATAL[refusal])), status=3)
    assert "forbids getppid" in done.stderr


@pytest.mark.parametrize("refusal", [KILL, ERRNO | errno.ENOSYS])
@pytest.mark.parametrize("machine", AUDIT_ARCH)
def test_a_filter_for_another_architecture_is_refused(xperf, tmp_path, machine, refusal):
    test = [(LOAD, 0, 0, 4), (JUMP_IF, 1, 0, AUDIT_ARCH[machine])]
    condition = saved(tmp_path, *test, (RETURN, 0, 0, refusal), (RETURN, 0, 0, ALLOW))
    foreign = machine != platform.machine()
    done = xperf(*QUICK, "--with", condition, status=3 if foreign else 0)
    assert ("for another architecture" in done.stderr) == foreign


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ([(JUMP_IF, 1, 0, 0), (RETURN, 0, 0, KILL)], "jumps past its end"),
        ([(LOAD, 0, 0, 0)] * 4095 + [(RETURN, 0, 0, KILL)], "leaves no room"),
    ],
)
def test_a_filter_that_cannot_be_extended_is_refused(xperf, tmp_path, code, cause):
    assert cause in xperf(*QUICK, "--with", saved(tmp_path, *code), status=2).stderr


@pytest.mark.skipif(os.geteuid() != 0, reason="setting a file capability takes root")
def test_ptrace_works_for_a_user_after_setcap(xperf):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        copy = shutil.copy(xperf.command[0], folder)
        perfmon = struct.pack("<5I", CAPS_EFFECTIVE, 0, 0, 1 << (CAP_PERFMON - 32), 0)
        try:
            os.setxattr(copy, "security.capability", perfmon)
        except OSError as error:
            pytest.skip(f"no file capabilities here: {error}")
        run = type(xperf)(copy).run(*QUICK, "--with", "ptrace", user=65534, group=65534)
    assert run["probes"]["syscall"]["samples"] == 64


@pytest.mark.parametrize(
    "content", [b"", b'{"defaultAction": "SCMP_ACT_ALLOW"}\n    ', bytes(7), bytes(8 * 4097)]
)
def test_a_file_that_is_no_filter_is_refused(xperf, tmp_path, content):
    (tmp_path / "filter").write_bytes(content)
    assert (
        "is no seccomp filter" in xperf("--with", "seccomp=filter", status=2, cwd=tmp_path).stderr
    )


def test_an_unknown_condition_is_refused(xperf):
    assert "signal-pending" in xperf("--with", "secomp", status=2).stderr


@pytest.mark.parametrize("words", [["--with", "rseq"], ["--with", "signal-pending"]])
def test_raised_work_needs_stamps(sim, words):
    assert "it needs kernel stamps" in sim(*words, status=3).stderr
