# SPDX-License-Identifier: GPL-2.0
"""What the instrument adds to a crossing, and that a net figure has none of it."""

import pytest

from xperf_lab import count
from xperf_lab.kernel import DEFAULT_LINE, KernelSpec, build
from xperf_lab.target import Job, Lab, Variant
from xperf_lab.trace.probe import find_sites

pytestmark = pytest.mark.full
one_line = pytest.mark.parametrize("line", [DEFAULT_LINE], indirect=True)

DORMANT_LIMIT = 12
UNARMED_LIMIT = 20
INNER_LIMIT = 65
NET_ERROR = 5

# All that split, and run on an unpatched kernel too, by boot.  Beside the other probes' mappings,
# munmap has several paths, and its median falls on the edge between two.
PROBES = (
    "fault,syscall,syscall-null",
    "fault-prot,trap,read,write,open,close,fstat,select,sigaction",
    "mmap,munmap",
)


def user_code(arch, probe):
    """The probe's own instructions, which raw counts have and net counts do not."""
    return sum(find_sites(arch, [probe])[0].user.values())


@pytest.fixture
def tallied(source, arch, boot_on):
    def measure(route, *args, append=""):
        variant = Variant("", KernelSpec(source, arch=arch), boot_on(route, append))
        return Lab().target(variant, Job.from_arguments(args)).boot().result["runs"][0]["probes"]

    return measure


@one_line
def test_the_reference_without_hooks_counts_as_an_unpatched_kernel(hookless, arch, routes, counts):
    kernels = hookless, build(KernelSpec(arch=arch, stamps=False))
    for route in routes:
        ours, theirs = (counts(kernel, route) for kernel in kernels)
        assert ours == theirs and "syscall" in ours, route


def test_a_syscall_pays_little(stamped, reference, routes, counts, tallied):
    for route in routes:
        armed = tallied(route, "--probe", "syscall,syscall-null")
        for probe, found in armed.items():
            base = counts(reference, route)[probe]["total"]
            dormant = counts(stamped, route, append="xperf=off")[probe]["total"] - base
            unarmed = counts(stamped, route, "--no-split")[probe]["total"] - base
            assert 0 < dormant <= DORMANT_LIMIT and dormant < unarmed <= UNARMED_LIMIT, route
            spans = found["spans"]
            inner = sum(spans[name]["estimate"] for name in ("entry", "handler", "exit"))
            outer = spans["u2k"]["net"] + spans["k2u"]["net"] + user_code(stamped.arch, probe)
            assert inner + outer - base <= INNER_LIMIT, route


def test_net_totals_are_those_of_an_unpatched_kernel(line, reference, counts, tallied):
    # Elsewhere a signal's frame and a mapping cost more or less with the layout of each boot.
    errors = {
        name: probe["spans"]["total"]["net"]
        + user_code(reference.arch, name)
        - counts(reference, "switch", "--probe", probes)[name]["total"]
        for probes in PROBES[: None if line == DEFAULT_LINE else 1]
        for name, probe in tallied("switch", "--probe", probes).items()
    }
    print(errors)
    assert {name: error for name, error in errors.items() if abs(error) > NET_ERROR} == {}


@one_line
def test_every_way_of_measuring_gives_the_same_net_total_and_classes(
    reference, routes, boot_on, tallied
):
    probes = "--probe", "syscall,trap"
    without = {
        t.probe: t for t in count.traces(reference, boot_on(routes[-1]), ["syscall", "trap"])
    }
    for words, append in (([], ""), (["--detail"], ""), (["--no-split"], ""), ([], "xperf=off")):
        for name, probe in tallied(routes[-1], *probes, *words, append=append).items():
            spans, expected = probe["spans"], without[name]
            assert abs(spans["total"]["net"] - expected.net()) <= NET_ERROR
            assert probe["costly"]["total"] == expected.costly()
            for whole in ("entry", "exit") if words == ["--detail"] else ():
                parts = [
                    span["net"] for part, span in spans.items() if part.startswith(f"{whole}.")
                ]
                assert sum(parts) == spans[whole]["net"] and min(parts) > 0
