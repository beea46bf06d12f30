# SPDX-License-Identifier: GPL-2.0
"""Campaigns and the driver, against fake boxes."""

import os

import pytest

from xperf_lab import box as lab_box
from xperf_lab import cmdline, results
from xperf_lab.errors import UnsupportedError

HOST = ("--host", "lab1")
USUAL = "6.1.0-9-amd64"


@pytest.fixture
def ready(box, package):
    lab_box.install(box.shell, package)
    return box


def variants_booted(box):
    return [cmdline.value(cmdline.split(line), "v") for line in box.boots]


def kept(tmp_path):
    files = (tmp_path / "out").rglob("boot-*.json")
    return sorted(str(path.relative_to(tmp_path / "out")) for path in files)


def test_two_boxes_interleave_variants_and_end_as_they_began(
    make_box, box_command, package, tmp_path
):
    boxes = [make_box("lab1"), make_box("lab2")]
    boxes[0].put("boot/grub/custom.cfg", "menuentry mine {}")
    boxes[1].use_systemd_boot()
    before = [box.state() for box in boxes]
    hosts = (*HOST, "--host", "lab2")
    assert box_command("install", *hosts, "--yes", package)[0] == 0

    options = [
        "--boots",
        "2",
        "--variant",
        "a=v=1",
        "--variant",
        "b=v=2",
        "--isolate",
        "2",
        "--probe",
        "syscall",
    ]
    status, out, err = box_command("run", *hosts, *options)
    assert status == 0, err
    assert "lab2: b\n" in out
    for box in boxes:
        assert variants_booted(box) == ["1", "2", "2", "1", None]
        assert box.boots[0].startswith("root=/dev/sda2 ro panic=10 ")
        assert "xperf=on fred=off isolcpus=domain,managed_irq,2 irqaffinity=0-1,3-3" in box.boots[0]
        assert box.kernel == USUAL
        assert box.read("sys/devices/system/cpu/cpufreq/policy0/scaling_governor") == "powersave"
    runs = results.load(tmp_path / "out/lab2")["runs"]
    labels = [(run["variant"], run["round"], run["baseline"]) for run in runs]
    assert labels == [("a", 1, True), ("a", 2, True), ("b", 1, False), ("b", 2, False)]
    assert len({run["host"]["boot_id"] for run in runs}) == 4
    assert runs[0]["host"]["arguments"] == "run --json --check --cpu 2 --split --probe syscall"
    assert runs[0]["host"]["governor"] == "performance"
    assert runs[0]["box"]["bootloader"] == "systemd-boot"

    assert box_command("remove", *hosts)[0] == 0
    assert [box.state() for box in boxes] == before


def test_options_arrive_as_text(ready, box_command):
    text = 'a=$(touch;made) b=`touch` "c=two words" d=${x}&|<>*#'
    assert box_command("run", *HOST, "--append", text)[0] == 0
    assert f" {text} " in ready.boots[0]


def test_a_panic_costs_only_its_variant(ready, box_command, tmp_path):
    options = ("--boots", 2, "--variant", "bad=test.panic", "--variant", "good=v=1")
    status, _, err = box_command("run", *HOST, *options)
    assert status == 4
    assert f"with test.panic, and the box fell back to {USUAL}" in err
    assert variants_booted(ready) == [None, "1", "1", None]
    assert kept(tmp_path) == ["lab1/good/boot-1.json", "lab1/good/boot-2.json"]


def test_a_box_that_does_not_return_keeps_results_and_says_how_to_recover(
    ready, box_command, tmp_path
):
    options = ("--timeout", 1, "--variant", "a=", "--variant", "b=test.hang")
    status, _, err = box_command("run", *HOST, *options)
    assert status == 4
    assert "did not return within 1 s" in err and "cycle its power" in err
    assert kept(tmp_path) == ["lab1/a/boot-1.json"]

    (ready.root / "knobs/down").unlink()
    reset = 'rm "$FAKE_BOXES/$XPERF_HOST/knobs/down"'
    status, _, err = box_command("run", *HOST, *options, "--reset-command", reset)
    assert status == 4 and f"back on {USUAL}" in err
    assert not (ready.root / "boot/grub/custom.cfg").exists()


def test_a_lost_connection_goes_home_and_the_campaign_resumes(ready, box_command, tmp_path):
    ready.put("knobs/flaky")
    options = ("--variant", "a=v=1", "--variant", "b=v=2 test.cut")
    status, _, err = box_command("run", *HOST, *options)
    assert (status, ready.kernel) == (4, USUAL)
    assert "lost the connection" in err and "the same command does the 1 boot(s) left" in err
    for _ in range(2):
        assert box_command("run", *HOST, *options)[0] == 0
    assert variants_booted(ready) == ["1", "2", None, "2", None]


def test_a_campaign_is_not_resumed_with_other_settings_or_another_kernel(
    ready, box_command, make_package
):
    assert box_command("run", *HOST)[0] == 0
    status, _, err = box_command("run", *HOST, "--append", "pti=off")
    assert status == 2 and "has now (boot.append)" in err
    lab_box.install(ready.shell, make_package(image="rebuilt"))
    status, _, err = box_command("run", *HOST, "--boots", 2)
    assert status == 2 and "has now (kernel)" in err
    assert len(ready.boots) == 2


@pytest.mark.parametrize(
    ("option", "expected", "cause"),
    [("test.dropped", 4, "Missing from that: test.dropped"), ("test.nostamps", 3, "has no stamps")],
)
def test_a_wrong_boot_gives_no_result(ready, box_command, tmp_path, option, expected, cause):
    status, _, err = box_command("run", *HOST, "--append", option)
    assert (status, ready.kernel, kept(tmp_path)) == (expected, USUAL, [])
    assert cause in err


