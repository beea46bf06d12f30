# SPDX-License-Identifier: GPL-2.0
"""All paths of a trace: in its file, and as `trace FILE` shows them."""

import json
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from xperf_lab import cli
from xperf_lab.errors import UsageError
from xperf_lab.trace import store, tree
from xperf_lab.trace.model import Instruction, Trace

ENTRY = [("entry", 0, "nop"), ("entry", 1, "callq <work>")]
WORK = [("work", 0, "nop"), ("work", 1, "jmp <leaf>"), ("leaf", 0, "retq")]
REFILL = [("work", 0, "callq <refill>"), ("refill", 0, "nop"), ("refill", 1, "retq")]
EXIT = [("entry", 6, "sysretq")]


def path(*steps, count=1):
    instructions = tuple(Instruction(*step, "handler") for step in steps)
    return Trace("syscall", "x86_64", False, instructions, count=count)


SLOW = path(*ENTRY, *REFILL, *WORK[1:], *EXIT, count=1)
TRACE = replace(path(*ENTRY, *WORK, *EXIT, count=9), others=(SLOW,))

paths = st.builds(
    lambda steps, count: path(*steps, count=count),
    st.lists(st.sampled_from([*ENTRY, *WORK, *REFILL]), min_size=1, max_size=30),
    st.integers(1, 99),
)


@given(paths, st.lists(paths, max_size=5))
def test_a_file_keeps_every_path(usual, others):
    trace = replace(usual, others=tuple(others))
    assert store.from_document(json.loads(store.dumps(trace)), "t") == trace


@given(paths)
def test_the_stacks_add_up_to_the_net_count(one):
    assert tree.stacks(one).total() == one.net()


@pytest.mark.parametrize(
    ("rare", "cause"),
    [
        ({"count": 1, "slices": [0, 99]}, "outside the instructions"),
        ({"count": 1, "slices": [-1, 1]}, "outside the instructions"),
        ({"count": 1, "slices": [0]}, "pairs"),
        ({"count": 0, "slices": [0, 1]}, "at least 1"),
        ({"count": 1, "slices": [0, 10**9]}, "over 100,000,000"),
        ({"count": 1, "slices": ["0", 1]}, "whole number"),
    ],
)
def test_a_damaged_path_is_refused(rare, cause):
    with pytest.raises(UsageError, match=cause):
        store.from_document(store.to_document(TRACE) | {"rare_paths": [rare]}, "t")


@pytest.fixture
def listed(tmp_path, capsys):
    (tmp_path / "t.json").write_text(store.dumps(TRACE))

    def run(*words):
        status = cli.main(["trace", str(tmp_path / "t.json"), *words])
        printed = capsys.readouterr()
        return status, [" ".join(line.split()) for line in (printed.out + printed.err).splitlines()]

    return run


def test_a_saved_trace_lists_the_path_that_is_chosen(listed):
    status, usual = listed()
    assert status == 0 and "refill+0x0 nop" not in usual
    assert {"1 9 6", "2 1 8 refill +2", "mean 10 6.2"} <= set(usual)
    assert "refill+0x0 nop" in listed("--path", "slowest")[1]
    assert listed("--path", "slowest") == listed("--path", "2")


def test_a_tail_call_returns_through_its_caller(listed):
    shown = listed("--format", "tree", "--path", "2")[1]
    assert shown[1:5] == ["8 3 entry", "5 2 work", "2 2 refill", "1 1 leaf"]


def test_folded_stacks_weigh_each_path_by_its_crossings(listed):
    assert listed("--format", "folded")[1] == [
        "syscall;entry 30",
        "syscall;entry;work 20",
        "syscall;entry;work;leaf 10",
        "syscall;entry;work;refill 2",
    ]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--path", "3"], "no path 3: syscall has 2"),
        (["--probe", "fault"], "no trace of fault, only of syscall"),
        (["--append", "pti=off"], "without a boot"),
    ],
)
def test_what_a_file_cannot_give_is_refused(listed, words, cause):
    status, printed = listed(*words)
    assert status == 2 and cause in printed[0]
