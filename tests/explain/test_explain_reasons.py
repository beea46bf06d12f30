# SPDX-License-Identifier: GPL-2.0
"""Which line, edit, commit and option an instruction that came or went is booked to."""

import difflib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from xperf_lab.explain.edits import BASE, NEW, Sources, edited_by
from xperf_lab.explain.frames import Frame, Frames
from xperf_lab.explain.reasons import Reasons, costs_of
from xperf_lab.trace.answer import unexplained
from xperf_lab.trace.change import Change
from xperf_lab.trace.model import Instruction, Trace

HEADER = """\
#define MIX(x) ((x) ^ 1)
#define choose(x) do {	\\
	/* Stir it,
	and well. */	\\
	offset = MIX(x);	\\
} while (0)
"""
CODE = """\
void helper(void)
{
	work();
}

void entry(void)
{
	first();
	choose(1);
#ifdef CONFIG_AUDIT
	audit();
#endif
	last();
}
"""
FILES = {"a.h": HEADER, "a.c": CODE}


def edit(files, name, old, new):
    assert files[name].count(old) == 1
    return files | {name: files[name].replace(old, new)}


def diff(before, after):
    sides = ((name, before[name].splitlines(True), after[name].splitlines(True)) for name in after)
    return "".join("".join(difflib.unified_diff(a, b, f"a/{n}", f"b/{n}")) for n, a, b in sides)


def explain(base, new, files, options=(), diffs=None):
    """A side is a list of a function, an instruction, and the code on its line of a.c."""
    traces, frames = [], []
    for steps, texts in ((base, FILES), (new, files)):
        lines = [line.strip() for line in texts["a.c"].splitlines()]
        path = [Instruction(name, 1 + n, text, "entry") for n, (name, text, _) in enumerate(steps)]
        traces.append(Trace("syscall", "x86_64", False, tuple(path)))
        at = {
            (name, 1 + n): [Frame("a.c", lines.index(code) + 1)]
            for n, (name, _, code) in enumerate(steps)
            if code
        }
        frames.append(Frames(at))
    change = Change(*traces)
    diffs = diffs or {"my.patch": diff(FILES, files)}
    finder = Reasons(frames, Sources(FILES, files), options, lambda _files: diffs)
    change.looked_up = finder.lines(list(costs_of(change)))
    return change


def rows(change):
    return [(one.delta, one.place, one.text, one.edit) for one in change.lines]


FIRST, LAST = ("entry", "cld", "first();"), ("entry", "retq", "last();")
CHOOSE = ("entry", "xorl %eax, %eax", "choose(1);")
CALL = [("entry", "callq <helper>", "helper();"), *[("helper", "nop", "work();")] * 3]


def test_a_new_call_is_charged_with_all_that_it_runs():
    files = edit(FILES, "a.c", "\tfirst();\n", "\tfirst();\n\thelper();\n")
    change = explain([FIRST, LAST], [FIRST, *CALL, LAST], files)
    assert rows(change) == [(4, "a.c:9", "helper();", "added")]
    assert change.lines[0].commits == ("my.patch",) and unexplained(change) == []


def test_a_call_that_was_there_before_is_not_charged():
    files = edit(FILES, "a.c", "\tfirst();\n", "\tfirst();\n\thelper();\n")
    call = ("entry", "callq <helper>", "first();")
    change = explain([call, CALL[1], LAST], [call, *CALL[1:], LAST], files)
    assert rows(change) == [(2, "a.c:3", "work();", "")]
    assert unexplained(change) == ["+2 in source that is the same on both sides"]


def test_a_removed_line_has_its_old_number():
    change = explain([FIRST, CHOOSE, LAST], [FIRST, LAST], edit(FILES, "a.c", "\tchoose(1);\n", ""))
    assert rows(change) == [(-1, "a.c:9", "choose(1);", "removed")]


@pytest.mark.parametrize(
    ("old", "new", "macro"), [("= MIX(x)", "= ror(MIX(x))", "choose"), ("^ 1", "* 3", "MIX")]
)
def test_an_edited_macro_is_found_from_its_use_and_so_is_its_commit(old, new, macro):
    files = edit(FILES, "a.h", old, new)
    diffs = {"other": diff(FILES, edit(FILES, "a.c", "last", "final")), "it": diff(FILES, files)}
    more = ("entry", "rorl $5, %eax", "choose(1);")
    change = explain([FIRST, CHOOSE, LAST], [FIRST, CHOOSE, more, LAST], files, diffs=diffs)
    assert rows(change) == [(1, "a.c:9", "choose(1);", f"{macro} edited")]
    assert change.lines[0].commits == ("it",)


