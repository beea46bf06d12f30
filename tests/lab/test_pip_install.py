# SPDX-License-Identifier: GPL-2.0
"""What pip installs, from a wheel or from a git URL, does the main jobs away from the checkout."""

import json
import os
import re
import signal
import subprocess
import sys

import pytest

from xperf_lab import __version__

PIP = [sys.executable, "-m", "pip", "--quiet"]
OFFLINE = ["--no-deps", "--no-build-isolation", "--no-index"]

on_x86 = pytest.mark.parametrize("arch", ["x86_64"], indirect=True)


def output(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def wheel_of(repo, folder):
    output(*PIP, "wheel", *OFFLINE, "--wheel-dir", folder, repo)
    return next(folder.glob("*.whl"))


def git_url_of(repo, folder):
    """The checkout's files as they are now, in a repository of their own."""
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.org"]
    output(*git, "init", folder)
    for words in (["add", "--all"], ["commit", "--message", "All"]):
        output(*git, "--git-dir", folder / ".git", "--work-tree", repo, *words, cwd=repo)
    return f"git+{folder.as_uri()}"


@pytest.fixture(scope="module", params=[wheel_of, pytest.param(git_url_of, marks=pytest.mark.full)])
def installed(request, repo, tmp_path_factory):
    """Return a function that runs an installed program in an empty folder."""
    target, elsewhere = tmp_path_factory.mktemp("site packages"), tmp_path_factory.mktemp("home")
    source = request.param(repo, tmp_path_factory.mktemp("source"))
    output(*PIP, "install", *OFFLINE, "--no-compile", "--target", target, source)
    env = os.environ | {"PYTHONPATH": str(target)}
    where = "from xperf_lab import resources; print(resources.ROOT)"
    assert output(sys.executable, "-c", where, cwd=elsewhere, env=env).startswith(str(target))

    def run(program, *words):
        return output(target / "bin" / program, *words, cwd=elsewhere, env=env)

    return run


def only_run(text):
    (run,) = json.loads(text)["runs"]
    return run


def test_xperf_is_there_too(installed):
    assert installed("xperf", "--version") == f"xperf {__version__}\n"


def test_xperf_inherits_nothing_of_python(repo):
    """The shell stands in for xperf."""
    script = "from xperf_lab import launcher as l; l.xperf_binary = lambda _: '/bin/sh'; l.main()"
    show = ["-c", "grep SigIgn /proc/self/status; env"]
    said = output(sys.executable, "-c", script, *show, env={"PYTHONPATH": str(repo / "tools")})
    ignored = int(said.split()[1], 16)
    assert not ignored & (1 << (signal.SIGPIPE - 1) | 1 << (signal.SIGXFSZ - 1))
    assert "LC_CTYPE" not in said


@pytest.mark.boot
@on_x86
def test_run_with_the_stamps_and_with_an_image(installed, kernel):
    words = ["run", "--arch", kernel.arch, "--accel", "exact", "--probe", "syscall", "--json"]
    stamped = only_run(installed("xperf-lab", *words))["probes"]["syscall"]["spans"]
    image = only_run(installed("xperf-lab", *words, "--image", kernel.image))
    assert stamped["u2k"]["net"] > 0
    assert image["probes"]["syscall"]["spans"]["total"]["net"] > stamped["handler"]["net"] > 0


@pytest.mark.boot
@on_x86
def test_record(installed, kernel):
    words = ["record", "--arch", kernel.arch, "--accel", "exact", "--json", "--", "true"]
    assert only_run(installed("xperf-lab", *words))["recording"]["totals"]["crossing"] > 0


@pytest.mark.boot
@on_x86
def test_explain(installed, kernel):
    sides = ["--base", kernel.image, "--new", kernel.image]
    said = installed("xperf-lab", "explain", *sides, "--arch", kernel.arch, "--probe", "syscall")
    assert re.search(r"^syscall +(\d+) +\1 ", said, re.MULTILINE)
