# SPDX-License-Identifier: GPL-2.0
"""A hook fits by the code around it, and by nothing else."""

import difflib
import random
import re

import pytest

from xperf_lab.kernel import fixes, hook_checks, index, placing, pristine_source, series
from xperf_lab.kernel.patches import Patch, PatchMismatch
from xperf_lab.kernel.patches import changes as with_gnu_patch

ENTRY_C = "arch/x86/entry/common.c"
ENTRY_S = "arch/x86/entry/entry_64.S"
ARM64_S = "arch/arm64/kernel/entry.S"

# A line that begins with + is the hook.
SOURCE = """\
#include <linux/a.h>
#include <linux/b.h>
+#include <linux/xperf.h>
#include <linux/c.h>
#include <linux/d.h>

void serve(int nr)
{
	first();
	second();
	enter();
	/* The work. */
+	stamp();
	work();
	leave();
}
"""


def sides(marked):
    return re.sub(r"(?m)^\+.*\n", "", marked), re.sub(r"(?m)^\+", "", marked)


def patch_of(path, marked, heading):
    old, new = (side.splitlines(keepends=True) for side in sides(marked))
    text = "".join(difflib.unified_diff(old, new, f"a/{path}", f"b/{path}", n=2))
    return Patch("hook.patch", text.replace(" @@\n", f" @@ {heading}\n").encode(), (path,))


@pytest.fixture
def place(tmp_path):
    """Apply the hooks of one text to another.  Return the conflicts, having checked a fit."""

    def run(vendors, path=ENTRY_C, ours=SOURCE, heading="void serve(int nr)"):
        patch = patch_of(path, ours, heading)
        before, after = (index.Content(side.encode()) for side in sides(vendors))
        result = placing.attempt(tmp_path, patch, {path: before}, reverse=False)
        if not result.failures:
            assert result.changes[path].data.decode() == after.data.decode()
            assert placing.attempt(tmp_path, patch, result.changes, True).changes == {path: before}
        return [failure.partition(") ")[2] for failure in result.failures]

    return run


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("#include <linux/c.h>", "#include <linux/ctype.h>\n#include <linux/c.h>"),
        ("#include <linux/b.h>\n", ""),
        ("\tleave();", "\tbackport();\n\tleave();"),
        ("\twork();", "\t/*\n\t * Why.\n\t */\n\twork();"),
        ("void serve(int nr)", "static long serve(long nr, bool more)"),
    ],
)
def test_an_unrelated_change_leaves_the_hook_its_place(place, old, new):
    assert place(SOURCE.replace(old, new)) == []


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("\twork();", "\tmitigate();\n\twork();"),
        ("\twork();", "\tif (nr)\n\t\twork();"),
        ("\twork();", "\t/* Short. */ mitigate();\n\twork();"),
        ("\twork();", "#ifdef CONFIG_WORK\n\twork();\n#endif"),
        ("\twork();", "\twork(nr);"),
        ("\tenter();", "\tenter();\n}\n\nvoid other(void)\n{\n\tenter();"),
    ],
)
def test_new_entry_code_beside_a_hook_is_for_a_person_to_judge(place, old, new):
    assert place(SOURCE.replace(old, new)) == ["does not match"]


def test_two_places_are_no_place(place):
    twice = SOURCE.replace("\tleave();", "\tenter();\n\t/* The work. */\n\twork();\n\tlast();")
    assert place(twice) == ["matches in 2 places"]


def test_elsewhere_one_neighbour_is_enough_unless_it_is_conditional(place):
    backport = SOURCE.replace("\twork();", "\tbackport();\n\twork();")
    assert place(backport, "kernel/fork.c") == []
    conditional = backport.replace("\tsecond();", "#ifdef CONFIG_X").replace("\tleave();", "#endif")
    assert place(conditional, "kernel/fork.c") == ["does not match"]