def test_a_line_and_its_macro_may_have_a_commit_each():
    macro, line = edit(FILES, "a.h", "^ 1", "* 3"), edit(FILES, "a.c", "choose(1)", "choose(2)")
    diffs = {"macro": diff(FILES, macro), "line": diff(FILES, line)}
    more = ("entry", "rorl $5, %eax", "choose(2);")
    change = explain([LAST], [more, LAST], macro | {"a.c": line["a.c"]}, diffs=diffs)
    assert change.lines[0].commits == ("macro", "line")


@pytest.mark.parametrize("line", ["first();", "choose(1);"])
def test_lines_that_change_places_cancel_whichever_the_patch_moves(line):
    files = edit(FILES, "a.c", "\tfirst();\n\tchoose(1);\n", "\tchoose(1);\n\tfirst();\n")
    diffs = {"move": f"--- a/a.c\n+++ b/a.c\n-\t{line}\n+\t{line}\n"}
    new = [CHOOSE, CHOOSE, FIRST, ("entry", "nop", "last();"), LAST]
    change = explain([FIRST, CHOOSE, CHOOSE, LAST], new, files, diffs=diffs)
    assert rows(change) == [(1, "a.c:13", "last();", "function edited")]
    assert change.lines[0].commits == ("move",)


def test_a_comment_is_no_edit():
    files = edit(edit(FILES, "a.h", "and well", "gently"), "a.c", "first();", "first(); /* 1 */")
    change = explain([LAST], [CHOOSE, LAST], edit(files, "a.c", "\tlast", "\t// 2\n\tlast"))
    assert rows(change) == [(1, "a.c:9", "choose(1);", "")]


def test_a_spill_is_put_down_to_an_edit_of_its_function():
    files = edit(FILES, "a.c", "first();", "first(1);")
    change = explain([LAST], [("entry", "pushq %rbx", "void entry(void)"), LAST], files)
    assert rows(change) == [(1, "a.c:6", "void entry(void)", "function edited")]


def test_an_option_is_found_around_a_line_and_not_after_it():
    new = [FIRST, ("entry", "incl %eax", "audit();"), ("entry", "nop", "last();"), LAST]
    change = explain([FIRST, LAST], new, FILES, options={"CONFIG_AUDIT"})
    assert [(one.text, one.options) for one in change.lines] == [
        ("audit();", ("CONFIG_AUDIT",)), ("last();", ()),
    ]  # fmt: skip


def test_what_has_no_line_is_said():
    change = explain([LAST], [("entry", "nop", None), LAST], FILES)
    assert unexplained(change) == ["+1 without a source line"]


def test_a_line_that_only_moved_is_one_place():
    sources = Sources(FILES, edit(FILES, "a.c", "void helper", "int a;\nint b;\nvoid helper"))
    assert sources.place(BASE, Frame("a.c", 8)) == sources.place(NEW, Frame("a.c", 10)) == "a.c:10"


steps = st.lists(st.sampled_from([FIRST, LAST, CHOOSE, *CALL[1:2]]), min_size=1, max_size=20)


@given(steps, steps)
def test_lines_add_up_to_the_change(base, new):
    change = explain(base, new, edit(FILES, "a.h", "^ 1", "^ 2"))
    assert sum(line.delta for line in change.lines) == len(new) - len(base)


@given(*[st.lists(st.sampled_from(["a();", "b();", "-- c;", "}", ""]), max_size=8)] * 2)
def test_a_diff_gives_the_lines_that_it_edits(before, after):
    sides = [{"x/y.c": "".join(f"{line}\n" for line in side)} for side in (before, after)]
    edited = edited_by(diff(*sides))
    assert {("x/y.c", code) for code in (set(before) ^ set(after)) - {"}", ""}} <= edited
    assert edited <= {("x/y.c", code) for code in ("a();", "b();", "-- c;")}
