# SPDX-License-Identifier: GPL-2.0
"""Reading packages."""

import gzip
import io
import struct
import tarfile

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from xperf_lab import process
from xperf_lab.errors import UsageError
from xperf_lab.package import image
from xperf_lab.package.builder import FORMATS
from xperf_lab.package.payload import unpack

RELEASE = "6.12.1-xperf"
CONFIG = b"CONFIG_ARM64=y\nCONFIG_XPERF=y\n"
DEB_LAYOUT = {f"./boot/vmlinuz-{RELEASE}": gzip.compress(b"MZ"), f"./boot/config-{RELEASE}": CONFIG}
RPM_LAYOUT = {f"lib/modules/{RELEASE}/vmlinuz": b"MZ", f"lib/modules/{RELEASE}/config": CONFIG}
MODULES = {
    f"usr/lib/modules/{RELEASE}/kernel/dm-mod.ko.xz": b"module",
    f"usr/lib/modules/{RELEASE}/modules.builtin": b"kernel/fs/ext4/ext4.ko\n",
}


def write_tar(path, members):
    with tarfile.open(path, "w:gz") as archive:
        for name, data in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
        link = tarfile.TarInfo(f"lib/modules/{RELEASE}/build")
        link.type, link.linkname = tarfile.SYMTYPE, "/somewhere"
        archive.addfile(link)
    return path


@pytest.mark.parametrize("layout", [DEB_LAYOUT, RPM_LAYOUT])
def test_each_layout_gives_the_same_kernel(tmp_path, layout):
    with unpack(write_tar(tmp_path / "kernel.tgz", layout | MODULES)) as kernel:
        assert (kernel.release, kernel.arch, kernel.stamps) == (RELEASE, "arm64", True)
        assert kernel.image.read_bytes() == b"MZ"
        assert kernel.module_names == {"dm_mod", "ext4"}
        with tarfile.open(kernel.modules) as modules:
            assert modules.getnames() == ["kernel/dm-mod.ko.xz", "modules.builtin"]


@pytest.mark.parametrize(
    ("members", "cause"),
    [
        (MODULES, "one kernel image"),
        (DEB_LAYOUT | {"boot/vmlinuz-6.1-xperf": b""}, "one kernel image"),
        ({"boot/vmlinuz-6.1.0-9": b"", "boot/config-6.1.0-9": CONFIG}, "lacks -xperf"),
        (DEB_LAYOUT | {f"lib/modules/{RELEASE}/../../x": b""}, "lies outside"),
    ],
)
def test_other_archives_are_refused(tmp_path, members, cause):
    with pytest.raises(UsageError, match=cause), unpack(write_tar(tmp_path / "k.tgz", members)):
        pass


@pytest.mark.parametrize("data", [b"", b"text", b"!<arch>\ncut", b"\xed\xab\xee\xdbcut"])
def test_other_files_are_refused(tmp_path, data):
    (tmp_path / "kernel").write_bytes(data)
    with pytest.raises(UsageError, match="not a whole"), unpack(tmp_path / "kernel"):
        pass


@settings(max_examples=40, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.data())
def test_a_truncated_package_is_refused(tmp_path, data):
    whole = write_tar(tmp_path / "kernel.tgz", DEB_LAYOUT | MODULES).read_bytes()
    (tmp_path / "cut").write_bytes(whole[: data.draw(st.integers(0, len(whole) - 1))])
    with pytest.raises(UsageError), unpack(tmp_path / "cut"):
        pass


@pytest.mark.parametrize("size", [0, 1400])
def test_a_signature_is_a_certificate_table(tmp_path, size):
    data = bytearray(b"MZ".ljust(0x200, b"\0"))
    struct.pack_into("<I4s", data, 0x3C, 0x40, b"PE")
    struct.pack_into("<II", data, 0xE8, 0x1000, size)
    (tmp_path / "image").write_bytes(data)
    assert image.is_signed(tmp_path / "image") == bool(size)


def test_rpmbuild_finds_the_objects_when_called_as_linux_6_1_does(tmp_path):
    """rpm 4.20 did not.  This takes whichever is first in PATH."""
    (tmp_path / "image").touch()
    (tmp_path / "spec").write_text(
        "%define debug_package %{nil}\n"
        "Name: kernel\nSummary: k\nVersion: 6.1\nRelease: 1\nLicense: GPL\n%description\nk\n"
        "%install\ninstall -D image %{buildroot}/boot/image\n%files\n/boot/image\n"
    )
    form = FORMATS["rpm"]
    options = form.arguments[1].format(objects=tmp_path).removeprefix("RPMOPTS=")
    process.output(["sh", "-c", f'rpmbuild {options} --define "_builddir ." -bb spec'], tmp_path)
    assert len(list(tmp_path.glob(form.product))) == 1
