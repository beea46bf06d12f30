# SPDX-License-Identifier: GPL-2.0
"""A request's files on their way to a box, and a program's changes on their way back."""

import io
import stat
import tarfile
from pathlib import Path

from xperf_lab.errors import FailedError
from xperf_lab.job import Request
from xperf_lab.job.exchange import MIRROR_ON_BOX
from xperf_lab.job.mirror import Change, Mirror, Node

# A program's standard input has this place among the request's files.
INPUT = "/stdin"

_KINDS = {
    tarfile.REGTYPE: stat.S_IFREG,
    tarfile.DIRTYPE: stat.S_IFDIR,
    tarfile.SYMTYPE: stat.S_IFLNK,
    tarfile.FIFOTYPE: stat.S_IFIFO,
}


def pack(request: Request, root: str, archive: Path) -> None:
    """Write the archive that a box unpacks in the folder root."""
    with tarfile.open(archive, "w") as tar:
        for place, source in request.files.items():
            _add_bytes(tar, place, source.read_bytes())
        for program in (command.program for command in request.commands if command.program):
            program.caller.input.read_rest()
            _add_bytes(tar, INPUT, bytes(program.caller.input.data))
        if request.mirror:
            _add_mirror(tar, request.mirror, root + MIRROR_ON_BOX)


def _add_bytes(tar: tarfile.TarFile, place: str, data: bytes) -> None:
    member = tarfile.TarInfo(place.lstrip("/"))
    member.size, member.mode = len(data), 0o755
    tar.addfile(member, io.BytesIO(data))


def _add_mirror(tar: tarfile.TarFile, mirror: Mirror, top: str) -> None:
    """The mirror is not the box's root, so an absolute link to one of its files must follow it."""

    def relinked(member: tarfile.TarInfo) -> tarfile.TarInfo:
        target = Path(member.linkname)
        if member.issym() and target.is_absolute() and target.resolve() in mirror.nodes:
            member.linkname = top + member.linkname
        return member

    # tar sets a folder's time when it leaves that folder, so each comes with all that it holds.
    for path in sorted(mirror.nodes):
        tar.add(path, f"{MIRROR_ON_BOX}{path}".strip("/"), recursive=False, filter=relinked)


def read_changes(archive: bytes, mirror: Mirror, top: str) -> list[Change]:
    """Compare a mirror with an archive of the folder top, where a box has had it."""
    try:
        with tarfile.open(fileobj=io.BytesIO(archive)) as tar:
            found = _members(tar, top)
    except (tarfile.TarError, KeyError) as error:
        raise FailedError(f"the box sent a damaged archive: {error}") from None
    changes = [change for change in found.values() if not _is_as_sent(change, mirror)]
    for path, node in mirror.nodes.items():
        if path not in found and not stat.S_ISSOCK(node.mode):
            changes.append(Change(Node(path, mode=0)))
    return changes


def _members(tar: tarfile.TarFile, top: str) -> dict[Path, Change]:
    found = {}
    for member in tar:
        path = Path("/", member.name)
        original = tar.getmember(member.linkname) if member.islnk() else member
        if original.type not in _KINDS or path.root != "/" or ".." in path.parts:
            continue
        stream = tar.extractfile(original) if original.isreg() else None
        node = Node(
            path,
            _KINDS[original.type] | original.mode,
            size=original.size,
            mtime_ns=int(original.mtime * 10**9),
            inode=(0, original.offset),
            target=original.linkname.removeprefix(top),
        )
        found[path] = Change(node, stream.read() if stream else b"")
    return found


def _is_as_sent(change: Change, mirror: Mirror) -> bool:
    """An archive has times in whole seconds, which tell too little of a file's contents."""
    node, sent = change.node, mirror.nodes.get(change.node.path)
    if sent is None or (sent.mode, sent.target) != (node.mode, node.target):
        return False
    if not node.is_file:
        return True
    if abs(sent.mtime_ns - node.mtime_ns) >= 10**9:
        return False
    # If it has changed here in the meantime, its time on the box must do.
    return Node.at(node.path) != sent or node.path.read_bytes() == change.contents
