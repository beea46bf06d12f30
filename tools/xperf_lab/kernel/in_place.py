# SPDX-License-Identifier: GPL-2.0
"""Changing the user's own tree: all of the files, or none."""

import shutil
import signal
import tempfile
from contextlib import suppress
from pathlib import Path

from xperf_lab.errors import UsageError
from xperf_lab.kernel import index
from xperf_lab.kernel.patches import Changes

_STOPPING = {signal.SIGINT, signal.SIGTERM, signal.SIGHUP}


def commit(tree: Path, changes: Changes) -> None:
    """Make the changes.  A full disk, a read-only folder or Ctrl-C leaves the tree as it was."""
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, _STOPPING)
    try:
        with tempfile.TemporaryDirectory(prefix=".xperf-patch-", dir=tree) as name:
            _swap(tree, changes, Path(name))
    except OSError as error:
        raise UsageError(f"cannot patch {tree}, and nothing was changed: {error}") from error
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def _swap(tree: Path, changes: Changes, stage: Path) -> None:
    moves = []
    for number, (path, content) in enumerate(changes.items()):
        target, new = tree / path, stage / f"{number}.new"
        index.write(new, content)
        if target.exists():
            moves.append((target, stage / f"{number}.old"))
            if content:
                shutil.copymode(target, new)
        if content:
            moves.append((new, target))

    done = []
    try:
        for origin, destination in moves:
            destination.parent.mkdir(parents=True, exist_ok=True)
            origin.rename(destination)
            done.append((origin, destination))
    except OSError:
        for origin, destination in reversed(done):
            destination.rename(origin)
        raise
    finally:
        for path in changes:
            for folder in Path(path).parents[:-1]:
                with suppress(OSError):
                    (tree / folder).rmdir()  # succeeds only on one that the series emptied
