# SPDX-License-Identifier: GPL-2.0
"""What the instrument must not do on a crossing.  It would cost time, which no count shows."""

import re
from itertools import takewhile

import pytest

from xperf_lab.count import traces
from xperf_lab.job import Job
from xperf_lab.trace.isa import ISAS

READ = {"x86_64": r"rdtsc", "arm64": r"mrs\s.*cntvct_el0"}
FENCE = {"x86_64": "lfence", "arm64": "isb"}


@pytest.fixture(scope="module", params=["syscall-null", "fault-null"])
def steps(request, stamped, boot_on):
    return traces(stamped, boot_on("switch"), [request.param])[0].instructions


def test_each_inner_stamp_has_a_fence_on_both_sides(stamped, steps):
    reads = [i for i, step in enumerate(steps) if re.match(READ[stamped.arch], step.text)]
    around = [(steps[i - 1].text, steps[i + 1].text) for i in reads[1:-1]]
    assert around == [(FENCE[stamped.arch],) * 2] * 3


def test_the_first_stamp_ends_with_a_fence(stamped, steps):
    """Without it, the entry code would run beside the stamp's own instructions."""
    first = next(i for i, step in enumerate(steps) if re.match(READ[stamped.arch], step.text))
    stamp = [step.text for step in takewhile(lambda step: step.own, steps[first:])]
    assert stamp[-1] == FENCE[stamped.arch], stamp


def test_its_own_calls_and_returns_all_lie_in_its_own_span(steps):
    """A return thunk there would book the instrument's returns to a mitigation."""
    ours = [step for step in steps if re.match(r"xperf_(?!stamp_first)", step.symbol)]
    assert {step.span for step in ours} == {"instrument"}


def test_the_finer_stamps_make_no_call_either(stamped, boot_on):
    """One that the compiler puts there would cost every thread a register."""
    for trace in traces(stamped, boot_on("switch"), ["syscall", "fault-null"], Job(detail=True)):
        calls = [s for s in trace.instructions if s.own and ISAS[stamped.arch].call.match(s.text)]
        assert [(s.span, s.text) for s in calls if s.span != "instrument"] == []
        assert calls


@pytest.mark.parametrize("arch", ["x86_64"], indirect=True)
def test_nothing_per_cpu_is_touched_with_user_page_tables(steps):
    """Those pages are not global: without PCID, each access would be a page walk."""
    last_switch = max(i for i, step in enumerate(steps) if step.text.endswith(", %cr3"))
    assert steps[last_switch].span == "exit"
    assert [step.text for step in steps[last_switch:] if "%gs:" in step.text] == []


@pytest.mark.parametrize("arch", ["x86_64"], indirect=True)
def test_verw_comes_before_the_last_stamp(steps):
    """It takes the place of a NOP."""
    assert [step.span for step in steps if step.text.startswith("verw")] == ["exit"]
    assert [step.span for step in steps if step.text.endswith(", %cr3")] == ["entry", "exit"]
