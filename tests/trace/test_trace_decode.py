# SPDX-License-Identifier: GPL-2.0
"""Naming instructions and cutting spans, on a miniature kernel that is assembled here."""

import subprocess

import pytest

from xperf_lab.errors import FailedError
from xperf_lab.kernel import ARCHES
from xperf_lab.trace import spans
from xperf_lab.trace.decode import Decoded, Decoder, _arm64_refused, disassemble, guess_slide
from xperf_lab.trace.elf import Image
from xperf_lab.trace.isa import ISAS
from xperf_lab.trace.lines import source_lines

X86 = """
    .macro func name
    .type \\name, @function
\\name:
    .endm
func start_kernel
    call helper
inner_label:
    mov counter+8(%rip), %rax
store:
    movq $-38, 8(%rbx)
    .size start_kernel, . - start_kernel
func __helper
func helper
    ret
    .size helper, 1
    .size __helper, 1
    .data
counter: .quad 0, 0
    .size counter, 16
"""

ARM64 = """
_text:
    .type start_kernel, %function
start_kernel:
    bl helper
    .size start_kernel, 4
    .type helper, %function
helper:
    adrp x1, counter
    ldr x0, [x1, :lo12:counter+8]
    mov x1, x2
    ldr x0, [x1, #8]
    .size helper, . - helper
    .balign 4096
__entry_tramp_text_start:
tramp_vectors:
    nop
    .balign 4096
tramp_exit:
    msr ttbr1_el1, x29
    .size tramp_exit, 4
    .balign 4096
__entry_tramp_text_end:
    .data
    .balign 4096
counter: .quad 0, 0
    .size counter, 16
_end:
"""


def link(folder, arch, source, *flags):
    (folder / "init").mkdir()
    (folder / "init/main.c").write_text(source)
    command = [ARCHES[arch].require_gcc(), "-nostdlib", "-static", "-no-pie", *flags]
    command += ["-Wl,-Ttext=0xffffffff81000000,-e,0", "-x", "assembler", "init/main.c"]
    subprocess.run([*command, "-o", "vmlinux"], cwd=folder, check=True)
    return Image(folder / "vmlinux")


def run(image, arch, places):
    """places maps each address at which an instruction ran to where it was linked."""
    code = {pc: image.code(linked, ISAS[arch].longest) for pc, linked in places.items()}
    decoder = Decoder(arch, image, code, guess_slide(arch, image, list(places), code))
    return [(d.symbol, d.offset, d.text) for d in decoder.decode(list(places))]


@pytest.mark.parametrize("slide", [0, 0x1A200000])
def test_x86_operands_get_names_wherever_kaslr_put_the_kernel(tmp_path, slide):
    image = link(tmp_path, "x86_64", X86)
    linked = (image.addresses[name] for name in ("start_kernel", "helper", "inner_label", "store"))
    assert run(image, "x86_64", {address + slide: address for address in linked}) == [
        ("start_kernel", 0, "callq <helper>"),
        ("helper", 0, "retq"),
        ("start_kernel", 5, "movq <counter+0x8>(%rip), %rax"),
        ("start_kernel", 12, "movq $-0x26, 8(%rbx)"),
    ]


@pytest.mark.parametrize("slide", [0, 0x1A200000])
def test_arm64_variables_and_the_trampolines_second_mapping(tmp_path, slide):
    image = link(tmp_path, "arm64", ARM64)
    start = image.addresses["start_kernel"]
    places = {0xFFFFFBFFFDBF9000: image.addresses["tramp_exit"]}
    places |= {address + slide: address for address in range(start, start + 20, 4)}
    assert run(image, "arm64", places) == [
        ("tramp_exit", 0, "msr ttbr1_el1, x29"),
        ("start_kernel", 0, "bl <helper>"),
        ("helper", 0, f"adrp x1, #{image.addresses['counter'] + slide:#x}"),
        ("helper", 4, "ldr x0, [x1, :lo12:<counter+0x8>]"),
        ("helper", 8, "mov x1, x2"),
        ("helper", 12, "ldr x0, [x1, #8]"),
    ]


@pytest.mark.parametrize(("flags", "line"), [(["-g"], "init/main.c:4"), ([], None)])
def test_source_lines_are_relative_to_the_tree(tmp_path, flags, line):
    image = link(tmp_path, "arm64", "\nstart_kernel:\nnop\nhere: ret\n", *flags)
    here, tool = image.addresses["here"], f"{ARCHES['arm64'].cross_compile}addr2line"
    assert source_lines(image, [here], tool).get(here) == line


def test_an_instruction_that_capstone_lacks_is_still_listed():
    assert disassemble("x86_64", 0, b"\x0f\x01\xc6\x90") == (3, "wrmsrns")
    assert disassemble("arm64", 0, bytes.fromhex("b50a40b8")) == (4, "ldtr w21, [x21]")
    assert disassemble("arm64", 0, b"\xff\xff\xff\xff") == (4, ".inst 0xffffffff")


