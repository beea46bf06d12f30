# SPDX-License-Identifier: GPL-2.0
"""An unarmed thread's registers survive whatever armed threads do beside it."""

import json
import socket
import tempfile
import time
from pathlib import Path

import pytest

from xperf_lab import vm
from xperf_lab.kernel import KernelSpec, build

BROKEN_EXIT = Path(__file__).parent / "patches/broken-exit-x86_64.patch"
NMI_PERIOD = 0.002


def stress(kernel, boot, files, crossings, under=()):
    """Run the stress program, on x86 under NMIs.  Return its counts and the guest's output."""
    commands = [[*under, "/bin/stress", str(crossings)]]
    with tempfile.TemporaryDirectory() as folder, socket.socket(socket.AF_UNIX) as monitor:
        qemu_args = ["-monitor", f"unix:{folder}/monitor,server=on,wait=off"]
        with vm.start_guest(kernel, boot, commands, files, qemu_args) as guest:
            if kernel.arch == "x86_64":
                guest.wait_for("as init process")
                monitor.connect(f"{folder}/monitor")
                inject_nmis(guest, monitor)
            output = guest.finish()
    return json.loads(output.results[0].stdout.splitlines()[0]), output


def inject_nmis(guest, monitor):
    try:
        while guest.running:
            monitor.sendall(b"nmi\n")
            time.sleep(NMI_PERIOD)
            monitor.recv(1 << 16)
    except ConnectionError:
        pass  # the guest has finished


def check_bystander(kernel, route, crossings, boot_on, programs, check_output):
    boot = boot_on(route, accel="emulated", cpus=2)
    seen, output = stress(kernel, boot, programs("stress"), crossings)
    print(seen)
    assert (seen["corrupted"], seen["wrong"]) == (0, 0)
    check_output(output)
    assert seen["crossings"] >= crossings and seen["samples"] > 0.9 * crossings
    assert min(seen[key] for key in ("flagged", "signals", "hotplugs", "rounds")) > 0
    assert seen["interrupts"] >= 10
    assert seen["nmis"] > 100 or kernel.arch != "x86_64"


def test_a_bystander_is_untouched(stamped, boot_on, programs, check_output):
    check_bystander(stamped, "plain", 50_000, boot_on, programs, check_output)
    check_bystander(stamped, "switch", 50_000, boot_on, programs, check_output)


@pytest.mark.full
@pytest.mark.parametrize("route", ["plain", "switch"])
def test_a_recorded_bystander_is_untouched(stamped, route, boot_on, programs, check_output):
    boot, under = boot_on(route, accel="emulated", cpus=2), [vm.XPERF, "record", "--json", "--"]
    seen, output = stress(stamped, boot, programs("stress"), 100_000, under)
    (run,) = json.loads(output.results[0].stdout.split("\n", 1)[1])["runs"]
    print(seen, run["recording"])
    check_output(output)
    assert {seen[key] for key in ("corrupted", "wrong", "samples", "flagged")} == {0}
    assert min(seen[key] for key in ("signals", "hotplugs", "rounds")) > 0
    assert seen["nmis"] > 100 or stamped.arch != "x86_64"
    assert run["probes"]["sys:getppid"]["calls"] + run["recording"]["lost"] > 90_000


@pytest.mark.full
def test_a_bystander_is_untouched_by_a_million_crossings(kernel, boot_on, programs, check_output):
    check_bystander(kernel, "switch", 1_000_000, boot_on, programs, check_output)


@pytest.mark.full
@pytest.mark.parametrize("arch", ["x86_64"], indirect=True)
def test_the_bystander_catches_a_broken_exit_path(arch, boot_on, programs):
    broken = build(KernelSpec(arch=arch, patches=(BROKEN_EXIT,)))
    boot = boot_on("switch", accel="emulated", cpus=2)
    seen, output = stress(broken, boot, programs("stress"), 100_000)
    assert seen["corrupted"] == 1  # RAX
    assert output.results[0].status == 1
