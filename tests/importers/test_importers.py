# SPDX-License-Identifier: GPL-2.0
"""Each format gives its right values however it was saved, and drops nothing in silence."""

import json
import re
import textwrap
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from tests.results.schema import checked_runs

from xperf_lab import cli, files, results
from xperf_lab.errors import UsageError
from xperf_lab.importers import SIZE_LIMIT, Options, parse
from xperf_lab.importers.numbers import parse_number
from xperf_lab.importers.units import direction

SAMPLES = Path(__file__).parent / "samples"
RIGHT = {
    "unixbench.txt": {
        "Shell Scripts (8 concurrent)": (1200.5, "lpm", "higher"),
        "System Call Overhead": (2400000, "lps", "higher"),
        "System Benchmarks Index Score": (1789.2, "index", "higher"),
        "System Call Overhead (4 copies)": (6000000, "lps", "higher"),
        "System Benchmarks Index Score (Partial Only) (4 copies)": (4000, "index", "higher"),
    },
    "lmbench.txt": {
        "Simple syscall": (0.125, "us", "lower"),
        "integer add": (0.25, "ns", "lower"),
        "Pagefaults": (0.3125, "us", "lower"),
        "Pipe bandwidth": (2500.5, "MB/s", "higher"),
        "File create, 0k": (150000, "files/s", "higher"),
        "File delete, 0k": (200000, "files/s", "higher"),
        "Context switch, 16k, 2 processes": (3.5, "us", "lower"),
        "libc bcopy aligned, 1.05 MB": (9000.25, "MB/s", "higher"),
        "Memory load latency, stride 128, 0.00049 MB": (1.25, "ns", "lower"),
    },
    "lmbench-summary.txt": {
        "2p/0K ctxsw": (1.25, "us", "lower"),
        "AF UNIX": (125, "us", "lower"),
        "UDP": (12.5, "us", "lower"),
        "0K File Delete": (4.5, "us", "lower"),
        "Mmap Latency": (12500, "us", "lower"),
        "Pipe bandwidth": (2500, "MB/s", "higher"),
        "AF UNIX bandwidth": (11000, "MB/s", "higher"),
    },
    "perf-bench.txt": {
        "perf bench syscall/basic": (0.125, "us/op", "lower"),
        "perf bench sched/messaging 400 processes": (0.375, "s", "lower"),
        "perf bench mem/memcpy default 1MB": (0.5, "GB/s", "higher"),
        "perf bench futex/wake 2 threads": (0.015, "ms", "lower"),
    },
    "mode-switch.txt": {"mode switch": (1500.25, "cycles", "lower")},
    "phoronix.xml": {
        "ctx_clock: Context Switch Time": (900, "Clocks", "lower"),
        "Disk (IOPS)": (2000, "IOPS", "higher"),
        "Disk (MB/s)": (7.5, "MB/s", "higher"),
    },
    "lebench.csv": {
        "LEBench getpid kbest": (125, "ns", "lower"),
        "LEBench fork Child average": (250500, "ns", "lower"),
    },
    "will-it-scale.csv": {
        "will-it-scale processes, 2 tasks": (9000000, "ops/s", "higher"),
        "will-it-scale threads, 2 tasks": (8500000, "ops/s", "higher"),
    },
    "unixbench.csv": {
        "Pipe Throughput": (800000.5, "lps", "higher"),
        "Shell Scripts (8 concurrent)": (1200.5, "lpm", "higher"),
        "Pipe Throughput (4 copies)": (2400000, "lps", "higher"),
        "Shell Scripts (8 concurrent) (4 copies)": (3600.5, "lpm", "higher"),
    },
    "hyperfine.json": {"ls -R": (0.25, "s", "lower")},
    "hyperfine-2.json": {"listing (cache=warm)": (0.25, "s", "lower")},
    "table.csv": {"null call": (0.25, "us", "lower"), "pipe, local": (1234.5, "MB/s", "higher")},
}
SAVED_AS = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "cp1252": lambda text: text.encode("cp1252"),
    "indented": lambda text: textwrap.indent(text, "    ").encode(),
    "in a mail": lambda text: f"Hi, here are my 2 runs:\n\n{text}\nThanks, see v2\n".encode(),
    "no-break spaces": lambda text: text.replace(" ", "\xa0").encode(),
    "tput": lambda text: re.sub(r"(?m)^.+$", "\x1b]0;a title\x07\\g<0>\x1b(B\x1b[m", text).encode(),
    "a stray NUL": lambda text: (text[:30] + "\0" + text[30:]).encode(),
    "coloured": lambda text: re.sub(r"(?m)^.+$", "\x1b[32m\\g<0>\x1b[0m", text).encode(),
}


