# SPDX-License-Identifier: GPL-2.0
"""The project's patch series: which one a tree gets, and what it changes there."""

import re
from contextlib import suppress
from pathlib import Path

from xperf_lab import files, resources, ui
from xperf_lab.kernel import patches
from xperf_lab.kernel.patches import Changes, Patch, PatchMismatch
from xperf_lab.kernel.source import line_numbers, line_of

# The first patch creates this file.
MARKER = "include/uapi/linux/xperf.h"

# LINE-older fits a line's point releases from before a stable update moved a hook's place.
OLDER = "-older"

# A patch whose message says this is left out where it does not fit.  The kernel then
# refuses what that patch would have added.
_OPTIONAL = b"The rest of the series works without this patch."

_FEATURES = "arch/x86/include/asm/cpufeatures.h"
_FEATURE = re.compile(rb"^#define (X86_FEATURE_\w+)\s+\( *(\d+) *\* *32 *\+ *(\d+) *\)", re.M)
_OTHER_ARCH = {"x86_64": "arch/arm64/", "arm64": "arch/x86/"}


def lines() -> list[str]:
    """Return the kernel lines that have a series, oldest first."""
    folders = (path.parent.name for path in resources.PATCHES.glob("*/series"))
    return sorted((name for name in folders if not name.endswith(OLDER)), key=line_numbers)


def _folders(line: str) -> list[str]:
    return [name for name in (line, line + OLDER) if (resources.PATCHES / name).is_dir()]


def supported() -> str:
    """Return the sentence that ends every message about a tree that does not fit."""
    return f"The series supports Linux {', '.join(lines())}."


def load(line: str | Path) -> list[Patch]:
    """Read the patches of a line or an absolute folder, in the order of its quilt series file."""
    folder = resources.PATCHES / line
    listing = folder / "series"
    is_ours = folder.is_relative_to(resources.PATCHES)
    text = listing.read_text("utf-8") if is_ours else files.read_text(listing)
    rows = (row.partition("#")[0].split() for row in text.split("\n"))
    return [patches.load(folder / row[0]) for row in rows if row]


def is_in(tree: Path) -> bool:
    """Whether a tree has been given the series, though perhaps edited since."""
    return (tree / MARKER).exists()


class Misfit(PatchMismatch):
    """No series fits.  ``nearest`` is the one with the fewest conflicts."""

    def __init__(self, version: str, failures: dict[str, list[str]]) -> None:
        line = min(failures, key=lambda line: len(failures[line]))
        hunks = [f"{line}/{failure}" for failure in failures[line]]
        count = "1 conflict" if len(hunks) == 1 else f"{len(hunks)} conflicts"
        super().__init__(
            f"the series does not fit Linux {version}; the nearest is {line}, "
            f"with {count}\n" + "\n".join(hunks) + "\n"
            f"{supported()} --no-stamps measures totals without it, and --series takes a port of "
            "your own: see docs/porting.md."
        )
        self.nearest = load(line)


def changes(
    tree: Path, version: str, *, reverse: bool = False, arch: str = "", port: Path | None = None
) -> Changes:
    """Return what a user's port would change, or else the hooks that fit the tree's code.

    Given an architecture, the other's patches are left out if they are in the way.
    """
    own = line_of(version)
    folders = [str(port.resolve())] if port else _nearest_first(own)
    try:
        result, used = patches.changes(tree, load(folders[0]), reverse=reverse), folders[:1]
    except PatchMismatch:
        wanted = {name: [p for p in load(name) if not _is_foreign(p, arch)] for name in folders}
        result, used = _search(tree, version, wanted, reverse)
    _check_feature_bit(result)
    if not (port or reverse) and {name.removesuffix(OLDER) for name in used} != {own}:
        ui.warn(
            f"Linux {version} takes the series for {' and '.join(used)}, but is untested with it; "
            "`xperf-lab verify` tests that"
        )
    return result


def _search(
    tree: Path, version: str, wanted: dict[str, list[Patch]], reverse: bool
) -> tuple[Changes, list[str]]:
    """Find a line that fits, or else a mix of their hooks.  Also return whose they are."""
    failures = {}
    for line, whole in wanted.items():
        try:
            return patches.changes(tree, whole, reverse=reverse), [line]
        except PatchMismatch as mismatch:
            failures[line] = str(mismatch).split("\n")

    ranked = sorted(wanted, key=lambda line: len(failures[line]))
    result: Changes = {}
    used, left_out = [], []
    slots = wanted[ranked[0]]
    for slot in reversed(slots) if reverse else slots:
        variants = ((line, p) for line in ranked for p in wanted[line] if p.name == slot.name)
        for line, patch in variants:
            with suppress(PatchMismatch):
                result = patches.changes(tree, [patch], reverse=reverse, on_top_of=result)
                used.append(line)
                break
        else:
            if not _is_optional(slot):
                raise Misfit(version, failures)
            left_out.append(slot.name)
    if not reverse:
        for name in left_out:
            ui.warn(f"left out {name}, which does not fit Linux {version}")
    return result, list(dict.fromkeys(used))


def _is_optional(patch: Patch) -> bool:
    return _OPTIONAL in patch.data


def _is_foreign(patch: Patch, arch: str) -> bool:
    return all(path.startswith(_OTHER_ARCH.get(arch, ())) for path in patch.paths)


def _nearest_first(own: str) -> list[str]:
    older = [line for line in reversed(lines()) if line_numbers(line) <= line_numbers(own)]
    newer = [line for line in lines() if line not in older]
    ordered = [*older[:1], *newer[:1], *older[1:], *newer[1:]]
    return [folder for line in ordered for folder in _folders(line)]


def _check_feature_bit(result: Changes) -> None:
    """With a bit that a vendor has given another meaning, that CPU would turn the stamps on."""
    header = result.get(_FEATURES)
    bits = {name: bit for name, *bit in _FEATURE.findall(header.data if header else b"")}
    ours = bits.pop(b"X86_FEATURE_XPERF", None)
    if clash := next((name.decode() for name in bits if bits[name] == ours), None):
        raise PatchMismatch(f"{_FEATURES}: {clash} has the bit of X86_FEATURE_XPERF")
