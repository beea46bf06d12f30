# SPDX-License-Identifier: GPL-2.0
"""Running a study, with stand-ins for the boots."""

import json
import re
import stat
import tarfile
from dataclasses import replace

import pytest
from tests.report.rendered import rendered

from xperf_lab import results
from xperf_lab.campaign.folder import Folder
from xperf_lab.campaign.result_file import ResultFile
from xperf_lab.campaign.runner import Campaign
from xperf_lab.errors import FailedError, UsageError
from xperf_lab.files import claim_folder
from xperf_lab.job import CommandResult, Reply, Traits
from xperf_lab.job.mirror import Change, Node
from xperf_lab.kernel import KernelSpec, host_arch
from xperf_lab.study import summary, workloads
from xperf_lab.study.campaign import StudyCampaign
from xperf_lab.study.model import Study
from xperf_lab.target import Job, Lab, Variant, Workload
from xperf_lab.vm import BootSpec


def ran(text, status=0, seconds=1.5):
    return CommandResult((), status, text, "", seconds)


def variant(name):
    return Variant(name, KernelSpec(), BootSpec(name, accel="exact"))


class FakeLab(Lab):
    """Each variant's name says how it behaves.  `before` has what happens before each boot."""

    def __init__(self, path):
        super().__init__()
        self.folder, self.log, self.before, self.outputs = Folder(path), [], {}, lambda name: []
        self.unit, self.opens, self.changes = "instructions", [], []

    def machine(self, variant):
        return FakeMachine(self, variant.name)

    def run(self, *names, boots=2, published=None, **job):
        study = Study("Test", tuple(map(variant, names)), Job(**job), boots, names, published)
        campaign = StudyCampaign(study, self, self.folder)
        campaign.run()
        return summary.outcome(study, self.folder, campaign.failures), set(campaign.failures)


class FakeMachine:
    def __init__(self, lab, name):
        self.lab, self.name = lab, name

    def traits(self):
        return Traits(host_arch(), timeout=1)

    def identity(self, files):
        return {"kernel": "the same"}

    def title(self):
        return "a fake"

    code = title

    def prepare(self):
        if self.name == "unbuildable":
            raise FailedError("make failed")

    def boot(self, request):
        event = self.lab.before.pop(len(self.lab.log), lambda: None)
        if isinstance(event, BaseException):
            raise event
        event()
        self.lab.log.append(self.name)
        cost = {"pti": 110, "silent": 105}.get(self.name, 100)
        state = "Mitigation: PTI" if self.name in ("pti", "free") else "Vulnerable"
        run = {
            "method": 1,
            "clock": {"unit": self.lab.unit, "source": "tsc"},
            "host": {"arch": "x86_64", "vulnerabilities": {"meltdown": state}},
            "probes": {"syscall": {"samples": 9, "spans": {"total": {"estimate": cost}}}},
        }
        printed = ran(json.dumps(results.new([run])))
        for path in self.lab.opens:
            request.mirror.add_path(path)
            request.mirror.add_opened(path)
        ran_all, labels = [printed, *self.lab.outputs(self.name)], {"boot": str(len(self.lab.log))}
        return Reply(ran_all, {}, labels, self.lab.changes)


@pytest.fixture
def bench(tmp_path):
    return FakeLab(tmp_path / "out")


def test_boots_are_interleaved_with_the_time_left(bench, capsys):
    bench.run("base", "pti", "idle", boots=3)
    assert bench.log == ["base", "pti", "idle", "idle", "pti", "base", "base", "pti", "idle"]
    assert re.search(r"boot 2 of 9: pti, about \d+ (s|min) left", capsys.readouterr().err)


def test_it_resumes_and_can_be_extended(bench):
    bench.before[3] = KeyboardInterrupt()
    with pytest.raises(KeyboardInterrupt):
        bench.run("base", "pti")
    bench.run("base", "pti")
    assert bench.log == ["base", "pti", "pti", "base"]
    bench.run("base", "pti", boots=3)
    runs = results.load(bench.folder.path)["runs"]
    assert [(run["variant"], run["round"], run["baseline"]) for run in runs] == [
        (name, number, name == "base") for name in ("base", "pti") for number in (1, 2, 3)
    ]


