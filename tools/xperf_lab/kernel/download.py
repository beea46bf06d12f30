# SPDX-License-Identifier: GPL-2.0
"""Getting the tarball of a kernel line: from the distribution, or else from kernel.org."""

import os
import platform
import re
import shutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from xperf_lab import files, process, ui
from xperf_lab.errors import FailedError, UsageError
from xperf_lab.kernel.signature import RELEASE_SIGNERS, Keyring

# Debian suites that carry a line which the running release may lack.
EXTRA_SUITES = {
    "6.1": "bookworm",
    "6.12": "trixie",
    "7.2": "trixie-backports",
    "7.3": "trixie-backports",
}
DEBIAN_KEYRING = Path("/usr/share/keyrings/debian-archive-keyring.gpg")

NETWORK_TIMEOUT = 30


@dataclass(frozen=True)
class Origins:
    """Where tarballs come from, and whose signatures count."""

    distribution: Path | None = Path("/usr/src")  # None leaves out apt too
    mirror: str = "https://cdn.kernel.org/pub/linux/kernel"
    keys: str = "https://git.kernel.org/pub/scm/docs/kernel/pgpkeys.git/plain/keys"
    signers: tuple[str, ...] = RELEASE_SIGNERS

    @classmethod
    def from_environment(cls) -> "Origins":
        """Return the usual origins, or the servers that the user has named."""
        origins = cls(keys=os.environ.get("XPERF_KERNEL_KEYS") or cls.keys)
        if mirror := os.environ.get("XPERF_KERNEL_MIRROR"):
            return replace(origins, distribution=None, mirror=mirror)
        return origins


@dataclass(frozen=True)
class Tarball:
    """A kernel's source, and the line or release that the tree in it has to be."""

    path: Path
    version: str


def fetch(version: str, folder: Path, origins: Origins) -> Tarball:
    """Return a tarball of a line or of one release, downloading into the folder if need be."""
    is_line = version.count(".") == 1
    if is_line and origins.distribution:
        installed = origins.distribution / f"linux-source-{version}.tar.xz"
        if installed.is_file():
            return Tarball(installed, version)
        if tarball := _from_apt(version, folder):
            return Tarball(tarball, version)
    return _from_kernel_org(version, folder, origins)


def _from_apt(line: str, folder: Path) -> Path | None:
    """Download the distribution's package.  It needs no root, and apt checks the signatures."""
    if not shutil.which("apt-get"):
        return None
    package = f"linux-source-{line}"
    with ui.progress(f"Downloading the package {package}"):
        for options in _apt_setups(line, folder):
            try:
                if options:
                    process.output(["apt-get", *options, "update"])
                # The architecture keeps apt from reading the name as a pattern.
                process.output(["apt-get", *options, "download", f"{package}:all"], cwd=folder)
            except FailedError:
                continue
            for deb in folder.glob(f"{package}_*.deb"):
                process.output(["dpkg-deb", "--extract", deb, folder / "deb"])
                return next(folder.glob("deb/usr/src/**/linux-source-*.tar.*"), None)
    ui.note(f"apt could not provide {package}")
    return None


def _apt_setups(line: str, folder: Path) -> Iterator[list[str]]:
    """Yield apt's options for the system's lists, fresh private lists, and an extra suite."""
    yield []
    yield private_apt(folder)
    if line in EXTRA_SUITES and (mirror := debian_mirror()):
        yield private_apt(folder, f"{mirror} {EXTRA_SUITES[line]} main")


