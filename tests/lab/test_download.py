# SPDX-License-Identifier: GPL-2.0
"""The kernel.org download, against a server on loopback."""

import lzma
import subprocess
import tarfile
import tempfile
import threading
from dataclasses import dataclass, replace
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import pytest

from xperf_lab import files
from xperf_lab.errors import FailedError, UsageError
from xperf_lab.kernel import cache, download, source

NAMES = ["6.1", "6.1.9", "6.1.100", "6.12", "6.12.2", "6.120.7", "6.13"]
LISTING = "".join(f"{'a' * 64}  linux-{v}.tar.{end}\n" for v in NAMES for end in ("gz", "xz"))


@pytest.fixture(scope="module")
def gpg():
    """Run gpg on a keyring of its own.  The agent's socket needs a short path."""
    with tempfile.TemporaryDirectory() as home:

        def run(*words, data=b""):
            command = ["gpg", "--homedir", home, "--batch", "--passphrase=", *words]
            return subprocess.run(command, input=data, capture_output=True, check=True).stdout

        run.home = Path(home)
        yield run
        subprocess.run(["gpgconf", "--homedir", home, "--kill", "gpg-agent"], check=True)


@pytest.fixture(scope="module")
def keys(gpg):
    """The fingerprints of some keys, by their part in these tests."""

    def make(name, *options, expires="never"):
        words = ["--status-fd=1", "--quick-generate-key", name, "ed25519", "sign", expires]
        said = gpg(*options, *words).decode()
        return said.partition("KEY_CREATED P ")[2][:40]

    made = {name: make(name) for name in ("maintainer", "stranger", "subkey", "revoked")}
    made["expired"] = make("expired", "--faked-system-time=20200101T000000", expires="1y")
    gpg("--quick-add-key", made["subkey"], "ed25519", "sign")
    return made


@dataclass
class Mirror:
    folder: Path
    origins: download.Origins
    tar: bytes

    def publish(self, version, signature, tar=None):
        packed = self.folder / f"v6.x/linux-{version}.tar.xz"
        packed.write_bytes(lzma.compress(tar or self.tar, preset=0))
        packed.with_suffix(".sign").write_bytes(signature)
        with packed.with_name("sha256sums.asc").open("w") as listing:
            print(f"{files.sha256_file(packed)}  {packed.name}", file=listing)

    def resolve(self, version):
        return source.resolve(version, self.origins)


@pytest.fixture
def sign(gpg, keys):
    def make(data, key="maintainer", *options):
        return gpg(*options, "--local-user", keys[key], "--armor", "--detach-sign", data=data)

    return make


@pytest.fixture
def mirror(tmp_path, tarball, gpg, keys, sign, monkeypatch):
    folder = tmp_path / "mirror"
    (folder / "v6.x").mkdir(parents=True)
    signers = tuple(key for name, key in keys.items() if name != "stranger")
    for key in signers:
        (folder / f"{key[-16:]}.asc").write_bytes(gpg("--armor", "--export", key))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)
    ) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        url = f"http://127.0.0.1:{server.server_port}/"
        origins = download.Origins(distribution=None, mirror=url, keys=url, signers=signers)
        made = Mirror(folder, origins, lzma.decompress(tarball.read_bytes()))
        made.publish("6.12.1", sign(made.tar))
        yield made
        server.shutdown()


def assert_refused(mirror, message, version="6.12"):
    with pytest.raises(FailedError, match=message):
        mirror.resolve(version)
    assert list(cache.section("sources").iterdir()) == []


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
    first = mirror.resolve("6.12")
    (mirror.folder / "v6.x/sha256sums.asc").unlink()
    assert (first.version, mirror.resolve("6.12")) == ("6.12.1", first)


def test_the_first_release_of_a_line_is_number_0(mirror, tree, sign, tmp_path):
    makefile = tree / "Makefile"
    makefile.write_text(makefile.read_text().replace("SUBLEVEL = 1", "SUBLEVEL = 0"))
    with tarfile.open(tmp_path / "first.tar", "w") as archive:
        archive.add(tree, "linux-6.12")
    tar = (tmp_path / "first.tar").read_bytes()
    mirror.publish("6.12", sign(tar), tar)
    assert [mirror.resolve(asked).version for asked in ("6.12", "6.12.0")] == ["6.12.0"] * 2


def test_kernel_org_is_next_when_the_distribution_has_no_package(mirror, monkeypatch, write):
    apt = write("apt-get", '#!/bin/sh\necho "E: Unable to locate package" >&2\nexit 100\n')
    apt.chmod(0o755)
    monkeypatch.setenv("PATH", str(apt.parent), prepend=":")
    origins = replace(mirror.origins, distribution=apt.parent)
    assert source.resolve("6.12", origins).version == "6.12.1"


