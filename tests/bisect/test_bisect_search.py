# SPDX-License-Identifier: GPL-2.0
"""Bisection over real git histories, in which a file says what a commit's crossing costs."""

import random
import subprocess
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest

from xperf_lab import resources, results
from xperf_lab.bisect.bisection import Hunt, bisect
from xperf_lab.errors import FailedError, UsageError
from xperf_lab.job import Traits
from xperf_lab.kernel import KernelSpec
from xperf_lab.target import Booted, Job, Lab, Target, Variant
from xperf_lab.trace.model import Instruction, Trace
from xperf_lab.vm import BootSpec

STAMP_COST = 50


def git(folder, *arguments):
    who = ("-c", "user.name=test", "-c", "user.email=test@example.invalid")
    command = ["git", "-C", folder, *who, "-c", "commit.gpgSign=false", *arguments]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()


def write_series(folder, code):
    """Write a series that fits an entry.S with this code."""
    folder.mkdir(parents=True)
    (folder / "series").write_text("hook.patch\n")
    hook = f"--- a/entry.S\n+++ b/entry.S\n@@ -1,2 +1,3 @@\n {code}\n+stamp\n ret\n"
    (folder / "hook.patch").write_text(hook)


class FakeTarget(Target):
    """It is its own machine, and asks the world for each figure."""

    def __init__(self, world, spec, job):
        super().__init__(self, job)
        self.world, self.spec = world, spec

    def traits(self):
        return Traits("x86_64", timeout=1, clock=self.world.clock)

    def prepare(self):
        self.kernel = getattr(self, "kernel", None) or self.world.build(self.spec)

    def title(self):
        return "a fake"

    def discard(self):
        pass

    def trace(self, probes):
        return self.world.trace(self.kernel, probes)

    def boot(self):
        return self.world.measure(self.kernel)


class World(Lab):
    """A repository, and a lab whose builds and boots read its files."""

    def __init__(self, folder):
        super().__init__()
        self.folder, self.commits, self.traced = folder, [], []
        self.interrupt_at, self.clock, self.random, self.boots = None, "exact", random.Random(1), 0
        self.code, self.series = "old", folder.with_name("series")
        write_series(self.series, self.code)
        (folder / "arch").mkdir(parents=True)
        (folder / "arch/Kconfig").touch()
        (folder / "Makefile").write_text("VERSION = 6\nPATCHLEVEL = 12\nSUBLEVEL = 0\n")
        git(folder, "init", "-q", "-b", "main")

    def target(self, variant, job):
        return FakeTarget(self, variant.kernel, job)

    def add(self, *states, file="state"):
        for state in states:
            (self.folder / file).write_text(f"{state} #{len(self.commits)}")
            code = "other" if "misfit" in str(state) else self.code
            (self.folder / "entry.S").write_text(f"{code}\nret\n")
            git(self.folder, "add", ".")
            git(self.folder, "commit", "-qm", f"commit {len(self.commits)}")
            self.commits.append(git(self.folder, "rev-parse", "HEAD"))

    def build(self, spec):
        state = Path(spec.kernel, "state").read_text()
        if "broken" in state:
            raise FailedError("make bzImage failed")
        cost = int(state.split()[0]) + STAMP_COST * spec.stamps + 30 * len(spec.harden)
        return SimpleNamespace(state=state, stamps=spec.stamps, cost=cost)

    def trace(self, kernel, probes):
        if len(self.traced) == self.interrupt_at:
            self.interrupt_at = None
            raise KeyboardInterrupt
        if "panics" in kernel.state:
            raise FailedError("the guest panicked")
        self.traced.append(kernel)
        steps = [Instruction("f", n, f"op{n}", "entry") for n in range(kernel.cost)]
        steps[0] = Instruction("f", 0, "verw" if "verw" in kernel.state else "nop", "entry")
        usual = Trace(probes[0], "x86_64", kernel.stamps, tuple(steps))
        if "lucky" not in kernel.state:
            return [usual]

        def detour(name, length, count):
            extra = [Instruction(name, n, "nop", "entry") for n in range(length)]
            return replace(usual, instructions=(*steps, *extra), count=count)

        others = [detour("refill", 2000, self.random.randint(18, 24))]
        if "planted" in kernel.state:
            others.append(detour("planted", 200, 16))
        return [replace(usual, count=1024 - sum(one.count for one in others), others=tuple(others))]

    def measure(self, kernel):
        self.boots += 1
        # Over a bisection the machine drifts by far more than the regression.
        value = kernel.cost * (1 + 0.005 * self.boots) + self.random.gauss(0, 2)
        run = {
            "method": 1,
            "clock": {"unit": "ticks", "source": "tsc", "hz": 1e9, "step": 1},
            "host": {"boot_id": str(self.boots)},
            "probes": {"syscall": {"samples": 9, "spans": {"total": {"estimate": value}}}},
        }
        return Booted(results.new([run]), [])

    def bisect(self, good=0, bad=-1, costly=None, **options):
        spec = KernelSpec(str(self.folder), "x86_64", series=self.series, **options)
        variant, ends = Variant("", spec, BootSpec()), (self.commits[good], self.commits[bad])
        report, finding = bisect(Hunt(variant, Job(), *ends, "syscall", "total", 5, costly), self)
        return report, [self.commits.index(commit) for commit in finding.suspects]


