# SPDX-License-Identifier: GPL-2.0
"""Hardened kernels run as the plain one does, and their transforms are the real ones."""

import json
import os
import re
from dataclasses import replace
from pathlib import Path
from statistics import median

import pytest
from tests.harden import unchecked_reads
from tests.kernel.conftest import boot_on, check_output, programs  # noqa: F401
from tests.kernel.test_selftests import REQUIRED, outcome, selftests  # noqa: F401

from xperf_lab import process, resources, vm
from xperf_lab.kernel import KernelSpec, build, harden, workspace
from xperf_lab.study import reader

# ruff: noqa: F811
pytestmark = [pytest.mark.full, pytest.mark.parametrize("arch", ["x86_64"], indirect=True)]

TEST_PATCH = Path(__file__).with_name("krx-test.patch")
# Of the study, whose objects they share: each transform once.
VARIANTS = ("sfi+xor", "mpx+decoy", "sfi-o0", "sfi-o1", "sfi-o2")
ASSEMBLY_IN_C_FILES = ("__pfx_", "__SCT__", "__raw_callee_save_")
# The other two levels lie between these.
THOROUGHLY = pytest.mark.parametrize("names", VARIANTS[:3], indirect=True)
LMBENCH = "/usr/lib/lmbench"
CODE_READERS = ("alternative", "jump_label", "static_call", "traps", "../krx/krx", "../lib/insn")


def spec_of(name):
    variants = reader.read(resources.STUDIES / "krx.toml", {}).variants
    return next(replace(v.kernel, patches=(TEST_PATCH,)) for v in variants if v.name == name)


@pytest.fixture(autouse=True)
def qemu_with_mpx(unpacked, monkeypatch):
    """Return the PATH from before, if its QEMU is too old for MPX."""
    before, version = os.environ["PATH"], process.output(["qemu-system-x86_64", "--version"])
    if int(re.search(r"\d+", version)[0]) >= 10:
        return None
    folder = unpacked("qemu-system-x86", source="-backports main")
    monkeypatch.setenv("PATH", f"{folder}/usr/bin:{before}")
    return before


@pytest.fixture(scope="module", params=VARIANTS)
def names(request):
    return request.param


@pytest.fixture(scope="module")
def hardened(arch, names):
    return build(spec_of(names))


def attempt(kernel, case):
    """Return what the test code and the runtime printed."""
    try:
        console = vm.run_guest(kernel, vm.BootSpec(f"krx_test.run={case}", accel="emulated"), [])
    except vm.GuestError as crash:
        console = crash.output
    return re.findall(
        r"krx(?:_test)?: ((?:\w+ gave|stopped|a return).*?)\r?$", console.console, re.M
    )


def test_the_plain_kernel_allows_it_all(arch):
    plain = build(spec_of("plain"))
    said = [line for case in ("code", "data", "frames") for line in attempt(plain, case)]
    assert said == ["code gave 1", "data gave 1", "frames gave 5"]


def test_a_read_of_code_is_stopped_and_one_of_data_is_not(hardened):
    assert attempt(hardened, "code") == ["stopped a read of the kernel's code"]
    assert attempt(hardened, "data") == ["data gave 1"]


def test_return_addresses_are_hidden_where_that_was_asked(hardened, names):
    assert attempt(hardened, "frames") == [f"frames gave {0 if 'xor' in names else 5}"]
    tripped = attempt(hardened, "decoy") == ["a return hit a tripwire"]
    assert tripped == ("decoy" in names)


def test_no_read_of_compiled_code_is_unchecked(hardened, names):
    with workspace(spec_of(names)) as space:
        made = {path.relative_to(space.objects) for path in space.objects.rglob("*.o")}
        exempt = [path for path in made if (space.source / path).with_suffix(".S").exists()]
        exempt += [f"arch/x86/kernel/{name}.o" for name in CODE_READERS]
        listing = process.output(["nm", "--defined-only", *exempt], space.objects)
    skipped = set(re.findall(r" [tTW] (\S+)", listing))
    with hardened.vmlinux.open("rb") as file:
        kernel = unchecked_reads.Kernel(file)
    verdicts = {
        f"{name} {address:#x}": checked
        for name, start, size in kernel.functions()
        if name not in skipped and not name.startswith(ASSEMBLY_IN_C_FILES)
        for (address, _), checked in kernel.reads(start, size).items()
    }
    print(len(verdicts), harden.savings(hardened.vmlinux))
    assert len(verdicts) > 50_000
    assert [place for place, checked in verdicts.items() if not checked] == []


