# SPDX-License-Identifier: GPL-2.0
"""Points in C, in noinstr code and in the entry assembly measure what lies between them."""

import functools
import json
import re

import pytest
from tests.kernel import planted_points as planted
from tests.results.schema import checked_runs

from xperf_lab import vm
from xperf_lab.errors import FailedError
from xperf_lab.kernel import DEFAULT_LINE, KernelSpec, build
from xperf_lab.target import Job, Lab, Variant
from xperf_lab.verify import bystander

pytestmark = pytest.mark.full
one_line = pytest.mark.parametrize("line", [DEFAULT_LINE], indirect=True)

# A point in C changes the compiler's choices, as any statement does.
COMPILER_ERROR = 3


def spec_with(source, arch, rows, folder):
    path = folder / "points.patch"
    path.write_text(planted.patch(KernelSpec(source, arch=arch), rows))
    return KernelSpec(source, arch=arch, patches=(path,))


@pytest.fixture(scope="session")
def spec(source, arch, tmp_path_factory):
    rows = [*planted.GENERIC, *planted.PLACES[arch]]
    return spec_with(source, arch, rows, tmp_path_factory.mktemp("points"))


@pytest.fixture(scope="session")
def pointed(stamped, spec):
    return build(spec)


@pytest.fixture(scope="session")
def measured(boot_on):
    """Each boot holds the plugin's count against the stamps', and fails if they differ."""

    @functools.cache
    def measure(spec, route, *args):
        job = Job.from_arguments(["--samples", "64", *args])
        result = Lab().target(Variant("", spec, boot_on(route)), job).boot().result
        return checked_runs(json.dumps(result))[0]["probes"]

    return measure


def usual(measured, spec, route):
    return measured(spec, route, "--probe", "syscall,fault-null,sys:getpid,sleep")


def between(probe, pair, key):
    return probe["points"][f"{pair}_to"][key] - probe["points"][f"{pair}_from"][key]


def test_nops_between_two_points_are_counted_by_both_methods(pointed, spec, routes, measured):
    for route in routes:
        probes = usual(measured, spec, route)
        for key in ("net", "corrected"):
            found = {pair: between(probes["syscall"], pair, key) for pair in planted.NOPS}
            assert found == planted.NOPS, (route, key)
            assert between(probes["fault-null"], "asm", key) == planted.NOPS["asm"]


def test_points_come_in_order_and_in_their_spans(pointed, spec, measured):
    probe = usual(measured, spec, "switch")["syscall"]
    passed = {name: point["span"] for name, point in probe["points"].items() if "span" in point}
    passed.pop("switched", None)
    assert list(passed.items()) == [
        *((name, "entry") for name in ("early", "asm_from", "asm_to")),
        *((name, "handler") for name in ("c_from", "c_to")),
        *((name, "exit") for name in ("noinstr", "exit_from", "exit_to", "late")),
    ]
    entry, handler = (probe["spans"][span]["net"] for span in ("entry", "handler"))
    assert entry < probe["points"]["c_from"]["net"] < entry + handler


def test_missed_and_repeated_points_have_no_distance(pointed, spec, measured):
    probes = usual(measured, spec, "switch")
    nothing = {"once": 0, "missed": 0, "repeated": 0}
    assert probes["syscall"]["points"]["twice"] == nothing | {"status": "missed", "missed": 64}
    twice = probes["sys:getpid"]["points"]["twice"]
    assert twice == nothing | {"status": "repeated", "repeated": 64}


def test_passes_while_a_sample_sleeps_are_not_its_own(pointed, spec, measured):
    # The interrupt that wakes it passes the first two.
    probe = usual(measured, spec, "switch")["sleep"]
    assert between(probe, "asm", "corrected") == planted.NOPS["asm"]
    assert probe["points"]["late"]["span"] == "exit"
    assert between(probe, "exit", "corrected") == planted.NOPS["exit"]


@one_line
def test_net_spans_hold_the_nops_and_nothing_of_the_points(pointed, spec, source, arch, measured):
    before = measured(KernelSpec(source, arch=arch), "switch", "--probe", "syscall")["syscall"]
    after = usual(measured, spec, "switch")["syscall"]
    growth = {
        pair: after["spans"][span]["net"] - before["spans"][span]["net"]
        for pair, span in (("asm", "entry"), ("c", "handler"), ("exit", "exit"))
    }
    assert growth == pytest.approx(planted.NOPS, abs=COMPILER_ERROR)
    assert "points" not in before


def test_the_canary_passes(pointed, routes, boot_on):
    for route in routes:
        assert list(bystander.watch(pointed, boot_on(route))) == [], route


@one_line
def test_a_point_in_a_long_loop_and_bad_requests(pointed, boot_on, programs, check_output):
    boot, files = boot_on("switch"), programs("passes")
    looped = vm.xperf_command(boot, ["--probe", "sys:getuid", "--samples", "8"])
    output = vm.run_guest(pointed, boot, [["/bin/passes"], looped], files)
    refused = output.results.pop()
    check_output(output)
    assert refused.status == 4 and "move a point out of its loop" in refused.stderr


@one_line
def test_with_xperf_off_they_do_nothing(pointed, boot_on):
    boot = boot_on("switch", "xperf=off")
    (run,) = vm.measure(pointed, boot, ["--probe", "syscall,fault", "--samples", "8"])["runs"]
    assert [list(probe["spans"]) for probe in run["probes"].values()] == [["total"]] * 2
    assert "points" not in run["probes"]["syscall"]


@one_line
@pytest.mark.parametrize("arch", ["arm64"], indirect=True)
def test_they_follow_a_kernel_to_el2_and_to_the_cycle_counter(pointed):
    boot = vm.BootSpec("xperf=cycles sysctl.kernel.perf_user_access=1", accel="exact")
    command = vm.xperf_command(boot, ["--detail", "--probe", "syscall", "--samples", "16"])
    output = vm.run_guest(pointed, boot, [command], qemu_args=["-machine", "virtualization=on"])
    assert "Virtualization Host Extensions" in output.console
    (run,) = vm.result_of(pointed, boot, output.results[0])["runs"]
    probe = run["probes"]["syscall"]
    assert "pmccntr" in run["clock"]["source"].lower()
    assert {pair: between(probe, pair, "corrected") for pair in planted.NOPS} == planted.NOPS


@one_line
def test_a_place_without_a_stack_is_refused_by_the_build(stamped, source, arch, tmp_path):
    with pytest.raises(FailedError) as failure:
        build(spec_with(source, arch, planted.REFUSED[arch], tmp_path))
    named = set(re.findall(r"XPERF_POINT (\w+): ", str(failure.value)))
    assert named == {points.split()[1] for *_, points in planted.REFUSED[arch]}
