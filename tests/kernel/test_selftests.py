# SPDX-License-Identifier: GPL-2.0
"""The kernel's selftests end the same way without stamps, beside an armed thread and recorded."""

import os
import re
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import pytest

from xperf_lab import vm
from xperf_lab.kernel import ARCHES, DEFAULT_LINE, pristine_source

pytestmark = pytest.mark.full

JOBS = len(os.sched_getaffinity(0))
COMPILER = Path(__file__).with_name("multilib-cc.sh")

# Two faults of QEMU 7.2 crash an unpatched kernel here: its Intel models execute SYSCALL in
# 32-bit code, and it applies SMAP to a far return in user mode.
CPU_MODELS = {"x86_64": "EPYC,smap=off", "arm64": "neoverse-n1"}

# It takes longer than all the others together.
SLOWEST = "syscall_numbering"

BOTH_WIDTHS = "sigreturn ldt_gdt single_step_syscall mov_ss_trap syscall_nt syscall_arg_fault"
BOTH_WIDTHS += " ioperm iopl ptrace_syscall"
REQUIRED = {
    "x86_64": {f"{name}_{bits}" for name in BOTH_WIDTHS.split() for bits in (32, 64)}
    | {"sysret_rip_64", "fsgsbase_64"},
    "arm64": {"syscall-abi", "ptrace", "hwcap", "mangle_pstate_invalid_mode_el1h"},
}


def build_x86_64(selftests, headers, out):
    variables = [f"OUTPUT={out}", f"CC={COMPILER}", f"KHDR_INCLUDES=-isystem {headers}"]
    subprocess.run(["make", "-s", f"-j{JOBS}", "-C", selftests / "x86", *variables], check=True)


def build_arm64(selftests, headers, out):
    """Its makefiles write to the source tree, and compile the common files once for each test."""
    gcc = [ARCHES["arm64"].require_gcc(), "-O2", "-w", "-static", "-D_GNU_SOURCE="]
    abi, signal = selftests / "arm64/abi", selftests / "arm64/signal"
    tools = selftests.parent.parent
    gcc += [f"-I{selftests}", "-isystem", headers, f"-I{tools}/include", f"-I{signal}"]
    cases = [path for path in signal.glob("testcases/*.c") if path.stem != "testcases"]
    common = [*signal.glob("*.[cS]"), signal / "testcases/testcases.c"]
    subprocess.run([*gcc, "-c", *common], check=True, cwd=headers)
    programs = [[path, *headers.glob("*.o")] for path in cases]
    programs += [[abi / "hwcap.c"], [abi / "ptrace.c"]]
    programs += [[abi / "syscall-abi.c", abi / "syscall-abi-asm.S"]]
    with ThreadPoolExecutor(JOBS) as pool:
        list(pool.map(subprocess.check_call, ([*gcc, "-o", out / p[0].stem, *p] for p in programs)))


@pytest.fixture(scope="module")
def selftests(arch, request, tmp_path_factory):
    """The default line's selftests, which also run on the other lines."""
    source = pristine_source(DEFAULT_LINE)
    kept = request.config.cache.mkdir("selftests") / f"{arch}-{source.parent.name}-{source.name}"
    # A build that lacked a library is incomplete, and is made again.
    if not all((kept / name).exists() for name in REQUIRED[arch]):
        work, out = tmp_path_factory.mktemp("headers"), tmp_path_factory.mktemp("selftests")
        make = ["make", "-s", f"-j{JOBS}", "-C", source, f"O={work}", f"ARCH={arch}", "headers"]
        subprocess.run(make, check=True)
        builder = {"x86_64": build_x86_64, "arm64": build_arm64}[arch]
        builder(source / "tools/testing/selftests", work / "usr/include", out)
        shutil.rmtree(kept, ignore_errors=True)
        shutil.move(out, kept)
    assert REQUIRED[arch] <= {path.name for path in kept.iterdir()}
    return {f"/selftests/{path.name}": path for path in sorted(kept.iterdir())}


def outcome(result):
    """The exit status, and how many checks passed, failed and were skipped."""
    verdicts = (r"^(\[OK\]|ok )", r"^(\[FAIL\]|not ok )", r"^\[SKIP\]|# SKIP")
    return result.status, *(len(re.findall(v, result.stdout, re.MULTILINE)) for v in verdicts)


def test_same_results_beside_an_armed_thread(
    line, stamped, reference, selftests, boot_on, programs
):
    options = {"cpu_model": CPU_MODELS[stamped.arch], "accel": "emulated", "cpus": 2}
    quiet, busy = (boot_on("switch", f"xperf={state}", **options) for state in ("off", "on"))
    if line != DEFAULT_LINE:
        selftests = {path: file for path, file in selftests.items() if SLOWEST not in path}
    files = selftests | programs("beside", "reap")

    alone = [["/bin/reap", path] for path in selftests]
    before = vm.run_guest(reference, quiet, alone, files)
    beside = [["/bin/reap", "/bin/beside", path] for path in selftests]
    after = vm.run_guest(stamped, busy, beside, files)

    expected = {result.argv[-1]: outcome(result) for result in before.results}
    assert {result.argv[-1]: outcome(result) for result in after.results} == expected
    assert all(int(result.stderr.split()[-1]) > 0 for result in after.results)
    for complaint in ("WARNING:", "BUG:"):
        assert after.console.count(complaint) == before.console.count(complaint)
    passed = [name for name, (status, *_) in expected.items() if status == 0]
    print(f"{len(passed)} of {len(expected)} pass; the others:", end=" ")
    print({Path(name).name: result for name, result in expected.items() if name not in passed})
    assert len(passed) >= 10


@pytest.mark.parametrize("line", [DEFAULT_LINE], indirect=True)
def test_same_results_when_recorded(stamped, selftests, boot_on, programs, check_output):
    boot = boot_on("switch", cpu_model=CPU_MODELS[stamped.arch], accel="emulated", cpus=2)
    paths = [path for path in selftests if SLOWEST not in path]
    record = [vm.XPERF, "record", "--"]
    commands = [["/bin/reap", *under, path] for path in paths for under in ([], record)]
    output = vm.run_guest(stamped, boot, commands, selftests | programs("reap"))

    plain, recorded = ({r.argv[-1]: outcome(r) for r in output.results[n::2]} for n in (0, 1))
    assert recorded == plain
    assert all("sys:execve" in result.stderr for result in output.results[1::2])
    check_output(replace(output, results=[]))
