# SPDX-License-Identifier: GPL-2.0
"""The tiers hold every test once, in their order, and end with their report."""

import re
import subprocess
import sys

import pytest
from tests.tiers import PLACES, TIERS

# A plugin that prints each test's tier, so that one collection serves all.
LISTING = """
from tests.tiers import tier_of

def pytest_collection_finish(session):
    for item in session.items:
        print("TIER", tier_of(item), item.nodeid.removeprefix("tests/"))
"""


def run_pytest(repo, *args):
    command = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", *map(str, args)]
    done = subprocess.run(command, cwd=repo, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def tiers(repo, tmp_path_factory):
    folder = tmp_path_factory.mktemp("plugin")
    (folder / "listing.py").write_text(LISTING)
    said = run_pytest(repo, "-qq", "--collect-only", f"-opythonpath=tools . {folder}", "-plisting")
    return {tier: re.findall(rf"^TIER {tier} (.*)", said, re.MULTILINE) for tier in TIERS}


def test_each_place_names_a_test(tiers):
    """A test that was renamed would otherwise fall into test-series, with its kernels."""
    for tier, names in PLACES.items():
        tests = tiers[tier] + (tiers["quick"] if tier == "series" else [])
        assert [name for name in names if not any(t.startswith(name) for t in tests)] == []
        assert tests[0].startswith(tuple(names))


def test_the_hooks_come_first_and_the_default_line_before_the_others(tiers):
    assert tiers["quick"][0].startswith("kernel/test_stamp_positions.py")
    lines = re.findall(r"test_the_series_is_sound\[(\d+\.\d+)", "\n".join(tiers["series"]))
    assert list(dict.fromkeys(lines))[:3] == ["6.12", "7.3", "6.1"] and "7.2" not in lines


@pytest.mark.parametrize("target", ["test-all", "test-harden", "bench"])
def test_make_can_ask_for_a_tier_that_has_the_name_of_a_folder(repo, target):
    command = ["make", "--dry-run", "--old-file=lint", "--old-file=test-tools", target]
    recipe = subprocess.check_output(command, cwd=repo, text=True)
    words = re.search(r"--tier[^|\n]*", recipe)[0].split()
    # An option that only this project's tests add shows that pytest has found them.
    assert "--every-line" in run_pytest(repo, *words, "--help")


def test_a_tier_ends_with_its_slowest_steps_and_what_it_skipped(repo):
    words = ["--tier", "series", "-n", "1", "--dist", "loadgroup", "-k", "5.15"]
    said = run_pytest(repo, "tests/kernel/test_misuse.py", *words)
    slowest, skipped = re.split(r"=+ (?:slowest steps, in minutes|skipped) =+", said)[1:]
    assert re.search(r"\d\.\d +\d+\.\d  kernel/test_misuse-5.15\n", slowest)
    assert re.match(r"\s+\d+  Debian has no Linux 5.15; give a tree", skipped)
