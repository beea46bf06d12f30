# SPDX-License-Identifier: GPL-2.0
"""Files that would be misread in silence: other setups as repeats, and figures out of scale."""

import pytest

from xperf_lab import compare, report, results
from xperf_lab.importers import parse

CALLS = "System Call Overhead {} lps (10.0 s, 7 samples)\n"


def values(text):
    return [
        (run.get("variant"), name, metric["value"], metric["unit"])
        for run in parse(text, "f")
        for name, metric in run["metrics"].items()
    ]


def by_variant(text):
    return [(variant, value) for variant, _, value, _ in values(text)]


@pytest.mark.parametrize(
    "text",
    [
        "kernel,name,value,unit\nold,a,1,us\nold,a,2,us\nnew,a,3,us\n",
        "variant,name,value,unit\nold,a,1,us\n,a,2,us\nnew,a,3,us\n",
        "".join(
            f"OS: GNU/Linux -- {kernel} -- #1\n{CALLS.format(value)}"
            for kernel, value in (("old", 1), ("old", 2), ("new", 3))
        ),
        "Test Name:,old,old,new,\n read kbest:,0.000000001,0.000000002,0.000000003,\n",
    ],
)
def test_setups_stay_apart(text):
    assert by_variant(text) == [("old", 1), ("old", 2), ("new", 3)]


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        (f"Before:\n{CALLS.format(1)}After:\n{CALLS.format(2)}", "under Before:, After:"),
        (f"Run 1:\n{CALLS.format(1)}Run 2:\n{CALLS.format(2)}", None),
        ("mode,name,value,unit\nx,a,1,us\ny,a,2,us\n", "pooled rows that differ in mode"),
        ("run,name,value,unit\n1,a,1,us\n2,a,2,us\n", None),
    ],
)
def test_what_may_be_other_setups_is_pointed_out(text, warning, capsys):
    assert by_variant(text) == [(None, 1), (None, 2)]
    said = capsys.readouterr().err
    assert warning in said if warning else "pooled" not in said and "repeats" not in said


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (CALLS.format("817,288"), [817288]),
        (CALLS.format("817.288"), [817288]),
        (CALLS.format("817288,5"), [817288.5]),
        (CALLS.format("512.5").replace(" s,", " secs,"), [512.5]),
        ("a,210,ns\na,0.31,us\n", [210, 310]),
        ("a,1,MB/s\na,2,mb/s\n", [1, 2]),
        ('"size=0k ovr=0.9\n2 3.5\n16.78 9120.55\n', [3.5]),
        ("# Executed 20 getppid() calls\n 0.25 usecs/op\n", [0.25]),
        ("# Running 'numa/mem' benchmark:\n main, 7.250, secs, runtime-max/thread\n", [7.25]),
        ('{"results": [{"command": "x", "times": [1, 2, 3], "exit_codes": [0, 1, 0]}]}', [1, 3]),
        ("tasks;processes;processes_idle;threads\n1;5.100.200;74,9;-1\n", [5100200]),
        (
            "Processor - times in microseconds - smaller is better\n"
            "Host                 OS  Mhz null\n--------- ------------- ---- ----\n"
            "box7       Linux 6.12.0   -1 0.25\n",
            [0.25],
        ),
    ],
)
def test_the_right_values(text, expected):
    assert [value for _, _, value, _ in values(text)] == expected


def test_an_excerpt_of_perf_bench_keeps_its_name():
    text = "# Executed 9 getppid() calls\n 0.25 usecs/op\n# Executed 9 fork() calls\n 80 usecs/op\n"
    names = [name for _, name, _, _ in values(text)]
    assert names == ["perf bench syscall/basic", "perf bench syscall/fork"]


def test_files_in_different_units_of_time_compare():
    base, new = (results.new(parse(text, "f")) for text in ("a,210,ns\n", "a,0.31,us\n"))
    (row,) = compare.compare(base, new).rows
    assert (row.unit, row.base, row.new) == ("ns", 210, 310)
    both = results.merge([results.label(base, variant="x"), results.label(new, variant="y")])
    assert "+47.62%" in report.render(both)
