# SPDX-License-Identifier: GPL-2.0
"""The image of a kernel that was built here, against what its build knows."""

import pytest
from tests.kernel.hookless import hookless_spec
from tests.results.schema import checked_runs

from xperf_lab.kernel import DEFAULT_LINE, KernelSpec, build, image_spec
from xperf_lab.trace.elf import Image

pytestmark = pytest.mark.boot

# These are labels within a function, which kallsyms cannot tell from functions.
INNER_LABELS = {"secondary_startup_64_no_verify", "common_startup_64", "sysret32_from_system_call"}
KPTI = {"x86_64": "pti=on", "arm64": "kpti=1"}


def test_kallsyms_names_the_code_as_the_linker_does(kernel):
    found = build(image_spec(kernel.image))
    linked, decoded = Image(kernel.vmlinux), Image(found.vmlinux)
    text = range(linked.addresses["_stext"], linked.addresses["_etext"])
    places = [address for address in linked.addresses.values() if address in text]
    named = {(linked.find(address).name, decoded.find(address).name) for address in places}
    assert len(named) > 10_000
    assert {ours for theirs, ours in named if ours != theirs} <= INNER_LABELS
    # A vmlinux may lack the padding before _etext.
    code = linked.code(text.start, len(text))
    assert len(text) - len(code) < 1 << 21 and decoded.code(text.start, len(code)) == code
    names = ["_text", "_end"]
    if kernel.arch == "arm64":
        names += ["__entry_tramp_text_start", "tramp_exit", "__entry_tramp_text_end"]
    assert [decoded.addresses[name] for name in names] == [linked.addresses[name] for name in names]
    for key in ("compiler", "options", "config_sha256"):
        assert found.describe()[key] == kernel.describe()[key]
    assert (found.arch, found.release) == (kernel.arch, kernel.release)


def test_a_vmlinux_gives_the_image_that_kbuild_made_of_it(kernel):
    assert build(image_spec(kernel.vmlinux)).image.read_bytes() == kernel.image.read_bytes()


@pytest.fixture(params=["hookless", pytest.param("unpatched", marks=pytest.mark.tier("configs"))])
def stock(request, arch, tmp_path):
    if request.param == "hookless":
        return build(hookless_spec(DEFAULT_LINE, arch, tmp_path))
    return build(KernelSpec(arch=arch, stamps=False))


def test_it_counts_as_the_patched_kernel_does(lab, kernel, stock):
    def probes(*words):
        options = ["--probe", "syscall,fault,trap", "--append", KPTI[kernel.arch], "--no-control"]
        done = lab("run", *words, *options, "--accel", "exact", "--json")
        assert done.returncode == 0, done.stderr
        return checked_runs(done.stdout)[0]["probes"]

    patched, image = probes("--arch", kernel.arch), probes("--image", stock.image)
    for name, probe in image.items():
        ours = {span: figures["net"] for span, figures in probe["spans"].items()}
        theirs = {span: figures["net"] for span, figures in patched[name]["spans"].items()}
        assert list(ours) == ["entry", "handler", "exit", "total"]
        assert abs(ours["total"] - theirs["total"]) <= 5, name
        # A stamp lies just before the call that dispatches, and a symbol just behind it.
        assert all(abs(ours[span] - theirs[span]) <= 20 for span in ours), name
        assert "[unknown]" not in probe["paths"][0]["functions"]


@pytest.mark.parametrize("arch", ["x86_64"], indirect=True)
def test_stamps_in_an_image_are_left_unused(lab, kernel):
    words = ["--probe", "syscall", "--append", "xperf=on", "--no-control", "--json"]
    done = lab("run", "--image", kernel.image, *words)
    assert done.returncode == 0, done.stderr
    spans = checked_runs(done.stdout)[0]["probes"]["syscall"]["spans"]
    assert list(spans) == ["entry", "handler", "exit", "total"]
