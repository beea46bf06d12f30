# SPDX-License-Identifier: GPL-2.0
"""--harden: putting the transforms of kR^X, from harden/, into a build."""

import re
import struct
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from xperf_lab import process, resources, ui
from xperf_lab.errors import UnsupportedError, UsageError
from xperf_lab.kernel import cache, index, patches, toolchain
from xperf_lab.kernel.arch import ARCHES
from xperf_lab.kernel.config import Setting
from xperf_lab.kernel.patches import Changes
from xperf_lab.kernel.source import Source, line_numbers
from xperf_lab.kernel.spec import KernelSpec

CHECKS = ("sfi-o0", "sfi-o1", "sfi-o2", "sfi-o3", "mpx")
RETURNS = ("xor", "decoy")
NAMES = (*CHECKS, "permute", *RETURNS)
LARGEST_SEED = 2**63 - 1
FRAGMENT = "krx.config"

_OLDEST = (6, 12)
_PLACES = {"plugin": "scripts/gcc-plugins", "runtime": "arch/x86/krx"}


def parse(texts: Iterable[str]) -> tuple[str, ...]:
    """Return the transforms in lists of names, with those they imply, in one fixed order."""
    asked = set(re.findall(r"[^,\s]+", " ".join(texts).lower()))
    for name in sorted(asked - set(NAMES)):
        hint = ui.suggestion(name, NAMES) or f"; they are {', '.join(NAMES)}"
        raise UsageError(f"there is no transform {name!r:.40}{hint}")
    for rivals in (CHECKS, RETURNS):
        if len(both := [name for name in rivals if name in asked]) > 1:
            raise UsageError(f"{' and '.join(both)} do the same job; choose one")
    if asked & set(RETURNS):
        asked.add("permute")
    return tuple(name for name in NAMES if name in asked)


def _files() -> Changes:
    return {
        f"{place}/{path.name}": index.Content(path.read_bytes())
        for folder, place in _PLACES.items()
        for path in sorted((resources.HARDEN / folder).iterdir())
    }


def settings(spec: KernelSpec) -> Iterator[Setting]:
    """Yield the options that turn a spec's transforms on, or refuse what they cannot build."""
    if not spec.harden:
        if spec.harden_seed:
            raise UsageError("--harden-seed needs --harden")
        return
    if not 0 <= spec.harden_seed <= LARGEST_SEED:
        raise UsageError(f"--harden-seed must be from 0 to {LARGEST_SEED}")
    if spec.arch != "x86_64" or "clang" in spec.cc:
        raise UsageError("--harden is for x86_64, and is a plugin of gcc")
    _require_headers(spec)
    plugin = [c.fingerprint for path, c in _files().items() if c and _PLACES["plugin"] in path]
    values = {
        "GCC_PLUGINS": "y",
        "KRX": "y",
        "KRX_TRANSFORMS": f'"{" ".join(parse(spec.harden))}"',
        "KRX_SEED": f'"{spec.harden_seed}"',
        "KRX_PLUGIN_ID": f'"{cache.digest(plugin)}"',
    }
    origin = resources.KCONFIG / FRAGMENT
    yield from (Setting(f"CONFIG_{name}", value, origin, 1) for name, value in values.items())


def _require_headers(spec: KernelSpec) -> None:
    gcc = spec.cc.split() or [ARCHES[spec.arch].require_gcc()]
    folder = Path(process.output([*gcc, "-print-file-name=plugin"]).strip())
    if not (folder / "include/plugin-version.h").exists():
        package = toolchain.plugin_package(spec)
        raise UnsupportedError(f"--harden needs gcc's headers; install {package}")


def changes(source: Source, earlier: Changes) -> Changes:
    """Add the plugin, its runtime and their hooks."""
    if line_numbers(source.version) < _OLDEST:
        raise UsageError(f"--harden needs Linux 6.12 or later, and this is {source.version}")
    hooks = patches.load(resources.HARDEN / "hooks.patch")
    return patches.changes(source.tree, [hooks], on_top_of=earlier) | _files()


def needs_mpx(options: Mapping[str, str]) -> bool:
    """Say whether a kernel of this config refuses a CPU without MPX."""
    return "mpx" in options.get("CONFIG_KRX_TRANSFORMS", "")


def savings(vmlinux: Path) -> str:
    """Say what the level of the checks has removed, if there are any."""
    from elftools.elf.elffile import ELFFile

    with vmlinux.open("rb") as file:
        section = ELFFile(file).get_section_by_name(".debug_krx")
        if section is None:
            return ""
        by_object = struct.iter_unpack("<4Q", section.data())
    reads, checks, saves, leas = map(sum, zip(*by_object, strict=True))
    return (
        f"kR^X: {checks} checks of {reads} reads.  Removed: {1 - saves / checks:.0%} of their "
        f"flag saves (published: 94%), {1 - leas / checks:.0%} of their leas (95%), "
        f"{1 - checks / reads:.0%} of the checks (50%)."
    )
