# SPDX-License-Identifier: GPL-2.0
"""The stamps and the plugin must agree to the instruction."""

from collections import Counter

import pytest

from xperf_lab.count import witness
from xperf_lab.count.output import RawPath
from xperf_lab.count.tracer import without_preempted
from xperf_lab.errors import FailedError
from xperf_lab.trace.assemble import Cut
from xperf_lab.trace.decode import Decoded
from xperf_lab.trace.probe import Site

SITE = Site("syscall", 0, 0, (0, 0), {})
SPANS = ["u2k", *["entry.asm"] * 3, *["entry.c"] * 2, "handler", *["asleep"] * 9, "handler", "k2u"]
# Four crossings.  An interrupt of 100 hit one in entry.c, and another task ran during the sleeps.
PATHS = [(RawPath((), 4, Counter({0: 20, 5: 100, 10: 7000, 18: 8})), Cut([], SPANS, True))]
MEANS = {"u2k": 6, "entry": 30, "entry.c": 27, "handler": 2, "k2u": 3, "total": 41, "asleep": 1e6}


def probe(samples=4, **changes):
    spans = {name: {"estimate": 0, "mean": mean} for name, mean in (MEANS | changes).items()}
    return {"samples": samples, "spans": spans}


def test_one_instruction_in_one_crossing_is_a_disagreement():
    witness.hold("syscall", probe(), SITE, PATHS)
    with pytest.raises(FailedError, match=r"handler averages 2\.2500 by the stamps, and 2\.0000"):
        witness.hold("syscall", probe(handler=2.25), SITE, PATHS)


def test_so_is_a_sample_more():
    with pytest.raises(FailedError, match="xperf kept 5 samples, and the plugin 4"):
        witness.hold("syscall", probe(samples=5), SITE, PATHS)


def test_without_stamps_a_sleep_may_add_time_but_not_lose_any():
    slept = [(RawPath((), 1, Counter({1: 50}), switched=True), Cut([], ["handler"] * 2, False))]

    def total(mean):
        return {"samples": 1, "spans": {"total": {"estimate": mean, "mean": mean}}}

    witness.hold("sleep", total(4e6), SITE, slept)
    with pytest.raises(FailedError, match="disagree about sleep"):
        witness.hold("sleep", total(51), SITE, slept)


def test_without_stamps_a_preemption_is_dropped_but_a_sleep_is_not():
    def path(count, switched, span="exit"):
        steps = [Decoded(0, 1, "schedule" if switched else "f", 0, "nop")]
        return RawPath((), count, switched=switched), Cut(steps, [span], False)

    usual, preempted, slept = path(90, False), path(3, True), path(7, True, "handler")
    assert without_preempted([usual, preempted, slept]) == [usual, slept]
    mostly = [usual, path(100, True)]
    assert without_preempted(mostly) == mostly