@pytest.fixture
def world(tmp_path, monkeypatch):
    monkeypatch.setenv("XPERF_CACHE", str(tmp_path / "cache"))
    return World(tmp_path / "my linux")


@pytest.mark.parametrize("seed", range(6))
def test_any_history_gives_exactly_the_commits_that_cannot_be_told_apart(world, seed):
    rng = random.Random(seed)
    length, step = rng.randint(2, 12), rng.choice([1, -1, 7])
    culprit = rng.randrange(1, length)
    lost = {n for n in range(1, length - 1) if rng.random() < 0.3}
    for n in range(length):
        fault = rng.choice(["broken", "panics"]) if n in lost else ""
        world.add(f"{20 + step * (n >= culprit)} {fault}")
    last_good = max(set(range(culprit)) - lost)
    first_bad = min(set(range(culprit, length)) - lost)
    assert world.bisect()[1] == list(range(first_bad, last_good, -1))


def test_the_report_has_the_commit_the_spans_and_the_diff(world):
    world.add(10, 10, 11, 11)
    report, _ = world.bisect()
    assert f'The first bad commit is {world.commits[2][:12]} ("commit 2")' in report
    rows = [" ".join(line.split()) for line in report.splitlines()]
    spans = rows.index("net instructions base new change entry mean")
    assert rows[spans + 1] == "syscall 60 61 +1 +1 -"
    assert "+  f+0x3c  op60" in report


def test_it_says_how_much_other_commits_added(world):
    world.add(10, 11, 11, 19, 19, 20)
    report, suspects = world.bisect()
    assert suspects == [3] and "Other commits account for +2" in report


def test_it_hunts_a_costly_class_that_took_a_nops_place(world):
    world.add(10, 10, 10, "10 verw", "10 verw")
    report, suspects = world.bisect()
    assert suspects == [] and "--costly" in report
    report, suspects = world.bisect(costly="clears CPU buffers")
    assert suspects == [3] and "syscall/total: clears CPU buffers: 0 -> 1" in report


def test_it_finds_a_rare_path_beside_a_larger_one_that_varies(world):
    world.add(*["10 lucky"] * 4, *["10 lucky planted"] * 3)
    report, suspects = world.bisect()
    assert suspects == [4] and "instructions on average (+3.1" in report
    assert world.bisect(bad=3)[1] == []


def test_equal_ends_stop_it_at_once(world):
    world.add(10, 12, 12, 10)
    report, suspects = world.bisect()
    assert (suspects, len(world.traced)) == ([], 2) and "do not differ" in report


def test_a_misfit_in_the_middle_makes_every_count_patch_free(world):
    world.add(10, 10, *["10 misfit"] * 4, 10, 11, 11)
    report, suspects = world.bisect()
    assert suspects == [7] and "10 -> 11 instructions" in report


def test_it_keeps_the_stamps_across_a_change_of_hooks(world, monkeypatch, tmp_path):
    monkeypatch.setattr(resources, "PATCHES", tmp_path / "patches")
    world.series = None
    for line, world.code, costs in ("6.12", "old", [10] * 3), ("6.18", "new", [10, 10, 11, 11]):
        write_series(resources.PATCHES / line, world.code)
        world.add(*costs)
    assert world.bisect()[1] == [5]
    assert all(kernel.stamps for kernel in world.traced)


