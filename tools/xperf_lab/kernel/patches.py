# SPDX-License-Identifier: GPL-2.0
"""Working out what patches would do to a tree, without touching it."""

import codecs
import os
import re
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from xperf_lab import files, process
from xperf_lab.errors import UsageError
from xperf_lab.kernel import diff, index

PATCH_LIMIT = 64 * files.MIB

# The new content of each changed path; None for a deleted file.
Changes = dict[str, index.Content | None]

_HEADERS = re.compile(
    r"^--- ([^\t\n]+).*\n\+\+\+ ([^\t\n]+).*\n@@ |^diff --git (\S+) (\S+)$", re.MULTILINE
)


class PatchMismatch(UsageError):
    """A patch does not fit the tree."""


@dataclass(frozen=True)
class Patch:
    """A unified diff for ``patch -p1``."""

    name: str
    data: bytes
    paths: tuple[str, ...]


@dataclass
class Attempt:
    """How patches fared.  The hunks that failed are among the changes, as a file PATCH.rej.

    ``inexact`` counts the hunks that found their place though some of their context differs.
    """

    changes: Changes
    failures: list[str] = field(default_factory=list)
    inexact: int = 0


def load(path: Path) -> Patch:
    """Read a patch and find the files that it names."""
    data = files.read_unpacked(path, PATCH_LIMIT).removeprefix(codecs.BOM_UTF8)
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        data = files.decode_text(data, path).encode()
    if data.count(b"\n") == data.count(b"\r\n"):
        data = data.replace(b"\r\n", b"\n")
    data = diff.tidy(data, str(path))

    paths = set()
    for header in _HEADERS.findall(os.fsdecode(data)):
        for name in set(header) - {"", "/dev/null"}:
            parts = PurePosixPath(name.rstrip()).parts[1:]
            if not parts:
                raise UsageError(f"{path}: {name} has no leading a/ or b/; make it with git diff")
            if ".." in parts:
                raise UsageError(f"{path}: {name} is outside the kernel tree")
            paths.add("/".join(parts))
    if not paths:
        raise UsageError(f"{path} holds no unified diff")
    return Patch(path.name, data, tuple(sorted(paths)))


def changes(tree: Path, patches: Sequence[Patch], *, on_top_of: Changes | None = None) -> Changes:
    """Apply patches, with no fuzz, to copies of the files they name; return what then differs."""
    result = _staged(tree, patches, on_top_of or {}, reverse=False)
    if result.failures:
        raise PatchMismatch("\n".join(result.failures))
    return result.changes


def attempt(tree: Path, patch: Patch, earlier: Changes, reverse: bool) -> Attempt:
    """Apply the hunks that fit with no fuzz, on top of earlier changes, and describe the others."""
    return _staged(tree, [patch], earlier, reverse)


def _staged(tree: Path, patches: Sequence[Patch], earlier: Changes, reverse: bool) -> Attempt:
    paths = sorted({*(path for p in patches for path in (*p.paths, f"{p.name}.rej")), *earlier})
    before = {path: index.read(tree / path) for path in paths}
    with tempfile.TemporaryDirectory(prefix="xperf-patch-") as name:
        stage = Path(name)
        for path, content in (before | earlier).items():
            index.write(stage / path, content)
        failures = [
            f"{patch.name} does not apply: {failure}"
            for patch in patches
            for failure in _apply(stage, patch, reverse)
        ]
        after = {path: index.read(stage / path) for path in paths}
    return Attempt({path: new for path, new in after.items() if new != before[path]}, failures)


def _apply(stage: Path, patch: Patch, reverse: bool) -> list[str]:
    """Apply the hunks that fit, and describe the others."""
    command = [
        process.require("patch"),
        *("-p1", "--fuzz=0", "--force", "--unified", "--no-backup-if-mismatch"),
        f"--reject-file={patch.name}.rej",
        *(["--reverse"] if reverse else []),
    ]
    done = subprocess.run(
        command,
        input=patch.data,
        cwd=stage,
        env={"LC_ALL": "C"},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        check=False,
    )
    if not done.returncode:
        return []
    report = done.stdout.decode(errors="replace")
    return list(_failures(report)) or ["\n" + process.tail(report, 6)]


def _failures(report: str) -> Iterator[str]:
    """Pick the hunks and their files out of what patch(1) printed."""
    current = ""
    for line in report.splitlines():
        if line.startswith("patching file "):
            current = line.removeprefix("patching file ")
        elif failed := re.match(r"Hunk #(\d+) FAILED at (\d+)", line):
            yield f"hunk #{failed[1]} of {current} (near line {failed[2]}) does not match"
        elif missing := re.match(r"\|\+\+\+ [^/]*/([^\t]+)", line):
            yield f"hunk #1 of {missing[1]} has no such file to change"
        elif present := re.match(r"The next patch.* would create the file (.+),", line):
            yield f"hunk #1 of {present[1]} creates a file that already exists"
