# SPDX-License-Identifier: GPL-2.0
"""Debian's own kernels, from their packages."""

import subprocess
import zlib
from pathlib import Path

import pytest
from bench.stock import debian
from tests.results.schema import checked_runs

from xperf_lab import vm
from xperf_lab.kernel import ARCHES, build, image_spec
from xperf_lab.kernel.images import arm64, elf_file, formats, kallsyms
from xperf_lab.vm import guest

pytestmark = [pytest.mark.full, pytest.mark.tier("configs")]

ENTRY = {"x86_64": "entry_SYSCALL_64", "arm64": "el0t_64_sync"}
HANDLER = {"x86_64": "__x64_sys_getppid", "arm64": "__arm64_sys_getppid"}


@pytest.fixture(scope="module", params=debian.LINES)
def package(request, arch, tmp_path_factory):
    return debian.package(request.param, arch, tmp_path_factory.mktemp("debian"))


def decoded_symbols(kernel):
    """Return what the image's tables hold, and none of the symbols that xperf-lab adds."""
    image = kernel.image.read_bytes()
    if kernel.arch == "arm64":
        return arm64.linked_symbols(image)
    return kallsyms.read(elf_file.read(formats.elf_in_bzimage(image)).segments[0])


def test_the_symbols_are_those_that_the_running_kernel_lists(package, arch, tmp_path):
    kernel, program = build(image_spec(package)), tmp_path / "symbols"
    source = Path(__file__).with_name("guest") / "symbols.c"
    subprocess.run(
        [ARCHES[arch].require_gcc(), "-O2", "-static", "-o", program, source], check=True
    )
    boot = vm.BootSpec("nokaslr", accel="emulated", timeout=900)
    with guest.launch(kernel, boot, [["/symbols"]], {"/symbols": program}) as running:
        (printed,) = running.finish().results
    lines = [f"{address:016x} {kind} {name}\n" for address, kind, name in decoded_symbols(kernel)]
    assert printed.stdout == f"{len(lines)} {zlib.crc32(''.join(lines).encode())}\n"


def test_each_path_has_its_spans_and_functions(lab, package, arch):
    done = lab("run", "--image", package, "--probe", "syscall", "--timeout", "900", "--json")
    assert done.returncode == 0, done.stderr
    (run,) = checked_runs(done.stdout)
    release, probe = run["build"]["kernel"], run["probes"]["syscall"]
    assert release == run["host"]["kernel"] and release in package.name
    assert run["build"]["options"]["CONFIG_KALLSYMS"] == "y"
    net = {span: figures["net"] for span, figures in probe["spans"].items()}
    assert net.pop("total") == sum(net.values()) and list(net) == ["entry", "handler", "exit"]
    assert min(net.values()) > 20
    assert {ENTRY[arch], HANDLER[arch]} <= probe["paths"][0]["functions"].keys()
    assert not any("[unknown]" in path["functions"] for path in probe["paths"])

    # In 6.1 and 6.12, arm64 takes each stack offset from a batch, and one call in 48 refills it.
    refills = sum(path["count"] for path in probe["paths"] if "chacha_permute" in path["functions"])
    crossings = sum(path["count"] for path in probe["paths"])
    if arch == "arm64" and release.startswith("6."):
        assert refills == pytest.approx(crossings / 48, abs=2)
    else:
        assert refills == 0
