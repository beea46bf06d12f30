# SPDX-License-Identifier: GPL-2.0
"""Every view of a recording opens with one sentence, and its rows follow by share."""

import pytest
from tests.report.rendered import rendered
from tests.results.counted import recording

from xperf_lab import results
from xperf_lab.report.anonymize import Anonymizer

ROWS = {"sys:getuid": [830], "sys:pwrite64": [1830] * 999, "page-fault": [830]}
SENTENCE = (
    "ls -lR 'my files' took 4 million instructions: "
    "50.0% user code, 45.7% kernel work and 4.3% crossing."
)


def words(text):
    return " ".join(text.split())


def views(*runs):
    return [results.render(results.new(runs)), rendered(runs), rendered(runs, "markdown")]


def test_the_sentence_comes_first_and_the_rows_by_share():
    for text in views(recording(ROWS, user=2_000_000)):
        assert words(text).removeprefix("# ls -lR 'my files' ").startswith(SENTENCE)
        table = words(text.replace("|", ""))
        assert "sys:pwrite64 50.0% 999 2000 60 1830 110 0 sys:getuid" in table
        assert "raw" not in text.lower()


def test_the_page_has_the_program_the_sentence_and_one_chart():
    page = rendered([recording(ROWS, user=2_000_000)], "html").replace("&#39;", "'")
    places = [page.index(part) for part in ("<h1>ls -lR", SENTENCE, "<svg", "<table")]
    assert places == sorted(places)
    assert page.count('<figure class="plot">') == 1


def test_a_released_recording_is_marked_raw_and_claims_no_user_code():
    for text in map(words, views(recording(ROWS, net=False))):
        assert "(raw) in the kernel" in text and "its user code was not measured" in text
        assert "Raw instructions for one call" in text and "Net" not in text


def test_a_raw_row_among_net_ones_is_marked():
    one = recording(ROWS)
    del one["probes"]["sys:getuid"]["spans"]["total"]["net_mean"]
    assert all("sys:getuid (raw)" in text for text in views(one))


def test_ticks_become_nanoseconds_and_the_fixed_part_is_labelled():
    one = recording(ROWS, user=2_000_000, unit="ticks")
    one["probes"]["sys:pwrite64"]["spans"]["total"]["net_mean"] += 200
    for text in views(one):
        assert "took 2 ms" in text and "cannot stamp" in words(text)
        assert "999 1100 30 915 55 100 0" in words(text.replace("|", ""))


def test_variants_are_compared_by_calls_times_mean():
    more = ROWS | {"sys:pwrite64": [1830] * 1998}
    runs = [recording(ROWS, variant="a"), recording(more, variant="b")]
    text = rendered(runs, "markdown")
    assert "| sys:pwrite64/total | 1998000 | +100.00% |" in text
    assert "Kernel work: +99.91%." in text and "sys:pwrite64 changed most" in text
    assert "assume=exact" not in rendered(runs, "benchstat")


@pytest.mark.parametrize("format", ["text", "markdown", "html"])
def test_a_command_stays_text_and_goes_when_shared(format):
    one = recording(ROWS)
    one["recording"]["command"] = ["<script>\x1b[2J", "secret"]
    text = rendered([one], format)
    assert "\x1b" not in text and (format == "text" or "<script>" not in text)
    shared = rendered([Anonymizer([one]).run(one)], format)
    assert "secret" not in shared and "The program took" in shared