def test_a_mistake_for_xperf_costs_no_reboot(ready, box_command):
    status, _, err = box_command("run", *HOST, "--probe", "no-such-probe")
    assert (status, ready.boots) == (2, [])
    assert "unknown probe" in err


def test_an_option_that_the_kernel_ignored_is_recorded(ready, box_command, tmp_path):
    ready.put("knobs/dmesg", '[0.1] Unknown kernel command line parameters "x ptii=on", will be\n')
    assert box_command("run", *HOST, "--append", "ptii=on pti=on")[0] == 0
    (run,) = results.load(tmp_path / "out")["runs"]
    assert run["warnings"] == ["the kernel reports the boot option ptii=on as unknown"]


def test_an_entry_that_would_become_the_default_is_withdrawn(box, box_command, package):
    box.use_systemd_boot()
    lab_box.install(box.shell, package)
    box.put("knobs/entries", "title: 6.12.1-xperf, once (default) (not reported/new)")
    status, _, err = box_command("run", *HOST)
    assert (status, box.boots) == (4, [])
    assert "would become the default" in err
    assert os.listdir(box.root / "boot/efi/loader/entries") == ["debian.conf"]


def test_somebody_elses_boot_is_left_alone(ready, box_command):
    ready.put("proc/cmdline", "ro xperf_lab.boot=theirs-1\n")
    status, _, err = box_command("run", *HOST)
    assert (status, ready.boots) == (3, [])
    assert "somebody else's" in err


def test_the_driver_runs_workloads_and_goes_home_after_an_interrupt(ready, fake_xperf):
    with pytest.raises(KeyboardInterrupt), lab_box.drive(ready.shell, program=fake_xperf) as driver:
        commands = ["printf out; printf err >&2; exit 255", 'cat "$FAKE_ROOT/run/xperf-lab.lease"']
        outcome = driver.boot(lab_box.Boot(), None, commands, timeout=1000)
        with pytest.raises(UnsupportedError, match="another xperf-lab"), lab_box.drive(ready.shell):
            pass
        with (ready.root / "boot/grub/custom.cfg").open("a") as custom:
            custom.write("added meanwhile\n")
        raise KeyboardInterrupt
    assert outcome.result is None
    # The lease covers the command: uptime, its time limit, and the usual five minutes.
    assert outcome.outputs == [
        lab_box.CommandOutput(255, "outerr"),
        lab_box.CommandOutput(0, "1350\n"),
    ]
    assert ready.kernel == USUAL
    assert ready.read("boot/grub/custom.cfg") == "added meanwhile"


def test_on_the_box_itself_each_boot_takes_one_step(make_box, box_command, package, monkeypatch):
    monkeypatch.setattr(os, "geteuid", lambda: 0)
    box = make_box("local")
    box_command("install", "--local", "--yes", package)
    command = ("run", "--local", "--yes", "--variant", "a=v=1", "--variant", "b=v=2")
    assert [box_command(*command)[0] for _ in range(3)] == [0, 0, 0]
    assert variants_booted(box) == ["1", "2", None]
    assert "systemd.wants=xperf-lab-resume.service" in box.boots[0]
    status, out, _ = box_command(*command)
    assert (status, len(box.boots)) == (0, 3)
    assert "local: b\n" in out


def test_on_the_box_itself_a_panic_ends_the_campaign(make_box, box_command, package, monkeypatch):
    monkeypatch.setattr(os, "geteuid", lambda: 0)
    box = make_box("local")
    box_command("install", "--local", "--yes", package)
    command = ("run", "--local", "--yes", "--append", "test.panic")
    assert box_command(*command)[0] == 0
    status, _, err = box_command(*command)
    assert (status, len(box.boots)) == (4, 1)
    assert "fell back" in err


def test_the_cycle_counter_is_refused_on_x86_before_any_reboot(ready, box_command):
    status, _, errors = box_command("run", *HOST, "--xperf-args=--counter cycles")
    assert (status, ready.boots, "is for arm64" in errors) == (3, [], True)


def test_the_cycle_counter_gets_the_boot_options_that_it_needs(ready, box_command):
    ready.put("knobs/machine", "aarch64")
    box_command("run", *HOST, "--xperf-args=--counter=cycles", "--append", "kpti=1")
    assert " xperf=cycles sysctl.kernel.perf_user_access=1 kpti=1 " in ready.boots[0]


@pytest.mark.parametrize("words", ["-pirq-timer", "--prob irq-timer", "--probe=fault,irq-timer"])
def test_a_probe_gets_its_boot_options_however_it_is_written(ready, box_command, words):
    assert box_command("run", *HOST, f"--xperf-args={words}")[0] == 0
    assert " highres=on " in ready.boots[0]


def test_the_driver_measures_too(ready, fake_xperf):
    with lab_box.drive(ready.shell, program=fake_xperf) as driver:
        outcome = driver.boot(lab_box.Boot("v=1"), ["-p", "fault"], ["echo after"])
    (run,) = outcome.result["runs"]
    assert run["host"]["arguments"].endswith("--probe fault") and run["box"]["host"] == "lab1"
    assert outcome.outputs == [lab_box.CommandOutput(0, "after\n")] and " v=1 " in outcome.cmdline


def test_a_box_in_fips_mode_boots_once_without_it(ready, box_command):
    ready.put("proc/cmdline", "BOOT_IMAGE=/vmlinuz root=/dev/sda2 fips=1 boot=UUID=1\n")
    assert "runs in FIPS mode" in box_command("plan", *HOST)[1]
    assert box_command("run", *HOST)[0] == 0
    assert cmdline.value(cmdline.split(ready.boots[0]), "fips") == "0"
