# SPDX-License-Identifier: GPL-2.0
"""The gate on real kernels: identical boots pass, and what a median hides does not."""

import subprocess
from itertools import permutations

import pytest

from xperf_lab import results
from xperf_lab.compare import Amount, apply_gate, compare, render

pytestmark = pytest.mark.full
X86 = ("--arch", "x86_64")

# Four large mappings hold nearly all its time.  Its argument is in a file, so that the command
# stays the same.
PROGRAM = r"""
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

int main(void)
{
	long calls, size = 4 << 20;
	int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE;

	if (fscanf(fopen("calls", "r"), "%ld", &calls) != 1)
		return 1;
	for (int i = 0; i < 4; i++)
		munmap(mmap(NULL, size, PROT_WRITE, flags, -1, 0), size);
	while (calls--)
		getppid();
}
"""


@pytest.fixture
def measure(lab, tmp_path):
    def runs(command, *words):
        out = tmp_path / "out.json"
        done = lab(command, "--accel", "exact", "-o", out, *words, cwd=tmp_path)
        assert done.returncode == 0, done.stderr
        found = results.load(out)["runs"]
        out.unlink()
        return found

    return runs


def against(base, new):
    return compare(results.new([base]), results.new([new]))


def gate(base, new, limit="3%", **options):
    return apply_gate(against(base, new), Amount.parse(limit), **options)


@pytest.mark.parametrize(
    "words",
    [
        [*X86, "--probe", "syscall,fault,mmap"],
        ["--arch", "arm64", "--probe", "syscall", "--append", "randomize_kstack_offset=on"],
    ],
    ids=["x86_64", "arm64"],
)
def test_no_pair_of_identical_boots_fails(measure, words):
    for base, new in permutations(measure("run", "--boots", 11, "--no-control", *words), 2):
        for tails in (False, True):
            assert gate(base, new, tails=tails).outcome == "pass"
            assert not gate(base, new, "0", tails=tails, either_way=True).failed


def test_a_planted_rare_path_is_gated_and_named(measure, repo):
    patch = repo / "tests/kernel/patches/rare-path.patch"
    (base,) = measure("run", *X86, "--probe", "syscall")
    (new,) = measure("run", *X86, "--probe", "syscall", "--patch", patch)
    found = against(base, new)
    total = next(row for row in found.rows if row.span == "total")
    assert total.mean.beyond_chance - total.net.delta == pytest.approx(200 / 64, abs=0.3)
    # The counter costs every call a little.  A limit that allows for that still fails.
    assert "syscall/total" in gate(base, new, str(total.net.delta + 1)).failed
    assert "syscall: slow path in rare_path" in gate(base, new, "10%", tails=True).failed
    assert "rare_path +201" in render(found)


def test_turning_its_on_is_a_change(measure):
    off, on = (
        measure("run", *X86, "--no-control", "--append", f"indirect_target_selection={state}")[0]
        for state in ("off", "on")
    )
    assert "syscall/total: placed thunk" in gate(off, on).failed


def test_no_pair_of_identical_recordings_fails(measure):
    folder = "/usr/include/linux"
    runs = measure("record", *X86, "--boots", 6, "--file", folder, "--", "ls", "-lR", folder)
    assert {gate(base, new).outcome for base, new in permutations(runs, 2)} == {"pass"}


def test_a_program_is_judged_by_calls_times_mean(measure, tmp_path):
    compiler = ["x86_64-linux-gnu-gcc", "-O1", "-static", "-xc", "-", "-o", tmp_path / "program"]
    subprocess.run(compiler, input=PROGRAM, text=True, check=True)

    def record(calls, *words):
        (tmp_path / "calls").write_text(str(calls))
        return measure("record", *X86, "--file", "calls", *words, "--", "./program")[0]

    base = record(100)
    more = gate(base, record(20_000)).failed
    assert {"sys:getppid/total", "program/kernel", "program/crossing"} <= set(more)
    failed = gate(base, record(100, "--append", "init_on_free=1")).failed
    # That moves the clearing of pages from mmap to munmap.
    assert "sys:munmap/total" in failed and "program/kernel" not in failed
    rows = {row.name: row.delta for row in against(record(100, "--append", "pti=off"), base).rows}
    assert [rows[f"sys:getppid/{span}"] for span in ("entry", "exit", "total")] == [4, 6, 10]