def private_apt(folder: Path, source: str | None = None) -> list[str]:
    """Return options that keep apt's lists in a folder, for one Debian source if it is given."""
    for name in ("lists/partial", "apt-cache"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    options = [f"-oDir::State::lists={folder}/lists", f"-oDir::Cache={folder}/apt-cache"]
    if source:
        sources = folder / "extra.list"
        sources.write_text(f"deb [signed-by={DEBIAN_KEYRING}] {source}\n")
        options += [f"-oDir::Etc::sourcelist={sources}", "-oDir::Etc::sourceparts=-"]
    return options


def debian_mirror() -> str | None:
    """Return the mirror from which apt gets the running Debian release."""
    system = platform.freedesktop_os_release()
    if system.get("ID") != "debian":
        return None
    try:
        targets = process.output(
            ["apt-get", "indextargets", "--no-release-info", "--format", "$(RELEASE) $(REPO_URI)"]
        )
    except FailedError:
        return None
    suites = (system.get("VERSION_CODENAME"), "oldstable", "stable", "testing", "unstable", "sid")
    mirrors = dict(row.split(maxsplit=1) for row in reversed(targets.splitlines()))
    return next((mirrors[suite] for suite in suites if suite in mirrors), None)


def _from_kernel_org(version: str, folder: Path, origins: Origins) -> Tarball:
    base = f"{origins.mirror.rstrip('/')}/v{version.partition('.')[0]}.x"
    listing = _save(f"{base}/sha256sums.asc", folder).read_text(errors="replace")
    release = pick_release(listing, version)
    if release is None:
        raise UsageError(f"{base}/sha256sums.asc lists no Linux {version}")
    name, expected = release
    keyring = _release_keys(folder, origins)
    signature = _save(f"{base}/{name.removesuffix('.xz')}.sign", folder)

    with ui.progress(f"Downloading {base}/{name}") as advance:
        packed = _save(f"{base}/{name}", folder, advance)
    if (found := files.sha256_file(packed)) != expected:
        raise FailedError(
            f"{name} has the SHA-256 {found}, but {expected} is published; it was thrown away"
        )
    # The signature is of the plain tar, and that very file is what gets unpacked.
    with ui.progress(f"Checking the signature of {name}"):
        process.output(["xz", "--decompress", "--threads=0", packed])
        keyring.verify(packed.with_suffix(""), signature)
    number = name.removeprefix("linux-").removesuffix(".tar.xz")
    return Tarball(packed.with_suffix(""), number if number.count(".") == 2 else f"{number}.0")


def _release_keys(folder: Path, origins: Origins) -> Keyring:
    keyring = Keyring(folder / "keyring", origins.signers)
    keys, failures = [], []
    for fingerprint in origins.signers:
        try:
            keys.append(_save(f"{origins.keys.rstrip('/')}/{fingerprint[-16:]}.asc", folder))
        except FailedError as failure:
            failures.append(str(failure).partition("\n")[0])
    if not keys:
        raise FailedError(
            f"{failures[0]}\nA release's signature cannot be checked without these keys. Set "
            "XPERF_KERNEL_KEYS to the URL of a copy, or give a tarball of your own with --kernel."
        )
    keyring.add(keys)
    return keyring


def pick_release(listing: str, version: str) -> tuple[str, str] | None:
    """Return the name and checksum of a release, or of the newest release of a line."""
    # The first release of a line has no ".0" in its name.
    stem = re.escape(version.removesuffix(".0") if version.count(".") == 2 else version)
    point = r"(?:\.(\d+))?" if version.count(".") == 1 else "()"
    rows = re.findall(rf"^([0-9a-f]{{64}}) +(linux-{stem}{point}\.tar\.xz)$", listing, re.MULTILINE)
    if not rows:
        return None
    checksum, name, _ = max(rows, key=lambda row: int(row[2] or 0))
    return name, checksum


def _save(url: str, folder: Path, advance: Callable[[int, str], None] | None = None) -> Path:
    """Download a file into a folder, under its own name."""
    from http.client import HTTPException
    from urllib.request import urlopen

    path = folder / url.rpartition("/")[2]
    try:
        with urlopen(url, timeout=NETWORK_TIMEOUT) as response, path.open("wb") as saved:
            while block := response.read(files.MIB):
                saved.write(block)
                if advance:
                    advance(1, files.format_size(saved.tell()))
    except (OSError, HTTPException, ValueError) as error:
        raise FailedError(
            f"cannot download {url}: {getattr(error, 'reason', error)}\n"
            "Give a tarball or a directory with --kernel, or set XPERF_KERNEL_MIRROR."
        ) from error
    return path
