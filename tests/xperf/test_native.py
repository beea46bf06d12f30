# SPDX-License-Identifier: GPL-2.0
"""The real program on this machine's kernel.  Nothing here depends on its speed."""

import ctypes
import errno
import os
import platform
import re
import resource
import struct
import subprocess

import pytest

PR_SET_TSC, PR_TSC_SIGSEGV = 26, 2
PR_SET_SECCOMP, PR_SET_NO_NEW_PRIVS = 22, 38
SECCOMP_RET_ERRNO, SECCOMP_RET_ALLOW = 0x50000, 0x7FFF0000
x86_only = pytest.mark.skipif(platform.machine() != "x86_64", reason="about the TSC")


@pytest.fixture(scope="module")
def everything(xperf):
    return xperf.run("--probe", "all", "--samples", 2000, "--no-split")


def test_every_probe_gives_a_round_trip(xperf, everything):
    listed = re.findall(r"^  ([a-z-]+) ", xperf("--help").stdout.split("Probes:")[1], re.M)
    not_in_all = {"xperf", "irq-timer", "irq-ipi"}
    assert set(everything["skipped"]) == {"fault-null", "trap-null"}
    assert {*everything["probes"], *everything["skipped"]} == set(listed) - not_in_all
    for probe in everything["probes"].values():
        assert probe["samples"] + sum(probe["dropped"].values()) == 2000
        assert set(probe["dropped"]) <= {"fault-count"}
        assert list(probe["spans"]) == ["total"]
        assert probe["spans"]["total"]["estimate"] > everything["clock"]["bracket"] > 0


def test_faults_counted_equal_faults_timed(everything):
    fault = everything["probes"]["fault"]
    assert fault["faults_counted"] == fault["samples"] > 0


def test_the_kernel_counts_those_faults_too(xperf):
    before = resource.getrusage(resource.RUSAGE_CHILDREN).ru_minflt
    xperf("-p", "fault", "-n", 20_000)
    assert 20_000 < resource.getrusage(resource.RUSAGE_CHILDREN).ru_minflt - before < 25_000


def test_the_file_has_the_method_and_each_distribution(everything):
    assert everything["method"] == 3
    assert everything["host"]["kernel"] == platform.release()
    for probe in everything["probes"].values():
        total = probe["spans"]["total"]
        assert sum(count for _, count in total["histogram"]) == probe["samples"]
        mean = sum(value * count for value, count in total["histogram"]) / probe["samples"]
        assert mean == pytest.approx(total["mean"], abs=0.5)


def test_bounds_are_labelled_as_bounds_and_the_timer_never_as_cycles(xperf, everything):
    if everything["clock"]["unit"] != "ticks":
        pytest.skip("this machine does not keep time by a real counter")
    table = xperf("-n", 256, "--no-split").stdout
    assert set(everything.get("bounds", [])) <= {"in", "out"}
    assert not re.search("^  (in|out) ", table, re.M)
    assert "this run only" in table
    assert not re.search("u2k|k2u|cycles", table)


@x86_only
@pytest.mark.parametrize("hook", ["open_after", "close_before", "mmap_after", "munmap_before"])
def test_no_function_returns_from_a_syscall_between_two_samples(xperf, hook):
    """Under Safe RET that would make the next sample dearer."""

    def code(function):
        command = ["objdump", f"--disassemble={function}", "--no-show-raw-insn", *xperf.command]
        return subprocess.check_output(command, text=True).split(f"<{function}>:")[1]

    assert set(re.findall(r"<(\w+)>", code(hook))) <= {"page_size", "chores"}
    assert not re.search(r"\tsyscall", code(hook))
    assert "\tret" not in code("arch_syscall").split("jmp")[0]


def test_a_working_set_adds_the_refill(xperf):
    run = xperf.run("-p", "syscall", "-n", 256, "--no-split", "--working-set", "256K")
    assert run["settings"]["working_set"] == 256 << 10
    assert list(run["probes"]["syscall"]["spans"]) == ["total", "refill"]


def test_memory_does_not_grow_with_the_samples(xperf):
    def peak_kib(samples):
        """Through time(1): a direct child would inherit the peak of this process."""
        command = ["/usr/bin/time", "-f", "%M", *xperf.command, "-p", "syscall", "-n", str(samples)]
        return int(subprocess.run(command, capture_output=True, check=True).stderr)

    assert peak_kib(1_000_000) < min(peak_kib(100_000) + 512, 64 << 10)


@pytest.mark.parametrize("locale", ["fr_FR.UTF-8", "ja_JP.UTF-8"])
def test_the_locale_changes_nothing(sim, locale):
    args = ("-p", "syscall", "-t", "0.001")
    assert sim(*args, env={"LC_ALL": locale}).stdout == sim(*args, env={"LC_ALL": "C"}).stdout


def test_it_is_static_and_needs_no_privilege_and_no_path(xperf, runs_of):
    assert "INTERP" not in subprocess.check_output(["readelf", "-l", *xperf.command], text=True)
    with open(xperf.command[0], "rb") as binary:
        done = subprocess.run(
            [f"/proc/self/fd/{binary.fileno()}", "-n", "256", "--json"],
            pass_fds=[binary.fileno()],
            env={},
            user=65534 if os.geteuid() == 0 else None,
            capture_output=True,
            check=True,
        )
    assert runs_of(done.stdout)[0]["probes"]["syscall"]["samples"] == 256


def test_info_covers_every_cpu(xperf, cpus):
    assert [info["environment"]["cpu"] for info in xperf.info()] == cpus


def test_a_container_whose_filter_answers_unknown_syscalls_gets_a_result_and_a_warning(xperf):
    def confine():
        load_number, if_equal, give = 0x20, 0x15, 0x06
        steps = [(load_number, 0, 0, 0), (if_equal, 0, 1, 0xFFFFF)]
        steps += [(give, 0, 0, SECCOMP_RET_ERRNO | errno.EPERM), (give, 0, 0, SECCOMP_RET_ALLOW)]
        code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *s) for s in steps))
        prctl, word = ctypes.CDLL(None).prctl, ctypes.c_ulong
        assert not prctl(PR_SET_NO_NEW_PRIVS, word(1), word(0), word(0), word(0))
        assert not prctl(PR_SET_SECCOMP, word(2), struct.pack("HP", 4, ctypes.addressof(code)))

    table = xperf("-p", "syscall-null", "-n", 256, "--no-split", preexec_fn=confine).stdout
    assert "syscall-null: 256 samples\n" in table
    assert "Warning: seccomp" in table


@x86_only
def test_a_counter_that_traps_gets_the_cause_and_no_figure(xperf):
    def forbid():
        ctypes.CDLL(None).prctl(PR_SET_TSC, PR_TSC_SIGSEGV, 0, 0, 0)

    done = xperf(preexec_fn=forbid, status=3)
    assert "PR_SET_TSC" in done.stderr
    assert not done.stdout
    assert "PR_SET_TSC" in xperf("info", preexec_fn=forbid).stdout


@x86_only
def test_cycles_are_refused_on_x86(xperf):
    assert "arm64" in xperf("--counter", "cycles", status=3).stderr


def test_exact_mode_is_refused_on_a_clock(xperf):
    assert "-icount" in xperf("--clock", "exact", status=3).stderr


def test_a_probe_that_needs_stamps_is_no_success_on_its_own(xperf):
    assert "needs kernel stamps" in xperf("-p", "fault-null", "--no-split", status=3).stderr
