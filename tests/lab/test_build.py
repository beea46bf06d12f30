# SPDX-License-Identifier: GPL-2.0
"""What is compiled, what is reused and what is refused, on the miniature kernel."""

import gzip
import os
import re
import shutil

import pytest

from xperf_lab.errors import FailedError, UsageError
from xperf_lab.kernel import KernelSpec, PatchMismatch, build, cache, configure, workspace

FORK_PATCH = (
    "--- a/kernel/fork.txt\n+++ b/kernel/fork.txt\n@@ -1,2 +1,3 @@\n fork 1\n+nop\n fork 2\n"
)


@pytest.fixture
def spec(mini_series):
    def make(source, **options):
        return KernelSpec(str(source), "x86_64", series=mini_series / "6.12", **options)

    return make


@pytest.fixture
def make(spec):
    return lambda source, **options: build(spec(source, **options))


def compiled(kernel):
    return sorted(re.findall(r"CC +\S*/(\w+)\.o", kernel.log.read_text()))


@pytest.fixture(params=["tree", "tarball"])
def source(request):
    return request.getfixturevalue(request.param)


def test_the_series_goes_in_unless_told_otherwise(make, source):
    patched, stock = make(source), make(source, stamps=False)
    assert "entry 1\nstamp\n" in patched.image.read_text()
    assert "entry 1\nentry 2\n" in stock.image.read_text()
    assert (patched.stamps, stock.stamps, stock.release) == (True, False, "6.12.1")


def test_a_warm_build_does_nothing_and_needs_no_lock(make, source, capsys):
    first = make(source)
    capsys.readouterr()
    with cache.lock("build"):
        assert make(source) == first
    assert capsys.readouterr().err == ""


def test_a_patch_compiles_only_what_it_touches(make, source, write):
    assert compiled(make(source)) == ["entry", "fork"]
    patched = make(source, patches=(write("nop.patch", FORK_PATCH),))
    assert compiled(patched) == ["fork"]
    assert "fork 1\nnop\n" in patched.image.read_text()
    assert patched.describe()["patches"] == ["nop.patch"]
    assert "nop" not in make(source, stamps=False).image.read_text()


def test_a_file_that_a_patch_added_goes_with_it(make, source, write):
    added = write("new.patch", "--- /dev/null\n+++ b/kernel/new.txt\n@@ -0,0 +1 @@\n+novelty\n")
    assert "novelty" in make(source, patches=(added,)).image.read_text()
    assert "novelty" not in make(source).image.read_text()


def test_comments_in_patches_and_fragments_are_not_part_of_the_key(make, source, write):
    def with_comment(text):
        patch = write("nop.patch", f"{text}\n\n{FORK_PATCH}")
        fragment = write("a.config", f"# {text}\nCONFIG_PARENT=y\n")
        return make(source, patches=(patch,), fragments=(fragment,))

    assert with_comment("first").image == with_comment("second").image


def test_a_new_config_starts_from_the_objects_of_another(make, source, write):
    make(source)
    other = make(source, fragments=(write("a.config", "CONFIG_PARENT=y\n"),))
    assert compiled(other) == []
    assert other.describe()["options"]["CONFIG_PARENT"] == "y"


def test_a_new_source_starts_from_the_objects_of_another(make, tarball, tree):
    make(tarball)
    (tree / "kernel/fork.txt").write_text("newer fork\n")
    kernel = make(tree)
    assert compiled(kernel) == ["fork"]
    assert "newer fork" in kernel.image.read_text()
    assert "newer fork" not in make(tarball, stamps=False).image.read_text()


def test_other_compiler_flags_make_another_kernel(make, source):
    assert make(source).image != (other := make(source, cflags="-O1")).image
    assert compiled(other) == ["entry", "fork"]


def test_a_directory_is_followed_but_never_written(make, tree, snapshot):
    first = make(tree)
    fork = tree / "kernel/fork.txt"
    original, status = fork.read_text(), fork.stat()

    # The same size and time, as after cp -p or a very quick checkout.
    fork.write_text(original.upper())
    os.utime(fork, ns=(status.st_atime_ns, status.st_mtime_ns))
    before = snapshot(tree)
    edited = make(tree)
    assert (compiled(edited), "FORK 1" in edited.image.read_text()) == (["fork"], True)
    assert snapshot(tree) == before

    fork.unlink()
    assert "fork 1" not in make(tree).image.read_text().lower()
    fork.write_text(original)
    assert make(tree) == first