def test_a_misfit_at_an_end_is_seen_before_anything_is_built(world):
    world.add(10, 11, "11 misfit")
    assert world.bisect()[1] == [1]
    assert not any(kernel.stamps for kernel in world.traced)


def test_it_resumes_without_measuring_anything_twice(world):
    world.add(*[10] * 5, *[11] * 7)
    world.interrupt_at = 3
    with pytest.raises(KeyboardInterrupt):
        world.bisect()
    assert world.bisect()[1] == [5]
    states = [kernel.state for kernel in world.traced]
    assert len(states) == len(set(states))


def test_it_does_not_resume_with_the_traces_of_other_kernels(world):
    world.add(*[10] * 5, *[11] * 7)
    world.interrupt_at = 2
    with pytest.raises(KeyboardInterrupt):
        world.bisect()
    report, suspects = world.bisect(harden=("decoy",))
    assert suspects == [5] and "90 -> 91 instructions" in report


def test_the_users_repository_stays_as_it_was(world, monkeypatch):
    world.add(10, 10, 11, 11, 11)
    git(world.folder, "bisect", "start", world.commits[-1], world.commits[0])
    (world.folder / "state").write_text("99 an edit")

    def snapshot():
        files = (path for path in world.folder.rglob("*") if path.is_file())
        return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in files}

    before = snapshot()
    monkeypatch.setenv("GIT_DIR", str(world.folder / ".git"))
    assert world.bisect()[1] == [2]
    assert snapshot() == before


def test_it_finds_a_commit_on_a_merged_branch(world):
    world.add(10)
    git(world.folder, "checkout", "-qb", "side")
    world.add(10, 11, 11)
    git(world.folder, "checkout", "-q", "main")
    world.add("a", "b", "c", file="notes")
    git(world.folder, "merge", "-q", "--no-edit", "side")
    world.add("d", file="notes")
    assert world.bisect()[1] == [2]
    assert world.bisect(good=5)[1] == [2]


def test_a_change_on_the_good_side_is_not_blamed_on_the_bad_one(world):
    world.add(11)
    git(world.folder, "checkout", "-qb", "side")
    world.add(10)
    git(world.folder, "checkout", "-q", "main")
    world.add(11, 11, 11)
    with pytest.raises(FailedError, match="merge base"):
        world.bisect(good=1)


def test_a_shallow_clone_will_do(world):
    world.add(9, 10, 10, 11, 11)
    git(world.folder.parent, "clone", "-q", "--depth=4", world.folder.as_uri(), "shallow")
    world.folder = world.folder.parent / "shallow"
    assert world.bisect(good=1)[1] == [3]


def test_timings_find_a_step_that_is_smaller_than_the_drift(world):
    world.clock = None
    world.add(*[150] * 7, *[170] * 4)
    report, suspects = world.bisect()
    assert suspects == [7] and "slower" in report


def test_noise_alone_is_not_bisected(world):
    world.clock = None
    world.add(150, 150, 150)
    assert world.bisect()[1] == []


def test_an_end_that_does_not_build_is_an_error(world):
    world.add("10 broken", 10, 11)
    with pytest.raises(FailedError, match="does not build: make bzImage failed"):
        world.bisect()


def test_swapped_ends_are_refused(world):
    world.add(10, 11)
    with pytest.raises(UsageError, match="already contains"):
        world.bisect(good=1, bad=0)


@pytest.mark.parametrize(
    ("where", "good", "cause"),
    [
        ("missing", "HEAD~", "not a git repository"),
        ("my linux/arch", "HEAD~", "not the top"),
        ("my linux", "v9.9", "has no commit v9.9"),
    ],
)
def test_bad_input(world, tmp_path, where, good, cause):
    world.add(10, 11)
    spec = KernelSpec(str(tmp_path / where), "x86_64")
    with pytest.raises(UsageError, match=cause):
        bisect(
            Hunt(Variant("", spec, BootSpec()), Job(), good, "HEAD", "syscall", "total", 5), world
        )
