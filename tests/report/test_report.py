# SPDX-License-Identifier: GPL-2.0
"""Reports: the right figures, honest marks, and text that stays text."""

import csv
import io
import json
import random
import re
import shutil
import subprocess
from html.parser import HTMLParser

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from tests.report.rendered import rendered
from tests.results.synthetic import metrics, run, saved, tallied

from xperf_lab import cli, results
from xperf_lab.errors import UsageError
from xperf_lab.report import plots
from xperf_lab.report.analysis import analyse
from xperf_lab.report.grouping import Input, group
from xperf_lab.report.paper import NARROW, WIDE

HOSTILE = "=1+1;@A1 <script>x</script> [a](http://b) | *c* `d` _e_ ~~f~~ $g^$ &amp; \x1b[2J\n# h"


def study():
    """Against the baseline, "dear" doubles one latency and halves the throughput."""
    rng = random.Random(0)
    runs = []
    for number in range(8):
        for variant, factor in (("base", 1), ("twin", 1), ("dear", 2)):
            entry, rest = rng.gauss(50, 0.1) + 100 * (factor - 1), rng.gauss(50, 0.1)
            spans = {"entry": entry, "exit": rest, "total": entry + rest}
            one = run(spans, boot=None, variant=variant, round=number, host={"cmdline": variant})
            one |= metrics({"open": rng.gauss(3, 0.01)})
            rate = metrics({"pipe rate-8": rng.gauss(800 / factor, 1)}, "MB/s", "higher")
            one["metrics"] |= rate["metrics"]
            runs.append(one)
    return runs


def lines(runs):
    rows = csv.DictReader(io.StringIO(rendered(runs, "csv")))
    return {(row["variant"], row["name"]): row for row in rows}


def cells(text, name):
    line = next(line for line in text.split("\n") if line.startswith(f"| {name} |"))
    return [cell.strip() for cell in line.split("|")[2:-1]]


def output(capsys, *args):
    assert cli.main(["report", *map(str, args)]) == 0
    return capsys.readouterr().out


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.links, self.text = [], [], ""
        self.feed(text)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.links += [value for key, value in attrs if key in ("src", "href", "xlink:href")]

    def handle_data(self, data):
        self.text += data


def test_latency_and_throughput_have_a_geometric_mean_each():
    found = lines(study())
    for kind, truth in (("latency", (2**0.5 - 1) * 100), ("throughput", -50)):
        mean = found["dear", f"geometric mean: {kind}"]
        assert float(mean["percent_low"]) < truth < float(mean["percent_high"])
        assert float(mean["percent"]) == pytest.approx(truth, abs=0.5)
        assert mean["verdict"] == "slower"
        assert found["twin", f"geometric mean: {kind}"]["verdict"] == "same"


def test_about_zero_only_where_the_interval_covers_zero():
    _, _, twin, dear = cells(rendered(study(), "markdown"), "syscall/total")
    assert re.fullmatch(r"~0% \[-\S+, \+\S+\]", twin)
    assert float(dear.partition("%")[0]) == pytest.approx(100, abs=0.5)


@pytest.mark.parametrize(
    ("base", "new", "unit", "cell"),
    [
        ([1000], [1001], "ticks", "+0.10%?"),
        ([1000, 1500, 2000], [1300, 1800, 2300], "ticks", "+20.00%?"),
        ([100000], [100001], "instructions", "+0.001%"),
        ([100], [100], "instructions", "0%"),
    ],
)
def test_what_is_unknown_or_tiny_is_not_about_zero(base, new, unit, cell):
    runs = [run(v, unit, variant=name) for name, side in (("a", base), ("b", new)) for v in side]
    assert cells(rendered(runs, "markdown"), "syscall/total")[2].split()[0] == cell


def test_a_missing_row_is_blank_and_spoils_only_its_own_mean():
    runs = study()
    for one in runs[2::3]:
        del one["metrics"]["open"]
    text = rendered(runs, "markdown")
    assert cells(text, "open")[3] == cells(text, "geometric mean")[3] == "-"
    assert ("dear", "geometric mean: throughput") in lines(runs)


def test_the_marked_variant_is_the_baseline():
    runs = [one | {"baseline": one["variant"] == "dear"} for one in study()]
    assert float(lines(runs)["base", "syscall/total"]["percent"]) == pytest.approx(-50, abs=0.5)


def test_counts_and_timings_are_never_set_against_each_other():
    runs = [run(1000, variant="box"), run(200, "instructions", variant="guest")]
    assert [row["percent"] for row in lines(runs).values()] == ["", ""]
    assert "not latencies" in rendered(runs)


