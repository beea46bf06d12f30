# SPDX-License-Identifier: GPL-2.0
"""What --image makes of each kind of file, without a boot."""

import gzip
import hashlib
import sys
from pathlib import Path

import pytest
from tests.images import made_up
from tests.images.made_up import RELEASE, TEXT

from xperf_lab import cli
from xperf_lab.commands import options
from xperf_lab.errors import UnsupportedError, UsageError
from xperf_lab.kernel import build, identity, image_spec, is_image, pristine_source
from xperf_lab.kernel.images import compression, reader, store
from xperf_lab.study import reader as study_reader
from xperf_lab.target import Job
from xperf_lab.target.variant import with_kernels_for
from xperf_lab.trace.elf import Image

IMAGE = made_up.arm64_image()
CONFIG = made_up.config().encode()


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("XPERF_CACHE", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)


def saved(data, name="vmlinuz"):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(data)
    return Path(name)


def load(path):
    return build(image_spec(path))


def variant(*words):
    return options.variant(cli.make_parser().parse_args(["run", *map(str, words)]))


def assert_is_the_kernel(path, arch, image):
    assert is_image(path)
    kernel = load(path)
    assert (kernel.arch, kernel.release, kernel.stamps) == (arch, RELEASE, False)
    assert kernel.image.read_bytes() == image
    facts = kernel.describe()
    assert facts["compiler"] == f"{made_up.GCC}; GNU ld (GNU Binutils) 2.44"
    assert facts["image_sha256"] == hashlib.sha256(image).hexdigest()
    found, symbols = Image(kernel.vmlinux), made_up.symbols_of(arch)
    assert {(name, address) for address, _, name in symbols} <= found.addresses.items()
    assert found.find(symbols[1].address + 15) == (symbols[1].address, 16, "__arm64_sys_read")
    assert found.code(symbols[-1].address, 13) == b"Linux version"
    return kernel


@pytest.mark.parametrize("method", made_up.COMPRESSORS)
def test_each_compression_of_each_wrapper(method):
    packed, bzimage = made_up.compressed(IMAGE, method), made_up.bzimage(method)
    assert_is_the_kernel(saved(bzimage), "x86_64", bzimage)
    assert_is_the_kernel(saved(packed), "arm64", IMAGE)
    assert_is_the_kernel(saved(made_up.zboot(IMAGE, method)), "arm64", IMAGE)
    assert compression.unpack(packed + len(IMAGE).to_bytes(4, "little")) == IMAGE


def test_wrappers_within_wrappers():
    assert_is_the_kernel(saved(made_up.unified(made_up.zboot(IMAGE, "zstd"))), "arm64", IMAGE)
    assert_is_the_kernel(saved(made_up.uimage(gzip.compress(IMAGE))), "arm64", IMAGE)
    assert_is_the_kernel(saved(gzip.compress(made_up.vmlinux("arm64"))), "arm64", IMAGE)


@pytest.mark.parametrize("layout", made_up.LAYOUTS)
def test_an_image_that_relocates_itself_gets_its_linked_addresses(layout):
    image = made_up.arm64_image(layout=layout, relocated=False)
    addresses = Image(assert_is_the_kernel(saved(image), "arm64", image).vmlinux).addresses
    assert (addresses["_text"], addresses["_end"]) == (TEXT["arm64"], TEXT["arm64"] + (1 << 20))


@pytest.mark.parametrize(
    ("pack", "kernel", "config"),
    [
        (made_up.deb, f"boot/vmlinuz-{RELEASE}", f"boot/config-{RELEASE}"),
        (made_up.rpm, f"lib/modules/{RELEASE}/vmlinuz", f"lib/modules/{RELEASE}/config"),
        (made_up.rpm, f"usr/lib/modules/{RELEASE}/Image", f"usr/lib/modules/{RELEASE}/config"),
    ],
)
def test_a_package_gives_its_kernel_and_config(tmp_path, pack, kernel, config):
    others = {f"boot/vmlinux-{RELEASE}.xz": b"other", f"boot/vmlinuz-{RELEASE}.hmac": b"other"}
    package = pack(tmp_path / "download", {kernel: IMAGE, config: CONFIG} | others)
    assert "CONFIG_ARM64" in assert_is_the_kernel(package, "arm64", IMAGE).describe()["options"]
    assert identity(image_spec(package)) == identity(image_spec(saved(IMAGE)))
    with pytest.raises(UsageError, match=r"is not a whole \.deb or \.rpm"):
        load(saved(package.read_bytes()[:-200]))


