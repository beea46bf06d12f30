# SPDX-License-Identifier: GPL-2.0
"""xperf-lab patch changes all of a tree's files or none."""

import subprocess
from pathlib import Path

import pytest

from xperf_lab.cli import main
from xperf_lab.kernel import pristine_source, series


@pytest.fixture
def patch(tree, mini_series, capsys):
    def run(*flags):
        status = main(["patch", str(tree), *flags])
        return status, "".join(capsys.readouterr())

    return run


def test_twice_is_harmless_and_reverse_restores(tree, patch, snapshot):
    (tree / "arch/x86/entry/entry.txt").chmod(0o640)
    original = snapshot(tree, times=False)
    assert patch()[0] == 0
    assert (tree / "arch/x86/entry/entry.txt").read_text() == "entry 1\nstamp\nentry 2\nentry 3\n"

    patched = snapshot(tree)
    assert [patch()[0], patch("--check")[0], patch("--check", "--reverse")[0]] == [0, 0, 0]
    assert snapshot(tree) == patched

    assert [patch("--reverse")[0], patch("--reverse")[0]] == [0, 0]
    assert snapshot(tree, times=False) == original


def test_check_changes_nothing(tree, patch, snapshot):
    before = snapshot(tree)
    status, said = patch("--check")
    assert (status, "2 files would change" in said, snapshot(tree)) == (0, True, before)


@pytest.mark.parametrize("flags", [(), ("--check",)])
def test_a_misfit_names_the_hunk_and_the_lines(tree, patch, snapshot, flags):
    (tree / "arch/x86/entry/entry.txt").write_text("entry one\nentry 2\nentry 3\n")  # needs fuzz
    before = snapshot(tree)
    status, said = patch(*flags)
    assert (status, snapshot(tree)) == (2, before)
    assert "6.12/0002-hook.patch does not apply: hunk #1 of arch/x86/entry/entry.txt" in said
    assert "supports Linux 6.1, 6.12, 7.3" in said


def test_an_edited_series_is_not_half_reversed(tree, patch, snapshot):
    patch()
    (tree / series.MARKER).write_text("my own abi\n")
    before = snapshot(tree)
    status, said = patch("--reverse")
    assert (status, "edited" in said, snapshot(tree)) == (2, True, before)


def test_a_tree_between_lines_takes_a_neighbours_series(tree, patch):
    makefile = tree / "Makefile"
    makefile.write_text(makefile.read_text().replace("PATCHLEVEL = 12", "PATCHLEVEL = 13"))
    status, said = patch()
    assert (status, "takes the series for 6.12, but is untested" in said) == (0, True)


def test_a_failure_half_way_is_undone(tree, patch, snapshot, monkeypatch):
    def rename(origin, destination, real=Path.rename):
        if destination.name == "xperf.h":
            raise OSError(28, "No space left on device")
        return real(origin, destination)

    before = snapshot(tree, times=False)
    monkeypatch.setattr(Path, "rename", rename)
    status, said = patch()
    assert (status, "No space left" in said, snapshot(tree, times=False)) == (2, True, before)


@pytest.mark.parametrize(
    "line",
    [
        pytest.param("6.1", marks=pytest.mark.full),
        pytest.param("6.12", marks=pytest.mark.boot),
        pytest.param("7.3", marks=pytest.mark.full),
    ],
)
def test_the_real_series_goes_in_and_out(line, lab, tmp_path, snapshot):
    source = pristine_source(line)
    named = {path for each in series.load(line) for path in each.paths} | {"Makefile"}
    present = [path for path in named if (source / path).exists()]
    subprocess.run(["cp", "--parents", "-t", tmp_path, *present], cwd=source, check=True)
    original = snapshot(tmp_path, times=False)

    assert "Applied" in lab("patch", tmp_path).stdout
    assert "xperf" in (tmp_path / "arch/x86/entry/entry_64.S").read_text().lower()
    assert "nothing to do" in lab("patch", tmp_path).stdout
    assert lab("patch", tmp_path, "--reverse").returncode == 0
    assert snapshot(tmp_path, times=False) == original