def test_an_installed_package_is_used(mirror, tarball, tmp_path):
    tarball.rename(tmp_path / "linux-source-6.12.tar.xz")
    (mirror.folder / "v6.x/sha256sums.asc").unlink()
    origins = replace(mirror.origins, distribution=tmp_path)
    assert source.resolve("6.12", origins).version == "6.12.1"


def test_a_wrong_checksum_leaves_nothing(mirror):
    with (mirror.folder / "v6.x/linux-6.12.1.tar.xz").open("ab") as stream:
        stream.write(b"\0" * 4)
    assert_refused(mirror, "SHA-256")


def test_an_altered_tarball_is_refused_though_its_checksum_is_listed(mirror, sign):
    mirror.publish("6.12.1", sign(mirror.tar), mirror.tar.replace(b"fork 1", b"evil 1"))
    assert_refused(mirror, "is not what was signed")


def test_a_strangers_signature_is_refused_even_with_a_key_under_a_pinned_name(
    mirror, sign, gpg, keys
):
    mirror.publish("6.12.1", sign(mirror.tar, "stranger"))
    assert_refused(mirror, "not signed by any of the release keys")
    pinned = mirror.folder / f"{keys['maintainer'][-16:]}.asc"
    pinned.write_bytes(gpg("--armor", "--export", keys["stranger"]))
    assert_refused(mirror, f"signed by {keys['stranger']}, which is no release key")


def test_what_is_no_detached_signature_is_refused(mirror, gpg, keys):
    message = gpg("--local-user", keys["maintainer"], "--clear-sign", data=b"Another text\n")
    for signature in (b"", b"<html>Not found</html>", message):
        mirror.publish("6.12.1", signature)
        assert_refused(mirror, "has no signature that gpg can check")


def test_a_revoked_key_is_refused(mirror, sign, gpg, keys):
    mirror.publish("6.12.1", sign(mirror.tar, "revoked"))
    certificate = (gpg.home / f"openpgp-revocs.d/{keys['revoked']}.rev").read_bytes()
    gpg("--import", data=certificate.replace(b":-----BEGIN", b"-----BEGIN"))
    published = mirror.folder / f"{keys['revoked'][-16:]}.asc"
    published.write_bytes(gpg("--armor", "--export", keys["revoked"]))
    assert_refused(mirror, "a key that was revoked")


@pytest.mark.parametrize("signer", [["subkey"], ["expired", "--faked-system-time=20200601T000000"]])
def test_a_subkey_counts_and_so_does_a_key_that_has_expired_since(mirror, sign, signer):
    mirror.publish("6.12.1", sign(mirror.tar, *signer))
    assert mirror.resolve("6.12.1").version == "6.12.1"


@pytest.mark.parametrize("asked", ["6.12.50", "6.12"])
def test_an_old_release_cannot_pose_as_a_new_one(mirror, sign, asked):
    mirror.publish("6.12.50", sign(mirror.tar))
    for _ in range(2):
        with pytest.raises(FailedError, match=r"holds Linux 6\.12\.1, not 6\.12\.50"):
            mirror.resolve(asked)


def test_the_command_trusts_only_the_release_keys_of_linux(mirror, lab, gpg, keys):
    pinned = mirror.folder / f"{download.Origins().signers[0][-16:]}.asc"
    pinned.write_bytes(gpg("--armor", "--export", keys["maintainer"]))
    servers = {
        "XPERF_KERNEL_MIRROR": mirror.origins.mirror,
        "XPERF_KERNEL_KEYS": mirror.origins.keys,
    }
    done = lab("build", "--kernel", "6.12.1", "--no-stamps", env=servers)
    assert (done.returncode, "no release key of Linux" in done.stderr) == (4, True), done.stderr


def test_what_is_missing_is_named(mirror):
    with pytest.raises(UsageError, match=r"lists no Linux 6\.12\.7"):
        mirror.resolve("6.12.7")
    (mirror.folder / "v6.x/linux-6.12.1.tar.xz").unlink()
    assert_refused(mirror, r"cannot download .*linux-6\.12\.1\.tar\.xz")
    (mirror.folder / "v6.x/linux-6.12.1.tar.sign").unlink()
    assert_refused(mirror, r"cannot download .*linux-6\.12\.1\.tar\.sign")
    for key in mirror.folder.glob("*.asc"):
        key.unlink()
    assert_refused(mirror, "Set XPERF_KERNEL_KEYS")