def test_other_settings_are_not_mixed_into_a_folder(bench):
    bench.run("base", "pti")
    with pytest.raises(
        UsageError, match=r"base/boot-1\.json was measured with other .* \(detail\)"
    ):
        bench.run("base", "pti", detail=True)
    assert len(results.load(bench.folder.path)["runs"]) == 4


def test_a_failed_variant_does_not_lose_the_rest(bench):
    bench.before[1] = FailedError("the guest crashed")
    text, failed = bench.run("base", "unbuildable", "idle", "pti")
    assert failed == {"unbuildable", "idle"} and bench.log == ["base", "pti", "pti", "base"]
    assert "FAILED: make failed" in text and "+10" in text
    assert bench.run("base", "unbuildable", "idle", "pti")[1] == {"unbuildable"}


def test_a_failed_baseline_leaves_the_others_figures(bench):
    text, failed = bench.run("unbuildable", "pti")
    assert failed == {"unbuildable"} and "110" in text


def test_only_a_variant_that_changed_nothing_is_flagged(bench):
    text, _ = bench.run("base", "pti", "idle", "silent", "free")
    said = dict(
        line.split(maxsplit=1) for line in text.partition("against base:\n")[2].splitlines()
    )
    assert said["pti"] == said["free"] == "meltdown: Mitigation: PTI"
    assert said["idle"].startswith("changed nothing")
    assert said["silent"].endswith("but the figures differ")
    runs = results.load(bench.folder.path)["runs"]
    assert re.findall(r"(\w+) changed nothing", rendered(runs)) == ["idle"]


def test_showing_a_study_rewrites_nothing(bench):
    def stored():
        files = bench.folder.path.glob("*/boot-*.json")
        return {file: (file.stat().st_ino, file.stat().st_mtime_ns) for file in files}

    bench.run("base", "idle")
    before = stored()
    bench.run("base", "idle")
    assert stored() == before and len(before) == 4


def test_a_failed_workload_keeps_the_probes_and_is_run_again(bench):
    bench.outputs = lambda name: [ran("not found", 127)]
    text, failed = bench.run("base", "pti", boots=1, workloads=(Workload("w", "false"),))
    assert failed == {"base", "pti"} and "+10" in text
    assert (bench.folder.path / "pti/boot-1.w.txt").read_text() == "not found"
    bench.outputs = lambda name: [ran("Simple syscall: 0.25 microseconds\n")]
    text, failed = bench.run("base", "pti", boots=1, workloads=(Workload("w", "true"),))
    assert not failed and "emulated" in text


def test_two_studies_cannot_share_a_folder(tmp_path):
    with claim_folder(tmp_path), pytest.raises(UsageError, match="is using"):
        claim_folder(tmp_path).__enter__()


def test_equal_names_of_two_workloads_stay_apart():
    own = Workload("mine", "x", pattern=re.compile(r"rate (\S+)"), unit="ops/s", better="higher")
    outputs = [ran(f"Simple syscall: {n} microseconds\n") for n in (1, 2)] + [ran("rate 1,200.5")]
    runs, failures = workloads.runs_of([Workload("a", "x"), Workload("b", "x"), own], outputs, {})
    found = {name: figure["value"] for run in runs for name, figure in run["metrics"].items()}
    assert (found, failures) == (
        {"a: Simple syscall": 1, "b: Simple syscall": 2, "mine": 1200.5},
        [],
    )


@pytest.mark.parametrize("printed", ["", "hello\n"])
def test_a_workload_without_a_figure_is_timed(printed):
    (run,), failures = workloads.runs_of([Workload("w", "x")], [ran(printed)], {})
    assert (run["metrics"], failures) == ({"w": {"value": 1.5, "unit": "s", "better": "lower"}}, [])
    assert "its figure is its time" in run["notes"][0]


def test_a_pattern_that_matches_nothing_is_a_failure():
    workload = Workload("w", "x", pattern=re.compile(r"took (\S+)"), unit="s")
    runs, failures = workloads.runs_of([workload], [ran("hello\n")], {})
    assert runs == [] and "matches nothing" in failures[0]


