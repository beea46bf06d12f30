# SPDX-License-Identifier: GPL-2.0
"""Traces of booted kernels."""

import json

import pytest
from tests.results.schema import checked_runs

from xperf_lab import vm
from xperf_lab.count import traces
from xperf_lab.errors import FailedError, UnsupportedError
from xperf_lab.results import costly
from xperf_lab.trace import diff

pytestmark = pytest.mark.boot

TABLES = {"x86_64": ("pti=off", "pti=on"), "arm64": ("kpti=0", "kpti=1")}


def test_pti_reads_as_two_page_table_switches(lab, kernel, tmp_path):
    files = [tmp_path / "off.json", tmp_path / "on.json"]
    for append, file in zip(TABLES[kernel.arch], files, strict=True):
        options = ["--arch", kernel.arch, "--append", f"xperf=off {append}"]
        done = lab("trace", "--probe", "syscall", *options, "-o", file)
        assert done.returncode == 0, done.stderr
    found = json.loads(lab("compare", *files, "--json").stdout)
    change = {row["name"]: row["delta"] for row in found["rows"]}
    switches = [
        (c["span"], c["base"]) for c in found["changes"] if "page tables" in str(c["costly"])
    ]
    assert switches == [("entry", 0), ("exit", 0)]
    assert change["syscall/handler"] == 0
    functions = {c["symbol"] for c in found["changes"]}
    if kernel.arch == "x86_64":
        assert (change["syscall/entry"], change["syscall/exit"]) == (4, 6)
        assert functions == {"entry_SYSCALL_64"}
        assert lab("compare", *files, "--instructions").stdout.count("\n@@ ") == 2
    else:
        assert {"tramp_vectors", "tramp_exit"} <= functions
        assert functions <= {
            "tramp_vectors",
            "tramp_exit",
            "__bp_harden_el1_vectors",
            "vectors",
            "ret_to_user",
        }


@pytest.mark.full
@pytest.mark.parametrize("probe", ["syscall", "syscall-null", "fault", "trap", "open-close"])
def test_without_stamps_the_symbols_give_the_spans(kernel, probe):
    trace = traces(kernel, vm.BootSpec("xperf=off"), [probe])[0]
    spans = [instruction.span for instruction in trace.instructions]
    order = [span for span, before in zip(spans, [None, *spans], strict=False) if span != before]
    if (kernel.arch, probe) == ("x86_64", "syscall-null"):
        assert order == ["entry", "exit"]  # the compiler has inlined all there is to do
    else:
        assert order == ["entry", "handler", "exit"] * (2 if probe == "open-close" else 1)
    assert trace.instructions[-1].text in ("sysretq", "iretq", "eret")
    assert not any(i.symbol == "[unknown]" or i.text[0] == "." for i in trace.instructions)


@pytest.mark.full
def test_two_boots_give_the_same_trace(kernel):
    first, second = (traces(kernel, vm.BootSpec(), ["syscall"])[0] for _ in range(2))
    assert diff.to_json(first, second)["changes"] == []


@pytest.mark.full
def test_xperfs_refusal_is_passed_on(kernel):
    with pytest.raises(UnsupportedError, match="needs kernel stamps"):
        traces(kernel, vm.BootSpec("xperf=off"), ["fault-null"])[0]


@pytest.mark.full
def test_a_panic_ends_it_with_the_console(kernel):
    with pytest.raises(FailedError, match="Kernel panic"):
        traces(kernel, vm.BootSpec("rdinit=/missing"), ["syscall"])[0]


def test_a_run_has_net_counts_and_costly_classes(lab, kernel):
    words = ["--arch", kernel.arch, "--append", TABLES[kernel.arch][1], "--no-control"]
    done = lab("run", *words, "--accel", "exact", "--json")
    for name, probe in checked_runs(done.stdout)[0]["probes"].items():
        net = {span: figures["net"] for span, figures in probe["spans"].items()}
        assert net.pop("total") == sum(net.values()) and net["instrument"] == 0
        assert (net["handler"] == 0) == (name == "fault-null")
        switches = {span: found.get(costly.TABLES) for span, found in probe["costly"].items()}
        assert {span: n for span, n in switches.items() if n} == {"entry": 1, "exit": 1, "total": 2}
        assert costly.COUNTER not in probe["costly"]["total"]
        clears_a_page = (kernel.arch, name) == ("x86_64", "fault")
        assert (probe["spans"]["handler"].get("rep_turns", 0) >= 4095) == clears_a_page


@pytest.mark.parametrize("arch", ["x86_64"], indirect=True)
def test_the_gate_on_results_sees_a_nop_become_verw(lab, kernel, tmp_path):
    for name, append in (("off", "mds=off mmio_stale_data=off tsx_async_abort=off"), ("on", "")):
        words = ["--accel", "exact", "--probe", "syscall", "--append", append, "--no-control"]
        assert lab("run", "--arch", kernel.arch, *words, "-o", tmp_path / name).returncode == 0
    done = lab("compare", tmp_path / "off", tmp_path / "on", "--fail-above", "0")
    assert done.returncode == 1 and done.stderr.endswith(f"0: syscall/exit: {costly.BUFFERS}\n")


@pytest.mark.full
@pytest.mark.parametrize("arch", ["x86_64"], indirect=True)
def test_calls_into_the_padding_of_functions_do_not_mislead_it(kernel):
    boot = vm.BootSpec("spectre_v2=retpoline retbleed=stuff")
    trace = traces(kernel, boot, ["fault"])[0]
    assert trace.stamps and trace.instructions[0].symbol == "asm_exc_page_fault"
    assert not any("[unknown]" in path.functions() for path in trace.paths)


def test_a_misspelt_probe_is_refused_before_any_build(lab):
    done = lab("trace", "--probe", "sycall", "--kernel", "/no/such/tree")
    assert done.returncode == 2 and "did you mean syscall?" in done.stderr
