# SPDX-License-Identifier: GPL-2.0
"""The series as a mailing list sees it: checkpatch, git am, quilt, and the way back to files."""

import os
import re
import shutil
import subprocess

import pytest

from xperf_lab import resources
from xperf_lab.kernel import DEFAULT_LINE, pristine_source
from xperf_lab.kernel.source import line_numbers

FOLDERS = sorted(path.parent.name for path in resources.PATCHES.glob("*/series"))
GIT_IDENTITY = ["-c", "user.name=test", "-c", "user.email=test@example.org"]


def patches_of(line):
    rows = (resources.PATCHES / line / "series").read_text().splitlines()
    return [resources.PATCHES / line / row for row in rows if row and not row.startswith("#")]


def run(*command, cwd, **env):
    done = subprocess.run(command, cwd=cwd, env=os.environ | env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


def touched_files(line, source, folder):
    """Copy as much of a pristine tree as the series changes."""
    text = "".join(patch.read_text() for patch in patches_of(line))
    for name in re.findall(r"^--- a/(\S+)", text, re.MULTILINE):
        if (original := pristine_source(source) / name).exists():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(original, folder / name)
    return folder


@pytest.mark.parametrize("name", FOLDERS)
def test_the_series_file_lists_every_patch_in_order(name):
    assert patches_of(name) == sorted((resources.PATCHES / name).glob("*.patch"))


@pytest.mark.parametrize("name", FOLDERS)
def test_a_line_adds_only_hooks(name):
    names = [p.name for p in patches_of(DEFAULT_LINE)]
    if line_numbers(name) < (6, 9):
        names = [patch for patch in names if "FRED" not in patch]
    assert [p.name for p in patches_of(name)] == names
    for patch in (p for p in patches_of(name) if p.resolve().parent.name != "common"):
        text = patch.read_text()
        assert "new file mode" not in text and len(re.findall(r"^\+(?!\+\+)", text, re.M)) < 50


def test_the_maintainers_entry_covers_every_new_file():
    text = "".join(patch.read_text() for patch in patches_of(DEFAULT_LINE))
    added = re.findall(r"^--- /dev/null\n\+\+\+ b/(\S+)", text, re.MULTILINE)
    assert "\n+N:\txperf\n" in text
    assert len(added) > 20 and [path for path in added if "xperf" not in path] == []


def test_no_hook_is_stored_twice():
    stored = [patch for patch in resources.PATCHES.glob("*/*.patch") if not patch.is_symlink()]
    essences = {re.sub(r"(?m)^(@@|index) .*", "", patch.read_text()) for patch in stored}
    assert len(essences) == len(stored)


@pytest.mark.boot
@pytest.mark.parametrize("name", ["common", *FOLDERS])
def test_checkpatch_has_nothing_to_say(name):
    patches = [
        patch for patch in (resources.PATCHES / name).glob("*.patch") if not patch.is_symlink()
    ]
    # A sign-off is for whoever submits the series.  One MAINTAINERS entry covers its files.
    options = ["--no-signoff", "--ignore", "FILE_PATH_CHANGES"]
    said = run("scripts/checkpatch.pl", *options, *patches, cwd=pristine_source(DEFAULT_LINE))
    assert said.count("total: 0 errors, 0 warnings") == len(patches)


def test_quilt_applies_it_without_fuzz(line, source, tmp_path):
    tree, folder = touched_files(line, source, tmp_path), str(resources.PATCHES / line)
    said = run("quilt", "--quiltrc", "-", "push", "-a", "--fuzz=0", cwd=tree, QUILT_PATCHES=folder)
    assert said.count("Applying patch") == len(patches_of(line)) and "fuzz" not in said


def test_git_am_applies_it_and_export_gives_it_back(line, source, repo, tmp_path):
    tree = touched_files(line, source, tmp_path / "linux")
    for command in (["init"], ["add", "."], ["commit", "-m", "base"], ["tag", "base"]):
        run("git", *GIT_IDENTITY, *command, cwd=tree)
    assert "warning" not in run("git", *GIT_IDENTITY, "am", *patches_of(line), cwd=tree)

    copy = tmp_path / "xperf"
    shutil.copytree(resources.PATCHES, copy / "patches", symlinks=True)
    (copy / "tools").mkdir()
    shutil.copy(repo / "tools/export-series", copy / "tools")
    assert run(copy / "tools/export-series", line, tree, "base", cwd=tree) == ""

    # Line numbers and blob names follow the point release.
    moving = ["-I", "^@@ ", "-I", "^index "]
    run("diff", "-r", "--no-dereference", *moving, resources.PATCHES, copy / "patches", cwd=tree)


def expected_texts(folder):
    """What each hunk of a folder's arm64 hooks expects to find."""
    patch = next((resources.PATCHES / folder).glob("*-arm64-*-assembly.patch")).read_text()
    hunks = re.findall(r"^@@.*\n((?:[-+ ].*\n)+)", patch, re.MULTILINE)
    return {"".join(row[1:] for row in h.splitlines(True) if row[0] != "+") for h in hunks}


@pytest.mark.full
def test_earlier_releases_of_6_1_get_their_own_arm64_hooks(lab, tmp_path):
    tree = touched_files("6.1", "6.1", tmp_path)
    shutil.copy(pristine_source("6.1") / "Makefile", tree)
    entry = tree / "arch/arm64/kernel/entry.S"
    current, older = expected_texts("6.1"), expected_texts("6.1-older")
    (now,), (then,) = current - older, older - current
    before = entry.read_text().replace(now, then)
    entry.write_text(before)

    assert lab("patch", tree).returncode == 0
    assert "\txperf_exit_last\n\teret\nalternative_else_nop_endif" in entry.read_text()
    assert lab("patch", tree, "--reverse").returncode == 0
    assert entry.read_text() == before
