# SPDX-License-Identifier: GPL-2.0
"""A miniature kernel tree, a miniature series for it, and an empty cache."""

import shutil
import tarfile
from pathlib import Path

import pytest

from xperf_lab import resources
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
def mini_series(tmp_path, monkeypatch):
    for line in ("6.1", "6.12", "7.3"):
        folder = tmp_path / "patches" / line
        folder.mkdir(parents=True)
        (folder / "series").write_text("# A comment\n\n" + " # why\n".join(SERIES))
        for name, text in SERIES.items():
            (folder / name).write_text(text)
    monkeypatch.setattr(resources, "PATCHES", tmp_path / "patches")
    return tmp_path / "patches"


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
