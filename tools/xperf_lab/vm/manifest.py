# SPDX-License-Identifier: GPL-2.0
"""A mirror as the guest's init reads it, and the changes that it sends back.

A node is three strings, each ended by a NUL: its path, its numbers, and a link's target.  The
numbers are the mode in octal, the owner, the group, the size, the time of the last change in
seconds and nanoseconds, a number that hard links share, and a letter of init.h's `enum body`.
"""

import io
import os
import time
from collections.abc import Sequence
from pathlib import Path

from xperf_lab import files
from xperf_lab.errors import FailedError
from xperf_lab.job import Command
from xperf_lab.job.mirror import Change, Mirror, Node
from xperf_lab.vm.initramfs import Files

_SIZE, _BLOCKS, _CONTENTS, _TOO_LARGE = "s", "b", "c", "l"

# Files without contents take their blocks up to this total, so that `ls -l` and `du` count them.
_BLOCKS_BUDGET = 128 * files.MIB


class Encoder:
    """Writes the nodes of one boot."""

    def __init__(self) -> None:
        self._numbers: dict[tuple[int, int], int] = {}
        self._budget = _BLOCKS_BUDGET

    def number(self, node: Node) -> int:
        """Return the number of a node's file."""
        return self._numbers.setdefault(node.inode, len(self._numbers))

    def encode(self, node: Node, with_contents: bool = False) -> bytes:
        """Return a node's three strings."""
        body = _CONTENTS if with_contents else _SIZE
        if node.is_file and not with_contents and node.size <= self._budget:
            body, self._budget = _BLOCKS, self._budget - node.size
        seconds, nanoseconds = divmod(node.mtime_ns, 10**9)
        numbers = f"{node.mode:o}", *node.owner, node.size, seconds, nanoseconds, self.number(node)
        return os.fsencode(f"{node.path}\0{' '.join(map(str, numbers))} {body}\0{node.target}\0")


def files_for(commands: Sequence[Command], mirror: Mirror | None) -> Files:
    """Return what goes into the initramfs for a mirror, and for its programs' input."""
    if mirror is None:
        return {}
    encoder = Encoder()
    contents: dict[str, Path | bytes] = {}
    for command in commands:
        if command.program and command.program.caller.input.kind != "null":
            contents["/stdin"] = bytes(command.program.caller.input.data)
    manifest = [b"%d\0" % time.time()]
    for node in mirror.in_order():
        manifest.append(encoder.encode(node, mirror.has_contents(node)))
        if mirror.has_contents(node):
            contents[f"/files/{encoder.number(node)}"] = node.path
    return {"/manifest": b"".join(manifest), **contents}


def read_changes(data: bytes) -> tuple[list[Change], list[str]]:
    """Return the changes, and a sentence for each that makes the boot's figures or files wrong."""
    changes, problems = [], []
    stream = io.BytesIO(data)
    while stream.tell() < len(data):
        try:
            node, body = _read_node(data, stream)
        except ValueError:
            raise FailedError("the guest sent a damaged list of the files that changed") from None
        if body == _CONTENTS:
            changes.append(Change(node, stream.read(node.size) if node.is_file else b""))
        elif body == _TOO_LARGE:
            problems.append(f"{node.path} did not come back: the limit for all files is 4 GiB")
        else:
            problems.append(
                f"the program used {node.path}, which it had not opened in the scouting boot, "
                "and so found only zeros; name that file with --file, or in a study's files"
            )
    return changes, problems


def _read_node(data: bytes, stream: io.BytesIO) -> tuple[Node, str]:
    def string() -> str:
        length = data.index(b"\0", stream.tell()) - stream.tell()
        return os.fsdecode(stream.read(length + 1)[:-1])

    path, (mode, *numbers, body), target = Path(string()), string().split(), string()
    user, group, size, seconds, nanoseconds, number = map(int, numbers)
    if path.root != "/" or ".." in path.parts or size < 0:
        raise ValueError(path)
    mtime_ns = seconds * 10**9 + nanoseconds
    return Node(path, int(mode, 8), (user, group), size, mtime_ns, (0, number), target), body
