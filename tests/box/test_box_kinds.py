# SPDX-License-Identifier: GPL-2.0
"""The whole round on boxes that are laid out otherwise.  All have GRUB on UEFI."""

import pytest
from tests.box import guest_image, guest_machine
from tests.box.guest_kernel import BOOT_STATE, PANIC, QUICK, package, succeeded

from xperf_lab import results
from xperf_lab.kernel import cache, host_arch

pytestmark = [
    pytest.mark.full,
    pytest.mark.skipif(host_arch() != "x86_64", reason="the guests are bootstrapped on x86-64"),
]

# What shows that a guest is of its kind, and what the plan must say of it.
KINDS = {
    guest_image.SECURE: ("grep -q '^/dev/mapper/lab-root / ' /proc/mounts", "dracut --force"),
    guest_image.BLS: ("! grep -q menuentry /boot/grub2/grub.cfg", "GRUB, in /boot/grub2"),
    guest_image.ARM64: ("uname -m | grep -q aarch64", "mkinitramfs -o"),
}


@pytest.mark.parametrize("kind", KINDS, ids=lambda kind: kind.name)
def test_the_whole_round(kind, lab, debian_mirror, tmp_path):
    def box(action, *args):
        where = "--host", kind.name, "--ssh-config", "ssh_config"
        return lab("box", action, *where, *args, cwd=tmp_path)

    secure = kind is guest_image.SECURE
    built = package(lab, tmp_path, "deb" if secure else "tar", kind.arch, signed=secure)
    image = guest_image.image(cache.root(), debian_mirror, kind)
    options = {"arch": kind.arch, "trusted": tmp_path / "cert.pem" if secure else None}
    with guest_machine.running(image, tmp_path, kind.name, "root", uefi=True, **options) as guest:
        guest.wait_until("systemctl is-system-running --wait | grep -q 'running\\|degraded'")
        proof, planned = KINDS[kind]
        before, usual = guest.output(BOOT_STATE), guest.output("uname -r")
        guest.output(proof)
        plan = " ".join(succeeded(box("plan", built)).split())
        assert planned in plan and "firmware UEFI" in plan and "one-shot boot will work" in plan

        if secure:
            boot = guest.output("cat /proc/sys/kernel/random/boot_id")
            refused = box("install", "--yes", package(lab, tmp_path, "tar"))
            assert refused.returncode == 3 and "the image is unsigned" in refused.stderr
            assert guest.output("cat /proc/sys/kernel/random/boot_id") == boot
        assert guest.output(BOOT_STATE) == before

        succeeded(box("install", "--yes", built))
        variants = [f"panics={PANIC}", "rootless=root=/dev/absent", "good=loglevel=4"]
        done = box("run", *(f"--variant={one}" for one in variants), *QUICK, "-o", "out")
        print(done.stderr, done.stdout)
        assert done.returncode == 4 and "did not boot: panics, rootless\n" in done.stderr
        assert done.stderr.count("fell back to") == 2 and guest.output("uname -r") == usual
        assert "Kernel panic - not syncing" in guest.log() and "/dev/absent" in guest.log()
        (run,) = results.load(tmp_path / "out" / kind.name)["runs"]
        assert run["host"]["kernel"].endswith("-xperf") and run["box"]["bootloader"] == "grub"
        for probe in ("syscall", "fault"):
            assert {"u2k", "entry", "exit", "k2u"} < set(run["probes"][probe]["spans"])

        succeeded(box("remove"))
        assert guest.output(BOOT_STATE) == before