def test_each_argument_is_a_column_and_a_folder_is_split_by_setup(tmp_path, capsys):
    paths = [
        saved(
            tmp_path / f"{name}.json",
            run(value, "instructions", host={"cmdline": f"ro pti={name}"}),
        )
        for name, value in (("off", 200), ("on", 210))
    ]
    assert re.search(r"unit +off +on\n.* 200 +\+5.00%", output(capsys, *paths))
    assert re.search(r"unit +pti=on +pti=off\n", output(capsys, tmp_path, "--baseline", "pti=on"))


def test_the_page_answers_first_and_keeps_the_order_of_the_study():
    positions = {"base": 0, "twin": 1, "dear": 2}
    runs = [
        one
        | {"study": {"title": "My study", "position": positions[one["variant"]], "note": "Why."}}
        for one in sorted(study(), key=lambda one: one["variant"])
    ]
    text = " ".join(Page(rendered(runs, "html")).text.split())
    assert "My study 24 runs of Linux 6.12.0 on Model A" in text
    first = r"first: ?dear ?syscall: \+100\.\d ticks \(\+50\.\d ns, \S+; 95% interval .*?\), "
    first += r"\S+ in entry. Why."
    assert re.search(first, text) and re.search("twin ?No change beyond the noise", text)
    assert "| base | twin | dear |" in rendered(runs, "markdown")


def test_the_chart_comes_before_the_findings():
    tags = Page(rendered(study(), "html")).tags
    assert tags.index("svg") < tags.index("dl") < tags.index("table")


def test_a_narrow_page_stacks_its_panels():
    runs = [run(1) | {"probes": run(1)["probes"] | run(2, probe="fault")["probes"]}]
    analysed = analyse(group([Input("a", "a", runs)]), None)
    for paper, columns in ((WIDE, 2), (NARROW, 1)):
        plot, _ = plots.draw(analysed, analysed.sections[0], paper)
        assert len({panel.get_position().x0 for panel in plot.figure.axes}) == columns


def test_one_run_on_a_real_clock_has_nanoseconds():
    text = rendered([run({"entry": 100, "exit": 150, "total": 250})], "markdown")
    assert "- syscall: 250 ticks (125.0 ns): 100 in entry, 150 in exit." in text
    assert cells(text, "syscall/total") == ["ticks", "250", "125", "500"]
    assert "emulated" not in text


def test_one_exact_run_names_its_costly_instructions_and_the_emulation():
    one = run({"entry": 60, "handler": 5000, "total": 5060}, "instructions")
    tallied(one, turns={"handler": 4096}, costly={"entry": {"barrier": 2}})
    text = rendered([one], "markdown")
    assert "4096 are turns of rep instructions. Costly in entry: barrier (2)." in text
    assert "on emulated Model A" in text
    assert "| cpu_model | emulated Model A |" in text
    assert not re.search(r"\bns\b", text)


@pytest.mark.parametrize(
    ("costly", "words"),
    [({"barrier": 3}, "2 more costly"), ({}, "1 fewer costly"), ({"atomic": 1}, "other costly")],
)
def test_a_change_of_costly_instructions_is_said_in_words(costly, words):
    def variant(name, entry, classes):
        one = run({"entry": entry, "total": entry}, "instructions", variant=name)
        return tallied(one, costly={"entry": classes})

    base = {"barrier": 1}
    runs = [variant("base", 60, base), variant("longer", 90, base), variant("dear", 60, costly)]
    text = Page(rendered(runs, "html")).text
    assert f"0 ({words})" in text
    assert "!" not in text
    assert re.search(r"first:\s*dear", text)


def test_each_box_is_held_against_its_own_baseline(tmp_path, capsys):
    runs = [
        run(cost, "instructions", variant=name, baseline=name == "base", box={"place": place})
        for place, name, cost in (
            ("a", "base", 100),
            ("a", "x", 110),
            ("b", "base", 400),
            ("b", "y", 420),
        )
    ]
    found = lines(runs)
    assert [found[name, "syscall/total"]["percent"] for name in "xy"] == ["10", "5"]
    path = str(saved(tmp_path / "r.json", *runs))
    assert cli.main(["compare", path, path, "--base-variant=base", "--new-variant=y"]) == 0
    assert "+5.00%" in capsys.readouterr().out


def test_many_machines_make_one_table():
    def machine(cpu, meltdown, hz, value, name):
        host = {"cpu_model": cpu, "hostname": name, "vulnerabilities": {"meltdown": meltdown}}
        return run(value, boot=None, host=host, clock={"unit": "ticks", "hz": hz})

    runs = [
        machine("Old", "Mitigation: PTI", 2e9, 900, "a"),
        machine("Old", "Mitigation: PTI", 2e9, 1100, "b"),
        machine("Old", "Vulnerable", 2e9, 200, "c"),
        machine("New", "Not affected", 25e6, 2, "d"),
    ]
    text = rendered(runs, "markdown")
    assert "| New | M2 | 1 | 1 | 80 |" in text
    assert "| Old | M1: PTI, 1 mitigated | 2 | 2 | 500 |" in text
    assert "| Old | M3: 1 vulnerable | 1 | 1 | 100 |" in text
    assert "syscall/total (ns)" in text


