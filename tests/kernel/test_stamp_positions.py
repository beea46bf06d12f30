# SPDX-License-Identifier: GPL-2.0
"""In exact mode a span is a count of instructions, which proves where each stamp sits."""

import json
from pathlib import Path

import pytest

from xperf_lab import vm
from xperf_lab.kernel import KernelSpec, build

PATCHES = Path(__file__).parent / "patches"
SPANS = ("u2k", "entry", "handler", "instrument", "exit", "k2u")

EDGE_LIMITS = {
    "x86_64": {"fault": (7, 9), "syscall": (9, 9)},
    "arm64": {"fault": (6, 6), "syscall": (6, 6)},
}

# The sums of the NOPs in patches/nops-SIDE-ARCH.patch, with page-table isolation on.
NOPS = {
    ("entry", "x86_64"): {
        "syscall": {"entry.pagetable": 1, "entry.asm": 2, "entry.c": 4},
        "fault": {"entry.asm": 8 + 16, "entry.c": 32},
    },
    ("exit", "x86_64"): {
        "syscall": {"exit.c": 1, "exit.asm": 2 + 4},
        "fault": {"exit.pagetable": 8, "exit.asm": 16},
    },
    ("entry", "arm64"): {
        "syscall": {"entry.pagetable": 1, "entry.asm": 4 + 2, "entry.c": 8},
        "fault": {"entry.pagetable": 1, "entry.asm": 4 + 2},
    },
    ("exit", "arm64"): {
        "syscall": {"exit.c": 1, "exit.asm": 2, "exit.pagetable": 4},
        "fault": {"exit.asm": 2, "exit.pagetable": 4},
    },
}


def growth(before, after):
    return {span: after[span] - before[span] for span in before if after[span] != before[span]}


def test_the_stamps_are_at_the_edge_on_every_route(stamped, routes, counts):
    for route in routes:
        for probe, (u2k, k2u) in EDGE_LIMITS[stamped.arch].items():
            for name in (probe, f"{probe}-null"):
                spans = counts(stamped, route)[name]
                assert 0 < spans["u2k"] <= u2k and 0 < spans["k2u"] <= k2u, (route, name)


def test_the_spans_add_up(stamped, routes, counts):
    for route in routes:
        for probe, spans in counts(stamped, route).items():
            assert sum(spans[span] for span in SPANS) == spans["total"], (route, probe)


def test_two_boots_give_the_same_medians(stamped, counts):
    assert counts(stamped, "switch") == counts(stamped, "switch", append="second_boot=1")


def test_page_table_isolation_grows_entry_and_exit_alone(stamped, counts):
    for probe, plain in counts(stamped, "plain").items():
        change = growth(plain, counts(stamped, "switch")[probe])
        # Only arm64's direct vector has to start with a branch.
        assert change.pop("u2k", 0) == {"x86_64": 0, "arm64": -1}[stamped.arch]
        assert change.keys() == {"entry", "exit", "total"}, probe
        assert change["entry"] > 0 and change["exit"] > 0


def test_clearing_the_branch_history_grows_entry(line, stamped, counts):
    known = "CONFIG_MITIGATION_SPECTRE_BHI" in stamped.describe()["options"]
    if (line, stamped.arch, known) == ("6.8", "x86_64", False):
        pytest.skip("the first releases of 6.8 predate this mitigation")
    route, off, on = {
        "x86_64": ("plain", "spectre_bhi=off", "spectre_bhi=on spectre_v2=retpoline,lfence"),
        "arm64": ("bhb", "nospectre_bhb", ""),
    }[stamped.arch]
    before, after = (counts(stamped, route, append=text)["syscall-null"] for text in (off, on))
    assert after["entry"] - before["entry"] > 70
    assert after["k2u"] == before["k2u"] and after["u2k"] <= before["u2k"]


def test_the_instrument_passes_its_own_check(stamped, boot_on):
    command = [vm.XPERF, "check", "--clock", "exact", "--json"]
    (ran,) = vm.run_guest(stamped, boot_on("switch"), [command]).results
    checks = {check["check"]: check for check in json.loads(ran.stdout)["checks"]}
    others = {name: one["verdict"] for name, one in checks.items() if one["verdict"] != "passed"}
    # Those need a CPU that runs instructions side by side.
    assert (ran.status, others) == (0, dict.fromkeys(("waits", "first", "inner", "net"), "skipped"))
    for span in ("u2k", "handler", "k2u"):
        assert checks[span]["value"] == checks[span]["expected"] >= 3 * 511


def test_detail_divides_entry_and_exit_and_leaves_the_edges(stamped, routes, counts):
    for route in routes:
        switch = {"switch": "pagetable", "switch+bhb": "trampoline"}.get(route)
        for probe, spans in counts(stamped, route, "--detail").items():
            plain = counts(stamped, route)[probe]
            assert (spans["u2k"], spans["k2u"]) == (plain["u2k"], plain["k2u"])
            parts = {"entry.asm", "entry.c", "exit.c", "exit.asm"}
            parts |= {f"entry.{switch}", "exit.pagetable"} if switch else set()
            assert {span for span in spans if "." in span} == parts, (route, probe)
            for side in ("entry", "exit"):
                assert sum(spans[part] for part in parts if part.startswith(side)) == spans[side]


@pytest.mark.boot
@pytest.mark.parametrize("side", ["entry", "exit"])
def test_added_nops_grow_one_span_by_their_number(kernel, side, counts):
    patch = PATCHES / f"nops-{side}-{kernel.arch}.patch"
    padded = build(KernelSpec(arch=kernel.arch, patches=(patch,)))
    for probe, parts in NOPS[side, kernel.arch].items():
        whole = dict.fromkeys((side, "total"), sum(parts.values()))
        assert growth(counts(kernel, "switch")[probe], counts(padded, "switch")[probe]) == whole
        before, after = (counts(k, "switch", "--detail")[probe] for k in (kernel, padded))
        assert growth(before, after) == whole | parts


def test_a_client_of_the_first_abi_still_works(stamped, programs, boot_on, counts, check_output):
    files = programs("abi_v1_client")
    output = vm.run_guest(stamped, boot_on("switch"), [["/bin/abi_v1_client"]] * 3, files)
    check_output(output)
    # An interrupt can lengthen any one sample.
    rows = [result.stdout.split() for result in output.results]
    least = {span: min(int(row[row.index(span) + 1]) for row in rows) for span in SPANS}
    expected = counts(stamped, "switch")["syscall"]
    assert all(least[span] == expected[span] for span in ("entry", "handler", "exit")), least
