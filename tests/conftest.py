# SPDX-License-Identifier: GPL-2.0
"""Fixtures for every test."""

import functools
import os
import platform
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

from xperf_lab.kernel import ARCHES, DEFAULT_LINE, KernelSpec, build, series
from xperf_lab.kernel.download import EXTRA_SUITES, private_apt
from xperf_lab.kernel.source import line_of, tree_version

REPO = Path(__file__).resolve().parent.parent

pytest_plugins = ["tests.tiers", "tests.closing_report"]

# The same examples on every run, and no time limit that a busy machine could miss.
settings.register_profile("xperf", derandomize=True, deadline=None, database=None)
settings.load_profile("xperf")


@pytest.fixture(scope="session")
def repo():
    """The top of the checkout."""
    return REPO


@pytest.fixture(scope="session")
def lab():
    """Run xperf-lab, and return its CompletedProcess.  ``env`` adds to the environment."""

    def run(*args, env=None, **options):
        return subprocess.run(
            [sys.executable, "-m", "xperf_lab", *map(str, args)],
            env=os.environ | {"PYTHONPATH": str(REPO / "tools")} | (env or {}),
            capture_output=True,
            text=True,
            check=False,
            **options,
        )

    return run


@pytest.fixture(scope="session")
def abi_include(repo, tmp_path_factory):
    """A folder with the ABI's headers, taken from the series."""
    folder = tmp_path_factory.mktemp("abi")
    subprocess.run(["make", "-s", "-C", repo / "xperf", f"O={folder}", "headers"], check=True)
    return folder / "include"


@pytest.fixture(scope="session")
def debian_mirror():
    """The mirror that apt uses here, in a list.  With none, mmdebstrap picks its own."""
    command = ["apt-get", "indextargets", "--format", "$(REPO_URI)", "Label: Debian"]
    return subprocess.check_output(command, text=True).split()[:1]


@pytest.fixture(scope="session")
def unpacked(tmp_path_factory, debian_mirror):
    """The folder with a package's files.  ``source`` is what follows this release's codename."""

    @functools.cache
    def download(package, architecture="amd64", source=None):
        # With lists of its own, since apt may know neither that architecture nor that source.
        folder = tmp_path_factory.mktemp("package")
        if source:
            codename = platform.freedesktop_os_release()["VERSION_CODENAME"]
            source = f"{debian_mirror[0]} {codename}{source}"
        apt = ["apt-get", "-qq", *(f"-oAPT::Architecture{s}={architecture}" for s in ("", "s"))]
        apt += ["-oDir::State::status=/dev/null", *private_apt(folder, source)]
        subprocess.run([*apt, "update"], check=True)
        subprocess.run([*apt, "download", package], check=True, cwd=folder)
        subprocess.run(["dpkg-deb", "--extract", next(folder.glob("*.deb")), folder], check=True)
        return folder

    return download


@pytest.fixture(scope="session")
def debian_configs(unpacked):
    """The packed file of a flavour of Debian's configs, given an architecture and the flavour."""

    def find(arch, flavour=""):
        name = {"x86_64": "amd64", "arm64": "arm64"}[arch]
        folder = unpacked(f"linux-config-{DEFAULT_LINE}", name)
        return next(folder.glob(f"usr/src/*/config.{name}_none_{flavour}{name}.xz"))

    return find


@pytest.fixture(scope="session", params=list(ARCHES))
def arch(request):
    """Each architecture in turn.

    A test for one alone sets it with ``indirect=True``, or what depends on it goes stale.
    """
    return request.param


@pytest.fixture(
    scope="session",
    params=[
        pytest.param(name, marks=pytest.mark.boot if name == DEFAULT_LINE else pytest.mark.full)
        for name in series.lines()
    ],
)
def line(request):
    """Each kernel line in turn."""
    return request.param


@pytest.fixture(scope="session")
def source(line, pytestconfig):
    """What --kernel takes for that line: a tree that the tests were given, or else Debian's."""
    given = {line_of(tree_version(tree)): str(tree) for tree in pytestconfig.getoption("tree")}
    if line not in given | EXTRA_SUITES:
        pytest.skip(f"Debian has no Linux {line}; give a tree with ARGS=--tree=DIR")
    return given.get(line, line)


@pytest.fixture(scope="session")
def kernel(arch):
    """The default patched kernel.  A test that takes it carries the marker ``boot``."""
    return build(KernelSpec(arch=arch))


def pytest_addoption(parser):
    said = "an unpatched kernel tree, to test its line with"
    parser.addoption("--tree", action="append", default=[], type=Path, help=said)
    said = "a folder with another version's qemu-system-x86_64 and qemu-system-aarch64"
    parser.addoption("--qemu", action="append", default=[], type=Path, help=said)
    parser.addoption("--bochs", type=Path, help="a Bochs that has FRED")
