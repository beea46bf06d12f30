# SPDX-License-Identifier: GPL-2.0
"""A regression is planted and then hidden, by every means that we know. The gate never passes."""

import json
import os
import random
import subprocess
import sys
from dataclasses import replace
from xml.etree import ElementTree

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tests.results.synthetic import run, saved, side

from xperf_lab import cli, results
from xperf_lab.compare import Amount, apply_gate, compare, render
from xperf_lab.errors import UsageError
from xperf_lab.trace import model, store

SPANS = {"u2k": 8, "entry": 97, "handler": 119, "exit": 142, "k2u": 4, "instrument": 121}
LIMIT = Amount.parse("3%")


def boots(unit, seed, slower=0, count=10):
    """The runs of one side. A timed one has noise of 0.2%."""
    rng, runs = random.Random(seed), []
    for number in range(count):
        noise = 1 if unit == "instructions" else rng.gauss(1, 0.002)
        slowed = SPANS | {"exit": SPANS["exit"] + slower}
        spans = {name: noise * value for name, value in slowed.items()}
        spans["total"] = sum(spans.values())
        runs.append(run(spans, unit, boot=None, at=1000 * seed + number))
    return runs


def outcome(base, new, only=(), **options):
    try:
        comparison = compare(results.new(base), results.new(new), only=only)
        return apply_gate(comparison, LIMIT, **options).outcome
    except UsageError:
        return "refused"


def probe(one):
    return one["probes"]["syscall"]


def scale(one, factor):
    for figures in probe(one)["spans"].values():
        figures["estimate"] *= factor


def drop_the_stamps(base, new):
    for one in new:
        probe(one)["spans"] = {"total": probe(one)["spans"]["total"] | {"estimate": 310}}


def on_another(section, key, usual, other):
    def disguise(base, new):
        for runs, value in ((base, usual), (new, other)):
            for one in runs:
                one[section] = one.get(section, {}) | {key: value}
        for one in new:
            scale(one, 0.5)

    return disguise


def with_flaw(run_keys=(), probe_keys=(), factor=0.5):
    def disguise(base, new):
        for one in new:
            one.update(run_keys)
            probe(one).update(probe_keys)
            scale(one, factor)

    return disguise


def in_a_fifth_of_the_boots(base, new):
    new[2:] = boots(new[0]["clock"]["unit"], 99, count=8)


def drop_the_slow_rows(base, new):
    for one in new:
        for name in ("exit", "total"):
            probe(one)["spans"].pop(name, None)


def the_base_again(base, new):
    new[:] = json.loads(json.dumps(base))


def one_lucky_run_copied(base, new):
    new[1:] = boots(new[0]["clock"]["unit"], 99, count=1) * 30


DISGUISES = {
    "stamps": drop_the_stamps,
    "dormant": on_another("stamps", "available", True, False),
    "architecture": on_another("host", "arch", "x86_64", "arm64"),
    "cpu": on_another("host", "cpu_model", "Model A", "Model B"),
    "bare metal": on_another("host", "hypervisor", "KVM", "none"),
    "core": on_another("environment", "core_type", "efficiency", "performance"),
    "detail": on_another("settings", "detail", True, False),
    "caches": on_another("settings", "caches_off", True, False),
    "method": with_flaw({"method": 2}),
    "partial": with_flaw({"partial": True}),
    "failed check": with_flaw({"checks": [{"check": "order", "verdict": "failed"}]}),
    "dropped": with_flaw(probe_keys={"samples": 1, "dropped": {"scheduled": 255}}),
    "mostly dropped": with_flaw(probe_keys={"samples": 100, "dropped": {"scheduled": 9000}}),
    "zero": with_flaw(factor=0),
    "negative": with_flaw(factor=-1),
    "some boots": in_a_fifth_of_the_boots,
    "rows": drop_the_slow_rows,
    "same runs": the_base_again,
    "copies": one_lucky_run_copied,
}
UNITS = ["instructions", "ticks"]


