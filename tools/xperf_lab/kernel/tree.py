# SPDX-License-Identifier: GPL-2.0
"""Keeping a patched tree up to date while touching as few files as possible.

Make goes by timestamps, so a file is written only if its content changes.
"""

import shutil
from collections.abc import Iterable
from pathlib import Path

from xperf_lab import process
from xperf_lab.errors import FailedError
from xperf_lab.kernel import index
from xperf_lab.kernel.recipe import Recipe


def link(original: Path, copy: Path) -> None:
    """Copy a tree with hard links, or in full where those are not to be had."""
    try:
        process.output(["cp", "--archive", "--link", original, copy])
    except FailedError:
        shutil.rmtree(copy, ignore_errors=True)
        duplicate(original, copy)


def duplicate(original: Path, copy: Path) -> None:
    """Copy a tree with its timestamps."""
    process.output(["cp", "--archive", "--reflink=auto", original, copy])


def stale_paths(tree: Path, recipe: Recipe, manifest: dict[str, str] | None) -> set[str]:
    """Return the paths that may be out of date: all of them, if the tree has no manifest."""
    if manifest is not None:
        return {path for path, _ in manifest.items() ^ recipe.manifest.items()}
    found = {path for top in (tree, recipe.source.tree) for path, _ in index.walk(top)}
    return found | set(recipe.manifest)


def update(tree: Path, recipe: Recipe, paths: Iterable[str]) -> None:
    """Give these paths the content that the recipe calls for."""
    source = recipe.source
    for path in sorted(paths):
        if path in recipe.changes:
            content = recipe.changes[path]
        elif source.fingerprints and path not in source.fingerprints:
            content = None
        else:
            content = index.read(source.tree / path)
            if source.fingerprints.get(path) not in (None, content and content.fingerprint):
                raise FailedError(f"{source.tree / path} changed as the build began; try again")
        if content != index.read(tree / path):
            _clear_way(tree, path)
            index.write(tree / path, content)


def _clear_way(tree: Path, path: str) -> None:
    """Remove a directory that has become a file.  The reverse case sorts itself out."""
    target = tree / path
    if target.is_dir() and not target.is_symlink():
        shutil.rmtree(target)
