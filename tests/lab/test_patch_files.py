# SPDX-License-Identifier: GPL-2.0
"""A --patch as people save it applies whole, or is refused with its line."""

import difflib
import gzip
import lzma
import re
import textwrap

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from xperf_lab.errors import UsageError
from xperf_lab.kernel import patches

OLD = "".join(f"line {n}\n" if n != 3 else "\n" for n in range(20))
NEW = OLD.replace("line 2\n", "first\n").replace("line 16\n", "line 16\nsecond\n")


def diff(old, new):
    rows = difflib.unified_diff(old.splitlines(True), new.splitlines(True), "a/d/f", "b/d/f")
    return "diff --git a/d/f b/d/f\n" + "".join(rows)


CLEAN = diff(OLD, NEW)
SECOND = CLEAN.rindex("@@ -")
MAIL = "From 0 Mon Sep 17\nSubject: x\n\n- a point\n+ another\n---\n d/f | 3 ++-\n\n{}-- \n2.39\n\n"

SAVED = {
    "clean": CLEAN,
    "blank lines between hunks": CLEAN[:SECOND] + "\n \n" + CLEAN[SECOND:],
    "stripped blanks": CLEAN.replace("\n \n", "\n\n"),
    "mail": MAIL.format(CLEAN),
    "two mails": MAIL.format(diff(OLD, "x\n" + OLD)) + MAIL.format(diff("x\n" + OLD, NEW)),
    "indented": textwrap.indent(CLEAN, "    ", bool),
    "quoted": "You wrote:\n" + textwrap.indent(CLEAN, "> ", bool).replace(">  \n", ">\n"),
    "coloured": re.sub(r"(?m)^([-+@d].*)$", "\x1b[1;32m\\1\x1b[m", CLEAN),
    "no prefix": CLEAN.replace(" a/", " ").replace(" b/", " "),
    "gzip": gzip.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
}


def applied(folder, patch, old=OLD):
    (folder / "d").mkdir(exist_ok=True)
    (folder / "d/f").write_text(old)
    (folder / "p").write_bytes(patch.encode() if isinstance(patch, str) else patch)
    return patches.changes(folder, [patches.load(folder / "p")])["d/f"].data.decode()


@pytest.mark.parametrize("form", SAVED)
def test_every_form_applies_whole(form, tmp_path):
    assert applied(tmp_path, SAVED[form]) == NEW


@pytest.mark.parametrize(
    ("damaged", "message"),
    [
        (CLEAN + "+third\n", "p:20: this change lies past the end of its hunk"),
        (CLEAN + " context\n-line 19\n", "p:21: this change lies past"),
        (CLEAN[:SECOND] + "+more\n" + CLEAN[SECOND:], "p:12: this change lies past"),
        (CLEAN[:SECOND] + "And then:\n" + CLEAN[SECOND:], "p:13: other text parts this hunk"),
    ],
)
def test_a_change_that_would_be_dropped_is_refused(damaged, message, tmp_path):
    with pytest.raises(UsageError, match=message):
        applied(tmp_path, damaged)


def test_a_file_without_a_last_newline(tmp_path):
    patch = (
        "--- a/d/f\n+++ b/d/f\n@@ -1 +1 @@\n-a\n\\ No newline at end of file\n+b\n\\ No newline\n"
    )
    assert applied(tmp_path, patch, "a") == "b"


ROWS = st.lists(
    st.sampled_from(["a", "b", "", "-- x", "++ y", "@@ -1 +1 @@", "From z"]), min_size=1
)


@settings(max_examples=40)
@given(ROWS, ROWS, st.sampled_from(["", "\n", "\n\n"]))
def test_any_diff_gives_its_new_side(tmp_path_factory, head, tail, gap):
    middle = [f"line {n}" for n in range(9)]
    old, new = ("\n".join([*rows, ""]) for rows in (middle, head + middle + tail))
    patch = re.sub(r"(?m)^(?=@@ -[2-9])", gap, diff(old, new))
    assert applied(tmp_path_factory.mktemp("diff"), patch, old) == new
