# SPDX-License-Identifier: GPL-2.0
"""An emulated host with KVM: Debian's stock kernel, QEMU and Python, on a CPU that can host.

The guest's root is a folder of unpacked packages, which it reads over 9p.
"""

import lzma
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from xperf_lab import process, resources, vm
from xperf_lab.kernel import ARCHES, Kernel, cache
from xperf_lab.vm import guest

SUITE = "bookworm"
# Debian's name, the CPU, more for QEMU, and the modules besides those for the root.
HOSTS = {
    "x86_64": ("amd64", "EPYC,+svm,+npt", [], ["virtio_pci", "kvm-amd"]),
    "arm64": ("arm64", "neoverse-n1", ["-machine", "virtualization=on,gic-version=3"], []),
}
ROOT_DEVICE = {"x86_64": "virtio-9p-pci", "arm64": "virtio-9p-device"}
ROOT_MODULES = ["virtio_mmio", "9pnet_virtio", "9p"]
SHARED = ("dev", "proc", "sys", "tmp", "work")


def unpack(arch, mirror):
    name = HOSTS[arch][0]
    packages = [f"linux-image-{name}", ARCHES[arch].qemu_package, "python3", "busybox-static"]
    root = cache.root() / "test-guest" / f"host-{cache.digest(SUITE, packages)}"
    if not root.exists():
        work = root.with_suffix(".unfinished")
        shutil.rmtree(work, ignore_errors=True)
        work.parent.mkdir(parents=True, exist_ok=True)
        options = ["--mode=chrootless", "--variant=extract", f"--architectures={name}"]
        process.output(
            ["mmdebstrap", *options, f"--include={','.join(packages)}", SUITE, work, *mirror]
        )
        for folder in SHARED:
            (work / folder).mkdir(exist_ok=True)
        # Under emulation, compiling the standard library would take longer than the test.
        subprocess.run([sys.executable, "-m", "compileall", "-qq", *work.glob("usr/lib/python3.*")])
        process.output([process.require("depmod"), "-b", work, release_of(work)])
        work.rename(root)
    return root


def release_of(root):
    return next(root.glob("boot/vmlinuz-*")).name.removeprefix("vmlinuz-")


def modules(root, names):
    """Each module's content, in the order in which they load."""
    command = [process.require("modprobe"), "-d", root, "-S", release_of(root), "-aD", *names]
    rows = map(str.split, process.output(command).splitlines())
    paths = dict.fromkeys(Path(row[1]) for row in rows if row[0] == "insmod")
    return [(lzma.open if p.suffix == ".xz" else open)(p, "rb").read() for p in paths]


@pytest.fixture(scope="session")
def in_host(arch, debian_mirror):
    """Run inside.py once for each list of arguments, with kernels given by name."""
    root = unpack(arch, debian_mirror)
    _, model, machine, for_kvm = HOSTS[arch]
    image, config = (root / f"boot/{kind}-{release_of(root)}" for kind in ("vmlinuz", "config"))
    host = Kernel(image, image, config, image, arch, release_of(root), stamps=False)
    drivers = {f"/{n}.ko": data for n, data in enumerate(modules(root, ROOT_MODULES + for_kvm))}
    busybox = next(path for path in root.glob("**/bin/busybox"))
    start = [
        *(["insmod", path] for path in drivers),
        ["mkdir", "-p", "/host"],
        ["mount", "-t", "9p", "-o", "trans=virtio,cache=loose,msize=512000", "root", "/host"],
        *(["mount", "--bind", f"/{folder}", f"/host/{folder}"] for folder in SHARED),
    ]
    share = ["-fsdev", f"local,id=root,path={root},security_model=none,readonly=on"]
    share += ["-device", f"{ROOT_DEVICE[arch]},fsdev=root,mount_tag=root"]
    python = ["env", "XPERF_CACHE=/tmp/cache", "/bin/busybox", "chroot", "/host", "python3"]

    def run(kernels, commands):
        files = drivers | {
            "/bin/busybox": busybox,
            "/work/inside.py": Path(__file__).with_name("inside.py"),
            "/work/xperf_lab": resources.ROOT / "tools/xperf_lab",
            "/work/init": guest.init_binary(arch),
            "/work/xperf": vm.xperf_binary(arch),
        }
        for name, kernel in kernels.items():
            files |= {f"/work/{name}/image": kernel.image, f"/work/{name}/config": kernel.config}
        steps = [*start, *([*python, "/work/inside.py", *words] for words in commands)]
        boot = vm.BootSpec(cpu_model=model, accel="emulated", timeout=3000, memory=2048)
        output = vm.run_guest(
            host, boot, [["/bin/busybox", *step] for step in steps], files, [*machine, *share]
        )
        assert [ran for ran in output.results[: len(start)] if ran.status] == []
        return output.console, output.results[len(start) :]

    return run
