# SPDX-License-Identifier: GPL-2.0
"""The answer for two traces: net, in one order, with functions that add up."""

import json
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from xperf_lab.compare import Amount
from xperf_lab.trace import diff, store
from xperf_lab.trace.change import Change
from xperf_lab.trace.gate import apply_gate
from xperf_lab.trace.model import Instruction, Trace


def code(symbol, texts, span="handler", **marks):
    texts = ["nop"] * texts if isinstance(texts, int) else texts
    return [Instruction(symbol, n, text, span, **marks) for n, text in enumerate(texts)]


def trace(*parts, **fields):
    return Trace("write", "x86_64", True, tuple(one for part in parts for one in part), **fields)


def words(base, new, **options):
    return [" ".join(line.split()) for line in diff.render([(base, new)], **options).splitlines()]


def gate(base, new, limit="0"):
    return apply_gate([(base, new)], Amount.parse(limit)).failed


def with_slow_path(times, extra=2778):
    usual = trace(code("vfs_write", 100), count=4096 - times)
    slow = trace(code("vfs_write", 100), code("chacha_permute", extra), count=times)
    return replace(usual, others=(slow,) if times else ())


def test_the_instrument_has_no_row():
    def stamped(copy, hook):
        ours = code("xperf_copy_record", copy, "instrument", own=True)
        return trace(code("f", 3), ours, code("g", hook, "exit", own=True), code("f", 1, "exit"))

    base, new = stamped(10, 2), stamped(90, 5)
    document = diff.to_json(base, new)
    assert [(row["name"], row["base"], row["delta"]) for row in document["rows"]] == [
        ("write/handler", 3, 0), ("write/exit", 1, 0), ("write/total", 4, 0),
    ]  # fmt: skip
    assert document["functions"] == document["changes"] == gate(base, new) == []
    assert "xperf" not in "".join(words(base, new, instructions=True))


@pytest.mark.parametrize(
    ("old", "name"),
    [
        ("__alloc_pages", "__alloc_pages_noprof"),
        ("alloc_pages_noprof", "alloc_pages"),
        ("page_add_new_anon_rmap", "folio_add_new_anon_rmap"),
        ("kmem_cache_alloc", "__kmem_cache_alloc"),
    ],
)
def test_a_renamed_function_is_one_row(old, name):
    base = trace(code("f", [f"callq <{old}>"]), code(old, 73))
    new = trace(code("f", [f"callq <{name}>"]), code(name, 69))
    assert f"write 73 69 -4 {old} -> {name}" in words(base, new)
    assert sum(abs(pair.delta) for pair in Change(base, new).pairs) == 4


def test_each_of_two_similar_names_finds_its_own():
    base = trace(code("alloc_pages", 5), code("__alloc_pages", 70))
    new = trace(code("__alloc_pages_noprof", 5), code("alloc_pages_noprof", 70))
    assert Change(base, new).renamed == {
        "alloc_pages": "alloc_pages_noprof",
        "__alloc_pages": "__alloc_pages_noprof",
    }


def test_a_clone_is_its_function():
    base = trace(code("f", ["callq <g.isra.0>"]), code("g.isra.0", 5))
    new = trace(code("f", ["callq <g.constprop.0>"]), code("g.constprop.0", 5))
    document = diff.to_json(base, new)
    assert document["functions"] == document["changes"] == []


def test_unrelated_functions_are_not_paired():
    leaf = ["movq %rdi, %rax", "retq"]
    assert Change(trace(code("rcu_read_lock", leaf)), trace(code("fput", leaf))).renamed == {}


programs = st.lists(
    st.tuples(
        st.sampled_from(["a_b", "a_b_noprof", "a_b.isra.0", *"cdefghijklmnopq"]),
        st.integers(1, 9),
        st.sampled_from(["entry", "exit"]),
        st.booleans(),
    ),
    max_size=25,
).map(lambda parts: trace(code("z", 1), *(code(*one[:3], own=one[3]) for one in parts)))


