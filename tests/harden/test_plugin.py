# SPDX-License-Identifier: GPL-2.0
"""The plugin on a program, which takes seconds where a kernel takes minutes; and its options."""

import subprocess
from pathlib import Path

import pytest

from xperf_lab import process, resources
from xperf_lab.kernel import DEFAULT_LINE, harden, host_arch, pristine_source

HERE = Path(__file__).parent
STOPPED = 42
# This machine may have no MPX, and then BNDCU does nothing.
COMPARING = [name for name in harden.CHECKS if name != "mpx"]


@pytest.fixture(scope="module")
def compiled(tmp_path_factory):
    if host_arch() != "x86_64":
        pytest.skip("the plugin is for an x86-64 compiler")
    folder = tmp_path_factory.mktemp("plugin")
    headers = process.output(["gcc", "-print-file-name=plugin"]).strip()
    sources = sorted((resources.HARDEN / "plugin").glob("*.c"))
    flags = ["-shared", "-fPIC", "-fno-rtti", "-isystem", f"{headers}/include"]
    process.output(["g++", *flags, "-o", folder / "krx_plugin.so", *sources])

    def compile_with(names, *flags, seed=0):
        words = [f"-fplugin-arg-krx_plugin-{n}" for n in (*harden.parse([names]), f"seed={seed}")]
        words += ["-O2", "-fno-pie", "-no-pie", "-mno-red-zone", "-mgeneral-regs-only"]
        words += ["-ffixed-r11", "-fno-reorder-blocks-and-partition", "-mstackrealign"]
        words += ["-mincoming-stack-boundary=3", "-Wl,--defsym=__krx_window=0x1001000"]
        words += ["-Wl,--defsym=__krx_bias=0", "-Wl,--sort-section=name", *flags]
        out = folder / f"{names}-{seed}"
        files = ["-o", out, HERE / "subject.c", HERE / "runtime.S"]
        process.output(["gcc", f"-fplugin={folder}/krx_plugin.so", *words, *files])
        return out

    return compile_with


@pytest.mark.parametrize("flags", [[], ["-Os"], ["-g", "-fno-omit-frame-pointer"]], ids=str)
def test_every_transform_keeps_what_a_program_computes(compiled, flags):
    plain = process.output([compiled("", *flags)])
    assert plain.split()[0] != "0"
    for names in (*harden.NAMES, "sfi-o0,decoy", "sfi-o3,xor", "mpx,decoy"):
        for seed in (1, 2):
            assert process.output([compiled(names, *flags, seed=seed)]) == plain, (names, seed)


@pytest.mark.parametrize("level", ["-O2", "-Os"])
@pytest.mark.parametrize("check", ["", *COMPARING])
def test_a_read_of_code_is_stopped(compiled, check, level):
    program = compiled(check, level)
    statuses = {subprocess.call([program, way]) for way in ("index", "merged", "copy", "bit")}
    assert statuses == {STOPPED if check else 0}


def test_each_level_removes_what_it_says(compiled):
    def count(level):
        listing = process.output(["objdump", "-d", compiled(level)])
        return [listing.count(text) for text in ("\tjo ", "\tpopf", ",%r11d")]

    (reads, *o0), o1, o2, o3 = map(count, COMPARING)
    assert o0 == [reads, reads]
    assert o1[0] == o1[2] == reads and 0 < o1[1] < reads / 2
    assert o2[:2] == o1[:2] and o2[2] < reads / 2
    assert o3[0] < reads
    assert f"{o3[0]} checks of {reads} reads" in harden.savings(compiled("sfi-o3"))


def test_the_seed_alone_decides_the_layout(compiled):
    def code(seed):
        return process.output(["objdump", "-d", compiled("decoy", seed=seed)]).split("\n", 3)[3]

    assert code(5) == code(5) != code(6)


@pytest.mark.boot
def test_checkpatch_has_nothing_to_say():
    """It cannot parse the plugin's C++."""
    command = ["scripts/checkpatch.pl", "--terse", "--file", *resources.HARDEN.glob("runtime/*")]
    done = subprocess.run(
        command, cwd=pristine_source(DEFAULT_LINE), capture_output=True, text=True
    )
    assert (done.returncode, done.stdout) == (0, "")


def test_names_are_read_as_typed():
    assert harden.parse([" XOR, sfi-o3", "xor,"]) == ("sfi-o3", "permute", "xor")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--harden sfi-03", "did you mean sfi-o3"),
        ("--harden sfi-o1,mpx", "sfi-o1 and mpx do the same job"),
        ("--harden xor --harden decoy", "xor and decoy do the same job"),
        ("--harden xor --arch arm64", "is for x86_64"),
        ("--harden xor --arch x86_64 --harden-seed=-1", "whole number from 0"),
        ("--harden-seed 3", "needs --harden"),
    ],
)
def test_mistakes_show_before_any_build(lab, options, cause):
    done = lab("build", "--kernel", "/absent", *options.split())
    assert (done.returncode, cause in done.stderr) == (2, True), done.stderr