def test_the_products_of_a_build_in_the_directory_are_ignored(make, tree):
    first = make(tree)
    for name in (".config", "vmlinux", "include/config/auto.conf", "kernel/made.txt", ".git/HEAD"):
        (tree / name).parent.mkdir(parents=True, exist_ok=True)
        (tree / name).write_text("stale")
    (tree / "kernel/.made.txt.cmd").touch()
    assert make(tree) == first


def test_a_directory_that_has_the_series_is_built_as_it_is(make, tree, mini_lab):
    assert mini_lab("patch", tree).returncode == 0
    assert make(tree).image.read_text().count("stamp") == 1


def test_the_environment_cannot_change_a_build(make, tree, monkeypatch):
    monkeypatch.setenv("MAKEFLAGS", "SUBLEVEL=99")
    assert make(tree).release == "6.12.1"


def test_config_replaces_the_vm_fragments(make, tree, write):
    kernel = make(tree, config=write("config.gz", gzip.compress(b"CONFIG_MINE=y\n")))
    assert kernel.describe()["options"].keys() == {
        "CONFIG_MINE",
        "CONFIG_XPERF",
        "CONFIG_JUMP_LABEL",
    }


def test_a_later_fragment_overrides_an_earlier_one(make, tree, write):
    on, off = write("on", "CONFIG_PARENT=y\n"), write("off", "# CONFIG_PARENT is not set\n")
    assert "CONFIG_PARENT" not in make(tree, fragments=(on, off)).describe()["options"]
    assert "CONFIG_PARENT" in make(tree, fragments=(off, on)).describe()["options"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\nCONFIG_CHILD=y", r"a.config:2: 'CONFIG_CHILD=y' did not take effect: .* on PARENT"),
        ("CONFIG_PARENT=y\nCONFIG_HELPER=n", r"a.config:2: .* selected by CONFIG_PARENT"),
        ("\n\nCONFIG_PARNET=y", r"a.config:3: .* CONFIG_PARNET; did you mean CONFIG_PARENT\?"),
        ("# CONFIG_PARNT is not set", r"a.config:1: .* did you mean CONFIG_PARENT\?"),
        ("CONFIG_WIBBLE=y", r"a.config:1: this kernel has no option CONFIG_WIBBLE$"),
        ("CONFIG_CHILD=y # if it exists", r"'CONFIG_CHILD=y' did not take effect"),
    ],
)
def test_an_option_without_effect_is_refused(make, tree, write, text, message):
    with pytest.raises(UsageError, match=message):
        make(tree, fragments=(write("a.config", text),))
    assert not list(cache.entries("kernels")) + list(cache.entries("objects"))


def test_one_fragment_can_name_an_option_before_and_after_its_renaming(make, tree, write):
    text = "CONFIG_RETPOLINE=y # if it exists\nCONFIG_MITIGATION_RETPOLINE=y # if it exists\n"
    options = make(tree, fragments=(write("a.config", text),)).describe()["options"]
    assert [name for name in options if "RETPOLINE" in name] == ["CONFIG_MITIGATION_RETPOLINE"]


def test_the_cache_tells_apart_the_orders_of_a_choice(make, tree, write):
    fast, slow = write("fast", "CONFIG_FAST=y"), write("slow", "CONFIG_SLOW=y")
    first, second = make(tree, fragments=(fast, slow)), make(tree, fragments=(slow, fast))
    for kernel, winner in (first, "CONFIG_SLOW"), (second, "CONFIG_FAST"):
        assert {"CONFIG_FAST", "CONFIG_SLOW"} & set(kernel.describe()["options"]) == {winner}
    assert make(tree, fragments=(fast,)) == second


@pytest.mark.parametrize("step", [build, configure])
def test_an_option_without_effect_is_refused_from_the_cache_too(spec, tree, write, step):
    def asking(text):
        return spec(tree, fragments=(write("a.config", text),))

    step(asking("CONFIG_GONE=y # if it exists"))
    with pytest.raises(UsageError, match=r"a.config:1: .* no such option"):
        step(asking("CONFIG_GONE=y"))


