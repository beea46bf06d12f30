# SPDX-License-Identifier: GPL-2.0
"""Listing and pruning the cache."""

import os
import time
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

from xperf_lab.kernel import cache, pool

DAY = 24 * 60 * 60


@dataclass(frozen=True)
class Entry:
    """One folder of the cache."""

    section: str
    path: Path
    title: str
    size: int  # bytes; a file that several entries share counts for the first
    idle_days: float


def survey() -> list[Entry]:
    """Return every entry, section by section."""
    seen: set[int] = set()
    found = []
    for section in cache.SECTIONS:
        for path, record in cache.entries(section):
            with suppress(FileNotFoundError):  # a build has just borrowed it
                idle = (time.time() - (path / cache.RECORD).stat().st_mtime) / DAY
                title = str(record.get("title", ""))
                found.append(Entry(section, path, title, _size(str(path), seen), idle))
    return found


def _size(folder: str, seen: set[int]) -> int:
    total = 0
    with suppress(OSError), os.scandir(folder) as listing:
        for item in listing:
            if item.inode() not in seen:
                seen.add(item.inode())
                total += item.stat(follow_symlinks=False).st_blocks * 512
                if item.is_dir(follow_symlinks=False):
                    total += _size(item.path, seen)
    return total


def unused(days: float, sections: list[str]) -> list[Entry]:
    """Return the entries of some sections that nothing has used for so many days."""
    return [entry for entry in survey() if entry.section in sections and entry.idle_days >= days]


def prune(days: float, sections: list[str]) -> list[Entry]:
    """Delete the unused entries and whatever killed builds left, and return the entries."""
    with ExitStack() as locks:
        # In the order in which a bisection takes them.
        for path, _ in cache.entries("bisections"):
            locks.enter_context(cache.lock(f"bisect-{path.name}", "a bisection"))
        locks.enter_context(cache.lock("source", "a download"))
        locks.enter_context(pool.build_lock())
        doomed = unused(days, sections)
        for entry in doomed:
            cache.remove(entry.path)
        for section in cache.SECTIONS:
            cache.sweep(section)
    return doomed
