# SPDX-License-Identifier: GPL-2.0
"""The parts of booting that need no kernel: framing, the initramfs, QEMU's options and KVM."""

import io
import os
import subprocess
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from tests.lab.stand_in_qemu import frame

from xperf_lab.errors import UnsupportedError, UsageError
from xperf_lab.job import Command, programs
from xperf_lab.kernel import ARCHES, Kernel, host_arch
from xperf_lab.vm import (
    BootSpec,
    boot_for,
    check_boot,
    guest,
    initramfs,
    kernel_options,
    qemu,
    run_guest,
)
from xperf_lab.vm.console import Console


@given(
    st.binary(), st.lists(st.text(st.characters(codec="utf-8", exclude_characters="\r"))), st.data()
)
def test_kernel_messages_cannot_corrupt_a_frame(payload, messages, data):
    sent = frame(b"o" + payload) + frame(b"s\x07") + frame(b"d")
    places = sorted(data.draw(st.integers(0, len(sent))) for _ in messages)
    for place, message in reversed(list(zip(places, messages, strict=True))):
        sent = sent[:place] + message.encode() + sent[place:]

    console, size = Console(), data.draw(st.integers(1, 9))
    for start in range(0, len(sent), size):
        console.feed(sent[start : start + size])
    first = console.commands[0]
    assert (first.stdout, first.status, console.done, console.fault) == (payload, 7, True, None)
    assert console.messages == "".join(messages)


@given(st.lists(st.tuples(st.sampled_from([b"o", b"e"]), st.binary(min_size=1))))
def test_bulk_output_is_dealt_out_as_its_frames_say(writes):
    console = Console(io.BytesIO(b"".join(data for _, data in writes)))
    for kind, data in writes:
        console.feed(frame(b"b" + kind + len(data).to_bytes(4)))
    (command,) = console.commands
    assert command.stdout == b"".join(data for kind, data in writes if kind == b"o")
    assert command.stderr == b"".join(data for kind, data in writes if kind == b"e")
    assert console.fault is None


@pytest.mark.parametrize("size", [4, 1 << 31])
def test_bulk_output_that_is_short_is_noticed(size):
    console = Console(io.BytesIO(b"123"))
    console.feed(frame(b"bo" + size.to_bytes(4)))
    assert "did not arrive" in console.fault


def test_a_kernel_that_never_stops_printing_is_noticed(monkeypatch):
    monkeypatch.setattr("xperf_lab.vm.console.MESSAGES_LIMIT", 100)
    console = Console()
    console.feed(b"WARNING: again\n" * 7)
    assert "the limit" in console.fault


@pytest.mark.parametrize(("online", "whole"), [(1, False), (19, False), (20, True)])
def test_missing_cpus_are_noticed(online, whole):
    console = Console(cpus=20)
    console.feed(frame(b"c" + bytes([online])))
    assert console.fault is None if whole else f"only {online} of its 20 CPUs" in console.fault


def test_a_lost_byte_is_noticed():
    console = Console()
    console.feed(frame(b"ofigure 1234")[1:])
    assert (bool(console.fault), console.commands[0].stdout) == (True, b"")


def test_a_crash_is_noticed_across_reads():
    console = Console()
    console.feed(b"BUG: sleeping function called from invalid context\r\nInternal err")
    assert console.crash is None
    console.feed(b"or: Oops - Undefined instruction\r\nKernel panic - not syncing\r\n")
    assert console.crash == "Internal error: Oops - Undefined instruction"


def test_cpio_reads_the_initramfs(tree):
    contents = {"/a/b/odd name": b"12345", "/src": tree / "kernel"}
    archive = b"".join(initramfs.pack(contents, [Command(("x", "y z"), timeout=1)]))

    def extract(name):
        command = ["cpio", "--extract", "--to-stdout", name]
        return subprocess.run(command, input=archive, capture_output=True, check=True).stdout

    assert extract("a/b/odd name") == b"12345"
    assert extract("src/fork.txt") == b"fork 1\nfork 2\nfork 3\n"
    assert extract("commands") == b"2\0x\0y z\0"


