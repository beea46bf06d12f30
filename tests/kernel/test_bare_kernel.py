# SPDX-License-Identifier: GPL-2.0
"""A kernel without seccomp, audit and tracing still splits, and says what it lacks."""

from pathlib import Path

import pytest
from tests.results.schema import checked_runs

from xperf_lab import vm
from xperf_lab.kernel import KernelSpec, build

pytestmark = pytest.mark.full

LACKING = {"seccomp": "CONFIG_SECCOMP", "audit": "CONFIG_AUDIT", "tracepoints": "tracefs"}


@pytest.fixture(scope="module")
def ran(arch, boot_on, programs):
    bare = build(KernelSpec(arch=arch, fragments=(Path(__file__).with_name("bare.config"),)))
    boot = boot_on("plain")
    commands = {condition: [vm.XPERF, "--with", condition] for condition in LACKING}
    commands["record"] = [vm.XPERF, "record", "--", "/bin/subject", "say"]
    commands["run"] = vm.xperf_command(boot)
    output = vm.run_guest(bare, boot, list(commands.values()), programs("subject"))
    return dict(zip(commands, output.results, strict=True))


def test_it_splits(ran):
    (run,) = checked_runs(ran["run"].stdout)
    assert {"u2k", "entry", "handler", "exit", "k2u"} < run["probes"]["syscall"]["spans"].keys()


@pytest.mark.parametrize(("condition", "cause"), LACKING.items())
def test_a_condition_that_it_lacks_is_refused(ran, condition, cause):
    result = ran[condition]
    assert (result.status, result.stdout) == (3, "") and cause in result.stderr


def test_recording_says_that_it_has_no_tracepoints(ran):
    result = ran["record"]
    assert (result.status, result.stdout) == (3, "") and "CONFIG_EVENT_TRACING" in result.stderr
