# SPDX-License-Identifier: GPL-2.0
"""Guests and xperf-lab run, with the real kernels."""

import json
import re
import subprocess
from pathlib import Path

import pytest
from tests.results.schema import checked_runs

from xperf_lab.errors import UsageError
from xperf_lab.kernel import KernelSpec, cache, config, configure
from xperf_lab.vm import BootSpec, GuestError, run_guest, start_guest

pytestmark = pytest.mark.boot

SPANS = ("u2k", "entry", "handler", "exit", "k2u", "instrument")


@pytest.fixture(scope="module")
def tool(kernel, tmp_path_factory):
    path = tmp_path_factory.mktemp("guest") / "tool"
    source = Path(__file__).with_name("guest_tool.c")
    subprocess.run([f"{kernel.cross_compile}gcc", "-static", "-o", path, source], check=True)
    return {"/bin/tool": path}


@pytest.mark.parametrize("channel", ["virtio", "serial"])
def test_outputs_and_statuses_arrive_whole(kernel, tool, channel):
    without = " initcall_blacklist=virtio_console_init" if channel == "serial" else ""
    boot = BootSpec(accel="emulated", cpus=2, append=f"printk.devkmsg=on{without}")
    commands = [["tool", "chatter"], ["tool", "die"], ["absent"], ["tool", "cpus"]]
    with start_guest(kernel, boot, commands, tool) as guest:
        output = guest.finish()
        assert (guest._console._bulk.tell() > 12800) == (channel == "virtio")
    assert [result.status for result in output.results] == [7, 137, 127, 2]
    assert output.results[0].stdout == bytes(range(128)).decode() * 100
    assert output.results[0].stderr == "done"
    assert "Linux version" in output.console
    assert output.console.count("noise é") == 100


def test_a_hang_ends_at_the_time_limit(kernel, tool, monkeypatch):
    with start_guest(kernel, BootSpec(accel="emulated"), [["tool", "hang"]], tool) as guest:
        assert guest.wait_for("^hanging$")
        assert guest.running
        monkeypatch.setattr(guest, "_deadline", 0)
        with pytest.raises(GuestError, match=r"(?s)did not finish in 120 s.*hanging"):
            guest.finish()


@pytest.mark.parametrize(("number", "said"), [(9, "killed by signal 9"), (15, "on signal 15")])
def test_a_killed_qemu_is_told_from_a_crash(kernel, tool, number, said):
    with start_guest(kernel, BootSpec(accel="exact"), [["tool", "hang"]], tool) as guest:
        guest.wait_for("Linux version")
        guest._child.send_signal(number)
        with pytest.raises(GuestError, match=said):
            guest.finish()


@pytest.mark.parametrize("arch", ["x86_64"], indirect=True)
@pytest.mark.parametrize(
    ("way", "said"), [("t", "logged a triple fault"), ("k", "no triple fault")]
)
def test_a_silent_exit_explains_itself(kernel, tool, way, said):
    with pytest.raises(GuestError, match=said):
        run_guest(kernel, BootSpec(f"reboot={way}", accel="exact"), [["tool", "reboot"]], tool)
    assert "CPU Reset" in (cache.root() / "failed-boot.log").read_text()


def test_a_panic_gives_the_console_and_status_4(kernel, lab, tmp_path):
    saved = tmp_path / "result.json"
    saved.write_text("earlier")
    never_reboots = "rdinit=/absent panic=0" if kernel.arch == "arm64" else "rdinit=/absent"
    done = lab("run", "--arch", kernel.arch, "--append", never_reboots, "-o", saved)
    assert (done.returncode, done.stdout, saved.read_text()) == (4, "", "earlier")
    assert "the guest crashed: Kernel panic" in done.stderr
    assert "last lines" in done.stderr


