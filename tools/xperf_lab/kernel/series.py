# SPDX-License-Identifier: GPL-2.0
"""The project's patch series: which one a tree gets, and what it changes there."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from xperf_lab import files, resources, ui
from xperf_lab.kernel import hook_checks, patches, placing
from xperf_lab.kernel.patches import Attempt, Changes, Patch, PatchMismatch
from xperf_lab.kernel.source import line_numbers, line_of

# The first patch creates this file.
MARKER = "include/uapi/linux/xperf.h"

# LINE-older fits a line's point releases from before a stable update moved a hook's place.
OLDER = "-older"

# A patch whose message says this is left out where it does not fit.  The kernel then
# refuses what that patch would have added.
_OPTIONAL = b"The rest of the series works without this patch."

_FOLDERS = {"x86_64": "arch/x86", "arm64": "arch/arm64"}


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
    """No series fits.  ``partial`` has the hunks that do, and the others as PATCH.rej."""

    def __init__(self, version: str, nearest: str, conflicts: list[str], partial: Changes) -> None:
        count = "1 conflict" if len(conflicts) == 1 else f"{len(conflicts)} conflicts"
        super().__init__(
            f"the series does not fit Linux {version}; the nearest is {nearest}, "
            f"with {count}\n" + "\n".join(conflicts) + "\n"
            f"{supported()} --no-stamps measures totals without it, and --series takes a port of "
            "your own: see docs/porting.md."
        )
        self.partial = partial


@dataclass(frozen=True)
class _Fitter:
    """Tries patches on one tree, in one direction.  A user's port must fit as it is written."""

    tree: Path
    reverse: bool
    is_port: bool
    arch: str

    def is_foreign(self, paths: Iterable[str]) -> bool:
        """Whether some files include another architecture's, and none of the one being built."""
        folders = {"/".join(path.split("/")[:2]) for path in paths} & set(_FOLDERS.values())
        return bool(self.arch and folders) and _FOLDERS[self.arch] not in folders

    def in_order(self, whole: list[Patch]) -> list[Patch]:
        return whole[::-1] if self.reverse else whole

    def one(self, patch: Patch, earlier: Changes) -> Attempt:
        apply = patches.attempt if self.is_port else placing.attempt
        result = apply(self.tree, patch, earlier, self.reverse)
        result.failures += hook_checks.unmet_needs(self.tree, patch)
        return result

    def whole(self, whole: list[Patch]) -> Attempt:
        total = Attempt({})
        for patch in self.in_order(whole):
            step = self.one(patch, total.changes)
            if not self.is_foreign(patch.paths):
                total.changes = step.changes
                total.failures += step.failures
                total.inexact += step.inexact
            elif not step.failures:
                total.changes = step.changes
        return total


def changes(
    tree: Path, version: str, *, reverse: bool = False, arch: str = "", port: Path | None = None
) -> Changes:
    """Return what a user's port would change, or else the hooks that fit the tree's code.

    Given an architecture, the other's patches are left out if they are in the way.
    """
    own = line_of(version)
    folders = [str(port.resolve())] if port else _nearest_first(own)
    fitter = _Fitter(tree, reverse, is_port=port is not None, arch=arch)
    first = fitter.whole(load(folders[0]))
    result, used = first.changes, folders[:1]
    if first.failures or first.inexact:
        result, used = _mix(fitter, version, {name: load(name) for name in folders})

    built = {path: new for path, new in result.items() if not fitter.is_foreign([path])}
    hazards = list(hook_checks.feature_clashes(built))
    if not port:
        hazards += hook_checks.exit_hazards(built)
    if hazards:
        advice = "A port of your own, with --series, can deal with that: see docs/porting.md."
        raise PatchMismatch("\n".join([*hazards, advice]))

    used = list(dict.fromkeys(name.removesuffix(OLDER) for name in used))
    if not (port or reverse) and used != [own]:
        ui.warn(
            f"Linux {version} takes the series for {' and '.join(used)}, but is untested with it; "
            "`xperf-lab verify` tests that"
        )
    return result


def _mix(
    fitter: _Fitter, version: str, wanted: dict[str, list[Patch]]
) -> tuple[Changes, list[str]]:
    """Take each patch from the nearest line that has one that fits.  Also return those lines."""
    trials = {line: fitter.whole(whole) for line, whole in wanted.items()}
    ranked = sorted(wanted, key=lambda line: (len(trials[line].failures), trials[line].inexact))
    nearest = ranked[0]
    result: Changes = {}
    used, left_out, conflicts = [], [], []
    for slot in fitter.in_order(wanted[nearest]):
        if fitter.is_foreign(slot.paths):
            step = fitter.one(slot, result)
            if not step.failures:
                result = step.changes
            continue
        variants = ((line, p) for line in ranked for p in wanted[line] if p.name == slot.name)
        for line, patch in variants:
            step = fitter.one(patch, result)
            if not step.failures:
                result = step.changes
                used.append(line)
                break
        else:
            if _OPTIONAL in slot.data:
                left_out.append(slot.name)
                continue
            step = fitter.one(slot, result)
            result = step.changes
            conflicts += [f"{nearest}/{failure}" for failure in step.failures]
    if conflicts:
        raise Misfit(version, nearest, conflicts, result)
    if not fitter.reverse:
        for name in left_out:
            ui.warn(f"left out {name}, which does not fit Linux {version}")
    return result, used


def _nearest_first(own: str) -> list[str]:
    older = [line for line in reversed(lines()) if line_numbers(line) <= line_numbers(own)]
    newer = [line for line in lines() if line not in older]
    ordered = [*older[:1], *newer[:1], *older[1:], *newer[1:]]
    return [folder for line in ordered for folder in _folders(line)]
