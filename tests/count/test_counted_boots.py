# SPDX-License-Identifier: GPL-2.0
"""Boots with the plugin.  Each of them also holds its counts against the stamps."""

import functools
import os
import shutil
import subprocess

import pytest
from tests.results.schema import checked_runs

from xperf_lab import count
from xperf_lab.job import programs
from xperf_lab.kernel import ARCHES, KernelSpec
from xperf_lab.target import Job, Lab, Variant, Workload
from xperf_lab.vm import BootSpec

pytestmark = pytest.mark.boot
x86 = pytest.mark.parametrize("arch", ["x86_64"], indirect=True)


@functools.cache
def probes(arch, *words, **boot):
    variant = Variant("", KernelSpec(arch=arch), BootSpec(accel="exact", **boot))
    (run,) = Lab().target(variant, Job.from_arguments(words)).boot().result["runs"]
    assert not run.get("notes")
    return run["probes"]


def nets(probe):
    return {name: span["net"] for name, span in probe["spans"].items()}


def test_the_paths_add_up(arch):
    for probe in probes(arch).values():
        paths, total = probe["paths"], probe["spans"]["total"]
        counts = [path["count"] for path in paths]
        assert sum(counts) == probe["samples"] and counts == sorted(counts, reverse=True)
        assert paths[0]["spans"] == nets(probe)
        for path in paths:
            assert sum(path["spans"].values()) == 2 * sum(path["functions"].values())
        mean = sum(path["count"] * path["spans"]["total"] for path in paths) / sum(counts)
        assert total["net_mean"] == pytest.approx(mean, abs=1e-4)


def test_a_faults_batched_work_is_a_path_and_an_interrupt_is_not(arch):
    found = probes(arch)
    usual, *rare = found["fault"]["paths"]
    assert any("lru_add" in path["functions"] for path in rare)
    assert "lru_add" not in usual["functions"]
    ticking = probes(arch, "-p", "syscall", "-n", "4000", append="highres=on")["syscall"]
    assert len(ticking["paths"]) == 1 and ticking["apart"]["interrupts"] > 0
    assert nets(ticking) == nets(found["syscall"])


def test_run_and_trace_give_one_figure_whatever_the_other_probes(kernel):
    for trace in count.traces(kernel, BootSpec(), ["mmap", "syscall", "fault"])[1:]:
        counted = {span: trace.net(span) for span in trace.counts()}
        assert counted == nets(probes(kernel.arch)[trace.probe])


@x86
def test_its_stays_on_and_its_thunks_are_counted_apart(arch):
    without = probes(arch, append="indirect_target_selection=off")
    for name, probe in probes(arch).items():
        assert probe["apart"]["thunks"] > 0 == without[name]["apart"]["thunks"]
        assert probe["paths"][0]["functions"] == without[name]["paths"][0]["functions"]
        assert probe["costly"] == without[name]["costly"]


@pytest.mark.full
def test_sleeps_and_another_cpu_are_kept_apart(arch):
    found = probes(arch, "-p", "syscall,sleep,irq-ipi", "-n", "200", cpus=2)
    assert nets(found["syscall"]) == nets(probes(arch)["syscall"])
    assert found["sleep"]["apart"]["others"] > 1000 and found["irq-ipi"]["apart"]["others"] > 0


@pytest.mark.full
@pytest.mark.parametrize("cpus", [1, 2])
def test_other_versions_of_qemu_count_the_same(arch, cpus, lab, pytestconfig):
    if not pytestconfig.getoption("qemu"):
        pytest.skip("give a folder with another QEMU, with ARGS=--qemu=DIR")
    words = "--arch", arch, "--accel", "exact", "--cpus", cpus, "-p", "syscall,sleep", "--json"
    for folder in pytestconfig.getoption("qemu"):
        done = lab("run", *words, env={"PATH": f"{folder}:{os.environ['PATH']}"})
        assert done.returncode == 0, done.stderr
        found = checked_runs(done.stdout)[0]["probes"]["syscall"]
        assert nets(found) == nets(probes(arch)["syscall"])


@pytest.mark.full
def test_every_kind_of_probe_agrees_with_the_stamps(arch):
    names = (
        "fault-prot,trap,open-close,signal,sigreturn,syscall-libc,irq-timer,sys:nanosleep(buf,0)"
    )
    found = probes(arch, "-p", names, "-n", "200", "--detail", "--with", "seccomp")
    assert len(found) == 8 and all(probe["paths"] for probe in found.values())