def test_an_assembler_hook_goes_into_the_macro_that_has_its_arguments(place):
    stub = ".macro {}\nSYM_CODE_START(\\sym)\n\tONE\n\tTWO\n\tENDBR\n{}\tCLAC\n\tcld\n.endm\n"
    ours = stub.format("idtentry sym code", "+\tFIRST \\code\n")
    vendors = (stub.format("idtentry_nmi sym", "") + ours).replace("TWO", "HINT")
    assert place(vendors, ENTRY_S, ours, "SYM_CODE_START(\\sym)") == []


@pytest.mark.parametrize("seed", range(20))
def test_comments_and_blank_lines_never_move_a_hook(tmp_path, seed):
    chance, (old, new) = random.Random(seed), sides(SOURCE)
    noise = ["", "\n", "\t/* work(); */\n", "\t/*\n\t * enter();\n\t */\n", "\t// work();\n"]
    noisy = "".join(chance.choice(noise) + line for line in old.splitlines(keepends=True))
    patch = patch_of(ENTRY_C, SOURCE, "void serve(int nr)")
    result = placing.attempt(tmp_path, patch, {ENTRY_C: index.Content(noisy.encode())}, False)

    def tokens(text):
        return re.sub(r"(?s)/\*.*?\*/|//[^\n]*", "", text).split()

    assert tokens(result.changes[ENTRY_C].data.decode()) == tokens(new)


@pytest.mark.parametrize(
    ("needs", "header", "unmet"),
    [("TDX", "TDX", 0), ("TDX", "TDX_HOST", 1), ("no TDX", "TDX", 1), ("no TDX", "SEV", 0)],
)
def test_an_adaptation_fits_only_the_interface_that_it_is_for(write, needs, header, unmet):
    patch = Patch("p", f"Why.\n\nNeeds: {needs} in a.h\n---\n".encode(), ())
    assert len(list(hook_checks.unmet_needs(write("a.h", header).parent, patch))) == unmet


@pytest.fixture
def vendor(tmp_path):
    """Return the series' changes to the touched files of a line, after some edits to them."""

    def fit(*edits, line="6.12", arch=""):
        source = pristine_source(line)
        for path in {path for patch in series.load(line) for path in patch.paths}:
            index.write(tmp_path / path, index.read(source / path))
        for path, old, new in edits:
            text = (tmp_path / path).read_text()
            assert old in text
            (tmp_path / path).write_text(text.replace(old, new))
        return series.changes(tmp_path, f"{line}.1", arch=arch)

    return fit


def test_a_lines_own_tree_gets_what_patch_would_give(line, source):
    tree = pristine_source(source)
    assert series.changes(tree, f"{line}.1") == with_gnu_patch(tree, series.load(line))


@pytest.mark.boot
def test_a_vendors_includes_and_options_change_nothing_else(vendor, capsys):
    plain = vendor()
    edits = [
        ("arch/x86/kernel/cpu/common.c", "#include <linux/pgtable.h>\n", "#include <ctype.h>\n"),
        ("kernel/sys.c", "#include <linux/uaccess.h>\n", "#include <linux/rh_flags.h>\n"),
        ("arch/x86/Kconfig", "\tselect HAVE_GENERIC_VDSO\n", "\tselect VENDOR\n"),
        ("kernel/fork.c", "\ttsk->wake_q.next = NULL;\n", "\ttsk->vendor = NULL;\n"),
    ]
    edited = vendor(*((path, line, line + extra) for path, line, extra in edits))
    for path, _, extra in edits:
        edited[path] = index.Content(edited[path].data.replace(extra.encode(), b""))
    assert (edited == plain, capsys.readouterr().err) == (True, "")


@pytest.mark.boot
@pytest.mark.parametrize(
    ("edit", "complaint"),
    [
        ((ENTRY_S, "\tpopq\t%rsp\n", "\tcmpq\t$0, %rax\n\tpopq\t%rsp\n"), "may change CF"),
        ((ENTRY_S, "\tpushq\t(%rdi)\t\t/* RDI */\n", "\tpushq\t(%rdi)\n" * 2), "holds 3 words"),
        ((ARM64_S, "\tldp\tx2, x3, [sp", "\ttst\tx2, #1\n\tldp\tx2, x3, [sp"), "may change NZCV"),
    ],
)
def test_a_backport_that_would_make_the_last_stamp_unsafe_is_refused(vendor, edit, complaint):
    with pytest.raises(PatchMismatch, match=complaint):
        vendor(edit)


