# SPDX-License-Identifier: GPL-2.0
"""The plugin's bookkeeping, against a guest whose every instruction the test chooses."""

import random
import re
import subprocess
from collections import Counter

import pytest
from tests.count import model_guest
from tests.count.model_guest import CALL, NOP, PLACES, PLAIN, RETURN, SLIDE

from xperf_lab.count import plugin
from xperf_lab.count.landmarks import Landmark, Role
from xperf_lab.count.plugin import Uncounted

LEAVE = PLAIN + 0x8000


@pytest.fixture
def start(tmp_path_factory, tmp_path):
    compiled = model_guest.library(tmp_path_factory.getbasetemp())
    return lambda *more: model_guest.Guest(compiled, tmp_path, more)


def addresses(blocks):
    return tuple(start + SLIDE + i for start, length in blocks for i in range(length))


def disturb(guest, rng, apart):
    """Perhaps let something else run in the middle of a crossing."""
    kind, length = rng.randrange(12), rng.randint(1, 40)
    if kind == 0:
        guest.interrupt(length)
        apart["interrupts"] += length
    elif kind == 1:
        guest.cpu = 1
        guest.kernel(PLAIN + 0x9000, NOP * length)
        guest.cpu = 0
        apart["others"] += length


@pytest.mark.parametrize("seed", range(8))
def test_paths_are_kept_apart_from_all_that_disturbs_them(start, seed):
    rng, guest = random.Random(seed), start()
    routes = [
        [(PLAIN + 0x100 * rng.randrange(9), rng.randint(1, 30)) for _ in range(rng.randint(1, 6))]
        for _ in range(4)
    ]
    expected, apart, elapsed = Counter(), Counter(), 0
    for _ in range(5):
        guest.sign(Role.BLOCK)
        taken = []
        for route in rng.choices(routes, k=20):
            met = Counter()
            guest.sign(Role.OPEN)
            for place, length in route:
                guest.kernel(place, NOP * length)
                disturb(guest, rng, met)
            guest.kernel(LEAVE, RETURN)
            if rng.random() < 0.1:
                # It was pending, so user mode runs no instruction first.
                guest.interrupt(7)
                met["interrupts"] += 7
            guest.user(2)
            guest.sign(Role.CLOSE)
            taken.append((addresses([*route, (LEAVE, 1)]), met))
        for path, met in taken:
            keep = rng.random() < 0.7
            guest.sign(Role.KEEP if keep else Role.SKIP)
            if keep:
                expected[path,] += 1
                apart += met
                elapsed += 1 + 2 + met.total()
    counts = guest.counts()
    paths = counts.paths[0]
    assert counts.slide == SLIDE
    assert {path.stays: path.count for path in paths} == expected
    assert sum(path.interrupts for path in paths) == apart["interrupts"]
    assert sum(path.gaps.total() for path in paths) == elapsed


def test_a_sleep_and_a_fault_within_the_kernel(start):
    guest = start()
    guest.sign(Role.BLOCK)
    guest.sign(Role.OPEN)
    guest.kernel(PLAIN, NOP * 9, begun=4)
    guest.kernel(PLACES[Role.FAULT], NOP + RETURN)
    guest.kernel(PLAIN + 3, NOP * 6)
    guest.switch(2)
    guest.user(100)
    guest.switch(1)
    guest.kernel(LEAVE, RETURN)
    guest.sign(Role.CLOSE)
    guest.sign(Role.KEEP)
    (path,) = guest.counts().paths[0]
    ran = [
        (PLAIN, 3),
        (PLACES[Role.FAULT], 2),
        (PLAIN + 3, 6),
        (PLACES[Role.SWITCH], 1),
        (LEAVE, 1),
    ]
    assert path.stays == (addresses(ran),)
    assert (path.switched, path.others, path.gaps) == (True, 101, {0: 1, 12: 101})


def test_the_limit_is_on_distinct_paths_and_not_on_samples(start):
    guest = start()

    def cross(places):
        guest.sign(Role.BLOCK)
        for place in places:
            guest.sign(Role.OPEN)
            guest.kernel(PLAIN + place, NOP + RETURN)
            guest.sign(Role.CLOSE)
        for _ in places:
            guest.sign(Role.KEEP)

    cross([0, 1] * model_guest.MOST_STEPS)
    assert [path.count for path in guest.counts().paths[0]] == [model_guest.MOST_STEPS] * 2
    cross(range(model_guest.MOST_STEPS))
    with pytest.raises(Uncounted, match="the plugin's limit"):
        guest.counts()


def syscall(guest, name, handler):
    guest.kernel(PLAIN, NOP * 4 + CALL)
    guest.kernel(PLACES[Role.HANDLER], NOP)
    guest.kernel(name, NOP * handler)
    guest.interrupt(50)
    guest.kernel(PLAIN + 5, NOP * 2 + RETURN)
    guest.user(10)


def test_a_program_is_its_task_and_those_born_later(start):
    first, second, ours = PLAIN + 0x1000, PLAIN + 0x2000, PLAIN + 0x2000 + 3
    guest = start(
        Landmark(first, Role.NAME, 1),
        Landmark(second, Role.NAME, 2),
        Landmark(ours, Role.OWN, True),
        Landmark(ours + 4, Role.OWN, False),
    )
    guest.sign(Role.PROGRAM)
    syscall(guest, first, 20)
    syscall(guest, first, 30)
    for task in (2, 3, 4):
        guest.switch(task)
        if task > 2:
            guest.kernel(PLACES[Role.BIRTH], NOP * 6)
        # Task 2 was there before, and task 4 is a thread of the kernel.
        if task < 4:
            guest.kernel(LEAVE, RETURN)
            guest.user(10)
            syscall(guest, second, 11)
    guest.switch(2)
    program = guest.counts().program
    rows = {row["row"]: (row["calls"], row["sums"]) for row in program["rows"]}
    assert rows[1] == (2, [10, 52, 6, 68])
    assert rows[2] == (1, [5, 8, 3, 16])
    assert (program["user"], program["interrupts"], program["survivors"]) == (40, 150, 2)


def test_both_sides_have_the_same_roles():
    enum = re.search(r"enum role \{(.*?)\}", (plugin.SOURCE / "plugin.h").read_text(), re.DOTALL)
    assert re.findall(r"ROLE_(\w+),", enum[1]) == [role.name for role in Role]


@pytest.mark.parametrize(
    ("version", "api"),
    [((6, 2), 1), ((8, 2), 1), ((9, 0), 2), ((9, 1), 3), ((11, 0), 3), ((11, 1), 7)],
)
def test_each_qemu_gets_its_api_without_a_warning(version, api):
    assert plugin.api_of(version) == api
    flags = ["-fsyntax-only", "-D_GNU_SOURCE", "-Wall", "-Wextra", "-Werror", f"-DAPI={api}"]
    subprocess.run(["gcc", *flags, plugin.SOURCE / "qemu.c"], check=True)
