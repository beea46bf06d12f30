# SPDX-License-Identifier: GPL-2.0
"""Boxes that are only folders.  The product's own shell text runs against them."""

import io
import json
import os
import socket
import tarfile
from pathlib import Path

import pytest

from xperf_lab import cli
from xperf_lab.box import driver, held, place, shell

TOOLS = [
    "ssh", "id", "sudo", "uname", "df", "dmesg", "sync", "depmod", "mkinitramfs", "systemctl",
    "reboot", "busctl", "bootctl", "grub-probe", "grub-editenv", "grub-mkrelpath",
]  # fmt: skip
EFIVARS = "sys/firmware/efi/efivars"
USUAL = "6.1.0-9-amd64"
RELEASE = "6.12.1-xperf"
FILES = {
    "proc/sys/kernel/osrelease": USUAL,
    "proc/sys/kernel/random/boot_id": "first",
    "proc/cmdline": f"BOOT_IMAGE=/vmlinuz-{USUAL} root=/dev/sda2 ro",
    "proc/uptime": "50.25 90.00",
    "proc/modules": "e1000e 1 0 - Live 0x0",
    "sys/devices/system/cpu/online": "0-3",
    "sys/devices/system/cpu/isolated": "",
    "sys/devices/system/cpu/cpufreq/policy0/scaling_governor": "powersave",
    "run/systemd/system/.keep": "",
    "etc/systemd/system/.keep": "",
    "var/lib/.keep": "",
    f"lib/modules/{USUAL}/modules.dep": "",
    f"boot/vmlinuz-{USUAL}": "the usual kernel",
    f"boot/config-{USUAL}": "CONFIG_X86_64=y",
    "boot/grub/grub.cfg": "set timeout=5\n  source $prefix/custom.cfg",
    "boot/grub/grubenv": "saved_entry=0",
    "boot/efi/loader/entries/debian.conf": "title Debian",
    "knobs/boots": "",
}
RESULT = {
    "format": "xperf-result",
    "version": 1,
    "runs": [{
        "method": 1,
        "clock": {"unit": "emulated", "source": "tsc"},
        "host": {"boot_id": "%s", "cmdline": "", "arguments": "%s", "governor": "%s"},
        "probes": {"syscall": {"samples": 1, "dropped": {}, "spans": {"total": {"estimate": 1}}}},
    }],
}  # fmt: skip
XPERF = f"""#!/bin/sh
case $* in
*no-such-probe*) echo "xperf: unknown probe" >&2; exit 2 ;;
*--version) exit 0 ;;
esac
cd "$FAKE_ROOT"
! grep -q test.nostamps proc/cmdline || {{ echo "this kernel has no stamps" >&2; exit 3; }}
! grep -q test.cut proc/cmdline || ! rm knobs/flaky || touch knobs/cut
echo "a warning" >&2
printf '{json.dumps(RESULT)}' "$(cat proc/sys/kernel/random/boot_id)" "$*" \\
  "$(cat sys/devices/system/cpu/cpufreq/policy0/scaling_governor)"
"""


class FakeBox:
    def __init__(self, root):
        self.root = root
        self.shell = shell.Shell(root.name, root=str(root))
        for name, text in FILES.items():
            self.put(name, text + "\n" if text else "")

    def put(self, name, text=""):
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        (self.root / name).write_text(text)

    def read(self, name):
        return (self.root / name).read_text().strip()

    def use_systemd_boot(self):
        name = f"{EFIVARS}/LoaderInfo-4a67b082-0a4c-41cf-b6c7-440b29bb8c4f"
        self.put(name, "attr" + "\0".join("systemd-boot 252"))
        self.put("proc/mounts", f"efivarfs {self.root / EFIVARS} efivarfs rw,nosuid 0 0\n")

    @property
    def kernel(self):
        return self.read("proc/sys/kernel/osrelease")

    @property
    def boots(self):
        """The command line of each boot that stayed up."""
        return self.read("knobs/boots").splitlines()

    def state(self):
        """All that outlasts a reboot."""
        paths = (
            path
            for top in ("boot", "etc", "lib", "var", "sys/firmware")
            for path in (self.root / top).rglob("*")
        )
        return {str(path): path.is_file() and path.read_bytes() for path in paths}


@pytest.fixture
def make_box(tmp_path, monkeypatch):
    tools = tmp_path / "bin"
    tools.mkdir()
    for name in TOOLS:
        (tools / name).symlink_to(Path(__file__).with_name("fake_tools.sh"))
    assert os.access(tools / "systemctl", os.X_OK), "the real one must stay out of reach"
    monkeypatch.setenv("PATH", f"{tools}:{os.environ['PATH']}")
    monkeypatch.setenv("FAKE_BOXES", str(tmp_path / "boxes"))
    monkeypatch.setenv("FAKE_ROOT", str(tmp_path / "boxes/local"))
    monkeypatch.setattr(driver, "POLL_SECONDS", 0.05)
    return lambda name: FakeBox(tmp_path / "boxes" / name)


@pytest.fixture
def box(make_box):
    return make_box("lab1")


@pytest.fixture
def make_package(tmp_path):
    def make(release=RELEASE, config="CONFIG_X86_64=y\nCONFIG_XPERF=y\n", image="image"):
        path = tmp_path / f"linux-{release}.tar"
        members = {
            f"boot/vmlinuz-{release}": image,
            f"boot/config-{release}": config + "CONFIG_BLK_DEV_INITRD=y\n",
            f"lib/modules/{release}/kernel/e1000e.ko": "module",
        }
        with tarfile.open(path, "w") as archive:
            for name, text in members.items():
                member = tarfile.TarInfo(name)
                member.size = len(text)
                archive.addfile(member, io.BytesIO(text.encode()))
        return path

    return make


@pytest.fixture
def package(make_package):
    return make_package()


@pytest.fixture
def fake_xperf(tmp_path):
    (tmp_path / "xperf").write_text(XPERF)
    return tmp_path / "xperf"


@pytest.fixture
def on_box(make_box, fake_xperf, tmp_path, monkeypatch, capsys):
    """Run xperf-lab with the fake xperf.  Return its status, stdout and stderr.

    A place's host stands for lab1.  `shells` has each shell as the command made it.
    """

    def run(*words):
        words = list(map(str, words))
        start = 2 if words[0] == "box" else 1
        if words[start - 1] in ("run", "record", "study", "bisect") and "--xperf" not in words:
            words[start:start] = ["--xperf", str(fake_xperf)]
        return cli.main(words), *capsys.readouterr()

    def in_folder(host, ssh_config, **more):
        run.shells.append(shell.Shell(host, ssh_config, **more))
        if host == socket.getfqdn():
            return run.shells[-1]
        host = "lab1" if "://" in str(host) else host
        return shell.Shell(host, ssh_config, str(tmp_path / "boxes" / (host or "local")))

    run.shells = []
    for module in (held, place):
        monkeypatch.setattr(module, "Shell", in_folder)
    monkeypatch.setattr(cli.signal, "signal", lambda *_: None)
    return run


@pytest.fixture
def box_command(on_box, tmp_path):
    """Run `xperf-lab box`."""

    def run(action, *args):
        output = ["-o", tmp_path / "out"] if action == "run" else []
        return on_box("box", action, *output, *args)

    return run
