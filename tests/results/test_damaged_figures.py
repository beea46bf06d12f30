# SPDX-License-Identifier: GPL-2.0
"""A file with damaged paths, points or recorded rows is refused or shown, and never a crash."""

import copy
import random
from contextlib import suppress

import pytest
from tests.report.rendered import rendered
from tests.results.counted import counted, path, recording

from xperf_lab import results
from xperf_lab.compare import Amount, apply_gate, compare, render
from xperf_lab.errors import UsageError

REMOVED = object()


def places(value):
    """Yield each container within a JSON value, with each of its keys."""
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from places(value[key])


def with_paths():
    one = counted(path(16, planted=200), thunks=3)
    one["probes"]["syscall"]["points"] = {"mine": {"status": "once", "once": 9, "net": 4}}
    return one


def with_rows(unit):
    rows = {"page-fault": [5000] * 9, "sys:read": [90, 99], "sys:read:slept": [900]}
    return recording(rows, unit=unit)


@pytest.mark.parametrize("whole", [with_paths(), with_rows("instructions"), with_rows("ticks")])
def test_any_damage_is_refused_or_shown(whole):
    luck, shown = random.Random(1), 0
    for _ in range(150):
        one = copy.deepcopy(whole)
        container, key = luck.choice(list(places([one["probes"], one.get("recording")])))
        container[key] = damage = luck.choice([REMOVED, None, 0, -1, 0.5, 1e99, "", {}, []])
        if damage is REMOVED:
            del container[key]
        with suppress(UsageError):
            damaged = results.parse(results.dumps(results.new([one])), "file")
            assert results.render(damaged) and rendered(damaged)
            for sides in ((damaged, results.new([whole])), (results.new([whole]), damaged)):
                found = compare(*sides)
                assert render(found)
                apply_gate(found, Amount.parse("3%"), tails=True)
            shown += 1
    assert shown > 30
