# SPDX-License-Identifier: GPL-2.0
"""A distribution's config names files and programs of its build machine.  Do without them."""

import shutil
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from xperf_lab import process
from xperf_lab.kernel.config import UNSET

Options = Mapping[str, str]

_EMPTY = '""'
_GENERATED_KEY = '"certs/signing_key.pem"'
_NOT_HERE = "The file is part of the distribution's build, and not here."
_FILES = (
    "CONFIG_SYSTEM_TRUSTED_KEYS",
    "CONFIG_SYSTEM_REVOCATION_KEYS",
    "CONFIG_SYSTEM_BLACKLIST_HASH_LIST",
    "CONFIG_UNUSED_KSYMS_WHITELIST",
    "CONFIG_INITRAMFS_SOURCE",
    "CONFIG_EFI_SBAT_FILE",
)

# The program behind each compressor other than gzip.
_COMPRESSORS = {
    "BZIP2": "bzip2", "LZMA": "lzma", "XZ": "xz", "LZO": "lzop", "LZ4": "lz4", "ZSTD": "zstd",
}  # fmt: skip
_IMAGE, _MODULES = "CONFIG_KERNEL_", "CONFIG_MODULE_COMPRESS_"
_BTF = "CONFIG_DEBUG_INFO_BTF"

# What else an option runs, late in the build.
_PROGRAMS = {
    _BTF: "pahole",
    "CONFIG_IKHEADERS": "cpio",
    "CONFIG_MODULE_SIG": "openssl",
    "CONFIG_BUILTIN_MODULE_RANGES": "gawk",
}
_PACKAGES = {"lzma": "xz-utils", "xz": "xz-utils"}


@dataclass(frozen=True)
class Change:
    """A new value for an option.  deliberate is false if kconfig decided it."""

    name: str
    value: str
    reason: str
    deliberate: bool = True
    formerly: str = ""  # the name under which the config has the option, if that differs


def repairs(options: Options, tree: Path | None = None) -> Iterator[Change]:
    """Yield what lets a config build here, in a tree.  No instruction of a crossing changes."""
    for name in _FILES:
        if _missing(_words(options, name), tree):
            yield Change(name, _EMPTY, _NOT_HERE)
    folder = options.get("CONFIG_EXTRA_FIRMWARE_DIR", "/lib/firmware").strip('"')
    if _missing((Path(folder, name) for name in _words(options, "CONFIG_EXTRA_FIRMWARE")), tree):
        yield Change("CONFIG_EXTRA_FIRMWARE", _EMPTY, _NOT_HERE)

    key = options.get("CONFIG_MODULE_SIG_KEY", _GENERATED_KEY)
    in_a_file = key != _GENERATED_KEY and not key.startswith('"pkcs11:')
    if in_a_file and (key == _EMPTY or _missing([key.strip('"')], tree)):
        reason = "The distribution keeps its key; the build makes one of its own."
        yield Change("CONFIG_MODULE_SIG_KEY", _GENERATED_KEY, reason)

    if options.get(_BTF) == "y" and not shutil.which("pahole"):
        yield Change(_BTF, UNSET, "BTF needs pahole, which is not installed.")
    for prefix in (_IMAGE, _MODULES):
        for kind, program in _COMPRESSORS.items():
            if options.get(prefix + kind) == "y" and not shutil.which(program):
                reason = f"{program} is not installed, and gzip serves as well."
                yield Change(prefix + kind, UNSET, reason)
                yield Change(prefix + "GZIP", "y", reason)


def _words(options: Options, name: str) -> list[str]:
    return options.get(name, "").strip('"').split()


def _missing(names: Iterable[str | Path], tree: Path | None) -> bool:
    paths = (tree / name if tree else Path(name) for name in names)
    return not all(path.is_absolute() and path.exists() for path in paths)


def require_programs(options: Options, *, modules: bool = False) -> None:
    """Refuse a final config that would fail for want of a program, after all is compiled."""
    prefixes = [_IMAGE, _MODULES] if modules else [_IMAGE]
    needs = {p + kind: program for p in prefixes for kind, program in _COMPRESSORS.items()}
    for name, program in (needs | _PROGRAMS).items():
        if options.get(name, UNSET) != UNSET:
            process.require(program, _PACKAGES.get(program), needed_by=name)


def render(before: Options, changes: Iterable[Change]) -> str:
    """List changes under their reasons."""
    groups: dict[str, list[str]] = {}
    for change in changes:
        if old := change.formerly:
            line = f"  {old}={before[old]} -> {change.name}={change.value}\n"
        else:
            line = f"  {change.name}: {before.get(change.name, UNSET)} -> {change.value}\n"
        groups.setdefault(change.reason, []).append(line)
    return "".join(f"{reason}\n{''.join(lines)}" for reason, lines in groups.items())
