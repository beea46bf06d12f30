# SPDX-License-Identifier: GPL-2.0
"""A study's [published] table, from the file to the report."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from tests.report.rendered import rendered
from tests.study.test_study_campaign import bench  # noqa: F401
from tests.study.test_study_file import STUDY, read  # noqa: F401

from xperf_lab import resources
from xperf_lab.errors import UsageError
from xperf_lab.report.against_published import swapped
from xperf_lab.results.published import Published, PublishedRow
from xperf_lab.study import reader

# ruff: noqa: F811
TABLE = """
[published]
source = "A paper."
variants = ["pti", "ibt"]

[[published.row]]
name = "syscall/total"
percent = "~0  -12.5%"
why = "Because."
"""
FIGURES = st.dictionaries(st.sampled_from("abcdef"), st.none() | st.floats(-100, 1000))


@pytest.mark.parametrize("arch_", ["x86_64", "arm64"])
def test_it_is_read_though_an_architecture_lacks_a_variant(read, arch_):
    row = PublishedRow("syscall/total", {"pti": None, "ibt": -12.5}, "Because.")
    assert read(STUDY + TABLE, arch=arch_).published == Published("A paper.", (row,))


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ('"ibt"]', '"itb"]', ":26: the study has no variant 'itb'"),
        ('"ibt"]', '"pti"]', ":26: the name pti is used twice"),
        ("~0 ", "", ":30: 1 figures for 2 variants"),
        ("12.5", "12,5", ":30: '-12,5%' is no figure"),
        ("~0", "nan", ":30: 'nan' is no figure"),
        ('source = "A paper."', "", "has no source"),
        ('name = "syscall/total"', "", "has no name"),
    ],
)
def test_a_mistake_is_named_with_its_line(read, old, new, said):
    with pytest.raises(UsageError, match=re.escape(said)):
        read(STUDY + TABLE.replace(old, new))


def test_the_report_sets_ours_beside_it_and_explains_another_ranking(bench):
    rows = (
        PublishedRow("syscall/total", {"pti": None, "silent": 30}, "<b>Because.</b>"),
        PublishedRow("not measured", {"pti": 1, "silent": 9}, "Unsaid."),
    )
    text, _ = bench.run("base", "pti", "silent", published=Published("A paper.", rows, "Jumps."))
    assert "Ours are instruction counts" in text and "Jumps." in text and "Unsaid" not in text
    assert re.search(r"syscall/total +ours +10.00 +5.00\n +published +~0 +30.00\n", text)
    assert re.search(r"not measured +ours +- +-\n", text)
    assert "1 pair, most of all pti above silent. <b>Because.</b>" in text
    runs = [run for name in ("base", "pti", "silent") for run in bench.folder.runs(name)]
    assert "&lt;b&gt;Because." in rendered(runs, "html")
    runs[0]["study"]["published"]["rows"][0]["percent"]["pti"] = "1"
    with pytest.raises(UsageError, match=r"published.rows\[0\].percent.pti must be a finite"):
        rendered(runs)


def test_over_a_base_of_0_ours_is_missing_and_not_unchanged(bench):
    table = Published("A paper.", (PublishedRow("syscall/total", {"pti": 5}, ""),))
    bench.run("base", "pti", published=table)
    base, pti = (bench.folder.runs(name) for name in ("base", "pti"))
    for run in base:
        run["probes"]["syscall"]["spans"]["total"]["estimate"] = 0
    assert re.search(r"syscall/total +ours +-\n", rendered(base + pti))


@given(FIGURES, FIGURES)
def test_a_swap_is_one_from_either_side_and_none_with_itself(ours, theirs):
    assert {pair[::-1] for pair in swapped(ours, theirs)} == set(swapped(theirs, ours))
    assert swapped(ours, ours) == []


def test_krx_has_the_eleven_published_variants():
    study = reader.read(resources.STUDIES / "krx.toml", {})
    hardened = {v.name: v.kernel.harden for v in study.variants if v.kernel.harden}
    assert len(set(hardened.values())) == 11 and len(study.published.rows) == 18
    assert all(row.percent.keys() == hardened.keys() for row in study.published.rows)
    assert len({variant.kernel.fragments for variant in study.variants}) == 1
