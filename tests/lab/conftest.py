# SPDX-License-Identifier: GPL-2.0
"""A miniature kernel tree, a miniature series for it, and an empty cache."""

import shutil
import tarfile
from functools import partial
from pathlib import Path

import pytest

from xperf_lab.kernel import cache

SERIES = {
    "0001-abi.patch": "--- /dev/null\n+++ b/include/uapi/linux/xperf.h\n@@ -0,0 +1 @@\n+abi\n",
    "0002-hook.patch": (
        "--- a/arch/x86/entry/entry.txt\n+++ b/arch/x86/entry/entry.txt\n"
        "@@ -1,2 +1,3 @@\n entry 1\n+stamp\n entry 2\n"
    ),
}


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XPERF_CACHE", str(tmp_path / "cache"))
    return cache.root()


@pytest.fixture
def tree(tmp_path, empty_cache):
    return shutil.copytree(Path(__file__).with_name("mini-kernel"), tmp_path / "my linux")


@pytest.fixture
def tarball(tmp_path, tree):
    path = tmp_path / "linux-6.12.1.tar.xz"
    with tarfile.open(path, "w:xz") as archive:
        archive.add(tree, "linux-6.12.1")
    return path


@pytest.fixture
def mini_series(tmp_path):
    for line in ("6.1", "6.12", "7.3"):
        folder = tmp_path / "checkout/patches" / line
        folder.mkdir(parents=True)
        (folder / "series").write_text("# A comment\n\n" + " # why\n".join(SERIES))
        for name, text in SERIES.items():
            (folder / name).write_text(text)
    return tmp_path / "checkout/patches"


@pytest.fixture
def mini_lab(mini_series, repo, lab):
    """Run the xperf-lab of a checkout that has the miniature series for its own."""
    tools = mini_series.with_name("tools")
    shutil.copytree(repo / "tools/xperf_lab", tools / "xperf_lab")
    mini_series.with_name("kconfig").symlink_to(repo / "kconfig")
    return partial(lab, env={"PYTHONPATH": str(tools)})


@pytest.fixture
def snapshot():
    """Return all that could tell whether a tree was changed."""

    def take(top, times=True):
        return {
            path.relative_to(top): (
                path.is_file() and path.read_bytes(),
                path.stat().st_mode,
                times and path.is_file() and path.stat().st_ctime_ns,
            )
            for path in top.rglob("*")
        }

    return take


@pytest.fixture
def write(tmp_path):
    """Return a new file with some text or bytes in it."""

    def make(name, content):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return make
