# SPDX-License-Identifier: GPL-2.0
"""Jobs, their commands, and the fingerprint that says whether a campaign may resume."""

import re
import shutil
from dataclasses import fields, replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from xperf_lab import results
from xperf_lab.campaign import resume
from xperf_lab.errors import FailedError, UnsupportedError, UsageError
from xperf_lab.job import CommandResult, Measurement, Reply, Traits
from xperf_lab.job.mirror import Scouted
from xperf_lab.kernel import KernelSpec, host_arch
from xperf_lab.target import BoxSpec, Condition, Job, Lab, Variant, Workload
from xperf_lab.vm import BootSpec

PROBES = st.sampled_from(["syscall", "irq-ipi", 'sys:access("a,b --with c",0)', "sys:f(1,2)"])
CONDITIONS = st.sampled_from([Condition("audit"), Condition("seccomp", Path("a b=c"))])
JOBS = st.builds(
    Job,
    probes=st.lists(PROBES).map(tuple),
    conditions=st.lists(CONDITIONS).map(tuple),
    samples=st.none() | st.integers(1, 10**10),
    time=st.none() | st.floats(0.001, 86400),
    no_split=st.booleans(),
    detail=st.booleans(),
    counter=st.sampled_from([None, "cycles"]),
    other=st.sampled_from([(), ("--clock", "exact"), ("--check",)]),
)


@given(JOBS)
def test_a_job_is_what_its_options_say(job):
    assert Job.from_arguments(job.options()) == job


@pytest.mark.parametrize(
    "words",
    [["-p", "irq-timer"], ["-pirq-timer"], ["--probe=fault,irq-timer"], ["--pr", "irq-timer"]],
)
def test_every_spelling_asks_the_same_of_the_boot(words):
    assert Job.from_arguments(words).boot_options == "highres=on"


def test_a_probes_text_asks_for_nothing():
    job = Job.from_arguments(["-p", 'sys:access("x,audit,irq-ipi",0)'])
    assert (job.boot_options, job.cpus_needed, job.needs_entry_work) == ("", 1, False)


def test_a_filter_goes_to_the_machines_root():
    job = Job.from_arguments(["--with", "audit,seccomp=here/my.bpf"])
    measurement = Measurement(job, Traits("x86_64", 1, root="/far"))
    assert measurement.files() == {"/seccomp.bpf": Path("here/my.bpf")}
    assert measurement.command().argv[-1] == "audit,seccomp=/far/seccomp.bpf"


@pytest.mark.parametrize(
    ("status", "kind"),
    [(0, FailedError), (2, UsageError), (3, UnsupportedError), (139, FailedError)],
)
def test_xperfs_status_becomes_the_commands(status, kind):
    reply = Reply([CommandResult((), status, "no result", "the cause")], {}, {})
    with pytest.raises(kind, match="the cause" if status else "not an xperf file"):
        Measurement(Job(), Traits("x86_64", 1)).read(reply)


def test_an_emulators_option_is_refused_on_a_box():
    with pytest.raises(UsageError, match="takes only append"):
        Variant("", KernelSpec(), BootSpec(timeout=7200), BoxSpec(host="lab1"))


def fingerprint(variant, job):
    return resume.fingerprint(variant, Lab().target(variant, job), Path("results"))


def test_the_fingerprint_names_every_field_but_a_few():
    variant = Variant("", KernelSpec(), BootSpec(), BoxSpec(host="lab1"))
    parts = {"kernel.": KernelSpec, "boot.": BootSpec, "box.": BoxSpec, "": Job}
    names = {prefix + field.name for prefix, kind in parts.items() for field in fields(kind)}
    assert names - fingerprint(variant, Job()).keys() == {
        "boot.timeout", "boot.accel", "folder", "box.timeout", "box.lease", "box.reboot_timeout",
        "box.reset_command", "box.ssh_config", "box.local", "box.installed", "box.release",
    }  # fmt: skip


