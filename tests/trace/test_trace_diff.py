# SPDX-License-Identifier: GPL-2.0
"""Folding, aligning and comparing traces, and reading their files."""

import json
from collections import Counter
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from xperf_lab.errors import UsageError
from xperf_lab.trace import diff, listing, store
from xperf_lab.trace.align import align
from xperf_lab.trace.fold import fold
from xperf_lab.trace.isa import ISAS
from xperf_lab.trace.model import Instruction, Trace

quick = settings(max_examples=100)


def trace(*texts, arch="x86_64", start=0):
    """Equal texts are the same instruction, run again."""
    offsets = {text: start + 4 * n for n, text in enumerate(dict.fromkeys(texts))}
    steps = tuple(Instruction("f", offsets[text], text, "entry") for text in texts)
    return Trace("syscall", arch, False, steps)


def shown(base, new):
    return diff.render([(base, new)], instructions=True)


def changes(base, new):
    return [
        (change["base_text"], change["new_text"], change["base"], change["new"])
        for change in diff.to_json(base, new)["changes"]
    ]


programs = st.lists(
    st.sampled_from(["nop", "popq %rax", "popq %rbx", "jmp <f+0x8>", "callq <g>", "lfence"]),
    min_size=1,
    max_size=40,
).map(lambda texts: trace(*texts))


def test_nested_loops_fold_to_one_body():
    outer = ["head", *["dec", "jnz"] * 3, "tail"]
    lines = fold(trace("in", *outer * 5, "out").instructions)
    assert [(line.instruction.text, line.times) for line in lines] == [
        ("in", 1), ("head", 5), ("dec", 15), ("jnz", 15), ("tail", 5), ("out", 1),
    ]  # fmt: skip


def test_equal_instructions_at_different_addresses_are_no_loop():
    nops = [Instruction("f", offset, "nop", "entry") for offset in range(3)]
    assert [line.times for line in fold(nops)] == [1, 1, 1]


@quick
@given(programs)
def test_folding_keeps_every_execution(program):
    counts = Counter()
    for line in fold(program.instructions):
        counts[line.instruction] += line.times
    assert counts == Counter(program.instructions)


@quick
@given(programs, programs)
def test_an_alignment_holds_both_sides_in_order(base, new):
    pairs = align(base, new, {})
    assert [pair.base for pair in pairs if pair.base] == fold(base.instructions)
    assert [pair.new for pair in pairs if pair.new] == fold(new.instructions)


@quick
@given(programs, programs)
def test_the_hunks_add_up_to_the_total(base, new):
    heads = [line for line in shown(base, new).splitlines() if line.startswith("@@")]
    total = sum(int(head.rpartition(" ")[2]) for head in heads)
    assert total == len(new.instructions) - len(base.instructions)


def test_code_that_only_moved_is_the_same():
    base = trace("jmp <f+0x10>", "movq <a.12+0x8>(%rip), %rax", "movq $0xffffffff81000000, %rdi")
    new = trace(
        "jmp <f+0x14>", "movq <a.13+0x8>(%rip), %rax", "movq $0xffffffff9a000000, %rdi", start=4
    )
    assert changes(base, new) == []
    assert "no instruction was added or removed." in shown(base, new)


def test_a_longer_loop_is_one_change_per_instruction():
    base, new = (trace("mov", *["subs", "b.ne"] * turns, "isb", arch="arm64") for turns in (24, 32))
    assert changes(base, new) == [("subs", "subs", 24, 32), ("b.ne", "b.ne", 24, 32)]
    assert "24x->32x" in shown(base, new)


def test_other_registers_do_not_hide_the_added_instruction():
    base = trace("movq 8(%rdi), %rax", "addq $1, %rax", "retq")
    new = trace("movq 8(%rdi), %rcx", "lfence", "addq $1, %rcx", "retq")
    marks = [line[0] for line in shown(base, new).splitlines() if " f+0x" in line]
    assert marks == ["~", "+", "~", " "]


@pytest.mark.parametrize("new", ["movq %rax, %cr3", "callq <h>"])
def test_a_dearer_operand_or_another_callee_is_a_change(new):
    old = "callq <g>" if new.startswith("call") else "movq %rax, %rbx"
    assert changes(trace(old), trace(new)) == [(old, None, 1, 0), (None, new, 0, 1)]


