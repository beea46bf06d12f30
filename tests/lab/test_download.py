# SPDX-License-Identifier: GPL-2.0
"""The kernel.org download, against a server on loopback."""

import os
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from xperf_lab import files
from xperf_lab.errors import FailedError, UsageError
from xperf_lab.kernel import cache, download, source

NAMES = ["6.1", "6.1.9", "6.1.100", "6.12", "6.12.2", "6.120.7", "6.13"]
LISTING = "".join(f"{'a' * 64}  linux-{v}.tar.{end}\n" for v in NAMES for end in ("gz", "xz"))


@pytest.fixture
def mirror(tmp_path, tarball, monkeypatch):
    folder = tmp_path / "mirror/v6.x"
    folder.mkdir(parents=True)
    listing = (
        f"-----BEGIN PGP SIGNED MESSAGE-----\n\n{files.sha256_file(tarball)}  {tarball.name}\n"
    )
    (folder / "sha256sums.asc").write_text(listing)
    tarball.rename(folder / tarball.name)
    handler = partial(SimpleHTTPRequestHandler, directory=folder.parent)
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        monkeypatch.setenv("XPERF_KERNEL_MIRROR", f"http://127.0.0.1:{server.server_port}/")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield folder
        server.shutdown()


@pytest.mark.parametrize(
    ("asked", "given"),
    [
        ("6.1", "6.1.100"),
        ("6.12", "6.12.2"),
        ("6.13", "6.13"),
        ("6.1.9", "6.1.9"),
        ("6.1.0", "6.1"),
    ],
)
def test_a_line_gets_its_newest_release(asked, given):
    assert download.pick_release(LISTING, asked) == (f"linux-{given}.tar.xz", "a" * 64)


def test_a_line_is_downloaded_once(mirror):
    first = source.resolve("6.12")
    (mirror / "sha256sums.asc").unlink()
    assert (first.version, source.resolve("6.12")) == ("6.12.1", first)


def test_kernel_org_is_next_when_the_distribution_has_no_package(mirror, monkeypatch, tmp_path):
    apt = tmp_path / "apt-get"
    apt.write_text('#!/bin/sh\necho "E: Unable to locate package" >&2\nexit 100\n')
    apt.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    monkeypatch.setattr(download, "INSTALLED_SOURCES", tmp_path)
    monkeypatch.setattr(download, "KERNEL_ORG", os.environ["XPERF_KERNEL_MIRROR"])
    monkeypatch.delenv("XPERF_KERNEL_MIRROR")
    assert source.resolve("6.12").version == "6.12.1"


def test_an_installed_package_is_used(tarball, tmp_path, monkeypatch):
    tarball.rename(tmp_path / "linux-source-6.12.tar.xz")
    monkeypatch.setattr(download, "INSTALLED_SOURCES", tmp_path)
    monkeypatch.delenv("XPERF_KERNEL_MIRROR", raising=False)
    assert source.resolve("6.12").version == "6.12.1"


def test_a_wrong_checksum_leaves_nothing(mirror):
    with (mirror / "linux-6.12.1.tar.xz").open("ab") as stream:
        stream.write(b"\0" * 4)
    with pytest.raises(FailedError, match="SHA-256"):
        source.resolve("6.12")
    assert list(cache.section("sources").iterdir()) == []


def test_a_missing_release_or_file_is_named(mirror):
    with pytest.raises(UsageError, match=r"lists no Linux 6\.12\.7"):
        source.resolve("6.12.7")
    (mirror / "linux-6.12.1.tar.xz").unlink()
    with pytest.raises(FailedError, match=r"cannot download .*linux-6\.12\.1\.tar\.xz"):
        source.resolve("6.12")
