# SPDX-License-Identifier: GPL-2.0
"""The kernel's own checks have nothing to say about the series."""

import pytest

from xperf_lab import vm
from xperf_lab.kernel import workspace

# DEBUG_ENTRY, noinstr validation and IBT exist on x86 alone.
pytestmark = [pytest.mark.full, pytest.mark.parametrize("arch", ["x86_64"], indirect=True)]


def test_it_builds_without_a_warning(arch, debug_spec, debug_kernel):
    """A cached build's log may be empty, so what the series touches is compiled again."""
    with workspace(debug_spec) as space:
        for path in space.recipe.changes:
            if path.endswith((".c", ".S")):
                (space.objects / path).with_suffix(".o").unlink(missing_ok=True)
        log = space.make("vmlinux")
    assert "kernel/xperf" in log and "vmlinux.o" in log
    assert [row for row in log.splitlines() if "warning" in row.lower()] == []


@pytest.mark.parametrize("route", ["plain", "switch"])
def test_it_runs_without_a_warning(debug_kernel, route, boot_on, programs, check_output):
    files = programs("errnos", "stacks", "lifecycle", "stress")
    boot = boot_on(route, accel="emulated", cpus=2)
    commands = [
        *([path] for path in files if "stress" not in path),
        ["/bin/stress", "10000"],
        vm.xperf_command(boot, ["--probe", "all", "--detail", "--samples", "64"]),
    ]
    output = vm.run_guest(debug_kernel, boot, commands, files)
    assert "Lock dependency validator" in output.console
    check_output(output)


@pytest.mark.parametrize("route", ["plain", "switch"])
def test_it_records_and_does_entry_work_without_a_warning(
    debug_kernel, route, boot_on, programs, compile_32, check_output
):
    boot = boot_on(route, "audit=1 highres=on", accel="emulated", cpus=2, cpu_model="EPYC")
    every = "seccomp,audit,ptrace,rseq,signal-pending,tracepoints"
    recorded = ["/bin/stress", "5000"], ["/bin/subject", "family"], ["/bin/calls32"]
    commands = [
        *([vm.XPERF, "record", "--", *program] for program in recorded),
        [vm.XPERF, "record", "--with", every, "--", "/bin/subject", "family"],
        ["/bin/recorders"],
        vm.xperf_command(boot, ["--probe", "irq-timer,irq-ipi", "--detail", "--samples", "64"]),
        vm.xperf_command(boot, ["--with", every, "--samples", "64"]),
    ]
    files = programs("stress", "subject", "recorders") | compile_32("calls32")
    check_output(vm.run_guest(debug_kernel, boot, commands, files))


def test_the_caches_always_come_back(debug_kernel, boot_on, programs, check_output):
    boot = boot_on("switch", "threadirqs", accel="emulated", cpus=2)
    output = vm.run_guest(debug_kernel, boot, [["/bin/caches"]], programs("caches"))
    check_output(output)
    assert output.results[0].stdout.count("ok ") == 26