@pytest.mark.parametrize(
    ("arch", "text", "cost"),
    [
        ("x86_64", "movq %rsp, %cr3", "switches page tables"),
        ("x86_64", "movq %cr3, %rsp", None),
        ("x86_64", "verw <x86_verw_sel>(%rip)", "clears CPU buffers"),
        ("x86_64", "wrmsr", "writes an MSR"),
        ("x86_64", "lfence", "barrier"),
        ("x86_64", "xchgq %rax, %rbx", None),
        ("x86_64", "xchgq %rax, (%rbx)", "atomic"),
        ("arm64", "msr ttbr1_el1, x30", "switches page tables"),
        ("arm64", "mrs x30, ttbr1_el1", None),
        ("arm64", "dsb nsh", "barrier"),
        ("arm64", "sbfx x0, x1, #0, #56", None),
    ],
)
def test_costly_instructions(arch, text, cost):
    assert ISAS[arch].cost(text) == cost


@quick
@given(programs)
def test_a_file_reads_back_the_same(program):
    assert store.from_document(json.loads(store.dumps(program)), "t") == program


junk = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=5),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=3), inner, max_size=2)
    ),
    max_leaves=4,
)


@quick
@given(st.data(), junk)
def test_any_damaged_field_is_refused_or_shown(data, value):
    document = store.to_document(trace("nop"))
    holder = data.draw(st.sampled_from([document, document["instructions"][0]]))
    holder[data.draw(st.sampled_from(sorted(holder)))] = value
    try:
        found = store.from_document(document, "t.json")
    except UsageError as error:
        assert str(error).startswith("t.json: ")
    else:
        assert "total" in listing.summary(found) and "net" in shown(trace("nop"), found)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda text: text[:-30], "truncated"),
        (lambda text: text.replace('"version": 1', '"version": 2'), "newer"),
        (lambda text: text.replace("xperf-trace", "other"), "trace"),
        (lambda text: text.replace('"offset": 0', '"offset": "0"'), "instructions[0].offset"),
        (lambda text: text.replace("x86_64", "arm64"), "cannot be compared"),
    ],
)
def test_a_bad_file_is_named_with_its_cause(lab, tmp_path, damage, cause):
    text = store.dumps(trace("nop"))
    (tmp_path / "a.json").write_text(text)
    (tmp_path / "b.json").write_text(damage(text))
    done = lab("compare", tmp_path / "a.json", tmp_path / "b.json")
    assert done.returncode == 2
    assert cause in done.stderr and str(tmp_path) in done.stderr


def test_one_instruction_fails_a_gate(lab, tmp_path):
    base, new = tmp_path / "a.json", tmp_path / "b.json"
    base.write_text(store.dumps(trace("nop")))
    new.write_text(store.dumps(trace("nop", "lfence")))
    done = lab("compare", base, new, "--fail-above", "0", "--json")
    assert done.returncode == 1
    row = json.loads(done.stdout)["rows"][-1]
    assert (row["name"], row["delta"], row["verdict"]) == ("syscall/total", 1, "slower")
    assert lab("compare", new, base, "--fail-above", "0").returncode == 0


def test_text_from_a_file_cannot_steer_the_terminal():
    evil = Instruction("f\x1b[2J", 0, "nop\x1b[2J", "entry\x1b[2J", "a.c\x1b[2J")
    bad = replace(trace("nop"), instructions=(evil,), environment={"kernel": "\x1b[2J"})
    assert "\x1b" not in shown(trace("nop"), bad)


def test_code_that_moved_to_another_function_pairs_up():
    def vector(name, *more):
        texts = ["mov x30, #0x18", f"b <{name}+0x8>", "isb", *more]
        steps = (Instruction(name, 4 * n, text, "entry") for n, text in enumerate(texts))
        return Trace("syscall", "arm64", False, tuple(steps))

    switch = "msr ttbr1_el1, x30"
    assert changes(vector("bhb"), vector("tramp", switch)) == [(None, switch, 0, 1)]


def test_a_change_that_comes_from_layout_is_explained():
    plain = trace("retq")
    thunked = replace(plain, instructions=(Instruction("its_return_thunk", 0, "retq", "entry"),))
    assert "where the code lies" in shown(plain, thunked)
    assert "where the code lies" not in shown(thunked, thunked)
