# SPDX-License-Identifier: GPL-2.0
"""xperf record without root, where perf's own limits apply."""

import re
import subprocess
from pathlib import Path

import pytest

from xperf_lab.kernel import ARCHES
from xperf_lab.vm import XPERF, BootSpec, run_guest

pytestmark = pytest.mark.boot

AS_USER, UNREADABLE = "/bin/as_user", "/bin/unreadable"
RECORD = [XPERF, "record", "--clock", "exact"]
# A setting stays for the commands that follow.
COMMANDS = {
    "hung up": [AS_USER, "perf_event_paranoid", "2", *RECORD, "--", UNREADABLE],
    "table": [*RECORD, "--table", "/proc/self/fd/1", "--", AS_USER],
    "little": [AS_USER, "perf_event_mlock_kb", "40", *RECORD, "--json", "--", AS_USER],
    "none": [AS_USER, "perf_event_mlock_kb", "4", *RECORD, "--", AS_USER],
    "paranoid": [AS_USER, "perf_event_paranoid", "3", *RECORD, "--", AS_USER],
}


@pytest.fixture(scope="module")
def guest(kernel, tmp_path_factory):
    program = tmp_path_factory.mktemp("as_user") / "as_user"
    gcc = [ARCHES[kernel.arch].require_gcc(), "-O2", "-D_GNU_SOURCE", "-static", "-o", program]
    subprocess.run([*gcc, Path(__file__).with_name("as_user.c")], check=True)
    files = {AS_USER: program, UNREADABLE: program}
    output = run_guest(kernel, BootSpec(accel="exact"), list(COMMANDS.values()), files)
    return dict(zip(COMMANDS, output.results, strict=True))


def test_the_rings_shrink_to_what_may_be_locked(guest, runs_of):
    assert guest["little"].status == 0, guest["little"].stderr
    (run,) = runs_of(guest["little"].stdout)
    assert run["probes"]["sys:clock_nanosleep:slept"]["calls"] == 1
    assert run["recording"]["lost"] == 0
    assert guest["none"].status == 3 and "perf_event_mlock_kb" in guest["none"].stderr


def test_the_sysctl_is_named_where_cap_perfmon_is_not_enough(guest):
    if guest["paranoid"].status == 0:
        pytest.skip("this kernel lacks Debian's level 3")
    assert guest["paranoid"].status == 3
    assert "sysctl kernel.perf_event_paranoid=2" in guest["paranoid"].stderr


def test_it_does_not_spin_while_a_program_that_perf_let_go_sleeps(guest):
    """The guest's time is a count of instructions, so this does not depend on the host's speed."""
    assert int(re.search(r"CPU: (\d+) ms", guest["hung up"].stderr)[1]) < 500


def test_the_table_can_go_to_a_file(guest):
    assert "sys:clock_nanosleep" in guest["table"].stdout and guest["table"].stderr == ""
