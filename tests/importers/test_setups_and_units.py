# SPDX-License-Identifier: GPL-2.0
"""Files that would be misread in silence: other setups as repeats, and figures out of scale."""

import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from tests.report.rendered import rendered

from xperf_lab import cli, compare, results
from xperf_lab.importers import parse, parse_one_setup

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


def log(*lines):
    """Return a log in which each number stands for a figure of UnixBench's."""
    return "".join(CALLS.format(line) if isinstance(line, int) else f"{line}\n" for line in lines)


LONG = "the change to the exit path, on the test machine"
SCALING = "tasks,processes\n8,{}\n"


@pytest.mark.parametrize(
    ("text", "variants"),
    [
        (log("Before:", 1, "After:", 2), ["Before", "After"]),
        (log("Hi all,", "before", 1, 2, "after", 3), ["before", "before", "after"]),
        (log(1, "With the patch:", 2), ["unlabelled", "With the patch"]),
        (log("4 threads:", 1, "8 threads:", 2), ["4 threads", "8 threads"]),
        (log("== pti=on, run 1 ==", 1, "== pti=on, run 2 ==", 2, "# pti=off", 3),
         ["pti=on", "pti=on", "pti=off"]),
        (log("$ ./Run -c 1", 1, "$ ./Run -c 4", 2), ["$ ./Run -c 1", "$ ./Run -c 4"]),
        (log("A:", "Calls:", 1, "B:", "Calls:", 2), ["A", "B"]),
        (f"Before {LONG}:\n{SCALING.format(1)}After {LONG}:\n{SCALING.format(2)}",
         [f"Before {LONG}", f"After {LONG}"]),
        ("name,value,unit\nold,,\na,1,us\n# new\na,2,us\n", ["old", "new"]),
        ("# Running 'sched/pipe' benchmark:\n1 usecs/op\n# nosmt\n"
         "# Running 'sched/pipe' benchmark:\n2 usecs/op\n", ["unlabelled", "nosmt"]),
        (log("Run 1:", 1, "Run 2:", 2), [None, None]),
        (log("My results:", 1, "Second run:", 2, "--- 2026-01-02 03:04:05 ---", 3), [None] * 3),
        (log("$ ./Run", 1, "$ ./Run", 2, "Thanks, and see below:"), [None, None]),
        (log("After the patch:", 1, 2), [None, None]),
    ],
)  # fmt: skip
def test_figures_under_other_labels_are_no_repeats(text, variants):
    assert by_variant(text) == [(name, value) for value, name in enumerate(variants, 1)]


@given(st.lists(st.sampled_from(["Before", "After", "With PTI"]), min_size=2), st.booleans())
def test_each_figure_keeps_its_label_in_any_order(labels, has_sections):
    section = "Pipes:\n" if has_sections else ""
    text = "".join(
        f"{label}:\ncall: {number} microseconds\n{section}pipe: {number} microseconds\n"
        for number, label in enumerate(labels, 1)
    )
    names = labels if len(set(labels)) > 1 else [None] * len(labels)
    expected = [(name, number) for number, name in enumerate(names, 1) for _ in range(2)]
    assert sorted(by_variant(text), key=lambda pair: pair[1]) == expected


def test_a_tables_parameters_become_parts_of_the_names():
    text = "run,Threads,block size,name,value,unit\n1,4,1k,a,1,us\n1,8,1k,a,2,us\n2,4,1k,a,3,us\n"
    assert [(name, value) for _, name, value, _ in values(text)] == [
        ("a (Threads=4)", 1),
        ("a (Threads=8)", 2),
        ("a (Threads=4)", 3),
    ]


def test_a_workloads_labels_become_parts_of_its_names():
    runs = parse_one_setup(log("4 threads:", 1, "8 threads:", 2), "f")
    assert [list(run["metrics"]) for run in runs] == [
        [f"{count} threads: System Call Overhead"] for count in (4, 8)
    ]
    assert not any("variant" in run for run in runs)


@pytest.mark.parametrize(
    "template",
    [
        "Test Name:,{},\n getpid kbest:,0.000000{},\n",
        "OS: GNU/Linux -- {} -- #1\n" + CALLS,
        "variant,name,value,unit\n{},a,{},ns\n",
        "{}:\nnull: {} nanoseconds\n",
    ],
)
def test_setups_stay_apart_across_files(template, tmp_path, capsys):
    paths = [tmp_path / name for name in "abc"]
    expected = [("old", 120), ("old", 121), ("new", 320)]
    for path, pair in zip(paths, expected, strict=True):
        path.write_text(template.format(*pair))
    assert cli.main(["import", *map(str, paths)]) == 0
    runs = json.loads(capsys.readouterr().out)["runs"]
    assert [(r["variant"], m["value"]) for r in runs for m in r["metrics"].values()] == expected
    assert cli.main(["import", "--variant", "x", *map(str, paths)]) == 2
    assert cli.main(["import", "--variant", "x", *map(str, paths[:2])]) == 0


