# SPDX-License-Identifier: GPL-2.0
"""Packing the guest's files, in the "newc" cpio format that the kernel unpacks."""

import os
import stat
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path, PurePosixPath

from xperf_lab import files
from xperf_lab.errors import UsageError
from xperf_lab.job import Command

# A guest path and what to put there: a file, a folder with all it holds, or bytes.
Files = Mapping[str, Path | bytes]

FILE_LIMIT = 1024 * files.MIB

_FOLDERS = {"dev": 0o755, "proc": 0o755, "sys": 0o755, "tmp": 0o1777}
_DEVICES = {"dev/console": (5, 1), "dev/null": (1, 3)}


def pack(contents: Files, commands: Sequence[Command]) -> Iterator[bytes]:
    """Yield an archive of the files, all executable, and of the commands for init."""
    script = b"".join(os.fsencode(word) + b"\0" for one in commands for word in _words(one))
    folders = set(_FOLDERS)
    for name, mode in _FOLDERS.items():
        yield _member(name, stat.S_IFDIR | mode)
    for name, device in _DEVICES.items():
        yield _member(name, stat.S_IFCHR | 0o666, device=device)
    for path, data in _flatten({**contents, "/commands": script}):
        for parent in map(str, reversed(path.parents[:-1])):
            if parent not in folders:
                folders.add(parent)
                yield _member(parent, stat.S_IFDIR | 0o755)
        yield _member(str(path), stat.S_IFREG | 0o755, data)
    yield _member("TRAILER!!!", 0)


def _words(command: Command) -> list[str]:
    """Return a command as init/command.c reads it."""
    argv, program = command.argv, command.program
    if not argv or any("\0" in word for word in argv):
        raise UsageError("a command for the guest is empty or holds a NUL")
    if program is None:
        return [str(len(argv)), *argv]
    caller = program.caller
    variables = [f"{name}={value}" for name, value in caller.environment.items()]
    letters = (
        caller.input.kind[0],
        caller.output[0],
        caller.errors[0],
        "r" if program.recorded else "-",
    )
    head = f"{len(argv)} {len(variables)} {''.join(letters)}"
    return [head, *argv, str(program.folder), *variables]


def _flatten(contents: Files) -> Iterator[tuple[PurePosixPath, bytes]]:
    for name, content in contents.items():
        path = PurePosixPath(name.lstrip("/"))
        if isinstance(content, bytes):
            yield path, content
        elif content.is_dir():
            for member in sorted(filter(Path.is_file, content.rglob("*"))):
                yield path / member.relative_to(content), files.read_bytes(member, FILE_LIMIT)
        else:
            yield path, files.read_bytes(content, FILE_LIMIT)


def _member(name: str, mode: int, data: bytes = b"", device: tuple[int, int] = (0, 0)) -> bytes:
    encoded = os.fsencode(name) + b"\0"
    # inode, mode, owner, group, links, time, size, its disk, the device, name's size, checksum
    fields = (0, mode, 0, 0, 1, 0, len(data), 0, 0, *device, len(encoded), 0)
    header = b"070701" + b"".join(b"%08x" % number for number in fields) + encoded
    return header + bytes(-len(header) % 4) + data + bytes(-len(data) % 4)