def test_debian_has_the_config_in_a_package_of_its_own(tmp_path):
    folder = f"usr/lib/modules/{RELEASE}"
    base = made_up.deb(tmp_path / "linux-base-6_1_arm64.deb", {f"{folder}/config": CONFIG})
    binary = made_up.deb(tmp_path / "linux-binary-6_1_arm64.deb", {f"{folder}/vmlinuz": IMAGE})
    assert load(binary).config.read_bytes() == CONFIG
    with pytest.raises(UsageError, match=r"holds no kernel.*linux-binary-"):
        load(base)


def test_a_package_of_two_kernels_names_them(tmp_path):
    members = {"boot/vmlinuz-1": IMAGE, "boot/vmlinuz-2": made_up.bzimage()}
    with pytest.raises(UsageError, match=r"several kernels.*boot/vmlinuz-1, boot/vmlinuz-2"):
        load(made_up.deb(tmp_path / "two.deb", members))


@pytest.mark.parametrize(
    ("kernel", "config"),
    [
        (f"boot/vmlinuz-{RELEASE}", f"boot/config-{RELEASE}"),
        (f"boot/Image-{RELEASE}.gz", f"boot/config-{RELEASE}"),
        ("modules/vmlinuz", "modules/config"),
        ("linux/arch/arm64/boot/Image", "linux/.config"),
    ],
)
def test_the_config_is_found_beside_it_also_later(kernel, config):
    Path("link").symlink_to(saved(IMAGE, kernel))
    assert "options" not in load(Path("link")).describe()
    saved(CONFIG.replace(b"\n", b"\r\n"), config)
    assert load(Path("link")).config.read_bytes() == CONFIG


@pytest.mark.parametrize(
    "text",
    [
        made_up.config(version="6.12.30"),
        made_up.config(compiler="clang version 19"),
        made_up.config("x86_64"),
        "Host lab1\n",
    ],
)
def test_another_kernels_config_is_left_out(text, capsys):
    saved(text.encode(), "config")
    assert "options" not in load(saved(IMAGE)).describe()
    assert "Leaving out" in capsys.readouterr().err


def test_the_kernels_own_config_comes_first():
    saved(CONFIG, "config")
    kernel = load(saved(made_up.arm64_image(built_in="CONFIG_IKCONFIG=y\n")))
    assert kernel.describe()["options"] == {"CONFIG_IKCONFIG": "y"}


def test_a_file_is_read_once_and_again_if_it_or_the_cache_changes(monkeypatch):
    reads, read = [], reader.read
    monkeypatch.setattr(reader, "read", lambda *args: reads.append(args) or read(*args))
    first = load(saved(IMAGE))
    assert load(saved(IMAGE, "copy")) == first and len(reads) == 1
    first.vmlinux.write_bytes(b"")
    assert_is_the_kernel(Path("copy"), "arm64", IMAGE)
    assert load(saved(made_up.bzimage(), "copy")).arch == "x86_64"


def test_an_x86_vmlinux_boots_through_the_bzimage_with_its_code():
    vmlinux = saved(made_up.vmlinux("x86_64"), "vmlinux")
    saved(made_up.bzimage(layout="7.3"), "bzImage")
    with pytest.raises(UnsupportedError, match=r"cannot boot here.*CONFIG_PVH"):
        load(vmlinux)
    bzimage = saved(made_up.bzimage(), "arch/x86/boot/bzImage").read_bytes()
    kernel = assert_is_the_kernel(vmlinux, "x86_64", bzimage)
    assert kernel.vmlinux.read_bytes() == vmlinux.read_bytes()


