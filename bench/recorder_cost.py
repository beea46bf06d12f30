# SPDX-License-Identifier: GPL-2.0
"""What a getppid costs under xperf record and under perf record, in instructions (docs/record.md).

It exits 0 only if xperf costs at most half of what perf does. The guest gets this machine's perf.
"""

import platform
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from xperf_lab import vm
from xperf_lab.job import carry
from xperf_lab.kernel import ARCHES, KernelSpec, build
from xperf_lab.verify.bystander import SOURCE

CHECKOUT = Path(__file__).resolve().parents[1]
ARCH = next(name for name, arch in ARCHES.items() if arch.machine == platform.machine())
ISOLATION = {"x86_64": "pti=on", "arm64": "kpti=1"}
# Each is 512 calls. So many make xperf read its ring twice.
PROGRAM = "/bin/subject time 260"
PERF = "record -q -o /dev/null -e raw_syscalls:sys_enter,raw_syscalls:sys_exit --"


def compile_subject(folder: Path) -> Path:
    """Build the program that times its own calls."""
    subprocess.run(["make", "-s", "-C", CHECKOUT / "xperf", f"O={folder}", "headers"], check=True)
    sources = [CHECKOUT / "tests/kernel/guest/subject.c", SOURCE / "probe.c", SOURCE / f"{ARCH}.S"]
    options = ["-O2", "-D_GNU_SOURCE", "-static", "-pthread", f"-I{SOURCE}", f"-I{folder}/include"]
    subprocess.run(["gcc", *options, "-o", folder / "subject", *sources], check=True)
    return folder / "subject"


def main() -> int:
    """Boot once, and print a row for each way of recording."""
    perf = Path(shutil.which("perf") or sys.exit("This needs perf, from the package linux-perf."))
    files = {str(file): file for file in (perf, *carry.libraries(perf))}
    with tempfile.TemporaryDirectory() as folder:
        files["/bin/subject"] = compile_subject(Path(folder))
        recorders = {
            "Unrecorded": [],
            "`xperf record`": [vm.XPERF, "record", "--clock", "exact", "--"],
            "`perf record`": [str(perf), *PERF.split()],
        }
        commands = [[*words, *PROGRAM.split()] for words in recorders.values()]
        boot = vm.BootSpec(ISOLATION[ARCH], accel="exact", timeout=900)
        results = vm.run_guest(build(KernelSpec(arch=ARCH)), boot, commands, files).results

    print("| Instructions of a `getppid` | In the call | With the reader |\n|---|--:|--:|")
    costs = []
    for name, result in zip(recorders, results, strict=True):
        if result.status:
            sys.exit(f"{name} failed: {result.stderr}")
        own, whole = (float(ns) / 2 ** ARCHES[ARCH].icount_shift for ns in result.stdout.split())
        print(f"| {name} | {own:,.0f} | {whole:,.0f} |")
        costs.append(whole)
    return 0 if costs[1] <= costs[2] / 2 else 1


if __name__ == "__main__":
    sys.exit(main())
