# SPDX-License-Identifier: GPL-2.0
"""Command lines, host names and variants."""

import shlex
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from xperf_lab import cmdline
from xperf_lab.box import Shell, boot_options
from xperf_lab.campaign.folder import Folder
from xperf_lab.commands.box import parse_variants
from xperf_lab.errors import UsageError

WORD = st.text(
    st.characters(min_codepoint=32, max_codepoint=126, exclude_characters='"'), min_size=1
)


@given(st.lists(WORD))
def test_split_undoes_join(words):
    assert cmdline.split(cmdline.join(words)) == words


@given(st.text())
def test_accepted_options_are_plain_text_on_one_line(text):
    try:
        words = boot_options.parse_user(text)
    except UsageError:
        return
    assert all(word.replace("\t", " ").isprintable() and word.isascii() for word in words)
    assert boot_options.parse_user(cmdline.join(words)) == words


@pytest.mark.parametrize(
    "text",
    [
        "panic=0",
        "panic=00",
        "panic",
        "init=/bin/sh",
        "break=top",
        "rd.break",
        "fips=1",
        "fips",
        "-- x",
        'a="b',
        "a\nb",
    ],
)
def test_options_that_could_strand_a_box_are_refused(text):
    with pytest.raises(UsageError):
        boot_options.parse_user(f"quiet {text}")


def test_our_options_follow_the_usual_ones_but_precede_those_of_init():
    usual = r'BOOT_IMAGE=/vmlinuz initrd=\efi\initrd root=/dev/sda panic=0 a="b c" -- 3'
    expected = ["root=/dev/sda", "panic=0", "a=b c", "panic=10", "--", "3"]
    assert boot_options.compose(usual, ["panic=10"]) == expected
    with pytest.raises(UsageError, match="longer than"):
        boot_options.compose(usual, ["x" * 2000])


@given(st.integers(2, 300), st.data())
def test_interrupts_go_to_every_cpu_but_the_isolated_one(count, data):
    cpu = data.draw(st.integers(0, count - 1))
    others = cmdline.value(boot_options.isolation(cpu, f"0-{count - 1}"), "irqaffinity")
    assert cmdline.parse_cpus(others) == set(range(count)) - {cpu}


@pytest.mark.parametrize(("cpu", "online"), [(0, "0"), (4, "0-3"), (-1, "0-3")])
def test_an_impossible_isolation_is_refused(cpu, online):
    with pytest.raises(UsageError):
        boot_options.isolation(cpu, online)


@pytest.mark.parametrize("host", ["", "-oProxyCommand=x", "two words", "a\nb"])
def test_a_host_is_one_word_and_never_an_option(host):
    with pytest.raises(UsageError):
        Shell(host)


@given(st.text())
def test_a_script_reaches_the_remote_shell_as_one_word(script):
    *_, dashes, host, command = Shell("a;b").argv(script)
    assert (dashes, host) == ("--", "a;b")
    assert shlex.split(command)[-1].endswith("\n" + script)


@pytest.mark.parametrize("host", ["..", "ssh://root@lab1:22", "../x"])
def test_a_host_names_one_visible_folder(host):
    top, name = Folder(Path("out")).of_box(Shell(host).name).path.parts
    assert top == "out" and not name.startswith(".")


@pytest.mark.parametrize("texts", [["nopti"], ["=x"], ["../a=x"], ["a=1", "a=2"]])
def test_bad_variants_are_refused(texts):
    with pytest.raises(UsageError):
        parse_variants(texts)
