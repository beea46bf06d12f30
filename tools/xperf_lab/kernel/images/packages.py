# SPDX-License-Identifier: GPL-2.0
"""Taking a kernel's files out of a .deb or an .rpm, with no need for root."""

import re
import subprocess
import tarfile
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from xperf_lab import files, process
from xperf_lab.kernel.images.model import SIZE_LIMIT, BadImage

# First bytes, and the program (with its Debian package) that turns such a file into a tar stream.
CONVERTERS = {
    b"!<ar": (["dpkg-deb", "--fsys-tarfile", "-"], "dpkg"),
    b"\xed\xab\xee\xdb": (["rpm2archive", "-"], "rpm2cpio"),
}

# A package keeps each file as boot/NAME-RELEASE or as lib/modules/RELEASE/NAME.
_PLACE = r"(usr/)?(lib/debug/)?(usr/)?(boot/({0})-[^/]+|lib/modules/[^/]+/({0}))"
_KERNEL = re.compile(_PLACE.format(r"vmlinu[xz]|Image"))
_CONFIG = re.compile(_PLACE.format("config"))
_SIDE_FILES = (".hmac", ".sig", ".debug")


class Contents(NamedTuple):
    """What a package holds of one kernel."""

    kernel: bytes | None
    config: bytes | None


def is_package(head: bytes) -> bool:
    """Say whether a file that begins with these bytes is a .deb or an .rpm."""
    return head[:4] in CONVERTERS


def read(package: Path) -> Contents:
    """Return the kernel and the config in a package."""
    kernels: dict[str, bytes] = {}
    config = None
    with _as_tar(package) as archive:
        for member in archive:
            name = str(PurePosixPath(member.name.lstrip("/")))
            is_kernel = _KERNEL.fullmatch(name) and not name.endswith(_SIDE_FILES)
            if not (member.isfile() and member.size and (is_kernel or _CONFIG.fullmatch(name))):
                continue
            if member.size > SIZE_LIMIT:
                limit = files.format_size(SIZE_LIMIT)
                raise BadImage(f"holds {name}, which is larger than the limit of {limit}")
            content = archive.extractfile(member)
            assert content
            if is_kernel:
                kernels[name] = content.read()
            else:
                config = content.read()
    # SUSE, and kbuild's own .rpm, put a vmlinux beside the image that boots.
    chosen = {name: data for name, data in kernels.items() if "vmlinux" not in name} or kernels
    if len(set(chosen.values())) > 1:
        raise BadImage(f"holds several kernels; unpack it, and give one of {', '.join(chosen)}")
    return Contents(next(iter(chosen.values()), None), config)


@contextmanager
def _as_tar(package: Path) -> Iterator[tarfile.TarFile]:
    with package.open("rb", buffering=0) as stream, tempfile.TemporaryFile() as errors:
        command, provider = CONVERTERS[stream.read(4)]
        process.require(command[0], provider, "this package")
        stream.seek(0)
        complaint = ""
        with process.spawn(command, stdin=stream, stdout=subprocess.PIPE, stderr=errors) as child:
            assert child.stdout
            try:
                with tarfile.open(fileobj=child.stdout, mode="r|*") as archive:
                    yield archive
            except (tarfile.TarError, EOFError, zlib.error) as error:
                complaint = str(error)
            # Only at the very end does a compressed stream prove that it is whole.
            while child.stdout.read(files.MIB):
                pass
            if child.wait():
                errors.seek(0)
                said = errors.read().decode(errors="replace").strip()
                complaint = said.partition("\n")[0] or f"{command[0]} failed"
    if complaint:
        raise BadImage(f"is not a whole .deb or .rpm: {complaint}")
