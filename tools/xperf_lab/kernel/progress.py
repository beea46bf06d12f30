# SPDX-License-Identifier: GPL-2.0
"""How far a build has come, judged by what kbuild prints."""

import re
import time

# The kernel's own objects.  The host's tools come before them, and are few.
_OBJECT = re.compile(r"  (?:CC|AS) +(?:\[M\] +)?(?!/|scripts/|tools/)([\w/.,+-]+\.o)\b")
# Linking and packing take about as long as compiling this many files.
_LINK_IN_FILES = 40


class Tally:
    """The objects that a build has begun, and all that it has to compile."""

    def __init__(self) -> None:
        self.begun: set[str] = set()
        self._planned: set[str] | None = None
        self._first_began = 0.0

    def count(self, line: str) -> bool:
        """Take in a line of kbuild's output, and say whether it begins another object."""
        match = _OBJECT.match(line)
        if not match or match[1] in self.begun:
            return False
        if not self.begun:
            self._first_began = time.monotonic()
        self.begun.add(match[1])
        return True

    def plan(self, dry_run: str) -> None:
        """Take in what `make --dry-run` printed at any time during the build."""
        self._planned = set(_OBJECT.findall(dry_run))

    @property
    def total(self) -> int | None:
        """The number of objects in the whole build, once a dry run has told."""
        return len(self.begun | self._planned) if self._planned else None

    def describe(self) -> str:
        """Return the count, and the time that is left at the pace so far."""
        done, total = len(self.begun), self.total
        if total is None:
            return f"file {done}"
        seconds_per_file = (time.monotonic() - self._first_began) / done
        left = (total - done + _LINK_IN_FILES) * seconds_per_file
        return f"file {done} of {total}, {time_left(left)}"


def time_left(seconds: float) -> str:
    """Return an estimate in words, no more exactly than it deserves."""
    if seconds < 45:
        return "less than a minute left"
    if seconds < 90:
        return "about a minute left"
    return f"about {round(seconds / 60)} minutes left"
