# SPDX-License-Identifier: GPL-2.0
"""The project's patch series: which one a tree gets, and what it changes there."""

from pathlib import Path

from xperf_lab import files, resources, ui
from xperf_lab.kernel import patches
from xperf_lab.kernel.patches import Changes, Patch, PatchMismatch
from xperf_lab.kernel.source import line_of

# The first patch creates this file.
MARKER = "include/uapi/linux/xperf.h"

# LINE-older fits a line's point releases from before a stable update moved a hook's place.
OLDER = "-older"


def _numbers(line: str) -> tuple[int, ...]:
    return tuple(map(int, line.split(".")))


def lines() -> list[str]:
    """Return the kernel lines that have a series, oldest first."""
    folders = (path.parent.name for path in resources.PATCHES.glob("*/series"))
    return sorted((name for name in folders if not name.endswith(OLDER)), key=_numbers)


def _folders(line: str) -> list[str]:
    return [name for name in (line, line + OLDER) if (resources.PATCHES / name).is_dir()]


def supported() -> str:
    """Return the sentence that ends every message about a tree that does not fit."""
    return f"The series supports Linux {', '.join(lines())}."


def load(line: str) -> list[Patch]:
    """Read a line's patches, in the order of its quilt series file."""
    folder = resources.PATCHES / line
    rows = (row.partition("#")[0].split() for row in files.read_text(folder / "series").split("\n"))
    return [patches.load(folder / row[0]) for row in rows if row]


def is_in(tree: Path) -> bool:
    """Whether a tree has been given the series, though perhaps edited since."""
    return (tree / MARKER).exists()


def changes(tree: Path, version: str, *, reverse: bool = False) -> Changes:
    """Return what the series would change.  A tree between two lines may take either's."""
    own = line_of(version)
    older = [line for line in lines() if _numbers(line) <= _numbers(own)]
    newer = [line for line in lines() if line not in older]
    failures = []
    for line in _folders(own) if own in older else older[-1:] + newer[:1]:
        try:
            result = patches.changes(tree, load(line), reverse=reverse)
        except PatchMismatch as mismatch:
            failures.append(f"{line}/{mismatch}")
            continue
        if own not in older and not reverse:
            ui.warn(f"Linux {version} takes the series for {line}, but is untested with it")
        return result
    raise PatchMismatch(
        "\n".join([f"the series does not fit Linux {version}", *failures, supported()])
    )