def stay(*steps):
    return [Decoded(address, 1, symbol, 0, *rest) for address, symbol, *rest in steps]


STAMP, CLOCK = (1, "f", "rdtsc", True), (1, "f", "rdtsc")
COPY = (2, "xperf_copy_record", "retq", True)


def test_the_kernels_own_counter_reads_are_no_stamps():
    way_in = STAMP, CLOCK, STAMP, CLOCK, STAMP
    steps = stay((0, "entry", "swapgs"), *way_in, COPY, STAMP, CLOCK, STAMP)
    found = spans.by_stamps(steps, *spans.stamps_in(steps, ISAS["x86_64"]))
    assert found == [
        "u2k",
        *["entry"] * 2,
        *["handler"] * 2,
        *["instrument"] * 2,
        *["exit"] * 2,
        "k2u",
    ]


@pytest.mark.parametrize(("before", "after"), [(2, 2), (3, 1), (3, 0), (0, 0)])
def test_a_missing_stamp_is_not_papered_over(before, after):
    steps = stay(*[STAMP] * before, CLOCK, COPY, CLOCK, *[STAMP] * after)
    with pytest.raises(FailedError, match="five stamps"):
        spans.stamps_in(steps, ISAS["x86_64"])


def test_a_handler_reached_through_a_retpoline_ends_at_its_return():
    steps = stay(
        (10, "do_syscall_64", "callq <thunk>"),
        (20, "thunk", "callq <thunk+0x2>"),
        (22, "thunk", "retq"),
        (30, "__x64_sys_getppid", "jmp <return_thunk>"),
        (40, "return_thunk", "retq"),
        (11, "do_syscall_64", "nop"),
    )
    assert spans.by_symbols(steps, ISAS["x86_64"]) == [*["entry"] * 3, *["handler"] * 2, "exit"]


def test_a_crossing_with_no_known_symbol_is_not_split():
    assert spans.by_symbols(stay((1, "f", "nop")), ISAS["x86_64"]) == ["kernel"]


@pytest.mark.parametrize(
    ("word", "old", "kind"),
    [
        (0xD503229F, "hint #0x14", "barrier"),
        (0xD50330FF, "msr s3_3_c3_c0_7, xzr", "barrier"),
        (0xD5182116, "msr s3_0_c2_c1_0, x22", "writes a system register"),
        (0xD50B7C23, "sys #3, c7, c12, #1, x3", "cache operation"),
        *((word, "", "atomic") for word in (0xB8240025, 0xF8218260, 0x88E0FCA4, 0x4860FC82)),
        (0xB8BFC020, "", None),  # LDAPR is encoded among them
    ],
)
def test_an_old_capstone_gives_the_same_classes(word, old, kind):
    new = disassemble("arm64", 0, word.to_bytes(4, "little"))[1]
    assert [ISAS["arm64"].cost(text) for text in (new, old or _arm64_refused(word))] == [kind] * 2


@pytest.mark.parametrize(
    ("code", "kind"),
    [
        ("f048ff00", "atomic"),  # lock incq (%rax)
        ("3e48ff00", "atomic"),  # the same on a kernel that has found one CPU
        ("3e0fb111", "atomic"),
        ("48ff00", None),
        ("3effd0", "indirect branch"),  # notrack call *%rax
    ],
)
def test_an_atomic_stays_one_without_its_lock_prefix(code, kind):
    assert ISAS["x86_64"].cost(disassemble("x86_64", 0, bytes.fromhex(code))[1]) == kind


def test_a_retpoline_is_one_indirect_thunk():
    calls = (f"callq <__x86_indirect_thunk_array{at}>" for at in ("", "+0x160", "+0x6", "+0x166"))
    assert list(map(ISAS["x86_64"].cost, calls)) == ["indirect thunk"] * 2 + [None] * 2


PREEMPTED_COPY = """
    .macro mark kind
1:  .pushsection .debug_xperf
    .quad 1b, \\kind
    .popsection
    .endm
start_kernel:
    mark 1
    call xperf_copy_record
stamp:
    rdtsc
    mark 0
theirs:
    nop
xperf_copy_record:
    call __schedule
copied:
    ret
__schedule:
    mark 1
    nop
    mark 0
switched:
    ret
"""


def test_a_hook_of_the_scheduler_does_not_end_a_preempted_copy(tmp_path):
    image = link(tmp_path, "x86_64", PREEMPTED_COPY)
    names = "start_kernel xperf_copy_record __schedule switched copied stamp theirs"
    path = [image.addresses[name] for name in names.split()]
    decoder = Decoder("x86_64", image, {pc: image.code(pc, 15) for pc in path}, 0)
    assert [step.own for step in decoder.decode(path)] == [True] * 6 + [False]
