# SPDX-License-Identifier: GPL-2.0
"""`xperf-lab study`, against fake boxes."""

from types import SimpleNamespace

import pytest
from tests.results.schema import undescribed_keys

from xperf_lab import box as lab_box
from xperf_lab import cmdline, results
from xperf_lab import package as packaging
from xperf_lab.kernel import config, recipe

STUDY = """\
probes = ["syscall"]
boots = 2

[baseline]
arch = "x86_64"
append = "v=1"

[[variant]]
name = "other"
append = "v=2"

[[workload]]
name = "null"
command = "echo Simple syscall: 0.25 microseconds"
"""


@pytest.fixture
def study(on_box, tmp_path):
    def run(text):
        (tmp_path / "s.toml").write_text(text)
        return on_box("study", tmp_path / "s.toml", "--host", "lab1", "-o", tmp_path / "out")

    return run


def test_the_installed_kernel_is_booted_in_turn_with_the_workloads(box, package, study, tmp_path):
    lab_box.install(box.shell, package)
    usual = box.kernel
    status, output, errors = study(STUDY)
    assert status == 0, errors
    assert "== " not in output, "the workloads ran on the same machine as the probes"
    order = [cmdline.value(cmdline.split(line), "v") for line in box.boots]
    assert order == ["1", "2", "2", "1", None] and box.kernel == usual
    runs = results.load(tmp_path / "out/other")["runs"]
    assert [run["metrics"]["Simple syscall"]["value"] for run in runs if "metrics" in run] == [
        0.25
    ] * 2
    assert study(STUDY)[0] == 0 and len(box.boots) == 5
    # The fake xperf reports through keys of its own, in "host".
    assert undescribed_keys(results.label(results.new(runs), host={})) == []


def test_an_option_that_would_strand_the_box_is_refused_before_any_reboot(box, package, study):
    lab_box.install(box.shell, package)
    status, _, errors = study(STUDY.replace("v=2", "panic=0"))
    assert (status, box.boots) == (2, [])
    assert "other: the boot option 'panic=0' could leave the box waiting" in errors


def test_kernels_are_built_from_the_boxs_config_and_removed(box, make_package, study, monkeypatch):
    built = []

    def build(spec, kind, folder, loaded):
        built.append((spec.cflags, config.read(spec.config), loaded))
        name = config.read(spec.fragments[-1])["CONFIG_LOCALVERSION"].strip('"')
        return SimpleNamespace(paths=[make_package(f"6.12.1{name}-xperf", image=spec.cflags)])

    monkeypatch.setattr(packaging, "build", build)
    monkeypatch.setattr(recipe, "prepare", lambda spec: SimpleNamespace(key=spec.cflags))
    before = box.state()
    status, output, errors = study(STUDY.replace('append = "v=2"', 'cflags = "-O1"'))
    assert status == 0, errors
    assert built == [(flags, {"CONFIG_X86_64": "y"}, ["e1000e"]) for flags in ("", "-O1")]
    assert "the kernel's code differs" in output
    assert box.state() == before


def test_a_box_without_a_kernel_says_what_to_do(box, study):
    status, _, errors = study(STUDY)
    assert status == 4 and "`xperf-lab box install` has put no kernel there" in errors
    assert box.boots == []


def test_a_host_that_ssh_would_misread_is_bad_usage(lab, tmp_path):
    done = lab("study", "mitigations", "--host=-oProxyCommand=x", "-o", tmp_path / "out")
    assert done.returncode == 2 and "is not an ssh destination" in done.stderr


def test_each_variant_has_its_own_limits(box, package, study, tmp_path):
    lab_box.install(box.shell, package)
    lease = 'echo Simple syscall: $(cat "$FAKE_ROOT/run/xperf-lab.lease") microseconds'
    text = STUDY.replace('"echo Simple syscall: 0.25 microseconds"', f"'{lease}'")
    assert study(text.replace('append = "v=2"', "lease = 3000"))[0] == 0
    # The lease covers the uptime, the workload's time limit, and the variant's own time.
    for name, seconds in (("baseline", 50 + 600 + 300), ("other", 50 + 600 + 3000)):
        workload = results.load(tmp_path / "out" / name)["runs"][1]
        assert workload["metrics"]["Simple syscall"]["value"] == seconds


def test_a_later_variant_has_its_own_reset_command(box, package, study):
    lab_box.install(box.shell, package)
    reset = f"reset_command = 'rm {box.root}/knobs/down'\nreboot_timeout = 1"
    status, _, errors = study(STUDY.replace('append = "v=2"', f'append = "test.hang"\n{reset}'))
    assert status == 4 and "no answer within 1 s; running the reset command" in errors
    assert "fell back to" in errors


def test_a_script_that_changed_on_the_box_ends_resuming(box, package, study, tmp_path):
    lab_box.install(box.shell, package)
    (script := tmp_path / "bench.sh").write_text("#!/bin/sh\necho Simple syscall: 1 microseconds\n")
    script.chmod(0o755)
    text = STUDY.replace("echo Simple syscall: 0.25 microseconds", str(script))
    assert study(text)[0] == study(text)[0] == 0
    script.write_text(script.read_text().replace("1", "3"))
    status, _, errors = study(text)
    assert status == 2 and f"(the file {script})" in errors


def test_a_workload_without_a_figure_is_timed(box, package, study, tmp_path):
    lab_box.install(box.shell, package)
    assert study(STUDY.replace("echo Simple syscall: 0.25 microseconds", "sleep 0.2"))[0] == 0
    took = results.load(tmp_path / "out/other")["runs"][1]["metrics"]["null"]
    assert took["unit"] == "s" and 0.2 <= took["value"] < 100