def test_the_fingerprint_has_contents_and_not_names(tmp_path):
    def of(name, text):
        (path := tmp_path / name).write_text(text)
        variant = Variant("", KernelSpec(patches=(path,)), BootSpec())
        return fingerprint(variant, Job(conditions=(Condition("seccomp", path),)))

    assert of("a", "one") == of("b", "one")
    changed = resume.differences(of("a", "one"), of("a", "two"))
    assert changed == ["kernel.patches", "conditions", "the file /seccomp.bpf"]


def test_more_time_changes_no_fingerprint_and_another_pattern_does():
    variant, workload = Variant("", KernelSpec(), BootSpec()), Workload("w", "true")
    before = fingerprint(variant, Job(workloads=(workload,)))
    patient = replace(variant, boot=BootSpec(timeout=999), note="new")
    assert fingerprint(patient, Job(workloads=(replace(workload, timeout=1),))) == before
    other = Job(workloads=(replace(workload, pattern=re.compile("(x)")),))
    assert resume.differences(before, fingerprint(variant, other)) == ["workloads"]


@given(st.lists(st.text(st.characters(exclude_characters="\0")), min_size=1).map(tuple))
def test_words_never_meet_a_shell(words):
    assert Workload("w", words).argv == words


@pytest.mark.parametrize(
    ("text", "argv"),
    [
        ("dd if=a of=/dev/null\n", ("dd", "if=a", "of=/dev/null")),
        ("""echo "it's (here)" 'a|b'""", ("echo", "it's (here)", "a|b")),
        *((text, None) for text in ["a | b", "A=1 a", "ls ~", "a # b", "ls [ab]", "a\nb"]),
        ("""echo "it's" $HOME "it's" """, None),
    ],
)
def test_text_gets_a_shell_only_if_it_needs_one(text, argv):
    assert Workload("w", text).argv == (argv or ("/bin/sh", "-c", text))


def recording(folder, *words, timeout=0, arch=None, **fields):
    job = Job(program=Workload("w", words, timeout=timeout), folder=folder, **fields)
    return Measurement(job, Traits(arch or host_arch(), 8, clock="exact"))


def test_a_recording_takes_conditions_and_one_time_limit(tmp_path):
    conditions = Condition.split("audit,seccomp=my.bpf")
    command = recording(tmp_path, "true", "it's", conditions=conditions).command()
    assert " --with audit,seccomp=/dev/xperf-lab/seccomp.bpf " in " ".join(command.argv)
    assert (command.argv[-3:], command.timeout) == (("--", "true", "it's"), 8)
    assert recording(tmp_path, "true", timeout=3).command().timeout == 3
    with pytest.raises(UsageError, match="takes no --samples"):
        recording(tmp_path, "true", samples=1)


def test_a_program_is_found_as_a_shell_would(tmp_path):
    for name in ("uname", "mine"):
        (tmp_path / name).touch(0o755)
    (tmp_path / "plain").touch()
    assert list(recording(tmp_path, "uname").files().values()) == [Path(shutil.which("uname"))]
    assert recording(tmp_path, "./uname").files() == {"uname": tmp_path / "uname"}
    for name, cause in [("mine", "write ./mine"), ("./plain", "chmod"), ("./no", "no program")]:
        with pytest.raises(UsageError, match=cause):
            recording(tmp_path, name).files()
    foreign = "arm64" if host_arch() == "x86_64" else "x86_64"
    with pytest.raises(UsageError, match=f"static program for {foreign}"):
        recording(tmp_path, "cat", arch=foreign).files()


def test_a_program_that_outran_its_scout_is_not_trusted(tmp_path):
    measurement = recording(tmp_path, "true")
    measurement.mirror.scouted = Scouted([124], 0)
    run = {"method": 1, "clock": {"unit": "ticks"}, "recording": {"status": 0}}
    run["probes"] = {"p": {"spans": {"total": {"estimate": 1}}}}
    fetched = {measurement.request().fetch[0]: results.dumps(results.new([run])).encode()}
    booted = measurement.read(Reply([CommandResult((), 0, "", "")], fetched, {}))
    assert "scouting boot" in booted.result["runs"][0]["recording"]["cut_short"]