def sample(name):
    return files.read_text(SAMPLES / name)


def figures(text, **options):
    (run,) = parse(text, "f", Options(**options))
    return {name: (m["value"], m["unit"], m["better"]) for name, m in run["metrics"].items()}


@pytest.mark.parametrize("name", RIGHT)
def test_a_clean_file_gives_its_values_and_no_warning(name, capsys):
    assert figures(sample(name)) == RIGHT[name]
    assert capsys.readouterr().err == ""


@given(st.text("a1 \nµ°²é€±½\x1b日"), st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]))
def test_unicode_is_never_taken_for_another_encoding(text, encoding):
    assert files.decode_text(text.encode(encoding), "f") == text


def test_what_is_no_unicode_is_windows_1252_or_refused():
    assert files.decode_text("Größe,2 €,µs".encode("cp1252"), "f") == "Größe,2 €,µs"
    with pytest.raises(UsageError, match="f is not text in UTF-8"):
        files.decode_text(b"a,1,\x81s", "f")


@pytest.mark.parametrize("name", ["lebench.csv", "will-it-scale.csv", "unixbench.csv"])
@given(random=st.randoms())
def test_a_benchmarks_csv_after_an_hour_in_a_spreadsheet(name, random):
    rows = [line.rstrip(",").split(",") for line in sample(name).splitlines() if "," in line]
    rows.append(["Total", *["99"] * (len(rows[0]) - 1)])
    rows = [[*row, "checked" if number else "remark"] for number, row in enumerate(rows)]
    order = random.sample(range(len(rows[0])), len(rows[0]))
    text = "".join(",".join(row[column] for column in order) + "\n" for row in rows)
    assert figures(text) == RIGHT[name]


def test_a_figure_without_its_test_is_refused():
    with pytest.raises(UsageError, match="line 2: the row has nothing under Test Name"):
        figures("Test Name:,6.12\n,0.5\n")


def test_a_damaged_figure_is_refused_and_a_missing_one_is_not():
    text = "tasks,processes,threads\n1,{},5\n2,9,8\n"
    assert len(figures(text.format("n/a"))) == 3
    with pytest.raises(UsageError, match="line 2: '4x0' under processes is not a number"):
        figures(text.format("4x0"))


def test_a_column_that_shares_a_name_does_not_make_it_another_tools_file():
    assert figures("name,value,unit,concurrency,tasks\nx,2,us,1,1\n") == {"x": (2, "us", "lower")}


@pytest.mark.parametrize("way", SAVED_AS)
@pytest.mark.parametrize("name", RIGHT)
def test_however_it_was_saved(name, way):
    assert figures(files.decode_text(SAVED_AS[way](sample(name)), "f")) == RIGHT[name]


@pytest.mark.parametrize("name", RIGHT)
def test_quoted_in_a_reply_or_from_a_log_with_time_stamps(name):
    for margin in ("> ", "2026-01-02T03:04:05.678Z ", "[03:04:05] ", "[   12.345678] "):
        assert figures(textwrap.indent(sample(name), margin)) == RIGHT[name]


@pytest.mark.parametrize("name", [name for name in RIGHT if name.endswith(".txt")])
def test_printed_with_decimal_commas(name):
    assert figures(re.sub(r"(?<=\d)\.(?=\d)", ",", sample(name))) == RIGHT[name]


def test_one_log_may_hold_several_tools():
    names = ("lmbench.txt", "unixbench.txt", "perf-bench.txt")
    assert figures("".join(map(sample, names))) == {
        k: v for n in names for k, v in RIGHT[n].items()
    }


def test_a_repeated_report_is_a_second_run():
    first, second = parse(sample("unixbench.txt") * 2, "f")
    assert first["metrics"] == second["metrics"]
    assert first["host"]["kernel"] == "6.12.0"


def test_an_excerpt_of_the_index_table_is_enough():
    excerpt = "System Call Overhead     15000.0    2400000.0   1600.0\n"
    assert figures(excerpt) == {"System Call Overhead": (2400000, "lps", "higher")}