@pytest.mark.boot
def test_a_conflict_in_x86_is_nothing_to_arm64(vendor, capsys):
    """Some of x86's patches edit generic files too."""
    edits = [
        ("arch/x86/include/asm/processor.h", "struct tss_struct {", "struct vendors_tss {"),
        ("arch/arm64/Kconfig", "\tselect HAVE_KRETPROBES\n", "\tselect VENDOR\n"),
    ]
    assert b"xperf_exit_last" in vendor(*edits, arch="arm64")[ARM64_S].data
    assert capsys.readouterr().err == ""
    with pytest.raises(PatchMismatch, match="asm/processor"):
        vendor(*edits, arch="x86_64")


@pytest.mark.parametrize("name", ["5.15-older", "6.6-older"])
def test_the_hooks_for_trees_before_verw_moved_never_precede_it(tmp_path, name):
    """The tree is made of the patch's own context."""
    patch = next(patch for patch in series.load(name) if patch.paths == (ENTRY_S,))
    rows = patch.data.partition(b"\n+++ ")[2].splitlines(keepends=True)[1:]
    earlier = b"".join(re.sub(rb"^@@.*@@ ?|^ ", b"", row) for row in rows if row[:1] != b"+")
    later = re.sub(rb"(?=\t(sysretq|jmp|INTERRUPT_RETURN))", b"\tCLEAR_CPU_BUFFERS\n", earlier)

    def conflicts(text):
        return len(placing.attempt(tmp_path, patch, {ENTRY_S: index.Content(text)}, False).failures)

    assert (conflicts(earlier), conflicts(later)) == (0, 2)


@pytest.mark.full
def test_a_tree_from_before_verw_moved_is_stamped_last_of_all(vendor):
    stamped = vendor((ENTRY_S, "\tCLEAR_CPU_BUFFERS\n", ""), line="6.1")[ENTRY_S].data.decode()
    exits = re.findall(r"\t(\w+)\n\tXPERF_EXIT_LAST_STAMP\n\t(\w+)", stamped)
    assert exits == [("swapgs", "sysretq"), ("swapgs", "jmp")]


@pytest.mark.parametrize(
    ("definition", "caller", "is_fixed"),
    [
        ("bool", "is_callthunk(ip)", True),
        ("bool", "", False),
        ("static bool", "is_callthunk", False),
    ],
)
def test_a_vendors_build_fault_is_fixed_only_where_it_is(tmp_path, definition, caller, is_fixed):
    thunks = f"}}\n\n#ifdef CONFIG_BPF_JIT\n{definition} is_callthunk(void *addr)\n{{\n"
    index.write(tmp_path / "arch/x86/kernel/callthunks.c", index.Content(thunks.encode()))
    index.write(tmp_path / "arch/x86/kernel/unwind_orc.c", index.Content(caller.encode()))
    changed = b"".join(content.data for content in fixes.changes(tmp_path, {}).values())
    assert (b"CONFIG_UNWINDER_ORC" in changed) == is_fixed


@pytest.mark.parametrize(("setup", "is_fixed"), [("early_parse_smp_cfg();", True), ("", False)])
def test_the_apic_is_left_to_the_early_pass_only_if_there_is_one(tmp_path, setup, is_fixed):
    parser = (
        "int smp_read_mpc(void)\n{\n\n\t/* Initialize the lapic mapping */\n"
        "\tif (!acpi_lapic)\n\t\tregister_lapic_address(mpc->lapic);\n\n"
    )
    index.write(tmp_path / "arch/x86/kernel/mpparse.c", index.Content(parser.encode()))
    index.write(tmp_path / "arch/x86/kernel/setup.c", index.Content(setup.encode()))
    assert bool(fixes.changes(tmp_path, {})) == is_fixed
