# SPDX-License-Identifier: GPL-2.0
"""Which of this machine's files a program gets, and what becomes of its changes."""

import os
import stat
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from xperf_lab.errors import FailedError, UsageError
from xperf_lab.job.caller import Input, kind_of
from xperf_lab.job.mirror import Change, Mirror, Node
from xperf_lab.job.write_back import Bounds, WriteBack, export
from xperf_lab.vm import BootSpec, manifest, memory

MIB = 1 << 20


@pytest.fixture
def work(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    (tmp_path / "work/sub").mkdir(parents=True)
    (tmp_path / "work/sub/file").write_text("old")
    (tmp_path / "outside").write_text("outside")
    return tmp_path.resolve() / "work"


def mirror_of(*paths):
    mirror = Mirror()
    for path in paths:
        mirror.add_tree(path)
    return mirror


def written(path, contents=b"new", mode=0o640, inode=None):
    node = Node(path, stat.S_IFREG | mode, mtime_ns=10**18 + 1, inode=(0, inode or hash(path)))
    return Change(node, contents)


def removed(path):
    return Change(Node(path, 0))


def applied(mirror, work, *changes, arguments=()):
    back = WriteBack(mirror, Bounds.of(work, (), arguments))
    back.apply(changes)
    return back


def below(folder, path):
    return folder / path.relative_to("/")


def test_a_path_brings_only_what_lies_on_its_way(work):
    (work / "link").symlink_to("sub/../sub")
    mirror = Mirror()
    found = mirror.add_path(work / "link/file")
    assert found.path == work / "sub/file" and not mirror.has_contents(found)
    ours = {path for path in mirror.nodes if path.is_relative_to(work.parent)}
    assert ours == {work.parent, work, work / "link", work / "sub", work / "sub/file"}


def test_a_guest_gets_no_answer_about_what_it_has_not_walked_to(work):
    (work / "link").symlink_to(work.parent)
    mirror = mirror_of(work)
    for path in (work / "link/outside", work / "..", Path("/proc/self"), Path("/dev/null")):
        assert mirror.add_name(path) is None and mirror.add_opened(path) is None
    assert mirror.add_listing(Path("/proc")) == mirror.add_listing(work / "link") == []


def test_too_large_a_file_is_refused_unread(work):
    with (work / "huge").open("w") as stream:
        stream.truncate(1 << 40)
    with pytest.raises(UsageError, match=r"huge \(1024 GiB\).* limit of 1 GiB"):
        mirror_of(work)


def test_a_loop_of_links_is_refused(work):
    (work / "loop").symlink_to("loop")
    with pytest.raises(UsageError, match="loop is not a file or folder"):
        Mirror().add_path(work / "loop")


def test_new_files_keep_their_mode_time_and_links(work):
    folder = Change(Node(work / "new", stat.S_IFDIR | 0o750, mtime_ns=10**18))
    link = Change(Node(work / "new/link", stat.S_IFLNK | 0o777, target="../sub"))
    twins = [written(work / "new" / name, mode=0o4755, inode=7) for name in "ab"]
    applied(mirror_of(work), work, *twins, link, folder)
    found = (work / "new/b").stat()
    assert (found.st_mode & 0o7777, found.st_mtime_ns, found.st_nlink) == (0o755, 10**18 + 1, 2)
    assert (work / "new/link/file").read_text() == "old"
    assert (work / "new").stat().st_mtime_ns == 10**18


@pytest.mark.parametrize("change", [written, removed])
def test_what_is_replaced_or_removed_is_kept(work, change):
    file = work / "sub/file"
    back = applied(mirror_of(work), work, change(file))
    assert below(back.before, file).read_text() == "old"
    assert [path.read_text() for path in file.parent.iterdir()] == (
        ["new"] if change is written else []
    )


def test_a_file_may_become_a_folder_and_a_folder_a_file(work):
    (work / "plain").touch()
    folder = Change(Node(work / "plain", stat.S_IFDIR | 0o755))
    changes = folder, written(work / "plain/in"), removed(work / "sub/file"), written(work / "sub")
    back = applied(mirror_of(work), work, *changes)
    assert (work / "plain/in").read_text() == (work / "sub").read_text() == "new"
    assert back.kept_apart == back.not_removed == []


def test_an_edit_made_here_in_the_meantime_wins(work):
    mirror, file, other = mirror_of(work), work / "sub/file", work / "other"
    file.write_text("edited")
    other.write_text("made here")
    back = applied(mirror, work, written(file), written(other))
    assert (file.read_text(), other.read_text()) == ("edited", "made here")
    assert below(back.written, file).read_text() == below(back.written, other).read_text() == "new"
    assert applied(mirror, work, removed(file), removed(file.parent)).not_removed == [
        file, file.parent,
    ]  # fmt: skip


def test_outside_its_folder_a_program_only_makes_the_files_that_its_arguments_name(work):
    old, named, stray = (work.parent / name for name in ("outside", "named", "stray"))
    changes = [written(path) for path in (old, named, stray)]
    back = applied(mirror_of(work, old), work, *changes, arguments=[f"of={named}", "../outside"])
    assert (old.read_text(), named.read_text(), stray.exists()) == ("outside", "new", False)
    assert back.kept_apart == [old, stray]
    assert not Bounds.of(Path("/"), [Path("/")], ["/"]).allow(stray, is_new=True)


def test_nothing_is_written_through_a_link(work):
    link = Change(Node(work / "link", stat.S_IFLNK | 0o777, target=str(work.parent)))
    changes = link, written(work / "link/through")
    applied(mirror_of(work), work, *changes)
    export(changes, Mirror(), work / "exported")
    assert not (work.parent / "through").exists()


NAMES = st.binary(min_size=1).filter(lambda name: not set(name) & set(b"\0/."))


@given(st.lists(st.tuples(NAMES, st.binary(), st.integers(-(10**18), 10**19))))
def test_changes_are_read_as_they_were_written(files):
    sent, encoder = [], manifest.Encoder()
    for number, (name, contents, time) in enumerate(files):
        node = Node(Path("/", os.fsdecode(name)), stat.S_IFREG | 0o644, (1, 2), len(contents), time)
        sent.append(Change(replace(node, inode=(0, number)), contents))
    data = b"".join(encoder.encode(one.node, True) + one.contents for one in sent)
    assert manifest.read_changes(data) == (sent, [])


@pytest.mark.parametrize("data", [b"/a\0", b"/a/../b\x00100644 0 0 0 0 0 0 c\0\0", b"a\0x\0\0"])
def test_a_damaged_list_of_changes_is_refused(data):
    with pytest.raises(FailedError, match="damaged"):
        manifest.read_changes(data)


def test_memory_doubles_up_to_its_limit():
    sizes = [memory.grown(BootSpec(), size * MIB).memory for size in (1, 300, 1000, 9000)]
    assert sizes == [512, 1024, 2048, 4096]
    with pytest.raises(UsageError, match="limit of 2 GiB"):
        memory.for_initramfs(BootSpec(emulator="bochs"), 700 * MIB)


def test_an_open_pipe_is_read_only_as_far_as_it_has_data():
    reader, writer = os.pipe()
    piped = Input(reader)
    assert (piped.kind, piped.read_ready()) == ("pipe", b"")
    os.write(writer, b"abc")
    os.close(writer)
    assert (piped.read_ready(), piped.read_ready(), piped.data) == (b"abc", None, b"abc")
    os.close(reader)


def test_a_file_is_input_from_where_it_stands(work):
    with (work / "sub/file").open("rb", buffering=0) as stream, open(os.devnull) as null:
        stream.read(1)
        assert (Input(stream.fileno()).data, kind_of(null.fileno())) == (b"ld", "null")