@given(programs, programs)
def test_spans_and_the_functions_shown_add_up_to_the_change(base, new):
    delta = new.net() - base.net()
    *spans, total = diff.to_json(base, new)["rows"]
    assert sum(row["delta"] for row in spans) == total["delta"] == delta
    tables = diff.render([(base, new)]).split("\n\n")
    rows = [row for table in tables if "  function\n" in table for row in table.splitlines()[1:]]
    assert sum(int(row.removeprefix("write").split()[2]) for row in rows) == delta
    assert len(rows) <= 11


def test_a_slow_path_is_named_with_its_frequency():
    base, new = with_slow_path(0), with_slow_path(85)
    lines = words(base, new)
    assert lines[1] == "write 100 100 0 0 +57.60"
    assert "write not seen 1 in 48, +2778 new: chacha_permute" in lines
    assert gate(base, new, "3%") == ["its mean"]


def test_the_luck_of_a_boot_is_no_change():
    base, new = with_slow_path(85), with_slow_path(86)
    assert words(base, new)[1:3] == ["write 100 100 0 0 0", ""]
    assert "chacha" not in "".join(words(base, new)) and gate(base, new) == []


def test_one_crossing_has_no_mean():
    assert words(trace(code("f", 1)), trace(code("f", 2)))[1] == "write 1 2 +1 +1 -"


def test_of_placed_thunks_only_none_against_some_is_a_change():
    none, few, many = (trace(code("f", 3), code("f", n, placed=True)) for n in (0, 2, 5))
    assert "thunks" not in "".join(words(few, many)) and gate(few, many) == []
    assert "write 0 2 +2 thunks that depend on where code lies, not in net" in words(none, few)
    assert gate(none, few) == ["thunks that depend on where code lies"]


def test_a_barrier_in_a_nops_place_is_found_with_its_function():
    lines = words(trace(code("f", ["nop", "retq"])), trace(code("f", ["lfence", "retq"])))
    assert "write 0 1 +1 barrier, in f" in lines


def test_options_that_shape_the_path_come_first_and_renamed_ones_are_none():
    probes = {f"CONFIG_CC_HAS_{n}": "y" for n in range(112)}
    before = probes | {"CONFIG_SLOB": "y", "CONFIG_RETPOLINE": "y"}
    after = {"CONFIG_MITIGATION_RETPOLINE": "y", "CONFIG_AUDIT": "y"}
    base = trace(code("f", 1), options=before)
    lines = words(base, trace(code("f", 1), code("__audit_inode", 3), options=after))
    start = lines.index("base new config option")
    assert lines[start + 1 : start + 4] == [
        "n y CONFIG_AUDIT, for __audit_inode",
        "y n CONFIG_SLOB",
        "112 more, none known to shape a path",
    ]


def test_debug_information_gives_lines():
    base = trace(code("f", 2, source="a.c:1"))
    new = trace(code("f", 2, source="a.c:5"), code("g", 3, source="b.c:7"), code("h", 1))
    lines = words(base, new)
    assert "write +3 b.c:7" in lines and "Unexplained in write: +1 without a source line." in lines


def test_compare_has_the_answer_first_and_instructions_on_request(lab, tmp_path):
    files = tmp_path / "a.json", tmp_path / "b.json"
    for path, length in zip(files, (1, 3), strict=True):
        path.write_text(store.dumps(trace(code("f", length))))
    plain, full = (lab("compare", *files, *more).stdout for more in ([], ["--instructions"]))
    assert plain.startswith("net instructions") and "@@" not in plain
    assert full.index("function") < full.index("@@ write handler: +2")
    document = json.loads(lab("compare", *files, "--json").stdout)
    assert document["functions"] == [{"name": "f", "base": 1, "new": 3, "delta": 2}]
    assert len(document["changes"]) == 2
