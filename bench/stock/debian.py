# SPDX-License-Identifier: GPL-2.0
"""Downloading Debian's cloud kernels from this machine's mirror."""

import re
from pathlib import Path

from xperf_lab import process
from xperf_lab.errors import UnsupportedError
from xperf_lab.kernel import download

LINES = ("6.1", "6.12", "7.3")
_DEBIAN_ARCH = {"x86_64": "amd64", "arm64": "arm64"}


def package(line: str, arch: str, folder: Path) -> Path:
    """Download the newest .deb of a line into a new folder, with any other that has its config."""
    mirror, machine = download.debian_mirror(), _DEBIAN_ARCH[arch]
    if mirror is None:
        raise UnsupportedError("Debian's kernels come from the mirror of a Debian machine")
    options = download.private_apt(folder, f"{mirror} {download.EXTRA_SUITES[line]} main")
    options += [f"-oAPT::Architecture={machine}", f"-oAPT::Architectures={machine}"]
    options += ["-oDir::State::status=/dev/null", "-oAcquire::Languages=none"]
    process.output(["apt-get", *options, "update"])

    names = process.output(["apt-cache", *options, "pkgnames", "linux-"]).split()
    pattern = re.compile(rf"linux-image-({re.escape(line)}\.\S+-cloud-{machine})")
    releases = [match[1] for match in map(pattern.fullmatch, names) if match]
    if not releases:
        raise UnsupportedError(f"Debian no longer has a cloud kernel of Linux {line}")
    release = max(releases, key=lambda text: list(map(int, re.findall(r"\d+", text))))
    wanted = [f"linux-binary-{release}", f"linux-base-{release}"]
    if wanted[0] not in names:
        wanted = [f"linux-image-{release}"]
    process.output(["apt-get", *options, "download", *wanted], cwd=folder)
    return next(folder.glob(f"{wanted[0]}_*.deb"))
