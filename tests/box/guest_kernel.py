# SPDX-License-Identifier: GPL-2.0
"""The kernel that the tests put on their guests, and what they ask of it."""

import gzip
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from xperf_lab import process
from xperf_lab.kernel import KernelSpec, configure

QUICK = ("--probe", "syscall,fault", "--xperf-args=--samples 256", "--lease", "1200")
# Without its initramfs the kernel has no disk driver, and panics for want of a root.
PANIC = "initcall_blacklist=populate_rootfs"
BOOT_STATE = """
find /boot /etc/default /etc/grub.d /etc/kernel /etc/systemd -type f ! -name random-seed \\
    -exec md5sum {} + | sort
find /boot /etc /lib/modules /var/lib -maxdepth 2 | sort
ls /sys/firmware/efi/efivars 2>/dev/null | grep -E 'LoaderEntry(Default|OneShot)' || :
"""


def at_once(*jobs):
    with ThreadPoolExecutor() as pool:
        return [future.result() for future in [pool.submit(job) for job in jobs]]


def succeeded(done):
    assert done.returncode == 0, done.stderr
    print(done.stderr, done.stdout)
    return done.stdout


def package(lab, folder, kind, arch="x86_64", signed=False):
    """Build one from folder/config.gz.  A signed one leaves its key and cert.pem there."""
    fragment = Path(__file__).with_name("guest") / "kernel.config"
    own = KernelSpec(arch=arch, fragments=(fragment,), stamps=False)
    (folder / "config.gz").write_bytes(gzip.compress(configure(own).read_bytes()))
    options = ["--arch", arch, "--config", "config.gz", "--package", kind]
    if signed:
        request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=test -keyout key.pem -out cert.pem"
        process.output(["openssl", *request.split()], cwd=folder)
        options += ["--sign-key", "key.pem", "--sign-cert", "cert.pem"]
    return folder / succeeded(lab("build", *options, cwd=folder)).strip()
