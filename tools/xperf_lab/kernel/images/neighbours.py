# SPDX-License-Identifier: GPL-2.0
"""The files that belong to a kernel file, where distributions and kbuild leave them."""

import re
from pathlib import Path

_NAME = re.compile(r"(?:vmlinu[xz]|bzImage|Image|kernel)(-.+?)?(?:\.(?:gz|xz|zst|bz2|lz4|efi))?")


def configs(path: Path) -> list[Path]:
    """Return the files that may be its config, or a package with it, the likeliest first."""
    found = []
    # /vmlinuz is a link to the file whose name has the release.
    for file in (path, path.resolve()):
        if file.name.startswith("linux-binary-"):
            # From Linux 6.19, Debian has the config in a package of its own.
            base = file.name.replace("linux-binary-", "linux-base-").replace("-unsigned", "")
            found.append(file.with_name(base))
        if release := _release(file):
            found.append(file.with_name(f"config{release}"))
        found += [file.with_name("config"), file.with_name(".config")]
        if file.match("arch/*/boot/*"):
            found.append(file.parents[3] / ".config")
    return _existing(found)


def bzimages(vmlinux: Path) -> list[Path]:
    """Return the files that may be the bzImage of a vmlinux."""
    file = vmlinux.resolve()
    names = ("arch/x86/boot/bzImage", "bzImage", f"vmlinuz{_release(file)}")
    return _existing([file.parent / name for name in names if file.name.startswith("vmlinux")])


def _release(file: Path) -> str:
    """Return the release in a file's name, with the hyphen before it."""
    match = _NAME.fullmatch(file.name)
    return (match[1] or "") if match else ""


def _existing(paths: list[Path]) -> list[Path]:
    return list(dict.fromkeys(path.resolve() for path in paths if path.is_file()))
