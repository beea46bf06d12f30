# SPDX-License-Identifier: GPL-2.0
"""Studies in QEMU."""

import re

import pytest

from xperf_lab import resources, results
from xperf_lab.kernel import KernelSpec, config, configure, host_arch
from xperf_lab.study import reader
from xperf_lab.target import Lab
from xperf_lab.trace import diff

STUDY = """\
probes = ["syscall"]
boots = 1

[baseline]
accel = "exact"
x86_64.append = "pti=off"
arm64.append = "kpti=0"

[[variant]]
name = "pti"
x86_64.append = "pti=on"
arm64.append = "kpti=1"

[[variant]]
name = "misspelt"
append = "ptti=on"

[[variant]]
name = "panics"
append = "rdinit=/missing init=/missing"

[[workload]]
name = "script"
command = "./bench.sh"
files = ["cat", "figures"]

[[workload]]
name = "pipeline"
command = "echo one two three | wc -w"
pattern = '^(\\d+)$'
unit = "words"
better = "higher"
"""


def by_variant(folder):
    return {run["variant"]: run for run in results.load(folder)["runs"] if run.get("probes")}


def totals(folder, probe="syscall"):
    runs = by_variant(folder)
    return {name: run["probes"][probe]["spans"]["total"]["estimate"] for name, run in runs.items()}


@pytest.mark.boot
def test_a_study_with_workloads_a_dud_and_a_crash(lab, tmp_path):
    (tmp_path / "study.toml").write_text(STUDY)
    (tmp_path / "figures").mkdir()
    (tmp_path / "figures/null.txt").write_text("Simple syscall: 0.25 microseconds\n")
    (tmp_path / "bench.sh").write_text("#!/bin/sh\ncat figures/null.txt\n")
    (tmp_path / "bench.sh").chmod(0o755)
    out = tmp_path / "out"
    done = lab("study", tmp_path / "study.toml", "--arch", host_arch(), "-o", out)
    assert done.returncode == 4 and "failed: panics." in done.stderr, done.stderr
    cost = totals(out)
    assert cost["pti"] > cost["baseline"] == cost["misspelt"]
    flagged = [line.split()[0] for line in done.stdout.splitlines() if "  changed nothing" in line]
    assert flagged == ["misspelt"]
    runs = results.load(out / "pti")["runs"]
    metrics = {name: m["value"] for run in runs for name, m in run.get("metrics", {}).items()}
    assert metrics == {"Simple syscall": 0.25, "pipeline": 3}


@pytest.mark.full
def test_each_mitigation_is_in_effect_or_flagged(lab, arch, tmp_path):
    done = lab("study", "mitigations", "--arch", arch, "--accel", "exact", "-o", tmp_path)
    assert done.returncode == 0, done.stderr
    runs, cost = by_variant(tmp_path), totals(tmp_path)
    # QEMU's CPUs lack the control bit for this one.
    assert set(re.findall(r"(\S+) +changed nothing", done.stdout)) <= {"ssbd"}
    absent = {name for name, run in runs.items() if "is not in effect" in str(run)}
    assert absent == {"x86_64": {"eibrs", "unret", "safe-ret", "ssbd"}, "arm64": set()}[arch]
    assert all(done.stdout.count(f" {name} ") == 1 for name in absent)  # so it has no column
    assert cost["none"] < cost["pti"] < cost["all"]
    assert cost["none"] < cost["bhb"]

    # A variant's row is all 0 only if the crossing runs the baseline's very instructions.
    study = reader.read(resources.STUDIES / "mitigations.toml", {"arch": arch, "accel": "exact"})
    targets = Lab().targets(study.variants, study.job)
    tables = done.stdout.split("Where the cost went: ")[1:]
    for probe, table in zip(("syscall", "fault"), tables, strict=True):
        base = targets["none"].trace([probe])[0]
        for name in re.findall(r"(?m)^(\S+)(?: +0){6}$", table):
            (new,) = targets[name].trace([probe])
            assert diff.to_json(base, new)["changes"] == [], (probe, name)
    assert ("clears CPU buffers: +1 in exit" in tables[0]) == (arch == "x86_64")


@pytest.mark.full
def test_amds_mitigations_on_an_amd_cpu(lab, tmp_path):
    options = ["--arch", "x86_64", "--accel", "exact", "--cpu-model", "EPYC-Rome"]
    only = [f"--only={name}" for name in ("retpoline", "unret", "safe-ret")]
    done = lab("study", "mitigations", *options, *only, "-o", tmp_path)
    assert done.returncode == 0, done.stderr
    assert "is not in effect" not in done.stdout
    cost = totals(tmp_path)
    assert min(cost["unret"], cost["safe-ret"]) > cost["retpoline"]


@pytest.mark.full
def test_emulation_says_that_it_has_no_pcid(lab, tmp_path):
    options = ["--arch", "x86_64", "--accel", "exact", "--emulator", "qemu"]
    done = lab("study", "kpti-pcid", *options, "-o", tmp_path)
    assert done.returncode == 0, done.stderr
    assert "QEMU's emulation has no PCID" in done.stdout
    cost = totals(tmp_path)
    assert cost["pti"] == cost["pti-nopcid"] == cost["no-pti"] + 10
    assert "refill" in by_variant(tmp_path)["pti"]["probes"]["syscall"]["spans"]


@pytest.mark.full
def test_hardening_that_needs_no_other_kernel(lab, arch, tmp_path):
    names = ["stack-offset", *(["return-thunks"] if arch == "x86_64" else [])]
    only = [f"--only={name}" for name in names]
    done = lab("study", "hardening", "--arch", arch, "--accel", "exact", *only, "-o", tmp_path)
    assert done.returncode == 0, done.stderr
    cost = totals(tmp_path)
    assert all(cost[name] > cost["plain"] for name in names)


@pytest.mark.full
def test_the_caches_are_off_for_that_variant_alone(lab, tmp_path):
    done = lab("study", "caches-off", "--accel", "exact", "-o", tmp_path)
    assert done.returncode == 0, done.stderr
    state = {name: run["environment"]["dcache_off"] for name, run in by_variant(tmp_path).items()}
    assert state == {"caches-on": False, "caches-off": True}
    assert "dcache_off: yes" in done.stdout


@pytest.mark.full
def test_the_fragments_take_effect(line, source, arch):
    study = reader.read(resources.STUDIES / "hardening.toml", {"arch": arch})
    too_new = {("5.15", "ibt"), ("5.15", "shadow-call-stack")}
    variants = [variant for variant in study.variants if (line, variant.name) not in too_new]
    fragments = [path for variant in variants for path in variant.kernel.fragments]
    fragments.append(resources.KCONFIG / "debug-info.config")
    found = config.read(configure(KernelSpec(source, arch=arch, fragments=tuple(fragments))))
    settings = [setting for path in fragments for setting in config.read_settings(path)]
    wanted = [setting.name for setting in settings if not setting.optional]
    assert len(wanted) > 5 and {found[name] for name in wanted} == {"y"}
