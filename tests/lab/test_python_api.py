# SPDX-License-Identifier: GPL-2.0
"""What docs/python.md names exists, and its examples print what it shows."""

import importlib
import re

import pytest
from tests.results.synthetic import metrics, run

from xperf_lab import results


@pytest.fixture(scope="module")
def page(repo):
    return (repo / "docs/python.md").read_text()


def test_every_name_in_the_table_exists(page):
    rows = re.findall(r"^\| `([a-z]+)` \|(.*)", page, re.MULTILINE)
    assert len(rows) == 8
    for package, text in rows:
        module = importlib.import_module(f"xperf_lab.{package}")
        classes = [thing for thing in vars(module).values() if isinstance(thing, type)]
        for name in re.findall(r"`(\w+)[`(]", text):
            assert any(hasattr(owner, name) for owner in (module, *classes)), (package, name)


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
