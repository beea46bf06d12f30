# SPDX-License-Identifier: GPL-2.0
"""The manual's commands are accepted, and those behind a prompt print what it shows."""

import os
import re
import shlex
import subprocess
from pathlib import Path

import pytest

from xperf_lab import cli

TOP = Path(__file__).parents[2]
PAGES = {page.name: page.read_text() for page in (TOP / "README.md", *TOP.glob("docs/*.md"))}
COMMANDS = [
    command
    for page in PAGES.values()
    for command in re.findall(r"(?m)^ *(?:\$ |\w+=\S+ )?(xperf-lab .*)", page.replace("\\\n", ""))
    if "[" not in command and not command.startswith("xperf-lab:")
]
# A block of commands and their output.  test_bisect_kernel.py has the one that needs a history.
SESSIONS = {
    f"{name}:{page.count(chr(10), 0, block.start()) + 1}": block[0]
    for name, page in PAGES.items()
    for block in re.finditer(r"(?m)^    \$ .*\n(?:(?:    .*)?\n)*", page)
    if "~/linux" not in block[0]
}
SLOW = re.compile("perf bench|xperf-lab record")
# A page gives these files to its sessions.
SAVED = re.compile(r"Save this as `([\w.-]+)`:\n\n```\w*\n(.*?)```", re.DOTALL)


def shape(text):
    """The lines without their figures, which vary with the compiler and the machine."""
    lines = (re.sub(r"0x\w+|\d[\d.]*", "0", " ".join(line.split())) for line in text.splitlines())
    return [line for line in lines if line not in ("", "...")]


def assert_shows(printed, shown):
    rest = iter(shape(printed))
    assert [line for line in shape(shown) if line not in rest] == [], printed


@pytest.mark.parametrize("command", COMMANDS)
def test_a_command_is_accepted(command):
    words = shlex.split(re.split(r" [#|>]", command)[0])
    assert cli.make_parser().parse_args(words[1:]).func


def with_tier(place):
    # explain builds a kernel without the series.
    if "xperf-lab explain" in SESSIONS[place]:
        return pytest.param(place, marks=[pytest.mark.full, pytest.mark.tier("configs")])
    return pytest.param(place, marks=pytest.mark.full) if SLOW.search(SESSIONS[place]) else place


@pytest.mark.boot
@pytest.mark.parametrize("place", list(map(with_tier, SESSIONS)))
def test_a_session_prints_what_is_shown(place, tmp_path):
    for name, text in SAVED.findall(PAGES[place.partition(":")[0]]):
        (tmp_path / name).write_text(text)
    prompt = r"(?m)^    \$ (.*)"
    script = "\n".join(re.findall(prompt, SESSIONS[place]))
    environment = os.environ | {"PATH": f"{TOP / 'build/bin'}:{os.environ['PATH']}"}
    done = subprocess.run(
        ["bash", "-ec", f"exec 2>&1\n{script}"],
        cwd=tmp_path,
        env=environment,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout
    assert_shows(done.stdout, re.sub(prompt, "", SESSIONS[place]))


@pytest.mark.boot
def test_the_readmes_output(lab):
    shown = re.search(r"```\n(syscall, in .*?)```", PAGES["README.md"], re.DOTALL)[1]
    assert_shows(lab("run", "--arch", "x86_64", "--accel", "exact").stdout, shown)