def test_run_prints_the_split_and_saves_each_boot(kernel, lab, tmp_path):
    saved = tmp_path / "result.json"
    done = lab("run", "--arch", kernel.arch, "--accel", "exact", "--boots", 2, "-o", saved)
    assert done.returncode == 0, done.stderr
    assert all(word in done.stdout for word in (*SPANS, "total", "not latencies"))
    assert "\033" not in done.stdout + done.stderr

    first, second = checked_runs(saved.read_text())
    assert first["boot"] != second["boot"]
    assert first["clock"]["unit"] == "instructions"
    assert first["build"]["options"]["CONFIG_XPERF"] == "y"
    assert "CONFIG_SLUB_TINY" not in first["build"]["options"]
    assert set(first["probes"]["fault"]["spans"]) == {*SPANS, "total"}


def test_only_the_idle_boot_option_is_warned_about(kernel, lab):
    real = {"x86_64": "pti=off", "arm64": "kpti=1"}[kernel.arch]
    options = ["--accel", "exact", "--probe", "syscall", "--json"]
    done = lab("run", "--arch", kernel.arch, *options, "--append", f"{real} ptii=off")
    (warning,) = json.loads(done.stdout)["runs"][0]["warnings"]
    assert warning.startswith("ptii=off had no visible effect")
    assert warning in done.stderr


def test_xperfs_refusal_is_status_3(kernel, lab):
    done = lab("run", "--arch", kernel.arch, "--append", "xperf=off", "--split")
    assert (done.returncode, "xperf=on" in done.stderr) == (3, True)


def test_a_later_member_of_a_choice_overrides_an_earlier_one(write):
    spec = KernelSpec(fragments=(write("rt.config", "CONFIG_PREEMPT_RT=y"),))
    options = config.read(configure(spec))
    assert (options["CONFIG_PREEMPT_RT"], options["CONFIG_PREEMPT"]) == ("y", "n")


def test_entry_work_goes_without_a_choice_at_boot_unless_the_user_asks_for_it(write):
    rules_out = "CONFIG_PREEMPT_RT=y\n"
    spec = KernelSpec(fragments=(write("rt.config", rules_out),), entry_work=True)
    options = config.read(configure(spec))
    assert (options["CONFIG_FTRACE_SYSCALLS"], options.get("CONFIG_PREEMPT_DYNAMIC")) == ("y", None)

    asked = write("both.config", f"{rules_out}CONFIG_PREEMPT_DYNAMIC=y")
    with pytest.raises(UsageError, match=r"both.config:2: .* did not take effect"):
        configure(KernelSpec(fragments=(asked,), entry_work=True))


def test_the_small_kernel_gives_way_to_a_fragment_but_not_in_silence(write, capsys):
    one_cpu = KernelSpec(arch="x86_64", fragments=(write("up.config", "CONFIG_SMP=n"),))
    for _ in range(2):
        assert config.read(configure(one_cpu))["CONFIG_SMP"] == "n"
        assert "CONFIG_NO_HZ_FULL=y" in capsys.readouterr().err.partition("rule out")[2]


def test_a_result_that_cannot_be_saved_is_printed(lab):
    done = lab("run", "--accel", "exact", "--probe", "syscall", "-o", "/dev/full")
    assert (done.returncode, "No space left" in done.stderr) == (4, True)
    assert list(checked_runs(done.stdout)[0]["probes"]) == ["syscall"]


def test_run_draws_histograms(kernel, lab):
    done = lab("run", "--arch", kernel.arch, "-p", "syscall", "-n", 300, "--histogram")
    assert done.returncode == 0, done.stderr
    assert "300 samples" in done.stdout and "fault" not in done.stdout
    assert re.search(r"syscall/entry, raw, in \w+\n.*% \|#", done.stdout)


@pytest.mark.parametrize("arch", ["x86_64"], indirect=True)
def test_a_guest_with_fewer_cpus_than_were_asked_for_is_an_error(kernel, tool):
    with pytest.raises(GuestError, match="only 1 of its 20 CPUs"):
        run_guest(kernel, BootSpec(accel="emulated", cpus=20), [["tool", "cpus"]], tool)
    asked_for = BootSpec("nosmp", accel="emulated", cpus=2)
    assert run_guest(kernel, asked_for, [["tool", "cpus"]], tool).results[0].status == 1