def test_summary_rows_of_other_kernels_are_variants():
    more = "box7       Linux 6.12.0 2600 11.K\nbox7        Linux 7.3.0      9000\n"
    runs = parse(sample("lmbench-summary.txt") + more, "f")
    assert [(run["variant"], run["metrics"]["AF UNIX bandwidth"]["value"]) for run in runs] == [
        ("box7 Linux 6.12.0", 11000),
        ("box7 Linux 6.12.0", 11000),
        ("box7 Linux 7.3.0", 9000),
    ]


def test_phoronix_systems_passes_and_failed_tests(capsys):
    entry = "<Entry><Identifier>{}</Identifier><Value>{}</Value></Entry>"
    others = entry.format("pti off", 150) + entry.format("crashed", "")
    text = sample("phoronix.xml").replace("</Data>", others + "</Data>", 1)
    runs = parse(text, "f", Options(passes=True))
    values = [(r["variant"], r["metrics"]["ctx_clock: Context Switch Time"]["value"]) for r in runs]
    assert values == [("pti on", 890), ("pti on", 910), ("pti off", 150)]
    assert runs[0]["host"]["vulnerabilities"]["meltdown"] == "Mitigation of PTI"
    assert "of crashed: no value" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("Name;Value;Unit\na;1.234,5;us\n", 1234.5),
        ("sep=;\nMy results\n\nunit;name;value;\nus;a;1 234,5;\n;;;\n", 1234.5),
        ('a,"1,234.5",us\n', 1234.5),
        ("a\t1.234\tus\n", 1.234),
        ("Benchmark,Result\nname,value,unit\na,2,us\nNAME,Value,Unit\nTotal,2,\n", 2),
        ("Test;Value (µs)\na;2,5\nTotal;2,5\n", 2.5),
        ("name;value;unit\na;1,234;us\nb;0,5;us\n", 1.234),
        ("name;value;unit\na;1,234;us\nb;0.5;us\n", 1234),
        ("| name | value | unit |\n|---|--:|---|\n| a | 1.5e3 | us |\n", 1500),
    ],
)
def test_tables(text, value):
    assert figures(text)["a"] == (value, "us", "lower")


def test_options_settle_what_a_table_leaves_open():
    assert figures("a;1.234;frobs\n", decimal=",", better="higher") == {
        "a": (1234, "frobs", "higher")
    }


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (" \n", "empty"),
        ("Dear all,\nno numbers today.\n", "found no benchmark figures"),
        ('{"format": "xperf-result"}', "already an xperf file"),
        ("name,value,unit\n", "no rows"),
        ("name,value\na,1\n", 'line 1: the header has no column "unit"'),
        ("name,value,unit\na,1,5,us\n", "line 2: the row has more cells"),
        ("name,value,unit\na,fast,us\n", "line 2: 'fast' is not a number"),
        ("name,value,unit\na,1e999,us\n", "line 2: '1e999' is not a number"),
        ("name;value;unit\na;1,234;us\n", "line 2: 1,234 could have .* --decimal"),
        ("name;value;unit\na;1,5;us\nb;2.5;us\n", "line 3: '2.5' is not a number"),
        ("a,1,frobs\n", "line 1: cannot tell whether more frobs is better"),
        ("a,1,us\na,1,cycles\n", "line 2: a is in cycles here, but in us above"),
        ("a,1,MB/s\na,1,Mb/s\n", "line 2: a is in Mb/s here, but in MB/s above"),
        ("name,value,unit\na,120²,us\n", "line 2: .* is not a number"),
        ("Pipe Throughput 1.5 lps (10.0 s, 7 samples)   " * 2, "line 1: two reports stand side"),
        ("null: 1 microseconds  null: 2 microseconds", "line 1: two logs stand side"),
        (
            "Memory latencies in nanoseconds - smaller is better\n"
            "Host                 OS   L1   Main\n"
            "$ mem\n--------- ------------- ---- ------\n",
            "line 3: .* has been wrapped",
        ),
        (sample("hyperfine.json")[:-9], "truncated JSON"),
        (sample("phoronix.xml")[:-30], "truncated"),
        (sample("phoronix.xml").replace("ctx_clock", "&bomb;"), "line 10: damaged XML"),
        (re.sub(" +", " ", sample("lmbench-summary.txt")), "do not line up"),
        (
            sample("lmbench-summary.txt").replace("125.  12.5", "125.      12.5"),
            "line 6: .* not line up",
        ),
        ("\n".join("1" * 200_002), "limit of 200000 lines"),
    ],
    ids=lambda text: text[:20],
)
def test_refusals_name_the_cause(text, cause):
    with pytest.raises(UsageError, match=cause):
        parse(text, "f")


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        ("name,value,unit\na,1,us\nb,n/a,us\n", "line 3: skipped b"),
        ("name,value,unit,host\na,1,us,x\n", "did not import the column host"),
        ("a: 1 microseconds\nb: -1 microseconds\n", "line 2: lmbench could not measure b"),
        ("a: 1 microseconds\nb: 2.5 micros", "did not import 1 line with numbers: 2"),
    ],
)
def test_what_is_left_out_is_named(text, warning, capsys):
    assert list(figures(text)) == ["a"]
    assert warning in capsys.readouterr().err


