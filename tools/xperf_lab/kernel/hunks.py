# SPDX-License-Identifier: GPL-2.0
"""The hunks of a patch that git format-patch wrote, and that only adds or edits text files."""

import re
from dataclasses import dataclass
from functools import cache

_FILE = re.compile(rb"^(?:new file mode (\d+)\n(?:index .*\n)?)?--- (\S+)\n\+\+\+ b/(\S+)\n", re.M)
_HUNK = re.compile(rb"@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@ ?(.*)\n")
_LINE = re.compile(rb"([-+ ]?)(.*\n)")


@dataclass(frozen=True)
class Edit:
    """One run of changed lines, and the context between it and the edit before."""

    context: tuple[bytes, ...]
    old: bytes
    new: bytes


@dataclass(frozen=True)
class Hunk:
    """Edits that lie close together.  ``heading`` is git's name for the function they are in."""

    line: int
    heading: bytes
    edits: tuple[Edit, ...]
    after: tuple[bytes, ...]
    text: bytes


@dataclass(frozen=True)
class FileDiff:
    """What a patch does to one file."""

    path: str
    is_new: bool
    is_program: bool
    hunks: tuple[Hunk, ...]


@cache
def parse(data: bytes, reverse: bool = False) -> tuple[FileDiff, ...]:
    """Split a patch by file and by hunk.  In reverse, old and new lines change places."""
    found, at = [], 0
    while header := _FILE.search(data, at):
        hunks, at = [], header.end()
        while start := _HUNK.match(data, at):
            hunks.append(_hunk(data, start, reverse))
            at += len(hunks[-1].text)
        mode, old, path = header.groups()
        found.append(FileDiff(path.decode(), old == b"/dev/null", mode == b"100755", tuple(hunks)))
    return tuple(found)


def _hunk(data: bytes, start: re.Match[bytes], reverse: bool) -> Hunk:
    removed, added = (b"+", b"-") if reverse else (b"-", b"+")
    left = int(start[2] or 1) + int(start[4] or 1)
    edits: list[Edit] = []
    context: list[bytes] = []
    old, new, end = b"", b"", start.end()
    while left > 0 and (row := _LINE.match(data, end)):
        sign, line = row.groups()
        end = row.end()
        left -= 1 if sign in (removed, added) else 2
        if sign == removed:
            old += line
        elif sign == added:
            new += line
        elif old or new:
            edits.append(Edit(tuple(context), old, new))
            context, old, new = [line], b"", b""
        else:
            context.append(line)
    if old or new:
        edits.append(Edit(tuple(context), old, new))
        context = []
    number = int(start[3] if reverse else start[1])
    return Hunk(number, start[5], tuple(edits), tuple(context), data[start.start() : end])
