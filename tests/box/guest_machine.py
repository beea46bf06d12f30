# SPDX-License-Identifier: GPL-2.0
"""Run the test guest under QEMU.  Its only network is an ssh port on 127.0.0.1."""

import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from xperf_lab import process
from xperf_lab.kernel import ARCHES

CPU = {"x86_64": "qemu64", "arm64": "cortex-a53"}
FIRMWARE = {"x86_64": "/usr/share/OVMF/OVMF_{}_4M{}.fd", "arm64": "/usr/share/AAVMF/AAVMF_{}{}.fd"}
OWNER = "00000000-0000-0000-0000-000000000001"
PATIENCE = 1200


@dataclass(frozen=True)
class Guest:
    name: str
    ssh_config: Path
    console: Path
    qemu: subprocess.Popen
    port: int

    def ssh(self, script, stdin=None):
        """Run script as root by plain ssh, apart from the code under test."""
        return subprocess.run(
            ["ssh", "-F", self.ssh_config, f"root@{self.name}", script],
            stdin=stdin or subprocess.DEVNULL, capture_output=True, text=True, timeout=PATIENCE,
        )  # fmt: skip

    def output(self, script, stdin=None):
        done = self.ssh(script, stdin)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout.strip()

    def wait_until(self, script):
        deadline = time.monotonic() + PATIENCE
        while self.ssh(script).returncode != 0:
            assert self.qemu.poll() is None, "QEMU has ended"
            assert time.monotonic() < deadline, self.log()[-3000:]
            time.sleep(3)

    def reset(self):
        """As the power switch would."""
        with socket.socket(socket.AF_UNIX) as monitor:
            monitor.connect(str(self.console.with_suffix(".monitor")))
            monitor.sendall(b"system_reset\n")
            while monitor.recv(4096):
                pass

    def log(self):
        return self.console.read_text(errors="replace")


def _free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def _firmware(arch, variables, trusted):
    """The certificate becomes a machine owner's key, as mokutil would make it."""
    keys = ".ms" if trusted else ""
    code, blank = (FIRMWARE[arch].format(part, keys) for part in ("CODE", "VARS"))
    shutil.copy(blank, variables)
    secure = []
    if trusted:
        editor = Path(sys.executable).with_name("virt-fw-vars")
        process.output([editor, "--inplace", variables, "--add-mok", OWNER, trusted])
        secure = ["-global", "driver=cfi.pflash01,property=secure,value=on"]
    return [
        *secure,
        *("-drive", f"if=pflash,format=raw,readonly=on,file={code}"),
        *("-drive", f"if=pflash,format=raw,file={variables}"),
    ]


@contextmanager
def running(image, folder, name, user, uefi, cpu=None, arch="x86_64", trusted=None):
    """Start a guest on a copy of image, and add it to folder's ssh config.

    Given a certificate to trust, it has Secure Boot on.
    """
    port = _free_port()
    (folder / "known_hosts").write_text(f"guest {(image / 'host_key.pub').read_text()}")
    with (folder / "ssh_config").open("a") as config:
        config.write(
            f"Host {name}\n HostName 127.0.0.1\n Port {port}\n User {user}\n"
            f"Host {name} 127.0.0.1\n HostKeyAlias guest\n"
            f' IdentityFile "{image / "key"}"\n IdentitiesOnly yes\n IdentityAgent none\n'
            f' UserKnownHostsFile "{folder / "known_hosts"}"\n GlobalKnownHostsFile /dev/null\n'
            " StrictHostKeyChecking yes\n BatchMode yes\n ConnectTimeout 30\n"
            " ServerAliveInterval 30\n KexAlgorithms curve25519-sha256\n"
        )
    disk = f"{name}.qcow2"
    process.output(
        ["qemu-img", "create", "-fqcow2", "-Fraw", "-b", image / "disk.raw", disk], folder
    )
    command = [
        # After a reset, QEMU 7.2 takes minutes to load a kernel over code that it has
        # translated.  So every reboot ends it, and it is started again.
        "sh", "-c", 'while "$@" -no-reboot; do :; done', "sh",
        ARCHES[arch].qemu, "-accel", "tcg,thread=single", "-m", "768",
        "-machine", "q35,smm=on" if trusted else ARCHES[arch].qemu_machine,
        "-cpu", cpu or CPU[arch], "-smp", "1" if uefi else "2", "-nodefaults", "-display", "none",
        "-chardev", f"file,id=console,path={name}.console,append=on", "-serial", "chardev:console",
        "-device", "i6300esb", "-monitor", f"unix:{name}.monitor,server=on,wait=off",
        "-drive", f"file={disk},if=virtio,cache=unsafe",
        "-netdev", f"user,id=net,restrict=on,ipv6=off,hostfwd=tcp:127.0.0.1:{port}-:22",
        "-device", "virtio-net-pci,netdev=net,romfile=",
    ]  # fmt: skip
    if uefi:
        command += _firmware(arch, folder / f"{name}.vars", trusted)
    with process.spawn(command, cwd=folder) as qemu:
        yield Guest(name, folder / "ssh_config", folder / f"{name}.console", qemu, port)
