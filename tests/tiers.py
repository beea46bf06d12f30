# SPDX-License-Identifier: GPL-2.0
"""Which tier each test is in, and the order in which a tier runs.

`make test` is the tier "quick": every test without the marker ``full``.  A test with that
marker is in "series", unless PLACES or a marker ``tier`` puts it elsewhere.
"""

import pytest

from xperf_lab.kernel import DEFAULT_LINE
from xperf_lab.kernel.download import EXTRA_SUITES

# Each tier's most telling tests come first.  A name is the start of a test's, from tests/ on,
# and the longest one that fits counts.
PLACES = {
    "series": [
        "kernel/test_stamp_positions.py",
        "kernel/test_bystander.py",
        "kernel/test_misuse.py",
        "kernel/test_instrument_path.py",
        "kernel/test_points.py",
        "kernel/test_record.py",
        "kernel/test_entry_work.py",
        "kernel/test_verify.py",
        "kernel/test_overhead.py",
        "kernel/test_debug_kernel.py",
        "kernel/test_selftests.py",
        "kernel/",
    ],
    "configs": [
        "lab/test_slim.py",
        "lab/test_users_config.py",
        "kernel/test_overhead.py::test_the_reference",
        "kernel/test_bare_kernel.py",
        "kernel/test_verify.py::test_it_is_sound_with_llvm",
        "kernel/test_bochs.py",
        "study/test_study_boot.py",
    ],
    "harden": ["harden/"],
    "box": ["box/test_box_guest.py", "package/", "box/", "nested/", "bisect/"],
    "bench": ["harden/test_hardened_kernels.py::test_the_study"],
}
TIERS = ("quick", *PLACES)

# The other lines share most of their hooks with these.
THOROUGH = (DEFAULT_LINE, "7.3", "6.1")
NEEDS_A_KERNEL = {"stamped", "reference"}
COSTLY = {"reference", "selftests", "fred"}


def pytest_addoption(parser):
    said = "run this tier; may be repeated"
    parser.addoption("--tier", action="append", choices=TIERS, help=said)
    said = "test each line as thoroughly as the default one"
    parser.addoption("--every-line", action="store_true", help=said)


def parameter(item, name):
    return item.callspec.params.get(name) if hasattr(item, "callspec") else None


def place_of(item):
    """Return the tier and the name in PLACES that fit a test best, or None."""
    test = item.nodeid.removeprefix("tests/")
    fitting = [
        (tier, name) for tier, names in PLACES.items() for name in names if test.startswith(name)
    ]
    return max(fitting, key=lambda place: len(place[1]), default=None)


def is_on_a_minor_line(item):
    """Say whether a test boots a line of Debian's that lies between the thorough ones."""
    line = parameter(item, "line")
    return (
        line in EXTRA_SUITES
        and line not in THOROUGH
        and not NEEDS_A_KERNEL.isdisjoint(item.fixturenames)
        and not item.config.getoption("every_line")
    )


def tier_of(item):
    if marker := item.get_closest_marker("tier"):
        return marker.args[0]
    if not item.get_closest_marker("full"):
        return "quick"
    if is_on_a_minor_line(item):
        return "configs"
    place = place_of(item)
    return place[0] if place else "series"


def reason_to_skip(item):
    """Return why a test's kernel is not worth its time, or None."""
    if item.config.getoption("every_line"):
        return None
    line = parameter(item, "line")
    if parameter(item, "reference") == "unpatched" and line != DEFAULT_LINE:
        return f"only {DEFAULT_LINE} is built unpatched, unless given ARGS=--every-line"
    if is_on_a_minor_line(item):
        if parameter(item, "arch") == "arm64":
            return f"{line} on arm64 is only compiled, unless given ARGS=--every-line"
        if not COSTLY.isdisjoint(item.fixturenames):
            return f"{line} goes without the slowest tests, unless given ARGS=--every-line"
    return None


def rank(item):
    """Sort by tier.  In a tier, what PLACES lists comes first, a kernel line at a time."""
    tier = tier_of(item)
    if tier == "quick":
        tier = "series"
    place = place_of(item)
    listed = place is not None and place[0] == tier
    position = PLACES[tier].index(place[1]) if listed else 0
    line = parameter(item, "line") or DEFAULT_LINE
    turn = THOROUGH.index(line) if line in THOROUGH else len(THOROUGH)
    return TIERS.index(tier), not listed, turn, position


def group_of(item):
    """Name the tests that one worker runs together, since they share fixtures."""
    line = parameter(item, "line")
    name = f"{item.path.parent.name}/{item.path.stem}"
    return name if line in (None, DEFAULT_LINE) else f"{name}-{line}"


@pytest.hookimpl(wrapper=True)
def pytest_collection_modifyitems(config, items):
    """The marks go on before xdist reads them, and the order is set after pytest's own."""
    chosen = config.getoption("tier") or TIERS
    config.hook.pytest_deselected(items=[item for item in items if tier_of(item) not in chosen])
    items[:] = [item for item in items if tier_of(item) in chosen]
    for item in items:
        item.add_marker(pytest.mark.xdist_group(group_of(item)))
        if reason := reason_to_skip(item):
            item.add_marker(pytest.mark.skip(reason=reason))
    yield
    items.sort(key=rank)