@x86
def test_a_qemu_that_cannot_load_it_gives_the_raw_split_and_the_reason(kernel, lab, tmp_path):
    name = ARCHES[kernel.arch].qemu
    refusal = 'case "$*" in *-plugin*) echo "-plugin: invalid option" >&2; exit 1;; esac'
    (tmp_path / name).write_text(f'#!/bin/sh\n{refusal}\nexec {shutil.which(name)} "$@"\n')
    (tmp_path / name).chmod(0o755)
    environment = {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    words = "--arch", kernel.arch, "--accel", "exact", "--probe", "syscall"
    done = lab("run", *words, "-o", tmp_path / "r.json", env=environment)
    assert done.returncode == 0, done.stderr
    assert "cannot load xperf's plugin: -plugin: invalid option" in " ".join(done.stdout.split())
    spans = checked_runs((tmp_path / "r.json").read_text())[0]["probes"]["syscall"]["spans"]
    assert spans["entry"]["estimate"] > 0 and spans["entry"].get("net") is None
    assert lab("trace", *words, env=environment).returncode == 3


CALLER = """
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>
static void *call(void *none)
{
	for (int i = 0; i < 500; i++)
		syscall(SYS_getppid);
	return none;
}
int main(void)
{
	pthread_t threads[4];

	for (int i = 0; i < 4; i++)
		pthread_create(&threads[i], NULL, call, NULL);
	for (int i = 0; i < 4; i++)
		pthread_join(threads[i], NULL);
	return 0;
}
"""


@pytest.mark.parametrize("cpus", [1, pytest.param(2, marks=pytest.mark.full)])
def test_a_recorded_call_costs_what_the_probe_does(arch, cpus, tmp_path):
    compiler = [ARCHES[arch].require_gcc(), "-O1", "-static", "-pthread", "-xc", "-"]
    subprocess.run([*compiler, "-o", tmp_path / "caller"], input=CALLER, text=True, check=True)
    variant = Variant("", KernelSpec(arch=arch), BootSpec(accel="exact", cpus=cpus))
    job = Job(program=Workload("caller", "./caller"), folder=tmp_path)
    (run,) = Lab().target(variant, job).boot().result["runs"]
    rows, totals = run["probes"], run["recording"]["totals"]
    assert (rows["sys:getppid"]["calls"], rows["new-task"]["calls"]) == (2000, 4)
    assert rows["task-exit"]["calls"] == 5
    probed = probes(arch)["syscall"]["spans"]["total"]["net"]
    assert rows["sys:getppid"]["spans"]["total"]["net_mean"] == pytest.approx(probed, abs=5)
    whole = sum(row["calls"] * row["spans"]["total"]["net_mean"] for row in rows.values())
    assert totals["kernel"] + totals["crossing"] == pytest.approx(whole, abs=1)
    assert 2000 * 10 < totals["user"] < 2000 * 20 + 200_000


@x86
@pytest.mark.full
@pytest.mark.parametrize(
    ("cpus", "last"), [(2, "true"), (1, "while :; do echo >/dev/null; done & sleep 0.01")]
)
def test_killed_and_surviving_children_are_no_disagreement(arch, lab, cpus, last):
    script = f"sh -c 'kill -9 $$'; sh -c 'kill -SEGV $$'; {last}"
    words = "--arch", arch, "--accel", "exact", "--cpus", cpus, "--with", "seccomp", "--json"
    done = lab("record", *words, "--", "sh", "-c", script)
    assert done.returncode == 0, done.stderr
    assert checked_runs(done.stdout)[0]["probes"]["task-exit"]["calls"] >= 3


@x86
def test_a_workload_or_a_recorded_program_may_be_xperf_itself(arch, tmp_path):
    shutil.copy(programs.xperf_binary(arch), tmp_path / "xperf")
    inner = Workload("inner", "./xperf --no-split --probe fault --samples 300")
    variant = Variant("", KernelSpec(arch=arch), BootSpec(accel="exact"))

    def measured(**keys):
        (run,) = Lab().target(variant, Job(folder=tmp_path, **keys)).boot().result["runs"]
        return run

    beside = measured(probes=("syscall",), other=("--check",), workloads=(inner,))
    assert nets(beside["probes"]["syscall"]) == nets(probes(arch)["syscall"])
    recorded = measured(program=inner)
    assert "cut_short" not in recorded["recording"]
    assert recorded["probes"]["page-fault"]["calls"] > 300
