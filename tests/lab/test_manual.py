# SPDX-License-Identifier: GPL-2.0
"""The manual's commands are accepted, and those behind a prompt print what it shows."""

import json
import os
import re
import shlex
import subprocess
from pathlib import Path

import pytest

from xperf_lab import cli
from xperf_lab.kernel import KernelSpec, build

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


# A row of an exact table, up to its net count.
NET = re.compile(r"(u2k|entry|handler|exit|k2u|total|syscall|fault)[.\w]* \d+ ")


@pytest.fixture(scope="module")
def documented():
    """Whether the default kernel is the very one that the manual's figures are from."""
    kernel = build(KernelSpec(arch="x86_64"))
    release, compiler = re.search(
        r"Linux (\S+), built with gcc (\S+),", PAGES["README.md"]
    ).groups()
    return kernel.release == release and f" {compiler}." in kernel.describe()["compiler"]


def shape(text, with_net):
    """The lines without their figures, which vary with the compiler and the machine."""
    lines = []
    # Whether a sample is preempted is a matter of chance.
    text = re.sub(r"; dropped \d+ scheduled", "", text)
    # Where a recording's sentence wraps depends on its figures.
    text = re.sub(r"(?s) took .*?crossing\.", lambda found: found[0].replace("\n", " "), text)
    for line in (" ".join(line.split()) for line in text.splitlines()):
        net = NET.match(line) if with_net else None
        kept = net[0] if net else ""
        lines.append(kept + re.sub(r"0x\w+|\d[\d.]*", "0", line.removeprefix(kept)))
    return [line for line in lines if line not in ("", "...")]


def assert_shows(printed, shown, with_net=False):
    rest = iter(shape(printed, with_net))
    assert [line for line in shape(shown, with_net) if line not in rest] == [], printed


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
def test_a_session_prints_what_is_shown(place, tmp_path, documented):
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
    is_counted = documented and "xperf-lab" in script
    assert_shows(done.stdout, re.sub(prompt, "", SESSIONS[place]), is_counted)


@pytest.mark.boot
def test_the_readmes_output(lab, documented):
    shown = re.search(r"```\n(syscall, in .*?)```", PAGES["README.md"], re.DOTALL)[1]
    assert_shows(lab("run", "--arch", "x86_64", "--accel", "exact").stdout, shown, documented)


@pytest.mark.boot
def test_the_readmes_headline_figures(lab, arch, documented):
    if not documented:
        pytest.skip("the figures are of another release or compiler")
    done = lab("run", "--arch", arch, "--accel", "exact", "--probe", "syscall,fault", "--json")
    for name, probe in json.loads(done.stdout)["runs"][0]["probes"].items():
        nets = [str(span["net"]) for key, span in probe["spans"].items() if key != "instrument"]
        assert f"| {arch.replace('_', '-')} | {name} | {' | '.join(nets)} |" in PAGES["README.md"]
