# SPDX-License-Identifier: GPL-2.0
"""From a log of passes to the points of a crossing, against a model that knows the truth."""

import json
import subprocess
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

SPANS = ("u2k", "entry", "handler", "instrument", "exit", "k2u")
BRACKETS = {"u2k": 0, "entry": 10, "handler": 100, "instrument": 0, "exit": 100, "k2u": 1}
POINTS, OWN_SITE, LOST = 4, 4, 1
ENDS = (100, 200, 300, 400, 500, 600)


@pytest.fixture(scope="module")
def decode(repo, abi_include, tmp_path_factory):
    driver = tmp_path_factory.mktemp("passes") / "driver"
    sources = [Path(__file__).with_name("passes_driver.c"), "collect/passes.c", "stats/sample.c"]
    flags = ["-D_GNU_SOURCE", "-I.", f"-I{abi_include}", "-fsanitize=undefined", "-Werror"]
    subprocess.run(["cc", *flags, "-o", driver, *sources], cwd=repo / "xperf", check=True)

    def run(*logs, ends=ENDS, origin=0, overhead=0, flags=0):
        """Decode some crossings in turn, and return the last.  Times count from the origin."""
        words = []
        for log in logs:
            words += [origin, overhead, flags, *ends, len(log)]
            for site, start, end in log:
                words += [site, (origin + start) % 2**32, (origin + end) % 2**32]
        text = " ".join(map(str, words))
        done = subprocess.run([driver], input=text, capture_output=True, text=True, check=True)
        assert done.stderr == ""
        return json.loads(done.stdout.splitlines()[-1])

    return run


# A pass is the kernel's work before it, its point, and the time between its two stamps.
passes = st.tuples(st.integers(1, 50), st.integers(0, POINTS - 1), st.integers(1, 900))


@settings(max_examples=80)
@given(
    st.lists(st.lists(passes, max_size=2), min_size=len(SPANS), max_size=len(SPANS)),
    st.sampled_from([0, 12345, 2**32 - 40, 2**31 - 40]),
    st.integers(0, 30),
)
def test_a_net_distance_is_the_kernels_own_work(decode, crossing, origin, overhead):
    # The call before the crossing passes points too.
    log, ends, costs, seen = [(0, -90, -80), (OWN_SITE, -60, -50)], [], [], {}
    now = work = 0
    for span, inside in zip(SPANS, crossing, strict=True):
        now += BRACKETS[span]
        costs.append(0)
        for before, point, length in inside:
            now += before
            log.append((point, now, now + length))
            if span != "instrument":
                work += before
                seen.setdefault(point, []).append((span, now, work))
                costs[-1] += length + overhead
            now += length + overhead
        now += 7
        if span != "instrument":
            work += 7
        ends.append(now)
        if span == "u2k":
            first, work_at_first = now, work
    log.append((1, now + 5, now + 9))

    found = decode(log, ends=ends, origin=origin, overhead=overhead)
    assert (found["drop"], found["cost"]) == ("", costs)
    for point, (outcome, span, raw, _, net) in enumerate(found["points"]):
        places = seen.get(point, [])
        assert outcome == ("missed", "once", "repeated")[min(len(places), 2)]
        if outcome == "once":
            assert [(span, raw + first, net + work_at_first)] == places


def test_a_tie_on_a_coarse_counter_goes_where_the_point_was_last_seen(decode):
    tie = [(0, 400, 400)]
    assert decode([(0, 400, 401)], tie)["points"][0][:2] == ["once", "exit"]
    assert decode([(0, 399, 400)], tie)["points"][0][0] == "missed"


def test_lost_passes_matter_only_if_they_may_be_the_crossings(decode):
    assert decode([(0, 110, 120)], flags=LOST)["drop"] == "too-many-points"
    assert decode([], flags=LOST)["drop"] == "too-many-points"
    assert decode([(1, -9, -5), (0, 110, 120)], flags=LOST)["drop"] == ""


@pytest.mark.parametrize(
    "log",
    [[(0, 190, 210)], [(0, -5, 10)], [(0, 590, 9000)], [(0, 110, 150), (1, 120, 130)]],
    ids=["across a stamp", "from before", "until after", "one inside another"],
)
def test_a_pass_that_something_interrupted_drops_the_sample(decode, log):
    assert decode(log)["drop"] == "disordered"
