# SPDX-License-Identifier: GPL-2.0
"""Bootstrap the Debian guests that stand in for lab boxes, once, into the cache.

A disk is assembled from plain files, with no loop device and no mount.
"""

import fcntl
import hashlib
import os
import shlex
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from xperf_lab.kernel import ARCHES

SCRIPTS = Path(__file__).with_name("guest")
COMMON = "zstd systemd-sysv udev iproute2 openssh-server sudo grub2-common"


@dataclass(frozen=True)
class Kind:
    """guest/NAME.sh installs its bootloader, from the packages that are only downloaded."""

    name: str
    packages: str
    downloads: str = ""
    suite: str = "bookworm"
    arch: str = "x86_64"


DEBIAN = Kind(
    "debian",
    "initramfs-tools grub-pc-bin ucf systemd-boot-efi "
    # What xperf-lab needs for `box run --local`
    "python3 python3-rich python3-charset-normalizer",
    "grub-pc systemd-boot",
)
SECURE = Kind("secure", "dracut lvm2 grub-efi-amd64-bin grub-efi-amd64-signed shim-signed")
# The first suite whose GRUB reads such entries.  Its dracut would wait for a root for ever.
BLS = Kind("bls", "dracut grub-efi-amd64-bin passwd", suite="forky")
ARM64 = Kind("arm64", "?essential apt mawk mount initramfs-tools grub-efi-arm64-bin", arch="arm64")

# Sizes in MiB: GRUB's core image, the EFI system partition, /boot, / and room for LVM.
PARTITIONS = """label: gpt
start=1MiB, size=1MiB, type=21686148-6449-6E6F-744E-656564454649
start=2MiB, size=128MiB, type=uefi
start=130MiB, size=192MiB, type=linux
start=322MiB, size=1200MiB, type=linux
start=1522MiB, size=1210MiB, type=lvm
"""
FILESYSTEMS = """
mkdir root && tar -C root -xf root.tar
cp root/boot/vmlinuz-* vmlinuz
[ -f root/etc/ssh/ssh_host_ed25519_key ] ||
    ssh-keygen -q -t ed25519 -N '' -C guest -f root/etc/ssh/ssh_host_ed25519_key
cp root/etc/ssh/ssh_host_ed25519_key.pub host_key.pub
mv root/boot boot && mkdir -p root/boot root/mnt root/proc root/sys
# Packages that are only unpacked have made no initramfs, so the root serves as one.
cp boot/initrd.img-* initrd ||
    (cd root && find . -path ./usr/share -prune -o -print | cpio -o -H newc >../initrd)
mkfs.vfat -C esp $((128 * 1024)) && dd if=esp of=disk.raw bs=1M seek=2 conv=notrunc,sparse
mke2fs -q -t ext4 -d boot -E offset=$((130 << 20)) disk.raw 192M
mke2fs -q -t ext4 -d root -E offset=$((322 << 20)) disk.raw 1200M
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


def _bootstrap(folder, kind, mirror):
    _run(folder, "ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "lab", "-f", "key")
    shutil.copy(SCRIPTS / "first-boot.sh", folder)
    shutil.copy(SCRIPTS / f"{kind.name}.sh", folder / "install.sh")
    key = shlex.quote((folder / "key.pub").read_text().strip())
    configure = f'sh -c {shlex.quote((SCRIPTS / "configure.sh").read_text())} configure "$1"'
    hooks = [
        f'for home in root home/lab; do mkdir -p "$1/$home/.ssh"; '
        f'echo {key} >"$1/$home/.ssh/authorized_keys"; done',
        *(f"upload {name} /root/{name}" for name in ("first-boot.sh", "install.sh")),
        'chmod +x "$1/root/first-boot.sh"; echo labbox >"$1/etc/hostname"',
    ]
    debian = "arm64" if kind.arch == "arm64" else "amd64"
    if kind.arch == "x86_64":
        hooks.append('chroot "$1" useradd --create-home --password "*" lab')
        if kind.downloads:
            hooks.append(f'chroot "$1" sh -c "cd /root && apt-get download {kind.downloads}"')
        options = ["--variant=apt", f"--essential-hook={configure}"]
        options += [f"--customize-hook={hook}" for hook in hooks]
    else:
        # Without binfmt_misc this machine cannot run the packages' scripts.
        options = ["--variant=extract", *(f"--extract-hook={hook}" for hook in (configure, *hooks))]
    # A mirror that holds a snapshot needs the setting that this machine has for it.
    setting = _run(folder, "apt-config", "dump", "Acquire::Check-Valid-Until").strip()
    if setting:
        options.append(f"--aptopt={setting}")
    packages = f"linux-image-cloud-{debian} {COMMON} {kind.packages}".split()
    _run(
        folder, "mmdebstrap", "--mode=unshare", f"--architectures={debian}",
        *(f"--include={name}" for name in packages), *options, kind.suite, "root.tar", *mirror,
    )  # fmt: skip


def _assemble(folder):
    _run(folder, "truncate", "--size=2734M", "disk.raw")
    _run(folder, "sfdisk", "--quiet", "disk.raw", input=PARTITIONS)
    _run(folder, "fakeroot", "sh", "-ec", FILESYSTEMS)


def _install_bootloader(folder, arch):
    init = f"{'init' if arch.name == 'x86_64' else 'rdinit'}=/root/first-boot.sh"
    console = _run(
        folder, arch.qemu, "-accel", "tcg", "-machine", arch.qemu_machine, "-m", "1536",
        "-cpu", "cortex-a53" if arch.name == "arm64" else "qemu64", "-nodefaults", "-no-reboot",
        "-display", "none", "-serial", "stdio", "-drive", "file=disk.raw,format=raw,if=virtio",
        "-kernel", "vmlinuz", "-initrd", "initrd",
        "-append", f"root=/dev/vda4 ro console={arch.console} quiet panic=-1 {init}",
        stdin=subprocess.DEVNULL, timeout=1800,
    )  # fmt: skip
    assert "first boot: finished" in console, console[-4000:]
    (folder / "initrd").unlink()


def image(cache, mirror, kind=DEBIAN):
    """Return the folder that holds disk.raw, the ssh key and the guest's host key."""
    scripts = ("configure", "first-boot", kind.name)
    recipe = b"".join((SCRIPTS / f"{name}.sh").read_bytes() for name in scripts)
    recipe += repr((kind, COMMON, PARTITIONS, FILESYSTEMS)).encode()
    folder = cache / "test-guest" / hashlib.sha256(recipe).hexdigest()[:16]
    folder.parent.mkdir(parents=True, exist_ok=True)
    with open(folder.with_name(f"{kind.name}.lock"), "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            unfinished = folder.with_name(f"{kind.name}.unfinished")
            shutil.rmtree(unfinished, ignore_errors=True)
            unfinished.mkdir()
            _bootstrap(unfinished, kind, mirror)
            _assemble(unfinished)
            _install_bootloader(unfinished, ARCHES[kind.arch])
            unfinished.rename(folder)
    return folder