@pytest.mark.parametrize(
    ("make", "error", "cause"),
    [
        (lambda: b"", UsageError, "is no compiled kernel"),
        (lambda: CONFIG, UsageError, "is no compiled kernel"),
        (lambda: gzip.compress(b"070701" + bytes(5000)), UsageError, "is no compiled kernel"),
        (lambda: made_up.unified(b""), UsageError, "is no compiled kernel"),
        (lambda: Path(sys.executable).read_bytes(), UsageError, "is no kernel, but a program"),
        (lambda: made_up.bzimage()[:2000], UsageError, "is cut short"),
        (lambda: made_up.zboot(IMAGE, "xz")[:2000], UsageError, "is cut short"),
        (lambda: gzip.compress(IMAGE)[:-100], UsageError, "damaged or cut short"),
        (lambda: made_up.compressed(IMAGE, "zstd")[:-100], UsageError, "damaged or cut short"),
        (lambda: IMAGE[:5000], UsageError, "cut short"),
        (lambda: made_up.vmlinux("arm64")[:-100], UsageError, "cut short"),
        (lambda: made_up.bzimage(layout=None), UnsupportedError, "CONFIG_KALLSYMS"),
        (lambda: made_up.arm64_image(layout=None), UnsupportedError, "CONFIG_KALLSYMS"),
        (lambda: made_up.arm64_image(flags=3), UnsupportedError, "big-endian"),
        (lambda: bytes(0x38) + b"RSC\x05", UnsupportedError, "a kernel for RISC-V"),
    ],
)
def test_a_refusal_names_the_file_and_the_cause(make, error, cause):
    with pytest.raises(error, match=f"^vmlinuz .*{cause}"):
        load(saved(make()))
    assert list(Path("cache/kernels").iterdir()) == []


def test_what_is_no_file_or_too_large_is_refused(monkeypatch):
    for name, cause in ((".", "is a directory"), ("none", "no file"), ("/dev/zero", "no regular")):
        assert not is_image(Path(name))
        with pytest.raises(UsageError, match=cause):
            load(Path(name))
    for module in (store, compression):
        monkeypatch.setattr(module, "SIZE_LIMIT", len(IMAGE) - 1)
    for data in (IMAGE, gzip.compress(IMAGE)):
        with pytest.raises(UsageError, match="than the limit"):
            load(saved(data))


def test_a_source_and_an_image_are_told_apart():
    assert not is_image(saved(made_up.compressed(b"linux-6.12/".ljust(10240, b"\0"), "xz")))
    with pytest.raises(UsageError, match="with --image"):
        pristine_source(str(saved(IMAGE)))


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("--kernel 6.12", "--kernel is for one to build"),
        ("--patch my.patch", "--patch is for one to build"),
        ("--slim", "--slim is for one to build"),
        ("--cflags=-O1", "--cflags is for one to build"),
        ("--arch x86_64", "is a kernel for arm64, but --arch is x86_64"),
        ("--host lab1", "not on a box"),
    ],
)
def test_options_that_cannot_apply_are_refused(words, cause):
    with pytest.raises(UsageError, match=cause):
        variant("--image", saved(IMAGE), *words.split())


def test_an_image_counts_unless_asked_not_to_and_so_do_its_peers():
    image = variant("--image", saved(IMAGE), "--arch", "aarch64", "--no-stamps")
    assert (image.kernel, image.boot.accel) == (image_spec(Path("vmlinuz")), "exact")
    assert image.job(Job()).probes == ("fault", "syscall", "syscall-null")
    assert image.job(Job(probes=("trap",))).probes == ("trap",)
    with pytest.raises(UsageError, match="need stamps"):
        image.job(Job(detail=True))
    assert variant("--image", "vmlinuz", "--accel", "kvm").boot.accel == "kvm"
    both = with_kernels_for(Job(), [variant("--arch", "arm64"), image])
    assert [one.boot.accel for one in both] == ["exact", "exact"]


def test_a_study_takes_its_architecture_from_images_beside_it():
    image = saved(IMAGE, "study/vmlinuz").resolve()
    text = """
        [baseline]
        image = "vmlinuz"
        [[variant]]
        name = "kpti"
        append = "kpti=1"
        [[variant]]
        name = "built"
        kernel = "6.1"
    """
    kernels = [v.kernel for v in study_reader.read(saved(text.encode(), "study/s"), {}).variants]
    assert [(one.arch, one.image and one.image.resolve()) for one in kernels] == [
        ("arm64", image),
        ("arm64", image),
        ("arm64", None),
    ]


@pytest.mark.boot
def test_a_kernel_that_cannot_boot_here_says_why(lab):
    saved(CONFIG, "config")
    done = lab("run", "--image", saved(IMAGE))
    assert done.returncode == 3
    assert "cannot boot here" in done.stderr and "CONFIG_BLK_DEV_INITRD=y" in done.stderr
