# SPDX-License-Identifier: GPL-2.0
"""Take the kernel out of a deb, rpm or tar package."""

import gzip
import re
import shutil
import subprocess
import tarfile
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from xperf_lab import process
from xperf_lab.errors import UsageError
from xperf_lab.files import MIB
from xperf_lab.kernel import config
from xperf_lab.kernel.images.packages import CONVERTERS
from xperf_lab.package import image

SUFFIX = "-xperf"

_RELEASE = r"(?P<release>[0-9][\w.+~-]*)"
_IN_BOOT = re.compile(rf"boot/(?P<name>vmlinuz|config)-{_RELEASE}", re.ASCII)
_IN_MODULES = re.compile(rf"(?:usr/)?lib/modules/{_RELEASE}/(?P<name>.+)", re.ASCII)
_MODULE = re.compile(r"([^/]+)\.ko(?:\.\w+)?$", re.MULTILINE)


@dataclass(frozen=True)
class Payload:
    """A kernel, unpacked.  modules is a gzipped tar of what belongs in /lib/modules/RELEASE."""

    release: str
    arch: str
    stamps: bool
    takes_initramfs: bool
    signed: bool
    image: Path
    config: Path
    modules: Path
    modules_size: int
    # Loadable or built in.
    module_names: frozenset[str]


@contextmanager
def unpack(package: Path) -> Iterator[Payload]:
    """Yield the kernel in package.  Its files last as long as the block."""
    with tempfile.TemporaryDirectory(prefix="xperf-package-") as scratch:
        folder = Path(scratch)
        try:
            with _open_as_tar(package, folder) as archive:
                payload = _read(archive, folder, package)
                # Only at the very end does a compressed stream prove that it is whole.
                while archive.fileobj.read(MIB):
                    pass
        except (tarfile.TarError, EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise UsageError(
                f"{package}: not a whole deb, rpm or tar package: {str(error).splitlines()[0]}"
            ) from None
        yield payload


def _open_as_tar(package: Path, folder: Path) -> tarfile.TarFile:
    try:
        stream = package.open("rb", buffering=0)
    except OSError as error:
        raise UsageError(f"cannot read {package}: {error.strerror}") from None
    with stream:
        converter = CONVERTERS.get(stream.read(4))
        if converter is None:
            return tarfile.open(package)
        command, provider = converter
        process.require(command[0], provider)
        stream.seek(0)
        with (folder / "package.tar").open("wb") as output:
            done = subprocess.run(
                command, stdin=stream, stdout=output, stderr=subprocess.PIPE, check=False
            )
    if done.returncode:
        raise tarfile.ReadError(done.stderr.decode(errors="replace") or f"{command[0]} failed")
    return tarfile.open(folder / "package.tar")


def _read(archive: tarfile.TarFile, folder: Path, package: Path) -> Payload:
    releases: set[str] = set()
    names: set[str] = set()
    size = 0
    with tarfile.open(folder / "modules.tar.gz", "w:gz", compresslevel=1) as modules:
        for member in archive:
            path = PurePosixPath(member.name)
            match = _IN_BOOT.fullmatch(str(path)) or _IN_MODULES.fullmatch(str(path))
            # Links lead to the build machine's trees.
            content = archive.extractfile(member) if member.isfile() else None
            if not match or not content:
                continue
            if ".." in path.parts:
                raise UsageError(f"{package}: {member.name} lies outside the kernel's folders")
            releases.add(match["release"])
            name = match["name"]
            # These stay out of /lib/modules, where kernel-install would make a boot entry of them.
            if name in ("vmlinuz", "config"):
                with (folder / name).open("wb") as output:
                    shutil.copyfileobj(content, output)
                continue
            listing = content.read().decode() if name == "modules.builtin" else name
            names.update(module.replace("-", "_") for module in _MODULE.findall(listing))
            content.seek(0)
            entry = tarfile.TarInfo(name)
            entry.size, entry.mtime = member.size, member.mtime
            modules.addfile(entry, content)
            size += member.size

    if len(releases) != 1 or not (folder / "vmlinuz").exists() or not (folder / "config").exists():
        raise UsageError(f"{package}: it does not hold one kernel image with its config")
    release = releases.pop()
    if SUFFIX not in release:
        raise UsageError(
            f"{package}: the release {release} lacks {SUFFIX}, so it could be taken for one of "
            "the box's own kernels; make the package with `xperf-lab build --package`"
        )
    image.decompress(folder / "vmlinuz")
    options = config.read(folder / "config")
    return Payload(
        release=release,
        arch=config.arch_of(options) or "another architecture",
        stamps=options.get("CONFIG_XPERF") == "y",
        takes_initramfs=options.get("CONFIG_BLK_DEV_INITRD") == "y",
        signed=image.is_signed(folder / "vmlinuz"),
        image=folder / "vmlinuz",
        config=folder / "config",
        modules=folder / "modules.tar.gz",
        modules_size=size,
        module_names=frozenset(names),
    )
