# SPDX-License-Identifier: GPL-2.0
"""xperf-lab patch changes all of a tree's files or none."""

import shutil
import subprocess
from pathlib import Path

import pytest

from xperf_lab.cli import main, make_parser
from xperf_lab.commands.options import kernel_spec
from xperf_lab.kernel import pristine_source, recipe, series


@pytest.fixture
def patch(tree, mini_lab):
    def run(*flags):
        done = mini_lab("patch", tree, *flags)
        return done.returncode, done.stdout + done.stderr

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


def add_patch(folder, path, old, new):
    name = f"{len(list(folder.iterdir()))}.patch"
    (folder / name).write_text(f"--- a/{path}\n+++ b/{path}\n@@ -1 +1,2 @@\n {old}\n+{new}\n")
    with (folder / "series").open("a") as listing:
        print(f"\n{name}", file=listing)


def test_every_conflict_with_the_nearest_line_is_listed(tree, patch, mini_series):
    (tree / "kernel/a").write_text("vendor\n")
    for folder in mini_series.iterdir():
        for name in "ab" if folder.name == "7.3" else "abc":
            add_patch(folder, f"kernel/{name}", "upstream", "hook")
    status, said = patch()
    assert (status, said.count("does not apply")) == (2, 2)
    assert "the nearest is 7.3, with 2 conflicts" in said and "--no-stamps" in said
    assert "kernel/a (near line 1) does not match" in said and "kernel/b has no such file" in said


def test_a_vendors_tree_takes_the_line_whose_code_it_has(tree, patch, mini_series):
    (tree / "kernel/a").write_text("code of 7.3\n")
    for folder in mini_series.iterdir():
        add_patch(folder, "kernel/a", f"code of {folder.name}", f"hook of {folder.name}")
    status, said = patch()
    assert (status, "takes the series for 7.3" in said) == (0, True)
    assert (tree / "kernel/a").read_text().endswith("hook of 7.3\n")


def test_a_tree_with_backports_takes_each_hook_from_the_line_that_has_it(
    tree, patch, mini_series, snapshot
):
    (tree / "kernel/a").write_text("code of 7.3\n")
    (tree / "kernel/b").write_text("code of 6.1\n")
    for folder in mini_series.iterdir():
        for name in "ab":
            add_patch(folder, f"kernel/{name}", f"code of {folder.name}", f"hook of {folder.name}")
    original = snapshot(tree, times=False)
    status, said = patch()
    assert (status, "takes the series for 7.3 and 6.1" in said) == (0, True)
    assert [(tree / f"kernel/{name}").read_text().split()[-1] for name in "ab"] == ["7.3", "6.1"]
    assert (patch("--reverse")[0], snapshot(tree, times=False)) == (0, original)


def test_an_optional_patch_is_left_out_only_if_no_line_has_one_that_fits(tree, patch, mini_series):
    (tree / "kernel/a").write_text("code of 6.1\n")
    for folder in mini_series.iterdir():
        add_patch(folder, "kernel/a", f"code of {folder.name}", "hook")
        add_patch(folder, "kernel/b", "absent", "hook")
        for path in folder.glob("?.patch"):
            path.write_text(f"The rest of the series works without this patch.\n{path.read_text()}")
    status, said = patch()
    assert (status, said.count("left out"), "left out 4.patch" in said) == (0, 1, True)
    assert (tree / "kernel/a").read_text() == "code of 6.1\nhook\n"


def test_reject_applies_what_fits_and_saves_the_rest(tree, patch):
    (tree / "arch/x86/entry/entry.txt").write_text("entry one\nentry 2\nentry 3\n")
    status, said = patch("--reject")
    assert (status, "*.patch.rej" in said, (tree / series.MARKER).exists()) == (2, True, True)
    assert [path.name for path in tree.rglob("*.rej")] == ["0002-hook.patch.rej"]
    assert "+stamp" in (tree / "0002-hook.patch.rej").read_text()


def test_only_the_architecture_being_built_must_fit(tree, mini_series, mini_lab):
    for folder in mini_series.iterdir():
        add_patch(folder, "arch/arm64/entry.txt", "absent", "hook")
    x86, arm = (mini_lab("build", "--kernel", tree, "--arch", arch) for arch in ("x86_64", "arm64"))
    assert "entry 1\nstamp\n" in Path(x86.stdout.strip()).read_text()
    assert (arm.returncode, "arch/arm64/entry" in arm.stderr) == (2, True)


@pytest.mark.parametrize(("bit", "status"), [("( 8*32+31)", 2), ("( 8*32+30)", 0)])
def test_a_feature_bit_that_a_vendor_uses_is_refused(tree, patch, mini_series, bit, status):
    header, theirs = "arch/x86/include/asm/cpufeatures.h", f"#define X86_FEATURE_THEIRS\t{bit}"
    (tree / header).parent.mkdir(parents=True, exist_ok=True)
    (tree / header).write_text(f"{theirs}\n")
    for folder in mini_series.iterdir():
        add_patch(folder, header, theirs, "#define X86_FEATURE_XPERF\t\t(8*32+31)")
    found, said = patch()
    assert (found, "X86_FEATURE_THEIRS has the bit" in said) == (status, bool(status))


def test_a_port_outside_the_project(tree, patch, mini_series, tmp_path, monkeypatch):
    port = shutil.copytree(mini_series / "6.12", tmp_path / "my port")
    (tree / "kernel/a").write_text("vendor\n")
    add_patch(port, "kernel/a", "vendor", "my hook")
    monkeypatch.chdir(tmp_path)
    words = ["build", "--kernel", str(tree), "--series", "my port", "--arch", "x86_64"]
    assert "kernel/a" in recipe.prepare(kernel_spec(make_parser().parse_args(words))).changes
    status, said = patch("--series", "absent")
    assert (status, "cannot read" in said) == (2, True)
    assert patch("--series", "my port")[0] == 0
    assert (tree / "kernel/a").read_text() == "vendor\nmy hook\n"


def test_a_tag_is_a_version_and_a_distributions_release_is_explained(capsys, empty_cache):
    assert make_parser().parse_args(["build", "--kernel", "v6.12"]).kernel == "6.12"
    assert main(["build", "--kernel", "6.8.0-45-generic"]) == 2
    assert "needs its source tree" in capsys.readouterr().err


def test_a_failure_half_way_is_undone(tree, patch, snapshot):
    (tree / "include").write_text("a file where the series needs a folder\n")
    before = snapshot(tree, times=False)
    status, said = patch()
    assert (status, "nothing was changed" in said, snapshot(tree, times=False)) == (2, True, before)


def test_the_real_series_goes_in_and_out(line, source, lab, tmp_path, snapshot):
    source = pristine_source(source)
    named = {path for each in series.load(line) for path in each.paths} | {"Makefile"}
    present = [path for path in named if (source / path).exists()]
    subprocess.run(["cp", "--parents", "-t", tmp_path, *present], cwd=source, check=True)
    original = snapshot(tmp_path, times=False)

    done = lab("patch", tmp_path)
    assert ("Applied" in done.stdout, done.stderr) == (True, "")
    assert "xperf" in (tmp_path / "arch/x86/entry/entry_64.S").read_text().lower()
    assert "nothing to do" in lab("patch", tmp_path).stdout
    assert lab("patch", tmp_path, "--reverse").returncode == 0
    assert snapshot(tmp_path, times=False) == original