@pytest.fixture
def script(bench, tmp_path):
    """A workload's script, and a job that runs it."""
    (path := tmp_path / "bench.sh").write_text("#!/bin/sh\necho took 1.0 s\n")
    path.chmod(0o755)
    bench.outputs = lambda name: [ran(path.read_text())]
    workload = Workload("bench", "./bench.sh", pattern=re.compile(r"took (\S+) s"), unit="s")
    return path, {"workloads": (workload,), "folder": tmp_path}


def test_an_edited_script_ends_resuming(bench, script):
    path, job = script
    bench.before[1] = KeyboardInterrupt()
    with pytest.raises(KeyboardInterrupt):
        bench.run("base", "same", boots=1, **job)
    original = path.read_text()
    path.write_text(original.replace("1.0", "3.0"))
    with pytest.raises(UsageError, match=r"\(the file bench.sh\)"):
        bench.run("base", "same", boots=1, **job)
    path.write_text(original)
    assert bench.run("base", "same", boots=1, **job)[1] == set() and bench.log == ["base", "same"]


def test_a_script_edited_between_two_boots_gives_no_figure(bench, script):
    path, job = script
    bench.before[1] = lambda: path.write_text(path.read_text().replace("1.0", "3.0"))
    text, failed = bench.run("base", "same", boots=1, **job)
    assert failed == {"same"} and "bench.sh changed while the study ran" in text
    assert bench.folder.runs("same") == []


def test_the_results_may_lie_among_the_workloads_files(bench, script):
    _, job = script
    job["workloads"] = (replace(job["workloads"][0], files=(".",)),)
    assert bench.run("base", "same", **job)[1] == bench.run("base", "same", **job)[1] == set()


def test_boots_with_and_without_kvm_do_not_mix(bench):
    bench.run("base", "pti", boots=1)
    bench.unit = "ticks"
    text, failed = bench.run("base", "pti", boots=2)
    assert failed == {"base", "pti"} and "gave ticks, but the earlier ones instructions" in text


def test_a_large_change_without_a_verdict_is_not_called_no_effect(bench, script):
    bench.outputs = lambda name: [ran(f"took {0.0024 if name == 'base' else 0.01932} s")]
    text, _ = bench.run("base", "slow", boots=1, **script[1])
    assert "+705" in text and "the figures may differ" in text
    assert "no effect" not in text and "changed nothing" not in text


def test_a_folder_of_an_earlier_release_opens_but_does_not_resume(bench):
    bench.run("base", "pti", boots=1)
    for file in bench.folder.path.glob("*/boot-1.json"):
        file.write_text(file.read_text().replace('"inputs"', '"unknown"'))
    assert len(results.load(bench.folder.path)["runs"]) == 2
    with pytest.raises(UsageError, match="by an earlier release"):
        bench.run("base", "pti")


def test_each_boot_is_saved_before_the_next_begins(bench, tmp_path):
    saved, found = tmp_path / "result.json", []
    for boot in (1, 2):
        bench.before[boot] = lambda: found.append(len(results.load(saved)["runs"]))
    Campaign({"": bench.target(variant("base"), Job())}, ResultFile(saved), 3).run()
    assert found == [1, 2]


def test_a_file_that_a_script_opens_is_part_of_the_study(bench, script, tmp_path):
    (data := tmp_path / "in.txt").write_text("one")
    bench.opens = [data]
    bench.before[1] = lambda: data.write_text("two")
    text, failed = bench.run("base", "same", boots=1, **script[1])
    assert failed == {"same"} and "in.txt changed while the study ran" in text
    with pytest.raises(UsageError, match=r"\(the opened file .*in.txt\)"):
        bench.run("base", "same", boots=1, **script[1])
    data.write_text("one")
    assert bench.run("base", "same", boots=1, **script[1])[1] == set()


def test_what_a_workload_writes_is_kept_beside_the_result(bench, script, tmp_path):
    bench.changes = [Change(Node(tmp_path / "figures.json", stat.S_IFREG | 0o644), b"[1]")]
    assert bench.run("base", "same", boots=1, **script[1])[1] == set()
    with tarfile.open(bench.folder.path / "base/boot-1.files.tar") as tar:
        assert tar.extractfile(f".{tmp_path}/figures.json").read() == b"[1]"
    assert not (tmp_path / "figures.json").exists()
