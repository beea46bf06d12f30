# SPDX-License-Identifier: GPL-2.0
"""The pace's assembly. xperf itself never runs it under an emulator."""

import subprocess

import pytest

from xperf_lab import vm
from xperf_lab.kernel import ARCHES

MAIN = """
#include <stdio.h>
unsigned int PACE(void);
int main(void) { PACE(); printf("%u", PACE()); }
"""
# The function, and its instructions from the first read of the counter up to the second:
# 512 stores, 16 additions and what orders the reads.
PACES = {"x86_64": ("tsc_pace", 532), "arm64": ("cntvct_pace", 531)}


@pytest.mark.boot
def test_it_times_its_stores_and_returns(kernel, repo, abi_include, tmp_path):
    name, instructions = PACES[kernel.arch]
    (tmp_path / "main.c").write_text(MAIN)
    stubs = repo / f"xperf/arch/{kernel.arch}/stubs.S"
    flags = ["-static", f"-DPACE={name}", f"-I{repo / 'xperf'}", f"-I{abi_include}", "-o", "pace"]
    gcc = ARCHES[kernel.arch].require_gcc()
    subprocess.run([gcc, *flags, "main.c", stubs], cwd=tmp_path, check=True)
    boot = vm.BootSpec(accel="exact", timeout=900)
    (ran,) = vm.run_guest(kernel, boot, [["/bin/pace"]], {"/bin/pace": tmp_path / "pace"}).results
    # Newer QEMUs give arm64's counter 16 ticks for an instruction.
    assert ran.status == 0 and int(ran.stdout) in (instructions, 16 * instructions)
