# SPDX-License-Identifier: GPL-2.0
"""The cache's object directories, lent out one at a time.

Kbuild records absolute paths, and compiles everything again when they change.  So a
directory is renamed to one fixed place while it is in use.  A new configuration or source
can then start from a copy of its closest relative, and kbuild redoes only what differs.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from xperf_lab import ui
from xperf_lab.kernel import cache, tree
from xperf_lab.kernel.recipe import Recipe
from xperf_lab.kernel.source import line_of

ACTIVE = "active"


@contextmanager
def build_lock(
    before_waiting: Callable[[], object] = lambda: None,
    unless: Callable[[], object] = lambda: False,
) -> Iterator[cache.Lock]:
    """Hold the lock that lets one build at a time use the processors and the active place."""
    with cache.lock("build", "another build", before_waiting, unless) as lock:
        _put_back()  # A build may have been killed.
        cache.sweep("objects")
        yield lock


@contextmanager
def borrow(recipe: Recipe) -> Iterator[Path]:
    """Yield the folder to build a recipe in.  The caller holds the build lock."""
    entry = cache.section("objects") / recipe.objects_key
    if not cache.use(entry):
        _create(entry, recipe)
    active = entry.rename(entry.with_name(ACTIVE))
    try:
        yield active
    finally:
        _put_back()


def _put_back() -> None:
    active = cache.section("objects") / ACTIVE
    record = cache.read_record(active)
    # One that was never configured holds nothing worth keeping.
    if record and record.get("configured"):
        active.rename(active.with_name(record["name"]))
    else:
        cache.remove(active)


def _create(entry: Path, recipe: Recipe) -> None:
    spec = recipe.spec
    base = cache.digest(recipe.base)
    record = {
        "name": entry.name,
        "title": recipe.title,
        # Objects of another family would all be compiled again.
        "family": [line_of(recipe.source.version), spec.arch, spec.cflags, recipe.compiler],
        "traits": [f"base {base}", *(f"{name}={value}" for name, value in recipe.options.items())],
        "configured": None,
    }

    def distance(candidate: tuple[Path, cache.Record]) -> tuple[bool, int, bool]:
        other = candidate[1]
        differing = set(other["traits"]) ^ set(record["traits"] or ())
        return (
            f"base {base}" in differing,
            len(differing),
            other["source"] != recipe.source.identity,
        )

    relatives = [
        (path, other)
        for path, other in cache.entries("objects")
        if other["family"] == record["family"] and other.get("source") and (path / "src").is_dir()
    ]
    with cache.scratch("objects") as folder:
        inherited: cache.Record = {}
        if relatives:
            relative, inherited = min(relatives, key=distance)
            with ui.progress(f"Reusing the objects of Linux {inherited['title']}"):
                tree.link(relative / "src", folder / "src")
                tree.duplicate(relative / "obj", folder / "obj")
        cache.publish(folder, entry, inherited | record)
