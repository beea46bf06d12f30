# SPDX-License-Identifier: GPL-2.0
"""Getting the tarball of a kernel line: from the distribution, or else from kernel.org."""

import os
import platform
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from xperf_lab import files, process, ui
from xperf_lab.errors import FailedError, UsageError

INSTALLED_SOURCES = Path("/usr/src")
KERNEL_ORG = "https://cdn.kernel.org/pub/linux/kernel"

# Debian suites that carry a line which the running release may lack.
EXTRA_SUITES = {
    "6.1": "bookworm",
    "6.12": "trixie",
    "7.2": "trixie-backports",
    "7.3": "trixie-backports",
}
DEBIAN_KEYRING = Path("/usr/share/keyrings/debian-archive-keyring.gpg")

NETWORK_TIMEOUT = 30


def fetch(version: str, folder: Path) -> Path:
    """Return a tarball of a line or of one release, downloading into the folder if need be."""
    is_line = version.count(".") == 1
    if is_line and not os.environ.get("XPERF_KERNEL_MIRROR"):
        installed = INSTALLED_SOURCES / f"linux-source-{version}.tar.xz"
        if installed.is_file():
            return installed
        if tarball := _from_apt(version, folder):
            return tarball
    return _from_kernel_org(version, folder)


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
    if line in EXTRA_SUITES and (mirror := _debian_mirror()):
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


def _debian_mirror() -> str | None:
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


def _from_kernel_org(version: str, folder: Path) -> Path:
    mirror = os.environ.get("XPERF_KERNEL_MIRROR") or KERNEL_ORG
    base = f"{mirror.rstrip('/')}/v{version.partition('.')[0]}.x"
    with _open(f"{base}/sha256sums.asc") as stream:
        listing = stream.read(16 * files.MIB).decode(errors="replace")
    release = pick_release(listing, version)
    if release is None:
        raise UsageError(f"{base}/sha256sums.asc lists no Linux {version}")
    name, expected = release

    tarball = folder / name
    with (
        ui.progress(f"Downloading {base}/{name}") as advance,
        tarball.open("wb") as saved,
        _open(f"{base}/{name}") as stream,
    ):
        while block := stream.read(files.MIB):
            saved.write(block)
            advance(1, files.format_size(saved.tell()))
    if (found := files.sha256_file(tarball)) != expected:
        raise FailedError(
            f"{name} has the SHA-256 {found}, but {expected} is published; it was thrown away"
        )
    return tarball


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


@contextmanager
def _open(url: str) -> Iterator[BinaryIO]:
    from http.client import HTTPException
    from urllib.request import urlopen

    try:
        with urlopen(url, timeout=NETWORK_TIMEOUT) as response:
            yield response
    except (OSError, HTTPException, ValueError) as error:
        raise FailedError(
            f"cannot download {url}: {getattr(error, 'reason', error)}\n"
            "Give a tarball or a directory with --kernel, or set XPERF_KERNEL_MIRROR."
        ) from error
