# SPDX-License-Identifier: GPL-2.0
"""The whole cycle, for real: Debian guests with GRUB (lab1) and systemd-boot (lab2).

The tests share the two guests and run in order.  Each leaves them on their usual kernel.
"""

import gzip
import os
import signal
import subprocess
import sys
import tarfile

import pytest
from tests.bisect import kernel_history
from tests.box import fleet, guest_image, guest_machine
from tests.box.guest_kernel import BOOT_STATE, PANIC, QUICK, at_once, package, succeeded

from xperf_lab import box, process, results
from xperf_lab.box import survey
from xperf_lab.errors import UnsupportedError
from xperf_lab.kernel import cache, host_arch
from xperf_lab.package.payload import unpack
from xperf_lab.vm import xperf_binary

pytestmark = [
    pytest.mark.full,
    pytest.mark.skipif(host_arch() != "x86_64", reason="the guest is bootstrapped for x86-64"),
]

# So that xperf takes lab2's counter for a real one.  Its figures serve the test, and nothing else.
DISGUISED = "qemu64,hypervisor=off"
STUDY = """
probes = ["syscall"]
samples = 256
detail = true
boots = 1
baseline = { name = "off", append = "pti=off" }
variant = [{ name = "pti", append = "pti=on" }, { name = "pti2", append = "pti=on" }]

[[workload]]
name = "option"
command = "grep -c pti=on /proc/cmdline || :"
pattern = '(\\d+)'
unit = "lines"
better = "lower"
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("guests")


@pytest.fixture(scope="module")
def packages(lab, folder):
    """One kernel in the three kinds of package, from a gzipped config.  The deb is signed."""
    return {k: package(lab, folder, k, signed=k == "deb") for k in ("deb", "rpm", "tar")}


@pytest.fixture(scope="module")
def guests(folder, packages, debian_mirror):
    image = guest_image.image(cache.root(), debian_mirror)
    with (
        guest_machine.running(image, folder, "lab1", user="lab", uefi=False) as lab1,
        guest_machine.running(image, folder, "lab2", user="root", uefi=True, cpu=DISGUISED) as lab2,
    ):
        for guest in (lab1, lab2):
            guest.wait_until("systemctl is-system-running --wait")
        yield lab1, lab2


@pytest.fixture(scope="module")
def before(guests):
    return at_once(*(lambda guest=guest: guest.output(BOOT_STATE) for guest in guests))


@pytest.fixture(scope="module")
def command(lab, folder, before):
    """Run `xperf-lab box ACTION` on some of the guests."""

    def run(action, hosts, *args):
        where = [word for host in hosts.split() for word in ("--host", host)]
        return lab("box", action, *where, "--ssh-config", "ssh_config", *args, cwd=folder)

    return run


@pytest.fixture(scope="module")
def installed(command, packages):
    at_once(
        lambda: succeeded(command("install", "lab1", "--yes", packages["deb"])),
        lambda: succeeded(command("install", "lab2", "--yes", packages["rpm"])),
    )


def on_usual_kernel(guest):
    return guest.output("uname -r").endswith("-cloud-amd64")


def test_the_three_packages_hold_one_kernel_and_only_the_deb_is_signed(packages, folder):
    with (
        unpack(packages["deb"]) as deb,
        unpack(packages["rpm"]) as rpm,
        unpack(packages["tar"]) as tar,
    ):
        assert deb.release == rpm.release == tar.release
        assert deb.release.endswith("-xperf") and deb.stamps
        assert rpm.image.read_bytes() == tar.image.read_bytes()
        assert "virtio_blk" in deb.module_names & rpm.module_names & tar.module_names
        assert (deb.signed, rpm.signed) == (True, False)
        process.output(["sbverify", "--cert", folder / "cert.pem", deb.image])
    changes = (folder / f"config-changes-{deb.release}.txt").read_text()
    assert "CONFIG_XPERF: n -> y" in changes


def test_plan_finds_the_bootloader_in_use_and_changes_nothing(command, packages, guests, before):
    words = " ".join(succeeded(command("plan", "lab1 lab2", packages["tar"])).split())
    assert "bootloader GRUB, in /boot/grub firmware not UEFI" in words
    assert "in /boot/efi firmware UEFI" in words
    assert words.count("one-shot boot will work") == 2
    assert [guest.output(BOOT_STATE) for guest in guests] == before
    config = survey.read_config(box.Shell("lab1", guests[0].ssh_config))
    assert config.strip() == guests[0].output("cat /boot/config-$(uname -r)")


def test_a_panic_falls_back_by_itself_and_the_next_variant_is_measured(
    installed, command, guests, folder
):
    awkward = 'a=$(reboot);b "c=two words"'
    variants = ("--variant", f"panics={PANIC}", "--variant", f"pti=pti=on {awkward}")
    done = command("run", "lab1 lab2", *variants, *QUICK, "-o", "cycle")
    print(done.stderr, done.stdout)
    assert done.returncode == 4
    for guest, bootloader in zip(guests, ("grub", "systemd-boot"), strict=True):
        assert "Kernel panic - not syncing" in guest.log()
        assert f"{guest.name}: did not boot: panics\n" in done.stderr
        assert on_usual_kernel(guest)
        (run,) = results.load(folder / "cycle" / guest.name)["runs"]
        unit = "emulated" if guest.name == "lab1" else "ticks"
        assert (run["variant"], run["clock"]["unit"]) == ("pti", unit)
        assert run["host"]["kernel"].endswith("-xperf") and awkward in run["host"]["cmdline"]
        assert (run["box"]["bootloader"], run["box"]["watchdog"]) == (bootloader, True)
        assert (run["checks"][0]["check"], run["checks"][0]["verdict"]) == ("order", "passed")
        # This kernel has FRED's hooks.  test_box_run.py has one that lacks them.
        assert "fred=off" not in run["host"]["cmdline"]
        for probe in ("syscall", "fault"):
            assert {"u2k", "entry", "exit", "k2u"} < set(run["probes"][probe]["spans"])
    assert done.stderr.count("fell back to") == 2


def test_a_program_and_a_filter_are_carried_to_a_box(installed, lab, guests, folder):
    release = guests[0].output("ls /lib/modules | grep xperf")
    on_box = "--host", "lab1", "--ssh-config", "ssh_config", "--release", release, "--lease", 1200
    (folder / "words").write_text("one two three\n")
    program = "--file", "words", "--", "wc", "-w", "words"
    done = lab("record", *on_box, "-o", "wc.json", *program, cwd=folder)
    assert succeeded(done) == "3 words\n" and "sys:openat" in done.stderr
    assert results.load(folder / "wc.json")["runs"][0]["probes"]["sys:write"]["calls"] == 1

    (folder / "allow.bpf").write_bytes(bytes.fromhex("060000000000ff7f"))
    filtered = "--probe", "syscall", "--samples", 256, "--with", "seccomp=allow.bpf"
    done = lab("run", *on_box, *filtered, "--json", cwd=folder)
    (run,) = results.parse(succeeded(done), "the output")["runs"]
    assert run["settings"]["with"].startswith("seccomp (1 instructions")


def test_a_box_without_network_or_with_a_dead_init_returns_by_itself(installed, command, guests):
    lab1, lab2 = guests

    def without_network():
        done = command("run", "lab1", "--append", "guest.offline", "--lease", 20, "-o", "offline")
        assert done.returncode == 4 and "fell back to" in done.stderr
        assert "the lease has run out" in lab1.log()

    def with_a_dead_init():
        shell = box.Shell("lab2", lab2.ssh_config)
        with box.drive(shell, limits=box.Limits(lease=3600)) as driver:
            # A crashed systemd freezes, and so stops feeding the watchdog.
            boot = box.Boot("systemd.watchdog_sec=60")
            outcome = driver.boot(boot, None, ["uname -r"])
            assert outcome.outputs[0].output.endswith("-xperf\n")
            with pytest.raises(UnsupportedError, match="the running kernel"):
                box.remove(shell)
            lab2.ssh("kill -SEGV 1")
            lab2.wait_until("uname -r | grep -q cloud")

    at_once(without_network, with_a_dead_init)
    assert on_usual_kernel(lab1) and on_usual_kernel(lab2)


def test_a_campaign_on_the_box_itself(installed, guests, repo, folder):
    lab1 = guests[0]
    with tarfile.open(folder / "tool.tar", "w") as archive:
        archive.add(repo / "tools/xperf_lab", "xperf_lab")
        archive.add(xperf_binary("x86_64"), "xperf")
    with (folder / "tool.tar").open("rb") as tool:
        lab1.output("tar -xf -", stdin=tool)
    run = "python3 -m xperf_lab box run --local --yes --xperf xperf --isolate 1 -o out "
    run += process.quote(QUICK)
    lab1.ssh(run)
    lab1.wait_until("uname -r | grep -q cloud && [ -s out/local.log ]")
    print(lab1.output("cat out/local.log"))
    (measured,) = results.parse(lab1.output("cat out/local/default/boot-1.json"), "lab1")["runs"]
    assert (measured["environment"]["cpu"], measured["environment"]["isolated"]) == (1, True)
    assert "u2k" in lab1.output(run)


@pytest.fixture(scope="module")
def places(installed, guests, folder):
    """The two guests as labgrid places.  After the tests nothing is held."""
    named = {guest.name: guest for guest in guests}
    services = {
        name: {"NetworkService": {"address": "127.0.0.1", "username": "root", "port": guest.port}}
        for name, guest in named.items()
    }
    with fleet.fleet(folder, services, lambda name: named[name].reset()):
        yield
        assert fleet.nothing_is_held()


def test_a_study_spreads_over_places_and_resumes_after_a_kill(places, lab, guests, folder, repo):
    (folder / "study.toml").write_text(STUDY)
    study = [
        "study",
        "study.toml",
        "--place-tags",
        "room=a",
        "--ssh-config",
        "ssh_config",
        "-o",
        "s",
    ]
    environment = os.environ | {"PYTHONPATH": str(repo / "tools")}
    command = [sys.executable, "-m", "xperf_lab", *study, "--lease", "1200"]
    with process.spawn(command, cwd=folder, env=environment, stdout=subprocess.DEVNULL) as first:
        fleet.until(lambda: len(list(folder.glob("s/*/off/boot-1.json"))) == 2, 1200)
        os.killpg(first.pid, signal.SIGKILL)
    assert fleet.client("places", "--acquired").split()[0] == "lab1"
    for guest in guests:
        guest.wait_until("true")

    done = lab(*study, cwd=folder)
    assert "== lab2 ==" in succeeded(done) and "was killed" in done.stderr
    assert "lab1: Resuming: " in done.stderr and "lab2: Resuming: " in done.stderr
    assert all(map(on_usual_kernel, guests))
    for name, isolating in (("lab1/off", 0), ("lab1/pti", 1), ("lab2/off", 0), ("lab2/pti2", 1)):
        probes, workload = results.load(folder / "s" / name)["runs"]
        assert probes["box"]["place"] == name[:4]
        assert ("entry.pagetable" in probes["probes"]["syscall"]["spans"]) == isolating
        assert workload["metrics"]["option"]["value"] == isolating


def test_a_second_user_waits_while_a_panic_is_ended_by_a_power_cycle(places, lab, guests, folder):
    words = ["run", "--place", "lab1", "--ssh-config", "ssh_config", "--no-control"]
    release = guests[0].output("ls /boot/xperf")
    hang = ["--release", release, "--append", f"{PANIC} panic=3600", "--reboot-timeout", 90]

    def second():
        fleet.until(lambda: "lab1" in fleet.client("places", "--acquired"))
        them = {"LG_USERNAME": "second", "XPERF_CACHE": str(folder / "theirs")}
        done = lab("box", "plan", *words[1:5], cwd=folder, env=them)
        return done, "Kernel panic" in guests[0].log()[before:]

    def waits():
        fleet.until(lambda: "state: waiting" in fleet.client("reservations"))

    before = len(guests[0].log())
    first, (later, after_panic), _ = at_once(lambda: lab(*words, *hang, cwd=folder), second, waits)
    assert first.returncode == 4 and "running the reset command" in first.stderr, first.stderr
    assert "fell back to" in first.stderr and on_usual_kernel(guests[0])
    assert "-cloud-amd64" in succeeded(later) and after_panic


def test_bisect_finds_a_delay_by_timing_it_on_a_box(installed, lab, guests, folder):
    ends = ["--kernel", kernel_history.history(timed=True), "--good", "good", "--bad", "main"]
    where = ["--host", "lab2", "--ssh-config", "ssh_config", "--config", "config.gz"]
    options = ["--probe", "syscall", "--span", "exit", "--boots", 3, "--lease", 1200, "--restart"]
    lines = succeeded(lab("bisect", *ends, *where, *options, cwd=folder)).splitlines()
    assert lines[0].startswith("The first bad commit is") and kernel_history.DELAY in lines[0]
    assert [line for line in lines if line.startswith("syscall/exit ") and "slower" in line]
    assert on_usual_kernel(guests[1]) and len(guests[1].output("ls /boot/efi/xperf").split()) == 1


def test_grub_reboots_if_the_image_does_not_load(installed, command, guests):
    lab1 = guests[0]
    lab1.output("cd /boot/xperf/*/ && echo junk >vmlinuz && sha256sum vmlinuz >SHA256SUMS")
    done = command("run", "lab1", "-o", "junk")
    assert done.returncode == 4 and "fell back to" in done.stderr
    assert "error: " in lab1.log().rpartition(", once'")[2]


def test_after_remove_the_boot_configuration_is_as_before(installed, command, guests, before):
    assert succeeded(command("remove", "lab1 lab2")).count("-xperf\n") == 2
    assert [guest.output(BOOT_STATE) for guest in guests] == before


def test_a_package_from_the_config_and_modules_of_the_box(lab, guests, folder):
    """Debian's own config would take too long, so the box is given the small one."""
    small = gzip.decompress((folder / "config.gz").read_bytes()).decode()
    loop = small.replace("# CONFIG_BLK_DEV_LOOP is not set", "CONFIG_BLK_DEV_LOOP=m")
    (folder / "config").write_text(loop)
    with (folder / "config").open() as config:
        guests[0].output("cat >/boot/config-$(uname -r)", stdin=config)
    options = ("--host", "lab1", "--ssh-config", "ssh_config", "--trim-modules")
    done = lab("build", *options, "--package", "tar", "--output-dir", "host", cwd=folder)
    with unpack(folder / succeeded(done).strip()) as package:
        assert "virtio_blk" in package.module_names and "loop" not in package.module_names
    changes = (folder / "host" / f"config-changes-{package.release}.txt").read_text()
    assert "CONFIG_BLK_DEV_LOOP: m -> n" in changes and "CONFIG_XPERF: n -> y" in changes