@pytest.mark.parametrize("unit", UNITS)
def test_the_control_passes_and_the_bare_regression_fails(unit):
    assert outcome(boots(unit, 1), boots(unit, 2)) == "pass"
    assert outcome(boots(unit, 1), boots(unit, 2, slower=30)) == "fail"


@pytest.mark.parametrize("name", DISGUISES)
@settings(max_examples=12)
@given(st.sampled_from(UNITS), st.integers(30, 3000), st.sampled_from([(), ("*/total",)]))
def test_no_disguise_gets_a_regression_through(name, unit, slower, only):
    base, new = boots(unit, slower), boots(unit, slower + 1, slower)
    DISGUISES[name](base, new)
    assert outcome(base, new, only) != "pass"


def test_slow_boots_among_counts_fail_and_among_timings_are_pointed_out():
    def sides(unit):
        return boots(unit, 1), boots(unit, 2, count=8) + boots(unit, 3, slower=1000, count=2)

    assert outcome(*sides("instructions")) == "fail"
    assert outcome(*sides("ticks")) == "undecided"
    assert "outliers all lie on the new side" in render(compare(*map(results.new, sides("ticks"))))


def test_as_many_slow_boots_on_both_sides_are_noise():
    base, new = (boots("ticks", n, count=8) + boots("ticks", n + 2, 1000, 2) for n in (1, 5))
    assert outcome(base, new) == "pass"


@pytest.mark.parametrize("unit", UNITS)
def test_a_tail_is_gated_on_request_and_otherwise_named(unit):
    base, new = boots(unit, 1), boots(unit, 2)
    assert outcome(base, new, tails=True) == "pass"
    for one in new:
        probe(one)["spans"]["total"]["p99"] *= 100
    assert outcome(base, new, tails=True) == "fail"
    said = apply_gate(compare(results.new(base), results.new(new)), LIMIT).explain()
    assert said.startswith("gate passed: 6 figures compared")
    assert "not gated: p99, which is worse for syscall/total; the span instrument" in said


@pytest.mark.parametrize("unit", UNITS)
def test_a_lost_mitigation_fails_on_request(unit):
    base, faster, same = boots(unit, 1), boots(unit, 2, slower=-30), boots(unit, 3)
    assert (outcome(base, faster), outcome(base, faster, either_way=True)) == ("pass", "fail")
    assert outcome(base, same, either_way=True) == "pass"
    for runs, state in ((base, "Mitigation: Clear CPU buffers"), (same, "Vulnerable")):
        for one in runs:
            one["host"]["vulnerabilities"] = {"mds": state}
    assert outcome(base, same, either_way=True) == "fail"


def test_seccomp_is_a_difference_and_its_warning_names_the_side():
    base, new = (
        side([1], findings=[{"check": "seccomp", "level": level, "text": text}])
        for level, text in (("ok", "no filter"), ("warning", "on"))
    )
    comparison = compare(base, new)
    assert [(f.name, f.values) for f in comparison.differences] == [("seccomp", [["off"], ["on"]])]
    assert "A new run warned: seccomp on" in comparison.notes
    assert "A base run warned: seccomp on" in compare(new, base).notes


