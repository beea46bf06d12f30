# SPDX-License-Identifier: GPL-2.0
"""Real kernels: the walk-through's patch, and one that conflicts with the series."""

import json
import re
from pathlib import Path

import pytest

from xperf_lab.explain import timing
from xperf_lab.explain.steps import Patches
from xperf_lab.kernel import KernelSpec

pytestmark = [pytest.mark.full, pytest.mark.tier("configs")]

WALK_THROUGH = Path(__file__).parents[2] / "docs/walk-through.md"
# The series edits the lines around this one.
CONFLICTING = """\
--- a/arch/x86/entry/common.c
+++ b/arch/x86/entry/common.c
@@ -72,7 +72,6 @@
 {
-\tadd_random_kstack_offset();
 \tnr = syscall_enter_from_user_mode(regs, nr);

 \tinstrumentation_begin();

 \tif (!do_syscall_x64(regs, nr) && !do_syscall_x32(regs, nr) && nr != -1) {
"""


@pytest.fixture
def explain(lab, tmp_path):
    def run(patch, *more):
        (tmp_path / "my.patch").write_text(patch)
        options = ["--arch", "x86_64", "--accel", "exact", "--timeout", 600, "--format", "json"]
        done = lab("explain", "--patch", tmp_path / "my.patch", *options, *more)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)["crossings"]

    return run


def total(crossing):
    return crossing["rows"][-1]["delta"]


def test_two_added_lines_account_for_all_and_a_fault_is_the_same(explain):
    syscall, fault = explain(re.search(r"(?s)```diff\n(.*?)```", WALK_THROUGH.read_text())[1])
    clock, counter = syscall["lines"]
    assert "ktime_get_ns()" in clock["text"] and clock["edit"] == "added"
    assert (counter["text"], counter["delta"]) == ("atomic_long_inc(&nr_syscalls);", 1)
    assert counter["commits"] == ["my.patch"] and syscall["unexplained"] == []
    assert clock["delta"] + 1 == total(syscall) == sum(f["delta"] for f in syscall["functions"])
    assert (total(fault), fault["functions"], fault["mean"]["beyond_chance"]) == (0, [], 0)


def test_a_patch_that_conflicts_with_the_series_is_counted(explain):
    (syscall,) = explain(CONFLICTING, "-p", "syscall", "--append", "randomize_kstack_offset=on")
    first = syscall["lines"][0]
    assert (first["text"], first["edit"]) == ("add_random_kstack_offset();", "removed")
    assert first["delta"] < 0 and total(syscall) < 0


def test_for_timing_the_series_is_named_as_the_conflict(tmp_path):
    (tmp_path / "my.patch").write_text(CONFLICTING)
    spec = KernelSpec(arch="x86_64", patches=(tmp_path / "my.patch",))
    base, new = Patches(spec, each=False).steps
    assert timing.obstacle(base, "x86_64") == ""
    assert "conflicts with the series" in timing.obstacle(new, "x86_64")
