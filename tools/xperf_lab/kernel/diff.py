# SPDX-License-Identifier: GPL-2.0
"""A unified diff as people save it, made into one that patch(1) applies whole.

patch(1) takes whatever follows a hunk's last line for garbage, later hunks included, and
still exits with 0.
"""

import re
from collections.abc import Iterator

from xperf_lab.errors import UsageError

_COLOUR = re.compile(rb"\x1b\[[0-9;]*m")
# What a mail reply or a web page puts in front of every line, the file header's included.
_MARGIN = re.compile(rb"^([> \t]*)--- \S.*\n\1\+\+\+ \S", re.MULTILINE)
_NO_PREFIX = re.compile(rb"^diff --git (\S+) \1$", re.MULTILINE)
_HUNK = re.compile(rb"@@ -\d{1,9}(?:,(\d{1,9}))? \+\d{1,9}(?:,(\d{1,9}))? @@")
# The next file's header, or the rule above a mail's signature.
_NO_CHANGE = re.compile(rb"--- \S|---? ?$")


def tidy(data: bytes, name: str) -> bytes:
    """Return a diff without colour, margin or gaps between hunks, or refuse a damaged one."""
    if re.search(rb"^\x1b\[[0-9;]*m(diff|---|@@) ", data, re.MULTILINE):
        data = _COLOUR.sub(b"", data)
    # A diff that a commit message quotes is not the patch, so the narrowest margin counts.
    if margin := min(_MARGIN.findall(data), key=len, default=b""):
        pattern = b"^(%s|%s$)" % (re.escape(margin), re.escape(margin.rstrip()))
        data = re.sub(pattern, b"", data, flags=re.MULTILINE)
    lines = list(_whole_hunks(data.removesuffix(b"\n").split(b"\n"), name))
    return b"\n".join([*(_prefixed(lines) if _NO_PREFIX.search(data) else lines), b""])


def _prefixed(lines: list[bytes]) -> Iterator[bytes]:
    """Undo git diff --no-prefix."""
    in_header = False
    for line in lines:
        if match := _NO_PREFIX.match(line):
            line, in_header = b"diff --git a/%s b/%s" % (match[1], match[1]), True
        elif line.startswith(b"@@ "):
            in_header = False
        elif in_header and line[:4] in (b"--- ", b"+++ ") and line[4:] != b"/dev/null":
            line = line[:4] + (b"a/" if line[:1] == b"-" else b"b/") + line[4:]
        yield line


def _whole_hunks(lines: list[bytes], name: str) -> Iterator[bytes]:
    old = new = 0  # lines that the open hunk still has to come
    gap: list[bytes] | None = None  # what has followed the last hunk of a file
    prose = False  # whether that is more than could be context
    for number, line in enumerate(lines, 1):
        if old > 0 or new > 0 or (gap == [] and line.startswith(b"\\")):
            old -= line[:1] not in (b"+", b"\\")
            new -= line[:1] not in (b"-", b"\\")
        elif (hunk := _HUNK.match(line)) and (gap is not None or lines[number - 2][:4] == b"+++ "):
            if any(map(bytes.strip, gap or ())):
                raise UsageError(f"{name}:{number}: other text parts this hunk from the last")
            old, new = (int(count or 1) for count in hunk.groups())
            gap, prose = [], False
        elif gap is not None and not line.startswith((b"diff ", b"From ", b"+++ ")):
            if line[:1] in (b"+", b"-") and not _NO_CHANGE.match(line) and not prose:
                raise UsageError(
                    f"{name}:{number}: this change lies past the end of its hunk; the counts in "
                    "the @@ line are too low, which recountdiff mends"
                )
            gap.append(line)
            prose = prose or line[:1] not in (b"", b" ")
            continue
        else:
            yield from gap or ()
            gap = None
        yield line