@pytest.mark.parametrize(
    ("unit", "better"),
    [
        ("usecs/op", "lower"),
        ("cycles/byte", "lower"),
        ("Requests Per Second", "higher"),
        ("instructions/cycle", "higher"),
        ("KBps", "higher"),
        ("%", None),
    ],
)
def test_the_unit_tells_the_direction(unit, better):
    assert direction(unit) == better


@given(st.integers(-(10**12), 10**12), st.sampled_from([",.", ".,", " ,", "'."]))
def test_numbers_of_every_locale(hundredths, marks):
    text = f"{hundredths / 100:,.2f}".translate(str.maketrans(",.", marks))
    assert parse_number(text) == parse_number(text, marks[1]) == hundredths / 100


@pytest.mark.parametrize("name", RIGHT)
@given(data=st.data())
def test_a_damaged_file_is_read_into_a_valid_result_or_refused(name, data):
    text = sample(name)
    start = data.draw(st.integers(0, len(text)))
    end = start + data.draw(st.integers(0, 40))
    text = text[:start] + data.draw(st.text('-.,;"<> \n09eK', max_size=4)) + text[end:]
    try:
        runs = parse(text, "f")
    except UsageError as error:
        assert str(error).startswith("f")
    else:
        assert results.parse(results.dumps(results.new(runs)), "f")["runs"] == runs


def test_single_reports_show_the_change_and_claim_no_more(tmp_path, capsys):
    """The published figures of a Core 2 before and after KPTI."""
    paths = []
    for name, calls, score in (("before", 2558469.9, 1535.8), ("after", 817288.1, 1160.9)):
        text = f"System Call Overhead {calls} lps\nSystem Benchmarks Index Score {score}\n"
        (tmp_path / name).write_text(text)
        paths.append(str(tmp_path / f"{name}.json"))
        assert cli.main(["import", str(tmp_path / name), "-o", paths[-1]]) == 0
    assert cli.main(["compare", *paths, "--json"]) == 0
    rows = json.loads(capsys.readouterr().out)["rows"]
    assert [(round(row["percent"], 2), row["verdict"]) for row in rows] == [
        (-68.06, "inconclusive"),
        (-24.41, "inconclusive"),
    ]


def test_a_failed_import_loses_nothing(tmp_path, capsys):
    good, huge, out = tmp_path / "good.csv", tmp_path / "huge", tmp_path / "out.json"
    good.write_text("a,1,us\n")
    huge.write_bytes(b"x" * (SIZE_LIMIT + 1))
    out.write_text("kept")
    assert cli.main(["import", str(good), str(huge), "-o", str(out)]) == 2
    assert "limit of 16 MiB" in capsys.readouterr().err
    assert cli.main(["import", str(good), "-o", str(good)]) == 2
    assert (out.read_text(), good.read_text()) == ("kept", "a,1,us\n")


def test_summary_figures_need_not_end_where_their_dashes_do():
    text = (
        "Memory latencies in nanoseconds - smaller is better\n"
        "Host                 OS   Mhz   L1 $    Main mem    Guesses\n"
        "--------- -------------   ---   ----    --------    -------\n"
        "box7       Linux 6.12.0  2400 1.2500   86.5    No L2 cache?\n"
    )
    assert figures(text) == {"L1 $": (1.25, "ns", "lower"), "Main mem": (86.5, "ns", "lower")}


@pytest.mark.parametrize("name", RIGHT)
def test_the_schema_describes_what_is_imported(name):
    runs = parse(files.read_text(SAMPLES / name), name)
    assert checked_runs(results.dumps(results.new(runs))) == runs
