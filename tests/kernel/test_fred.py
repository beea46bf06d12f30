# SPDX-License-Identifier: GPL-2.0
"""FRED, in a Bochs that has it: ARGS=--bochs=PROGRAM."""

import json
import os
import re
from dataclasses import replace

import pytest
from tests.kernel.test_bochs import without_bochs_faults
from tests.kernel.test_record import calls, medians, recording, run_of
from tests.kernel.test_selftests import REQUIRED, outcome, selftests  # noqa: F401
from tests.results.schema import checked_runs

from xperf_lab import results, vm
from xperf_lab.errors import UsageError
from xperf_lab.kernel import DEFAULT_LINE, series
from xperf_lab.verify import checks
from xperf_lab.vm import bochs

pytestmark = [pytest.mark.full, pytest.mark.parametrize("arch", ["x86_64"], indirect=True)]
one_line = pytest.mark.parametrize("line", [DEFAULT_LINE], indirect=True)

BOOT = vm.BootSpec("fred=on pti=off", bochs.FRED_MODEL, "exact", timeout=1800, emulator="bochs")
INNER = ("entry", "handler", "exit")
BAD_GS = {"fsgsbase_64", "ldt_gdt_64"}
SELFTESTS = {
    "64-bit": {name for name in REQUIRED["x86_64"] if name.endswith("_64")} - BAD_GS,
    "32-bit": {name for name in REQUIRED["x86_64"] if name.endswith("_32")},
    "bad-gs": BAD_GS,
}


@pytest.fixture(autouse=True)
def emulator(arch, pytestconfig, monkeypatch):
    if given := pytestconfig.getoption("bochs"):
        monkeypatch.setenv("PATH", str(given.resolve().parent), prepend=os.pathsep)
    try:
        bochs.check(arch, BOOT)
    except UsageError:
        pytest.skip("this Bochs has no FRED; give one that does with ARGS=--bochs=PROGRAM")


@pytest.fixture
def fred(line, stamped):
    if not any("FRED" in patch.name for patch in series.load(line)):
        pytest.skip(f"Linux {line} has no FRED")
    return stamped


@pytest.fixture
def guest(fred, check_output):
    def run(commands, files=None, append="", check=True):
        boot = replace(BOOT, append=f"{BOOT.append} {append}")
        output = vm.run_guest(fred, boot, [[vm.XPERF, "info"], *commands], files or {})
        said = without_bochs_faults(output.console)
        check_output(replace(output, console=said, results=output.results if check else []))
        assert re.search(r"delivery +FRED", output.results[0].stdout)
        return output.results[1:]

    return run


def test_verify_passes_its_route(fred, source, lab):
    done = lab("verify", "--arch", "x86_64", "--kernel", source, "--timeout", 1800)
    assert done.returncode == 0, done.stdout + done.stderr
    assert [row.split()[2] for row in done.stdout.splitlines() if " fred " in row] == ["passed"] * 5


@one_line
def test_verify_does_not_take_the_idt_for_fred(fred):
    boot = replace(BOOT, append="fred=off")
    assert checks._without_fred(fred, boot) == "the kernel did not turn FRED on"


def test_an_interrupt_is_split(guest):
    words = ["--probe", "irq-timer", "--samples", "32", "--detail"]
    (ran,) = guest([vm.xperf_command(BOOT, words)], append="highres=on")
    (run,) = checked_runs(ran.stdout)
    spans = {name: span["p50"] for name, span in run["probes"]["irq-timer"]["spans"].items()}
    assert run["environment"]["delivery"] == "fred" and "entry.pagetable" not in spans
    assert 0 < spans["u2k"] < 30 and 0 < spans["k2u"] < 10 and spans["handler"] > 100


@one_line
def test_the_study_shows_both_deliveries(fred, lab, tmp_path):
    done = lab("study", "fred", "--accel", "exact", "-o", tmp_path)
    print(done.stdout)
    assert done.returncode == 0 and "delivery: fred" in done.stdout, done.stderr
    runs = {name: results.load(tmp_path / name)["runs"][0] for name in ("idt", "fred")}
    assert all(run["environment"]["delivery"] == name for name, run in runs.items())
    for probe in ("syscall", "fault", "trap-null", "irq-timer"):
        idt, new = (run["probes"][probe]["spans"] for run in runs.values())
        assert new["exit"]["net"] < idt["exit"]["net"]
    idt, new = (run["probes"]["syscall"]["spans"]["handler"]["net"] for run in runs.values())
    assert idt == new
    assert "delivery" in lab("compare", tmp_path / "idt", tmp_path / "fred").stdout


@one_line
def test_misuse_is_harmless(guest, programs):
    files = programs("errnos", "stacks", "lifecycle")
    assert min(ran.stdout.count("ok ") for ran in guest([[f] for f in files], files)) > 15


@one_line
def test_a_recorded_bystander_is_untouched(guest, programs):
    (ran,) = guest([[vm.XPERF, "record", "--", "/bin/stress", "10000"]], programs("stress"))
    seen = json.loads(ran.stdout)
    assert (seen["corrupted"], seen["wrong"]) == (0, 0) and seen["signals"] > 0
    assert "sys:getppid" in ran.stderr


@pytest.fixture
def calls32(guest, compile_32):
    """A 32-bit program, if this Bochs can return to one."""
    files = compile_32("calls32")
    if guest([list(files)], files, "xperf=off", check=False)[0].status:
        pytest.skip("this Bochs's ERETU checks a 32-bit task against a limit that it never loaded")
    return files


def test_32_bit_calls_are_split(guest, calls32):
    (ran,) = guest([recording(*calls32)], calls32)
    run, names = run_of(ran), ("sys32:getppid", "sys32:getpgrp")
    assert [calls(run, name) for name in names] == [30, 40]
    assert all(20 < medians(run, name)[span] < 400 for name in names for span in INNER)


@one_line
@pytest.mark.parametrize("group", SELFTESTS)
def test_the_selftests_end_the_same_way_beside_an_armed_thread(
    guest, programs, selftests, group, request  # noqa: F811
):  # fmt: skip
    if group == "32-bit":
        request.getfixturevalue("calls32")
    chosen = sorted(f"/selftests/{name}" for name in SELFTESTS[group])
    files = {name: selftests[name] for name in chosen} | programs("beside")
    try:
        before = guest([[name] for name in chosen], files, "xperf=off", check=False)
    except vm.GuestError as crash:
        if group != "bad-gs" or "triple fault" not in str(crash):
            raise
        pytest.skip("when this Bochs's LKGS faults, it leaves the kernel with the user's GS base")
    after = guest([["/bin/beside", name] for name in chosen], files, check=False)
    expected = dict(zip(chosen, map(outcome, before), strict=True))
    print(expected)
    assert dict(zip(chosen, map(outcome, after), strict=True)) == expected
    assert sum(status != 0 for status, *_ in expected.values()) <= len(chosen) // 4
