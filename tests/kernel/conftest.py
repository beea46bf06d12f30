# SPDX-License-Identifier: GPL-2.0
"""Kernels of every line, and the programs that test them from inside."""

import functools
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest
from tests.kernel.hookless import hookless_spec

from xperf_lab import resources, vm
from xperf_lab.kernel import ARCHES, KernelSpec, build
from xperf_lab.verify.bystander import COMPLAINT, SOURCE
from xperf_lab.verify.routes import ROUTES, on_route

HERE = Path(__file__).parent
COMPILE_32 = {
    "x86_64": ["x86_64-linux-gnu-gcc", "-m32"],
    "arm64": ["clang", "--target=armv7-linux-gnueabi", "-fuse-ld=lld"],
}


@pytest.fixture(scope="session")
def stamped(source, arch):
    return build(KernelSpec(kernel=source, arch=arch))


@pytest.fixture(scope="session")
def hookless(source, arch, tmp_path_factory):
    """A kernel that stands in for an unpatched one."""
    spec = hookless_spec(source, arch, tmp_path_factory.mktemp("hookless"))
    return replace(build(spec), stamps=False)


@pytest.fixture(
    scope="session",
    params=["hookless", pytest.param("unpatched", marks=pytest.mark.tier("configs"))],
)
def reference(request, source, arch):
    """A kernel without stamps."""
    if request.param == "hookless":
        return request.getfixturevalue("hookless")
    return build(KernelSpec(source, arch=arch, stamps=False))


@pytest.fixture(scope="session")
def debug_spec():
    """An x86 kernel with its own checks, caches-off and lockdown."""
    names = ("debug.config", "debug-x86_64.config", "caches-off.config")
    fragments = (*(resources.KCONFIG / name for name in names), HERE / "guards.config")
    return KernelSpec(arch="x86_64", fragments=fragments)


@pytest.fixture(scope="session")
def debug_kernel(debug_spec):
    return build(debug_spec)


@pytest.fixture(scope="session")
def compile_32(arch, abi_include, tmp_path_factory):
    """A 32-bit program of guest/*.S for a guest's /bin, given its name."""

    def compiled(name):
        path = tmp_path_factory.mktemp("compat") / name
        flags = ["-nostdlib", "-static", f"-I{abi_include}", "-o", path]
        subprocess.run([*COMPILE_32[arch], *flags, HERE / f"guest/{name}.S"], check=True)
        return {f"/bin/{name}": path}

    return compiled


@pytest.fixture(scope="session")
def routes(arch):
    return list(ROUTES[arch])


@pytest.fixture(scope="session")
def boot_on(arch):
    def boot(route, append="", **options):
        options = {"accel": "exact", "timeout": 900} | options
        return on_route(arch, route, vm.BootSpec(append, **options))

    return boot


@pytest.fixture(scope="session")
def counts(boot_on):
    """Median instructions by probe and span.  The same question boots only once."""

    @functools.cache
    def measure(kernel, route, *args, append=""):
        run = vm.measure(kernel, boot_on(route, append), args)["runs"][0]
        assert run["clock"]["unit"] == "instructions"
        return {
            probe: {span: stats["p50"] for span, stats in result["spans"].items()}
            for probe, result in run["probes"].items()
        }

    return measure


@pytest.fixture(scope="session")
def programs(arch, abi_include, tmp_path_factory):
    """The files of guest/*.c for a guest's /bin, given their names."""
    folder, guest = tmp_path_factory.mktemp(arch), HERE / "guest"
    gcc = [ARCHES[arch].require_gcc(), "-O2", "-D_GNU_SOURCE", "-Wall", "-Wextra", "-Werror"]

    @functools.cache
    def compiled(name):
        main = (SOURCE if name == "stress" else guest) / f"{name}.c"
        sources = [f"-I{SOURCE}", main, SOURCE / "probe.c", SOURCE / f"{arch}.S"]
        if name == "abi_v1_client":
            sources = [HERE.parent / "compat" / f"{name}.c"]
        command = [*gcc, f"-I{abi_include}", "-static", "-pthread", "-o", folder / name, *sources]
        subprocess.run(command, check=True)
        return folder / name

    return lambda *names: {f"/bin/{name}": compiled(name) for name in names}


@pytest.fixture(scope="session")
def check_output():
    """Fail on a failed command, a failed check in it, or any complaint from the kernel."""

    def check(output):
        for result in output.results:
            failed = [row for row in result.stdout.splitlines() if row.startswith("not ok")]
            assert (result.status, failed) == (0, []), f"{result.argv}: {result.stderr}"
        assert [row for row in output.console.splitlines() if COMPLAINT.search(row)] == []

    return check