def hostile():
    return [
        run(n, probe=HOSTILE, variant=f"{HOSTILE}{n}", host={"kernel": HOSTILE}, warnings=[HOSTILE])
        | metrics({HOSTILE: n}, HOSTILE)
        for n in (1, 2)
    ]


def test_the_page_is_self_contained_and_keeps_text_as_text():
    page = Page(rendered(hostile(), "html", title=HOSTILE))
    assert "script" not in page.tags
    assert page.tags.count("svg") == 6  # Each plot is there wide and narrow.
    assert all(link.startswith("#") for link in page.links)
    assert "<script>x</script>" in page.text


@given(st.just(HOSTILE) | st.text("\\`*_[]()<>!&#|~$:;-a0 ", min_size=1, max_size=12))
def test_markdown_keeps_text_as_text(name):
    text = rendered([metrics({f"x {name} x": 1})], "markdown")
    page = Page(MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(text))
    assert set(page.tags) == {"h1", "h2", "p", "table", "thead", "tbody", "tr", "th", "td"}
    assert results.text.printable(f"x {name} x") in page.text


def test_csv_holds_no_formula_and_text_no_control_character():
    for delimiter in ",;":
        rows = csv.reader(io.StringIO(rendered(hostile(), "csv")), delimiter=delimiter)
        assert not [cell for row in rows for cell in row if cell.startswith(("=", "@", "+"))]
    assert "\x1b" not in rendered(hostile(), "text")


def test_benchstat_lines_follow_the_go_format():
    text = rendered(study() + hostile(), "benchstat")
    grammar = r"|Unit \S+ better=(lower|higher)|variant: .+|Benchmark[^a-z\s]\S* 1 [\d.]+ \S+"
    assert all(re.fullmatch(grammar, line) for line in text.split("\n"))
    assert text.count("BenchmarkSyscall/span=total 1 ") == 24


@pytest.mark.skipif(not shutil.which("benchstat"), reason="benchstat is not installed")
def test_the_real_benchstat_agrees():
    command = ["benchstat", "-col", "variant", "-"]
    text = rendered(study(), "benchstat")
    done = subprocess.run(command, input=text, capture_output=True, text=True, check=True)
    assert done.stderr == ""
    assert re.search(r"Syscall/span=total .* ~ .* \+(99|100)\.\d+% \(p=0.000 n=8\)", done.stdout)


@pytest.mark.parametrize(("format", "start"), [("svg", b"<?xml"), ("png", b"\x89PNG")])
def test_plots_are_saved(tmp_path, capsys, format, start):
    path = saved(tmp_path / "r.json", *study())
    output(capsys, path, "--plots", tmp_path / "plots", "--plot-format", format)
    found = {file.stem: file.read_bytes()[: len(start)] for file in (tmp_path / "plots").iterdir()}
    assert found == dict.fromkeys(("growth", "spans", "distributions", "changes"), start)


def test_an_output_never_replaces_an_input(tmp_path):
    path = saved(tmp_path / "r.json", run(1))
    assert cli.main(["report", str(tmp_path), "-o", str(path)]) == 2
    assert results.load(path)["runs"] == [run(1)]


def places(tree, path=()):
    items = (
        tree.items()
        if isinstance(tree, dict)
        else enumerate(tree)
        if isinstance(tree, list)
        else ()
    )
    for key, value in items:
        yield (*path, key)
        yield from places(value, (*path, key))


@pytest.mark.parametrize("junk", [None, 0, -1, 1e-320, "", "x", [], [[]], {}, {"a": None}, True])
def test_junk_anywhere_in_a_file_is_refused_or_reported_on(junk):
    extras = {"build": {"options": {"A": "y"}}, "findings": [{"level": "warning"}], "at": 1}
    runs = [
        run(n, variant="ab"[n % 2], round=n // 2, **extras) | metrics({"m": n}) for n in range(1, 7)
    ]
    whole = json.dumps(results.new(runs))
    for *parents, last in places(runs[0]):
        result = json.loads(whole)
        node = result["runs"][0]
        for key in parents:
            node = node[key]
        node[last] = junk
        try:
            result = results.parse(json.dumps(result), "f")
            assert results.render(result)
            assert rendered(result)
        except UsageError as error:
            assert re.match(r"f: runs\[0\]|.*cannot mix", str(error))