@THOROUGHLY
def test_it_is_safe_and_splits(hardened, boot_on, programs, check_output):
    files, boot = (
        programs("errnos", "stacks", "lifecycle"),
        boot_on("switch", cpus=2, accel="emulated"),
    )
    commands = [["/bin/stress", "10000"], *([path] for path in files)]
    output = vm.run_guest(hardened, boot, commands, files | programs("stress"))
    check_output(output)
    assert json.loads(output.results[0].stdout)["corrupted"] == 0
    (run,) = vm.measure(hardened, boot_on("switch"), ["--probe", "all"])["runs"]
    assert {"u2k", "entry", "handler", "exit", "k2u"} < set(run["probes"]["fault"]["spans"])


@THOROUGHLY
def test_the_selftests_end_as_on_the_plain_kernel(hardened, boot_on, selftests):
    chosen = sorted(f"/selftests/{name}" for name in REQUIRED["x86_64"])
    # Few interrupts, for two faults of QEMU 10.0 that hit a plain kernel too.  One at the wrong
    # moment leaves RF set in sigreturn, and in ldt_gdt_32 has DS's base added to kernel addresses.
    boot = boot_on("switch", accel="exact", cpu_model="EPYC,smap=off,+mpx")

    def outcomes(one):
        files = {name: selftests[name] for name in chosen}
        return list(map(outcome, vm.run_guest(one, boot, [[n] for n in chosen], files).results))

    assert outcomes(hardened) == outcomes(build(spec_of("plain")))


def test_mpx_refuses_a_cpu_without_it(arch):
    with pytest.raises(vm.GuestError, match="this CPU has no MPX"):
        vm.run_guest(build(spec_of("mpx+decoy")), vm.BootSpec(cpu_model="EPYC"), [])


def test_mpx_refuses_a_qemu_that_decodes_it_wrongly(arch, qemu_with_mpx, monkeypatch):
    if not qemu_with_mpx or " 7.2." not in process.output(
        ["/usr/bin/qemu-system-x86_64", "-version"]
    ):
        pytest.skip("the fault is known of QEMU 7.2")
    monkeypatch.setenv("PATH", qemu_with_mpx)
    with pytest.raises(vm.GuestError, match="decodes MPX wrongly"):
        vm.run_guest(build(spec_of("mpx+decoy")), vm.BootSpec(accel="exact"), [])


def test_the_seed_alone_decides_the_layout(arch):
    def code(seed):
        with workspace(replace(spec_of("sfi+xor"), harden_seed=seed)) as space:
            (space.objects / "kernel/sys.o").unlink(missing_ok=True)
            space.make("kernel/sys.o")
            return process.output(["objdump", "-d", "kernel/sys.o"], space.objects)

    assert code(1) == code(1) != code(0)


def test_the_newest_line_is_hardened_without_stamps(arch):
    names = harden.parse(["sfi-o3,xor"])
    newest = build(KernelSpec("7.3", arch=arch, stamps=False, harden=names, patches=(TEST_PATCH,)))
    assert attempt(newest, "code") == ["stopped a read of the kernel's code"]
    assert attempt(newest, "frames") == ["frames gave 0"]
    (run,) = vm.measure(newest, vm.BootSpec(accel="exact"), ["--probe", "syscall,fault"])["runs"]
    assert [list(probe["spans"]) for probe in run["probes"].values()] == [["total"]] * 2


def test_the_study_prices_every_published_variant(arch, lab, unpacked, tmp_path):
    root = "" if Path(LMBENCH).exists() else unpacked("lmbench", source=" non-free")
    study = (resources.STUDIES / "krx.toml").read_text().replace(LMBENCH, f"{root}{LMBENCH}")
    (tmp_path / "krx.toml").write_text(study)
    done = lab("study", "krx.toml", "--accel", "exact", "-o", "krx", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert "Ours are instruction counts" in done.stdout

    page = lab("report", "krx", "--format", "markdown", cwd=tmp_path).stdout
    beside = page.partition("## Beside the published")[2].partition("\n## ")[0]
    rows = re.findall(r"^\| .+ \| ours \| (.*) \|$", beside, re.MULTILINE)
    assert len(rows) == 18
    columns = [list(map(float, one)) for one in zip(*(r.split(" | ") for r in rows), strict=True)]
    assert min(map(min, columns[1:])) > 0
    # A kernel may take another path in a single row.
    r11, o0, o1, o2, o3, mpx, decoy, xor, *combined = map(median, columns)
    assert o0 > o1 > o2 > o3 > mpx > r11
    assert combined[0] > combined[2] > decoy and combined[1] > combined[3] > xor
