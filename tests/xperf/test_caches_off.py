# SPDX-License-Identifier: GPL-2.0
"""The two caches-off commands on a kernel that has the option."""

import json

import pytest

from xperf_lab.kernel import KernelSpec, build
from xperf_lab.vm import XPERF, BootSpec, run_guest

pytestmark = pytest.mark.full

INFO = [XPERF, "info", "--json"]
RUN = [XPERF, "--json", "--probe", "syscall"]


def off_for(seconds):
    return [XPERF, "caches-off", "--time", str(seconds), "--"]


COMMANDS = {
    "during": [*off_for(60), *INFO],
    "after": INFO,
    "nested": [*off_for(60), *off_for(60), *INFO],
    "outlasted": [*off_for(0.05), *RUN, "--time", "0.5"],
    "run": [*RUN, "--caches-off", "60", "--cpu", "0,1"],
    "expired": [*RUN, "--caches-off", "0.3", "--time", "60"],
    "at the end": INFO,
}


@pytest.fixture(scope="module")
def guest(repo):
    kernel = build(KernelSpec(fragments=(repo / "kconfig/caches-off.config",)))
    output = run_guest(kernel, BootSpec(accel="emulated", cpus=2), list(COMMANDS.values()))
    return dict(zip(COMMANDS, output.results, strict=True))


@pytest.mark.parametrize(
    ("when", "off"), [("during", True), ("after", False), ("at the end", False)]
)
def test_the_bit_is_set_on_every_cpu_while_the_command_runs(guest, when, off):
    assert guest[when].status == 0, guest[when].stderr
    cpus = json.loads(guest[when].stdout)["cpus"]
    assert [cpu["environment"]["dcache_off"] for cpu in cpus] == [off, off]


def test_there_is_one_owner_at_a_time(guest):
    assert guest["nested"].status == 4
    assert "another process" in guest["nested"].stderr


def test_a_run_records_the_bit(guest, runs_of):
    assert guest["run"].status == 0, guest["run"].stderr
    assert [run["environment"]["dcache_off"] for run in runs_of(guest["run"].stdout)] == [True] * 2


def test_outlasting_the_limit_is_a_failure(guest, runs_of):
    for name in ("outlasted", "expired"):
        assert guest[name].status == 4
        assert "caches came back" in guest[name].stderr
    assert runs_of(guest["expired"].stdout)[0]["partial"]