@pytest.mark.parametrize(
    ("benchmark", "lines", "details"),
    [
        ("futex/hash",
         "Run summary [PID {1}]: {0} threads, each operating on 64 [private] futexes for 10 secs.\n"
         "Averaged 5 operations/sec (+- 0.1%), total secs = 10",
         "({} threads, each operating on 64 [private] futexes)"),
        ("futex/wake",
         "Run summary [PID {1}]: blocking on {0} threads (at [shared] futex 0x5{1}), waking up 1 "
         "at a time.\nWokeup {0} of {0} threads in 0.5 ms (+-4.00%)",
         "(blocking on {} threads (at [shared] futex), waking up 1 at a time)"),
        ("futex/requeue", "Requeued {0} of {0} threads in 0.5 ms (+-4.00%)", "{} threads"),
        ("epoll/ctl",
         "Run summary [PID {1}]: 2 threads doing epoll_ctl ops {0} file-descriptors for 8 secs.\n"
         "Averaged 5 ADD operations (+- 1.00%)",
         "(2 threads doing epoll_ctl ops {} file-descriptors) ADD"),
        ("breakpoint/thread",
         "# Created/joined 10 threads with 1 breakpoints and {0} parallelism\n5 usecs/op",
         "1 breakpoints and {} parallelism"),
        ("sched/messaging",
         "# {0} sender and receiver processes per group\n# 5 groups == 80 processes run\n"
         "Total time: 1.5 [sec]",
         "groups of {}, 80 processes"),
        ("numa/mem",
         ' # Running main, "perf bench numa numa-mem -p {0}"\n main, 7.2, secs, runtime-max/thread',
         "-p {} runtime-max/thread"),
    ],
)  # fmt: skip
def test_perf_bench_with_other_sizes_is_another_metric(benchmark, lines, details, capsys):
    block = f"# Running '{benchmark}' benchmark:\n{lines}\n"
    text = "".join(block.format(size, pid) for pid, size in enumerate((4, 8, 4)))
    names = [f"perf bench {benchmark} {details.format(size)}" for size in (4, 8)]
    assert [list(run["metrics"]) for run in parse(text, "f")] == [names, names[:1]]
    assert capsys.readouterr().err == ""


def test_alternating_perf_benchmarks_are_repeats(capsys):
    pair = "".join(f"# Running 'syscall/{name}' benchmark:\n0.2 usecs/op\n" for name in "ab")
    assert [(run.get("variant"), len(run["metrics"])) for run in parse(pair * 3, "f")] == [
        (None, 2)
    ] * 3
    assert capsys.readouterr().err == ""


@pytest.mark.parametrize(
    ("commands", "names"),
    [
        ([("./walk", {"filter": "off"}), ("./walk", {"filter": "on"})],
         ["./walk (filter=off)", "./walk (filter=on)"]),
        ([("sleep 1", {"n": "1"}), ("sleep 2", {"n": "2"})], ["sleep 1", "sleep 2"]),
        ([("./walk", {}), ("./walk", {})], ["./walk", "./walk #2"]),
    ],
)  # fmt: skip
def test_hyperfines_commands_stay_apart(commands, names):
    export = [
        {"command": command, "parameters": parameters, "times": [number]}
        for number, (command, parameters) in enumerate(commands, 1)
    ]
    found = values(json.dumps({"results": export}))
    assert [(name, value) for _, name, value, _ in found] == [(names[0], 1), (names[1], 2)]


@pytest.mark.parametrize(
    "text",
    [
        '"stride=128\n0.00049 1.250\n16.78 9120.55\n',
        '"read bandwidth\n8.39 1.25\n16.777216 66\n',
        '"read bandwidth\n8.39 1.25\n4.19 9120.55\n',
        '"read bandwidth\n8.39 1.25\n\n16.78 9120.55\n',
        '"mappings\n0.524288 1.25\n16.78 9120.55\n',
        "Test Name:,6.6,\n getpid average:,0.00000000125,0.000000011\n",
        ",Test Name:,6.6\n0.000000011,getpid average:,0.00000000125\n",
    ],
)
def test_a_figure_of_another_kind_is_left_out_with_a_warning(text, capsys):
    assert by_variant(text) == [(None, 1.25)]
    assert re.search("did not import 1 line|has no heading", capsys.readouterr().err)


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        ("tag,name,value,unit\nx,a,1,us\ny,a,2,us\n", "pooled rows that differ in tag"),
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
        (
            "Socket bandwidth using a\n0.000001 2.5 MB/sec\n10.485760 4676.97 MB/sec\n",
            [2.5, 4676.97],
        ),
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
    assert "+47.62%" in rendered(both)
