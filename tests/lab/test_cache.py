# SPDX-License-Identifier: GPL-2.0
"""The cache stays sound under interruptions and rivals, and can be listed and pruned."""

import json
import os
import signal
import subprocess
import time
from pathlib import Path

import pytest

from xperf_lab.kernel import cache, progress


def options(source):
    return ["build", "--arch", "x86_64", "--no-stamps", "--kernel", str(source)]


@pytest.fixture
def start(repo):
    children = []

    def begin(source):
        command = [repo / "tools/xperf-lab", *options(source)]
        pipe = subprocess.PIPE
        # A shell's background jobs ignore SIGINT, and so would their children.
        previous = signal.signal(signal.SIGINT, signal.default_int_handler)
        children.append(subprocess.Popen(command, stdout=pipe, stderr=pipe, text=True))
        signal.signal(signal.SIGINT, previous)
        return children[-1]

    yield begin
    for child in children:
        child.terminate()
        child.communicate()


@pytest.fixture
def gate(tmp_path, tree, lab):
    """A file that the compiler of fork.o waits for, once the tree has been built before."""
    assert lab(*options(tree)).returncode == 0
    (tree / "kernel/fork.txt").write_text(f"wait for {tmp_path}/gate\n")
    yield tmp_path / "gate"
    (tmp_path / "gate").touch()


def waiting_make(gate):
    note, deadline = gate.with_suffix(".waiting"), time.monotonic() + 60
    while not (note.exists() and note.read_text()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return int(note.read_text())


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_an_interrupted_build_is_finished_by_the_next(tree, gate, start, lab, number):
    child = start(tree)
    make = waiting_make(gate)
    child.send_signal(number)
    if number == signal.SIGKILL:
        os.killpg(make, number)  # a power cut: half of fork.o stays behind
    errors = child.communicate()[1]
    assert child.returncode in (128 + number, -signal.SIGKILL)
    assert "Traceback" not in errors
    assert len(list(cache.entries("kernels"))) == 1

    gate.touch()
    image = Path(lab(*options(tree)).stdout.strip())
    assert "wait for" in image.read_text()
    assert "entry.o" not in image.with_name("build.log").read_text()


def test_two_builds_at_once_compile_once(tree, gate, start):
    first = start(tree)
    waiting_make(gate)
    second = start(tree)
    assert "Waiting for another build" in second.stderr.readline()
    gate.touch()
    (image, _), (same, notes) = first.communicate(), second.communicate()
    assert (first.returncode, second.returncode, same) == (0, 0, image)
    assert "Building" not in notes


def test_a_wait_names_the_build_with_its_total_and_the_time_left(tree, gate, start):
    for name in ["entry", *(f"more{number}" for number in range(11))]:
        (tree / f"arch/x86/entry/{name}.txt").write_text("edited\n")
    first = start(tree)
    waiting_make(gate)
    second = start(tree)
    assert "Waiting for another build" in second.stderr.readline()
    said = next(line for line in second.stderr if " of " in line)
    assert f"process {first.pid}: Linux 6.12.1 x86_64 no-stamps, file 13 of 13, " in said
    assert said.endswith(" left\n")


def test_a_wait_ends_when_its_kernel_is_there_though_the_lock_is_not_free(tree, start, lab):
    entry = Path(lab(*options(tree)).stdout.strip()).parent
    aside = entry.rename(entry.with_name("aside"))
    with cache.lock("build"):
        waiter = start(tree)
        assert "Waiting for another build" in waiter.stderr.readline()
        aside.rename(entry)
        assert waiter.communicate(timeout=60)[0].strip() == str(entry / "bzImage")


def test_a_lock_that_was_given_up_is_free_for_the_next(empty_cache):
    with (
        cache.lock("build"),
        pytest.raises(cache.NoLongerNeeded),
        cache.lock("build", "another build", unless=lambda: True),
    ):
        pass
    with cache.lock("build", "another build") as lock:
        assert lock.activity() == ""


def test_the_total_is_what_was_begun_and_what_a_dry_run_still_finds():
    tally = progress.Tally()
    lines = [
        "  HOSTCC  scripts/a.o",
        "  CC      /obj/tools/b.o",
        "  CC      init/main.o",
        "  AR  c.a",
    ]
    assert [tally.count(line) for line in lines] == [False, False, True, False]
    assert tally.describe() == "file 1"
    tally.plan("set -e; echo '  CC [M]  fs/x.o'; gcc -c\nset -e; echo '  AS      arch/y.o'; gcc\n")
    assert tally.describe() == "file 1 of 3, less than a minute left"
    assert progress.time_left(200) == "about 3 minutes left"


def test_a_damaged_entry_is_built_again(tarball, lab):
    image = Path(lab(*options(tarball)).stdout.strip())
    content = image.read_text()
    for damage in (
        image.unlink,
        lambda: image.with_name(cache.RECORD).write_text("{"),
        lambda: image.write_text(content[:3]),
    ):
        damage()
        assert lab(*options(tarball)).returncode == 0
        assert image.read_text() == content


def test_list_and_prune(tarball, lab):
    def sections(*words):
        return [
            row["section"] for row in json.loads(lab("cache", *words, "--json").stdout)["entries"]
        ]

    image = Path(lab(*options(tarball)).stdout.strip())
    assert "6.12.1 x86_64 no-stamps" in lab("cache", "list").stdout
    leftover = cache.section("kernels") / ".partial-killed"
    stranger = cache.section("kernels") / "notes"
    leftover.mkdir()
    stranger.mkdir()

    assert sections("prune") == []
    assert not leftover.exists()
    os.utime(image.with_name(cache.RECORD), (0, time.time() - 40 * 86400))
    assert (sections("prune", "--dry-run"), image.exists()) == (["kernels"], True)
    assert (sections("prune"), image.exists()) == (["kernels"], False)
    assert sections("prune", "--all", "--section", "objects") == ["objects"]
    assert sections("prune", "--all") == ["sources"]
    assert (sections(), stranger.exists()) == ([], True)


def test_sweeping_spares_a_folder_in_use(empty_cache):
    with cache.scratch("kernels") as folder:
        cache.sweep("kernels")
        assert folder.exists()


def test_an_unusable_cache_is_named(lab, write):
    done = lab("cache", env={"XPERF_CACHE": str(write("file", "") / "cache")})
    assert (done.returncode, "set XPERF_CACHE" in done.stderr) == (2, True)
