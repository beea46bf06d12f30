# SPDX-License-Identifier: GPL-2.0
"""--with, where it touches only xperf's own process."""

import errno
import platform
import struct

import pytest

QUICK = ("--probe", "syscall", "--samples", 64)
LOAD, JUMP_IF, RETURN = 0x20, 0x15, 0x06
ALLOW, KILL, ERRNO = 0x7FFF0000, 0x80000000, 0x50000
MEMBARRIER = {"x86_64": 324, "aarch64": 283}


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
    done = xperf("--probe", "sys:membarrier(0)", "--with", filter_for(KILL), status=2)
    assert "the seccomp filter forbids membarrier" in done.stderr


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