@pytest.fixture
def status(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(cli.signal, "signal", lambda *_: None)
    return lambda line: cli.main(line.split())


def test_traces(status, tmp_path, capsys):
    def write(name, *texts, **keys):
        steps = tuple(model.Instruction("f", n, text, "exit") for n, text in enumerate(texts))
        trace = replace(model.Trace("syscall", "x86_64", True, steps), **keys)
        (tmp_path / name).write_text(store.dumps(trace))

    write("nop", "nop", "sysretq")
    write("again", "nop", "sysretq")
    write("verw", "verw <x>", "sysretq")
    write("fault", "nop", probe="fault")
    write("unstamped", "nop", stamps=False)
    write("amd", "nop", environment={"cpu_model": "EPYC"})
    expected = {"again": 0, "verw": 1, "fault": 2, "unstamped": 2, "amd": 2, "nop": 2}
    assert {new: status(f"compare nop {new} --fail-above 50%") for new in expected} == expected
    assert "clears CPU buffers" in capsys.readouterr().err
    assert status("compare verw nop --fail-above 0") == 0
    assert status("compare verw nop --fail-on-change") == 1
    allow = ["compare", "nop", "verw", "--fail-above", "0", "--allow"]
    assert [cli.main([*allow, name]) for name in ("clears CPU buffers", "verw")] == [0, 2]


def test_copies_of_an_imported_file_are_one_replicate(status, tmp_path):
    for name in ("a.csv", "b.csv"):
        (tmp_path / name).write_text("null,0.25,us\nnull,0.25,us\n")
    (tmp_path / "out").mkdir()
    assert (
        status("import a.csv a.csv b.csv -o out/1.json")
        == status("import b.csv -o out/2.json")
        == 0
    )
    assert len(results.load("out/1.json")["runs"]) == 2
    assert compare(results.load("out"), results.load("out")).rows[0].replicates == (2, 2)
    assert status("compare out/1.json out/2.json --fail-above 3%") == 2


def test_better_overrules_a_rate_but_not_a_time(status, tmp_path):
    (tmp_path / "a.csv").write_text("faults,10,faults/s\nnull,1,us\n")
    for flag, expected in {"lower": ["lower", "lower"], "higher": ["higher", "lower"]}.items():
        assert status(f"import a.csv --better {flag} -o a.json") == 0
        (one,) = results.load("a.json")["runs"]
        assert [metric["better"] for metric in one["metrics"].values()] == expected


@pytest.mark.parametrize(
    ("redirection", "slower", "expected"),
    [
        ("2>/dev/full", 0, 0),
        ("2>/dev/full", 30, 1),
        ("2>&-", 0, 0),
        (">/dev/full", 0, 4),
        (">&-", 0, 4),
    ],
)
def test_status_1_means_a_regression_and_nothing_else(
    repo, tmp_path, redirection, slower, expected
):
    saved(tmp_path / "a", *boots("instructions", 1, count=1))
    saved(tmp_path / "b", *boots("instructions", 2, slower, count=1))
    command = f'"$0" -m xperf_lab compare a b --fail-above 0 {redirection}'
    environment = os.environ | {"PYTHONPATH": str(repo / "tools")}
    done = subprocess.run(["sh", "-c", command, sys.executable], cwd=tmp_path, env=environment)
    assert done.returncode == expected


def test_running_out_of_memory_is_no_regression(status, monkeypatch, capsys):
    def fail(_path):
        raise MemoryError

    monkeypatch.setattr(results, "load", fail)
    assert status("compare a b --fail-above 0") == 4
    assert "MemoryError" in capsys.readouterr().err


def test_junit_and_markdown(status, tmp_path):
    name = "<b>`x`\x1b"
    for file, slower in (("a", 0), ("b", 1)):
        saved(tmp_path / file, run({"u2k": 8, "total": 9 + slower}, "instructions", probe=name))
    assert status("compare a b --fail-above 0 --junit gate.xml --markdown gate.md") == 1
    suite = ElementTree.parse(tmp_path / "gate.xml").getroot()
    assert [suite.get(key) for key in ("tests", "failures", "errors")] == ["2", "1", "0"]
    assert suite.find("testcase/failure/..").get("name") == "<b>`x` /total"
    shown_by_gitlab = suite.find("testcase/failure").text
    assert shown_by_gitlab.startswith("gate failed") and "slower" in shown_by_gitlab
    heading, *lines = (tmp_path / "gate.md").read_text().splitlines()
    assert heading == "### xperf: gate fail"
    assert all(line.startswith("    ") for line in lines if line)
    assert status("compare a b --junit gate.xml") == status("compare a b --markdown a") == 2
