# SPDX-License-Identifier: GPL-2.0
"""Fixtures for every test."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

from xperf_lab.kernel import ARCHES, KernelSpec, build

REPO = Path(__file__).resolve().parent.parent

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
    """A folder with linux/xperf.h, taken from the series."""
    folder = tmp_path_factory.mktemp("abi")
    header = folder / "include/linux/xperf.h"
    subprocess.run(["make", "-s", "-C", repo / "xperf", f"O={folder}", header], check=True)
    return folder / "include"


@pytest.fixture(scope="session", params=list(ARCHES))
def arch(request):
    """Each architecture in turn."""
    return request.param


@pytest.fixture(scope="session")
def kernel(arch):
    """The default patched kernel.  A test that takes it carries the marker ``boot``."""
    return build(KernelSpec(arch=arch))