def test_an_absent_option_is_not_set(make, tree, write, capsys):
    make(tree, fragments=(write("a.config", "# CONFIG_WIBBLE is not set\n"),))
    assert "no option CONFIG_WIBBLE, so it is off anyway" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (FORK_PATCH.replace("fork 1", "spoon"), "hunk #1 of kernel/fork.txt"),
        (FORK_PATCH.replace("fork.txt", "spoon.txt"), "hunk #1 of kernel/spoon.txt has no such"),
        (FORK_PATCH.replace("/kernel/", "/../"), "outside the kernel tree"),
        (FORK_PATCH.replace("-1,2", "-1,9"), "bad.patch does not apply"),
        ("Dear list,\n", "holds no unified diff"),
    ],
)
def test_a_bad_patch_is_refused(make, tree, write, text, message):
    with pytest.raises(UsageError, match=message):
        make(tree, patches=(write("bad.patch", text),))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_patch_saved_on_windows_applies(make, tree, write, encoding):
    patch = write("nop.patch", FORK_PATCH.replace("\n", "\r\n").encode(encoding))
    assert b"fork 1\nnop\n" in make(tree, patches=(patch,)).image.read_bytes()


def test_a_compile_error_is_shown_and_the_next_build_works(make, tree, write):
    with pytest.raises(FailedError, match=r"kernel/fork.txt:error here"):
        make(tree, patches=(write("p", FORK_PATCH.replace("nop", "error here")),))
    assert "error" not in make(tree).image.read_text()


def test_a_line_without_a_series_is_refused_before_any_download(empty_cache):
    with pytest.raises(PatchMismatch, match=r"no series for Linux 5\.10. .* Linux .*6\.12"):
        build(KernelSpec("5.10"))


def test_what_is_not_a_kernel_is_refused(make, tmp_path, empty_cache, write, tarball):
    for source, message in [
        (tmp_path, "not a Linux source tree"),
        (tmp_path / "absent", "no such directory or tarball"),
        (write("junk.tar.xz", "junk"), "cannot unpack"),
        (write("cut.tar.xz", tarball.read_bytes()[:300]), "cannot unpack"),
    ]:
        with pytest.raises(UsageError, match=message):
            make(source)
    assert list(cache.section("sources").iterdir()) == []


def test_a_cache_inside_the_directory_is_refused(make, tree, monkeypatch):
    monkeypatch.setenv("XPERF_CACHE", str(tree / "cache"))
    with pytest.raises(UsageError, match="is inside"):
        make(tree)
    assert not (tree / "cache").exists()


def test_workspace_runs_any_target(make, spec, tree):
    with workspace(spec(tree)) as space:
        assert "fork.o" in space.make(f"{space.objects}/kernel/fork.o")
    assert compiled(make(tree)) == ["entry"]


def test_configure_does_not_wait_for_a_build(spec, tree):
    with cache.lock("build"):
        assert "CONFIG_XPERF=y" in configure(spec(tree)).read_text()


def test_a_cache_whose_path_has_a_space(make, tarball, tmp_path, monkeypatch):
    monkeypatch.setenv("XPERF_CACHE", str(tmp_path / "my cache"))
    try:
        assert make(tarball).image.is_relative_to(tmp_path / "my cache")
    finally:
        shutil.rmtree(cache.section("objects").parent)


def test_a_mistake_in_the_config_does_not_wait_for_another_build(make, tree, write):
    with cache.lock("build"), pytest.raises(UsageError, match="did not take effect"):
        make(tree, fragments=(write("a.config", "CONFIG_CHILD=y"),))


def test_a_patch_that_conflicts_only_with_the_series_is_told_so(make, tree, write):
    text = "--- a/arch/x86/entry/entry.txt\n+++ b/arch/x86/entry/entry.txt\n"
    patches = (write("mine.patch", text + "@@ -1,2 +1,3 @@\n entry 1\n+mine\n entry 2\n"),)
    with pytest.raises(PatchMismatch, match="conflicts with xperf's own series"):
        make(tree, patches=patches)
    assert "mine" in make(tree, patches=patches, stamps=False).image.read_text()

    with pytest.raises(PatchMismatch) as unfit:
        make(tree, patches=(write("bad.patch", FORK_PATCH.replace("fork 1", "spoon")),))
    assert "series" not in str(unfit.value)