def test_the_users_xperf_option_replaces_ours():
    def xperf_words(boot, stamps=True):
        line = qemu.command_line("arm64", boot, stamps)
        return [word for word in line.split() if word.startswith("xperf=")]

    assert xperf_words(BootSpec()) == ["xperf=on"]
    assert xperf_words(BootSpec(), stamps=False) == []
    assert xperf_words(BootSpec(append="xperf=off")) == ["xperf=off"]
    assert xperf_words(boot_for(BootSpec(), ["--counter", "cycles"])) == ["xperf=cycles"]


def test_exact_mode_leaves_the_mitigations_to_the_kernel():
    exact = qemu.command_line("x86_64", BootSpec(accel="exact"), stamps=True)
    assert "indirect_target_selection" not in exact and "mitigations" not in exact


@pytest.mark.parametrize(
    ("release", "accel", "fixed"),
    [("5.15.215", "exact", True), ("6.0.0-rc1+", "exact", True), ("5.15.215", "kvm", False),
     ("6.1.0", "exact", False), ("6.12.122", "exact", False)],
)  # fmt: skip
def test_addresses_are_fixed_only_where_counts_depend_on_them(release, accel, fixed):
    boot = kernel_options.for_release(BootSpec("pti=on", accel=accel), release)
    assert boot.append == ("norandmaps pti=on" if fixed else "pti=on")


def test_an_overlong_command_line_is_refused():
    with pytest.raises(UsageError, match="2047 bytes"):
        check_boot("x86_64", BootSpec(append="x" * 2048))


@pytest.mark.parametrize(("arch", "model"), [("x86_64", "Skylake-Server"), ("arm64", "cortex-a72")])
def test_a_misspelt_cpu_model_gets_a_suggestion(arch, model):
    check_boot(arch, BootSpec(cpu_model=f"{model},pmu=off"))
    with pytest.raises(UsageError, match=f"did you mean {model}"):
        check_boot(arch, BootSpec(cpu_model=model.replace("-", "")))


@pytest.fixture
def host_kernel(write, empty_cache):
    image = write("image", "not a kernel")
    return Kernel(image, image, write("config", "CONFIG_A=y\n"), image, host_arch(), "6", False)


def test_a_config_that_cannot_boot_is_refused_at_once(host_kernel):
    with pytest.raises(UsageError, match="needs CONFIG_BLK_DEV_INITRD=y"):
        run_guest(host_kernel, BootSpec(accel="exact"), [])


def test_x86_cpus_take_turns_so_that_the_kernel_can_patch_its_code():
    boot = BootSpec(accel="emulated", cpus=2)
    assert "tcg,thread=single" in qemu.command("x86_64", boot, Path("image"), Path("initrd"), True)


def test_a_host_without_a_static_c_library_is_told_the_package(empty_cache, tmp_path, monkeypatch):
    gcc = tmp_path / ARCHES["x86_64"].require_gcc()
    gcc.write_text('#!/bin/sh\n[ "$1" = --version ] || { echo "ld: cannot find -lc"; exit 1; }\n')
    gcc.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    with pytest.raises(UnsupportedError, match="install glibc-static"):
        guest.init_binary("x86_64")


@pytest.mark.parametrize(
    ("listed", "model"),
    [("cortex-a72\n  neoverse-n1", "neoverse-n1"), ("cortex-a72", "cortex-a72")],
)
def test_an_older_qemu_gets_a_model_that_it_has(write, tmp_path, monkeypatch, listed, model):
    write("qemu-system-aarch64", f"#!/bin/sh\necho 'Available CPUs:\n  {listed}'\n").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert qemu.cpu_model("arm64", BootSpec(accel="exact")) == model
    assert qemu.cpu_model("arm64", BootSpec(cpu_model="max")) == "max"


def test_fedoras_cross_compiler_is_given_its_c_library(tmp_path, monkeypatch):
    foreign = next(arch for arch in ARCHES.values() if not arch.native)
    (library := tmp_path / f"{foreign.machine}-redhat-linux/sys-root/fc43").mkdir(parents=True)
    monkeypatch.setattr(programs, "FEDORA_SYSROOTS", tmp_path)
    monkeypatch.setenv("XPERF_CACHE", str(tmp_path / "cache"))
    command = ["sh", "-c", 'echo "$@" >out/words']
    made = programs.compiled("words", foreign.name, {}, lambda gcc: [*command, *gcc])
    assert made.read_text() == f"--sysroot={library}\n"
