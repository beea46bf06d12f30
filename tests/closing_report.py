# SPDX-License-Identifier: GPL-2.0
"""What a tier prints last: its slowest steps, and what it skipped.

A step is one file's tests on one kernel line.  It is charged the CPU time of all that it starts,
so a kernel counts for the step that built it, and not for one that waited.
"""

import os
from collections import Counter

import pytest
from tests.tiers import group_of

SLOWEST = 12
BEGAN = pytest.StashKey[float]()


def cpu_seconds():
    times = os.times()
    return times.user + times.system + times.children_user + times.children_system


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_protocol(item):
    item.stash[BEGAN] = cpu_seconds()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    now = cpu_seconds()
    report.step, report.cpu_seconds = group_of(item), now - item.stash[BEGAN]
    item.stash[BEGAN] = now
    return report


def write_slowest(terminal):
    cpu, elapsed = Counter(), Counter()
    for reports in terminal.stats.values():
        for report in reports:
            if hasattr(report, "step"):
                cpu[report.step] += report.cpu_seconds
                elapsed[report.step] += report.duration
    terminal.section("slowest steps, in minutes")
    terminal.line("   CPU  elapsed")
    for step, seconds in cpu.most_common(SLOWEST):
        terminal.line(f"{seconds / 60:6.1f} {elapsed[step] / 60:8.1f}  {step}")
    terminal.line(f"{cpu.total() / 60:6.1f} {'':8}  all {len(cpu)} steps")


def write_skipped(terminal):
    skipped = terminal.stats.get("skipped", [])
    reasons = Counter(report.longrepr[2].removeprefix("Skipped: ") for report in skipped)
    terminal.section("skipped")
    for reason, count in reasons.most_common():
        terminal.line(f"{count:6}  {reason}")
    if not reasons:
        terminal.line("nothing")


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_terminal_summary(terminalreporter, config):
    yield
    if config.getoption("collectonly"):
        return
    if config.getoption("tier"):
        write_slowest(terminalreporter)
    if config.getoption("tier") or terminalreporter.stats.get("skipped"):
        write_skipped(terminalreporter)
