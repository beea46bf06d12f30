# SPDX-License-Identifier: GPL-2.0
"""docs/python.md names all that is public, and its examples print what it shows."""

import re

import pytest
from tests.compat.interface import python_names
from tests.results.synthetic import metrics, run

from xperf_lab import results


@pytest.fixture(scope="module")
def page(repo):
    return (repo / "docs/python.md").read_text()


def test_every_public_name_is_in_its_packages_row(page):
    rows = dict(re.findall(r"^\| `(\w+)` \|(.*)", page, re.MULTILINE))
    names = [name.split(".") for name in python_names() if name.count(".") == 1]
    assert len(names) > 60
    assert [name for name in names if not re.search(rf"`{name[1]}[`(]", rows[name[0]])] == []


@pytest.mark.boot
def test_the_examples(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    examples = re.findall(r"```python\n(.*?)```\n\n```text\n(.*?)```", page, re.DOTALL)
    assert len(examples) == page.count("```python")
    names = {}
    for code, shown in examples:
        exec(code, names)
        assert capsys.readouterr().out == shown


def test_a_frame_has_no_zero_for_a_missing_figure_and_no_emulated_latency():
    emulated = metrics({"copy": 2}, "s", clock={"unit": "instructions"})
    table = results.frame(results.new([run({"u2k": 5, "total": 9}), emulated]))
    assert table[["name", "unit", "value"]].values.tolist() == [
        ["syscall/u2k", "ticks", 5],
        ["syscall/total", "ticks", 9],
        ["copy", "emulated s", 2],
    ]
    assert table["ns"].isna().all() and table["p99"].isna().tolist() == [False, False, True]
