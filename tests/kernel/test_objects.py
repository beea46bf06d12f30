# SPDX-License-Identifier: GPL-2.0
"""Builds of just the objects that the series touches, where a whole kernel would take too long."""

import re
from pathlib import Path

import pytest
from elftools.elf.constants import SH_FLAGS
from elftools.elf.elffile import ELFFile
from tests.tiers import THOROUGH

from xperf_lab import resources
from xperf_lab.kernel import DEFAULT_LINE, KernelSpec, config, workspace
from xperf_lab.kernel.download import EXTRA_SUITES

pytestmark = pytest.mark.full

SERIES = tuple(sorted((resources.PATCHES / DEFAULT_LINE).glob("*.patch")))
FOLDERS = {"x86_64": "arch/x86/", "arm64": "arch/arm64/"}
INCLUDED = ("asm-offsets", "xperf_64", "entry-xperf", "asm/xperf_point")


def touched(arch, patches=SERIES):
    text = "".join(patch.read_text() for patch in patches)
    names = set(re.findall(r"^\+\+\+ b/(\S+)\.[cS]$", text, re.MULTILINE))
    ours = (name for name in names if name.startswith((FOLDERS[arch], "fs/", "kernel/")))
    return sorted(f"{name}.o" for name in ours if not name.endswith(INCLUDED))


def without_xperf(objects):
    return [name for name in objects if "xperf" not in name]


def needs_no_tracing(name):
    return "xperf" in name and "record" not in name


def compile_quietly(space, objects):
    log = space.make(*objects)
    assert [row for row in log.splitlines() if "warning" in row.lower()] == []
    assert all((space.objects / name).exists() for name in objects)


def fragment(folder, *rows):
    """Its own LOCALVERSION keeps these builds from dirtying the objects of a whole kernel."""
    rows += ('CONFIG_LOCALVERSION="-objects"',)
    (folder / "test.config").write_text("\n".join([*rows, ""]))
    return (folder / "test.config",)


def code(path):
    with path.open("rb") as file:
        sections = ELFFile(file).iter_sections()
        return {s.name: s.data() for s in sections if s["sh_flags"] & SH_FLAGS.SHF_EXECINSTR}


def test_without_the_option_the_code_is_that_of_an_unpatched_kernel(arch, tmp_path):
    objects, texts = without_xperf(touched(arch)), []
    for patches in ((), SERIES):
        spec = KernelSpec(arch=arch, stamps=False, patches=patches, fragments=fragment(tmp_path))
        with workspace(spec) as space:
            assert config.read(space.config).get("CONFIG_XPERF") == ("n" if patches else None)
            compile_quietly(space, objects)
            texts.append({name: code(space.objects / name) for name in objects})
    assert len(objects) >= 7 and all(any(text.values()) for text in texts[0].values())
    assert [name for name in objects if texts[0][name] != texts[1][name]] == []


def adds_code(patch):
    """Say whether a patch changes more than the user ABI, the docs and the selftests."""
    return bool(re.search(r"^\+\+\+ b/(arch|fs|kernel)/", patch.read_text(), re.MULTILINE))


@pytest.mark.parametrize("last", list(filter(adds_code, SERIES)), ids=lambda patch: patch.name[:4])
def test_each_patch_builds(last, tmp_path):
    patches = SERIES[: SERIES.index(last) + 1]
    arch = "arm64" if "arm64" in last.name else "x86_64"
    hooked = any(f"{FOLDERS[arch].split('/')[1]}-xperf-enable" in patch.name for patch in patches)
    options = all_options(arch, tmp_path, "CONFIG_XPERF=y") if hooked else fragment(tmp_path)
    objects = touched(arch, patches)
    spec = KernelSpec(arch=arch, stamps=False, patches=patches, fragments=options)
    with workspace(spec) as space:
        compile_quietly(space, objects if hooked else without_xperf(objects))


def all_options(arch, folder, *rows):
    if arch == "x86_64":
        rows += ("CONFIG_XPERF_CACHES_OFF=y",)
    return fragment(folder, *rows)


def test_caches_off_builds_on_every_line(source, tmp_path):
    """The way to set up its timer differs between them."""
    spec = KernelSpec(source, arch="x86_64", fragments=all_options("x86_64", tmp_path))
    with workspace(spec) as space:
        compile_quietly(space, ["arch/x86/kernel/xperf_caches.o"])


@pytest.mark.parametrize("line", sorted(set(EXTRA_SUITES) - set(THOROUGH)), indirect=True)
def test_a_line_that_test_series_does_not_boot_builds(line, source, arch, tmp_path):
    patches = sorted((resources.PATCHES / line).glob("*.patch"))
    spec = KernelSpec(source, arch=arch, fragments=all_options(arch, tmp_path))
    with workspace(spec) as space:
        compile_quietly(space, touched(arch, patches))


def test_it_builds_without_tracing(arch, tmp_path):
    options = fragment(tmp_path, *Path(__file__).with_name("bare.config").read_text().splitlines())
    with workspace(KernelSpec(arch=arch, fragments=options)) as space:
        compile_quietly(space, [name for name in touched(arch) if needs_no_tracing(name)])


def test_clang_builds_it(arch, tmp_path):
    spec = KernelSpec(arch=arch, cc="clang", fragments=all_options(arch, tmp_path))
    with workspace(spec) as space:
        compile_quietly(space, touched(arch))


# What the stamps must refuse or make room for.
ON_TOP_OF_DEBIAN = {
    "x86_64": [
        f"CONFIG_{name}=y" for name in ("XEN_PV", "AMD_MEM_ENCRYPT", "INTEL_TDX_GUEST", "X86_FRED")
    ],
    "arm64": [
        "CONFIG_UNMAP_KERNEL_AT_EL0=y",
        "CONFIG_QCOM_FALKOR_ERRATUM_1003=y",
    ],
}


def test_debians_config_builds_it(arch, debian_configs, tmp_path):
    # Debug information would need pahole, and changes no code.
    options = all_options(arch, tmp_path, "CONFIG_DEBUG_INFO_NONE=y", *ON_TOP_OF_DEBIAN[arch])
    spec = KernelSpec(arch=arch, config=debian_configs(arch), fragments=options)
    with workspace(spec) as space:
        compile_quietly(space, touched(arch))


def test_the_fullest_arm64_trampoline_still_fits(tmp_path):
    options = ("CONFIG_QCOM_FALKOR_ERRATUM_1003=y", "# CONFIG_RELOCATABLE is not set")
    with workspace(KernelSpec(arch="arm64", fragments=fragment(tmp_path, *options))) as space:
        compile_quietly(space, ["arch/arm64/kernel/entry.o"])
