# SPDX-License-Identifier: GPL-2.0
"""Putting the user's kernel file into the cache, with the config that belongs to it."""

import hashlib
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from xperf_lab import files, ui
from xperf_lab.errors import UnsupportedError, UsageError
from xperf_lab.kernel import cache, config
from xperf_lab.kernel.images import neighbours, packages, reader
from xperf_lab.kernel.images.model import SIZE_LIMIT, BadImage, ForeignImage
from xperf_lab.kernel.model import Kernel
from xperf_lab.kernel.spec import KernelSpec

# Raise this when the same file would give another entry.
_METHOD = 2
_CONTENTS = ("image", "vmlinux", "config")
_CONFIG_TITLE = re.compile(r"^# Linux/\S+ (\d+\.\d+\.\d+)", re.MULTILINE)


def image_spec(path: Path) -> KernelSpec:
    """Return the spec of a kernel file, for the architecture that the file is for."""
    return KernelSpec(image=path, arch=load(path).arch, stamps=False)


def load(path: Path) -> Kernel:
    """Return the kernel in a file, which is unpacked only the first time."""
    _check_file(path)
    configs = list(filter(_is_readable, neighbours.configs(path)))
    bzimages = list(filter(_is_readable, neighbours.bzimages(path)))
    hashes = [files.sha256_file(file) for file in (path, *configs, *bzimages)]
    entry = cache.section("kernels") / cache.digest("image", _METHOD, hashes)
    if not cache.use(entry, *_CONTENTS):
        with ui.progress(f"Reading the kernel in {path.name}"), _blaming(path):
            _store(entry, path, configs, bzimages)
    return _kernel(entry, cache.read_record(entry) or {})


def _is_readable(path: Path) -> bool:
    return os.access(path, os.R_OK)


def _check_file(path: Path) -> None:
    if path.is_dir():
        raise UsageError(f"{path} is a directory; give a kernel's file, or a source with --kernel")
    if files.is_stream(path):
        raise UsageError(f"{path} is no regular file; save the kernel to one")
    if path.exists() and not _is_readable(path):
        raise UsageError(
            f"you may not read {path}; give a copy, or the .deb or .rpm that it came in"
        )
    if not path.exists():
        raise UsageError(f"there is no file {path}")
    if path.stat().st_size > SIZE_LIMIT:
        raise UsageError(f"{path} is larger than the limit of {files.format_size(SIZE_LIMIT)}")


@contextmanager
def _blaming(path: Path) -> Iterator[None]:
    try:
        yield
    except ForeignImage as error:
        raise UnsupportedError(f"{path} {error}") from None
    except BadImage as error:
        raise UsageError(f"{path} {error}") from None


def _store(entry: Path, path: Path, configs: Sequence[Path], bzimages: Sequence[Path]) -> None:
    data, packaged = _contents(path)
    if data is None:
        raise BadImage(
            "holds no kernel. Debian has it in linux-image-RELEASE, or from 6.19 in "
            "linux-binary-RELEASE, and Fedora and RHEL in kernel-core"
        )
    found = reader.read(data, [file.read_bytes() for file in bzimages])
    text = found.config or (packaged or b"").decode(errors="replace") or _beside(found, configs)
    if not config.parse_settings(text, path):
        ui.note(
            f"{path.name} has no config in it or beside it, so results will not list its options"
        )
    record = {
        "title": f"{found.release} {found.arch} from {path.name}",
        "arch": found.arch,
        "release": found.release,
        "compiler": found.compiler,
        "image_sha256": hashlib.sha256(found.image).hexdigest(),
    }
    with cache.scratch("kernels") as folder:
        (folder / "image").write_bytes(found.image)
        (folder / "vmlinux").write_bytes(found.vmlinux)
        (folder / "config").write_text(text, "utf-8")
        # Another command may have stored the same file meanwhile, and be booting it.
        with cache.lock("image"):
            if not cache.use(entry, *_CONTENTS):
                cache.publish(folder, entry, record)


def _contents(path: Path) -> packages.Contents:
    if _is_package(path):
        return packages.read(path)
    return packages.Contents(path.read_bytes(), None)


def _is_package(path: Path) -> bool:
    with path.open("rb") as stream:
        return packages.is_package(stream.read(4))


def _beside(kernel: reader.Unpacked, candidates: Sequence[Path]) -> str:
    """Return the first of the files beside a kernel that is its config, or else no text."""
    for path in candidates:
        try:
            if _is_package(path):
                data = packages.read(path).config or b""
            else:
                data = files.read_unpacked(path, config.CONFIG_LIMIT)
            text = files.decode_text(data, path)
            if _is_config_of(kernel, text, config.values(config.parse_settings(text, path))):
                return text
            ui.note(f"Leaving out {path}, which is not the config of Linux {kernel.release}")
        except BadImage as error:
            ui.note(f"Leaving out {path}, which {error}")
        except UsageError as error:
            ui.note(f"Leaving out a config: {error}")
    return ""


def _is_config_of(kernel: reader.Unpacked, text: str, options: dict[str, str]) -> bool:
    """A config names its architecture, version and compiler, and the kernel's banner does too."""
    title = _CONFIG_TITLE.search(text)
    return (
        config.arch_of(options) == kernel.arch
        and title is not None
        and title[1] in re.findall(r"\d+\.\d+\.\d+", kernel.banner)
        and options.get("CONFIG_CC_VERSION_TEXT", "").strip('"') in kernel.banner
    )


def _kernel(entry: Path, record: cache.Record) -> Kernel:
    origin = {
        "id": entry.name,
        "kernel": record["release"],
        "stamps": False,
        "compiler": record["compiler"],
        "cflags": "",
        "patches": [],
        "image_sha256": record["image_sha256"],
    }
    return Kernel(
        image=entry / "image",
        vmlinux=entry / "vmlinux",
        config=entry / "config",
        log=None,
        arch=record["arch"],
        release=record["release"],
        stamps=False,
        origin=origin | config.describe(entry / "config"),
    )
