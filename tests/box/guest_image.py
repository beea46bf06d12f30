# SPDX-License-Identifier: GPL-2.0
"""Bootstrap the Debian guest that stands in for a lab box, once, into the cache.

The disk is assembled from plain files, with no loop device and no mount.  It
boots through GRUB under a BIOS and through systemd-boot under UEFI.
"""

import fcntl
import hashlib
import os
import shlex
import shutil
import subprocess
from pathlib import Path

SCRIPTS = Path(__file__).with_name("guest")
SUITE = "bookworm"
PACKAGES = [
    "linux-image-cloud-amd64", "initramfs-tools", "zstd", "systemd-sysv", "udev", "iproute2",
    "openssh-server", "sudo", "grub2-common", "grub-pc-bin", "ucf", "systemd-boot-efi",
    "python3", "python3-rich",
]  # fmt: skip
# Sizes in MiB: GRUB's core image, the EFI system partition, /boot and /.
PARTITIONS = """label: gpt
start=1MiB, size=1MiB, type=21686148-6449-6E6F-744E-656564454649
start=2MiB, size=128MiB, type=uefi
start=130MiB, size=128MiB, type=linux
start=258MiB, size=1200MiB, type=linux
"""
FILESYSTEMS = """
mkdir root && tar -C root -xf root.tar
cp root/boot/vmlinuz-* vmlinuz && cp root/boot/initrd.img-* initrd
cp root/etc/ssh/ssh_host_ed25519_key.pub host_key.pub
mv root/boot boot && mkdir root/boot
mkfs.vfat -C esp $((128 * 1024)) && dd if=esp of=disk.raw bs=1M seek=2 conv=notrunc,sparse
mke2fs -q -t ext4 -d boot -E offset=$((130 << 20)) disk.raw 128M
mke2fs -q -t ext4 -d root -E offset=$((258 << 20)) disk.raw 1200M
rm -rf root boot esp root.tar
"""


def _run(folder, *argv, **options):
    environment = {**os.environ, "PATH": os.environ["PATH"] + ":/usr/sbin:/sbin"}
    done = subprocess.run(
        argv, cwd=folder, env=environment, text=True, errors="replace",
        stdout=subprocess.PIPE, stderr=subprocess.STDOUT, **options,
    )  # fmt: skip
    assert done.returncode == 0, f"{argv[0]} failed:\n{done.stdout[-4000:]}"
    return done.stdout


def _bootstrap(folder, mirror):
    _run(folder, "ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "lab", "-f", "key")
    key = shlex.quote((folder / "key.pub").read_text().strip())
    hooks = [
        'chroot "$1" useradd --create-home --password "*" lab',
        f'for home in root home/lab; do mkdir -p "$1/$home/.ssh"; '
        f'echo {key} >"$1/$home/.ssh/authorized_keys"; done',
        'chroot "$1" sh -c "cd /root && apt-get download grub-pc systemd-boot"',
        "upload first-boot.sh /root/first-boot.sh",
        'chmod +x "$1/root/first-boot.sh"; echo labbox >"$1/etc/hostname"',
    ]
    shutil.copy(SCRIPTS / "first-boot.sh", folder)
    configure = shlex.quote((SCRIPTS / "configure.sh").read_text())
    _run(
        folder, "mmdebstrap", "--mode=unshare", "--variant=apt", "--architectures=amd64",
        "--include=" + ",".join(PACKAGES), f'--essential-hook=sh -c {configure} configure "$1"',
        *(f"--customize-hook={hook}" for hook in hooks), SUITE, "root.tar", *mirror,
    )  # fmt: skip


def _assemble(folder):
    _run(folder, "truncate", "--size=1460M", "disk.raw")
    _run(folder, "sfdisk", "--quiet", "disk.raw", input=PARTITIONS)
    _run(folder, "fakeroot", "sh", "-ec", FILESYSTEMS)


def _install_bootloaders(folder):
    console = _run(
        folder, "qemu-system-x86_64", "-accel", "tcg", "-m", "512", "-nodefaults", "-no-reboot",
        "-display", "none", "-serial", "stdio", "-drive", "file=disk.raw,format=raw,if=virtio",
        "-kernel", "vmlinuz", "-initrd", "initrd",
        "-append", "root=/dev/vda4 console=ttyS0 quiet panic=-1 init=/root/first-boot.sh",
        stdin=subprocess.DEVNULL, timeout=1800,
    )  # fmt: skip
    assert "first boot: finished" in console, console[-4000:]


def image(cache, mirror):
    """Return the folder that holds disk.raw, the ssh key and the guest's host key."""
    recipe = b"".join(path.read_bytes() for path in sorted(SCRIPTS.glob("*.sh")))
    recipe += repr((SUITE, PACKAGES, PARTITIONS, FILESYSTEMS)).encode()
    folder = cache / "test-guest" / hashlib.sha256(recipe).hexdigest()[:16]
    folder.parent.mkdir(parents=True, exist_ok=True)
    with open(folder.parent / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            unfinished = folder.with_name("unfinished")
            shutil.rmtree(unfinished, ignore_errors=True)
            unfinished.mkdir()
            _bootstrap(unfinished, mirror)
            _assemble(unfinished)
            _install_bootloaders(unfinished)
            unfinished.rename(folder)
    return folder
