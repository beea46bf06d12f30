# SPDX-License-Identifier: GPL-2.0
"""The rehearsal's stand-in builds from the series, and its stamps come in order."""

import json
import os
import platform
import re
import subprocess
from pathlib import Path

import pytest
from bench import stand_in
from bench.stand_in import POINT_SPANS, SPANS, Variant, recording
from tests.results.schema import checked_runs

from xperf_lab import resources, vm
from xperf_lab.kernel import ARCHES

PROBES = ["--probe", "sys:sound,sys:bare,sys:planted,sys:handler", "--samples", "256", "--json"]


def built(machine, folder):
    variants = [
        Variant("sound"),
        Variant("bare", stamps=False),
        Variant("planted", work={}),
        Variant("handler", work={"handler": 7}),
        *stand_in.broken_variants(machine),
    ]
    return stand_in.build(variants, machine, folder)


def check_order(probes):
    assert list(probes["bare"]["spans"]) == ["total"]
    assert set(probes["sound"]["spans"]) == {*SPANS, "instrument", "total"}
    assert [probe["dropped"] for probe in probes.values()] == [{}] * 4


def test_its_stamps_come_in_order_on_this_cpu(tmp_path):
    program = built(platform.machine(), tmp_path)
    check_order(json.loads(subprocess.check_output([program, *PROBES]))["runs"][0]["probes"])

    broken = os.environ | {"STAND_IN": "bare-inner-stamps"}
    assert subprocess.run([program, "-p", "syscall", "-n", "8"], env=broken).returncode == 0


def test_a_recording_on_this_cpu_is_net_and_adds_up(tmp_path):
    variants = [Variant("sound"), Variant("sound/bare", stamps=False)]
    program = stand_in.build(variants, platform.machine(), tmp_path, recording.RECORDING)
    run, _ = recording.record(program, "sound", turns=50)
    if run["clock"]["unit"] != "ticks":
        pytest.skip("this CPU is emulated")
    row, totals = run["probes"]["sys:getppid"], run["recording"]["totals"]
    net = {name: span["net_mean"] for name, span in row["spans"].items()}
    fixed = run["recording"]["unstamped"]["syscall"]
    stamped = net["entry"] + net["handler"] + net["exit"]
    assert net["total"] == pytest.approx(stamped + fixed["u2k"] + fixed["k2u"], abs=0.1)
    assert totals["kernel"] / row["calls"] == pytest.approx(net["handler"], abs=0.1)
    crossing = net["total"] - net["handler"]
    assert totals["crossing"] / row["calls"] == pytest.approx(crossing, abs=0.1)
    assert "user" in totals and not run["settings"]["detail"]


@pytest.mark.boot
def test_planted_work_is_counted_in_its_span_alone(kernel, tmp_path):
    files = {"/bin/rehearsal": built(ARCHES[kernel.arch].machine, tmp_path)}
    command = ["/bin/rehearsal", "--clock", "exact", *PROBES]
    (ran,) = vm.run_guest(kernel, vm.BootSpec(accel="exact"), [command], files).results
    probes = json.loads(ran.stdout)["runs"][0]["probes"]
    check_order(probes)
    before, after = (probes[name]["spans"] for name in ("planted", "handler"))
    growth = {span: after[span]["p50"] - before[span]["p50"] for span in SPANS}
    assert growth == dict.fromkeys(SPANS, 0) | {"handler": 7}


def test_points_come_in_order_on_this_cpu_and_leave_the_net_spans(tmp_path):
    variants = [Variant("sound"), Variant("points", points=True)]
    command = [stand_in.build(variants, platform.machine(), tmp_path), "-p", "sys:points,sys:sound"]
    text = subprocess.check_output([*command, "--samples", "512", "--json"], text=True)
    probes = checked_runs(text)[0]["probes"]
    places = [(f"{span}_{end}", span) for span in POINT_SPANS for end in ("from", "to")]
    points = probes["points"]["points"]
    assert [(name, point["span"]) for name, point in points.items()] == places
    assert {point["status"] for point in probes["sound"]["points"].values()} == {"missed"}

    # This is arithmetic, and holds at any speed.
    last, spans, brackets = (
        points["exit_to"],
        probes["points"]["spans"],
        probes["points"]["brackets"],
    )
    hooks = spans["instrument"]["estimate"] + brackets["entry"] + 2 * brackets["span"]
    assert last["net"] == pytest.approx(last["corrected"] - hooks, abs=0.1)
    hooks += 2 * brackets["read"]
    cost = spans["total"]["estimate"] - hooks - spans["total"]["net"]
    assert cost > last["estimate"] - last["corrected"] > 0

    table = subprocess.check_output([*command, "--samples", "128"], text=True)
    assert re.search(r"^    exit_to .* in exit, \S+ after exit_from$", table, re.MULTILINE)
    assert re.search(r"^    missed: +\w+_from, ", table, re.MULTILINE)


def test_the_stand_in_has_the_hooks_of_the_syscall_path_in_the_series_order():
    (patch,) = (resources.PATCHES / stand_in.LINE).glob("*-x86-xperf-hook-the-entry-assembly.patch")
    hooks = re.findall(r"^\+\t(XPERF_.*)", patch.read_text(), re.MULTILINE)
    up_to_sysret = hooks[: hooks.index("XPERF_EXIT_LAST_STAMP") + 1]
    entry = Path(stand_in.HERE, "x86_64/entry.S").read_text()
    assert re.findall(r"^\t(XPERF_.*)", entry, re.MULTILINE) == up_to_sysret
