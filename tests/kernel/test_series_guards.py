# SPDX-License-Identifier: GPL-2.0
"""Rare states that the series guards against, and its own kselftest."""

import json
import subprocess

import pytest

from xperf_lab import vm
from xperf_lab.errors import UsageError
from xperf_lab.kernel import ARCHES, KernelSpec, configure, patches, pristine_source, series

HOG_TURNS = 30000  # as in guest/preempted.c


def test_a_preemption_never_passes_for_the_way_out(stamped, boot_on, programs, check_output):
    boot = boot_on("plain", "preempt=full highres=on")
    record = [vm.XPERF, "record", "--clock", "exact", "--json", "--"]
    commands = [["/bin/preempted"], [*record, "/bin/preempted", "unarmed"]]
    output = vm.run_guest(stamped, boot, commands, programs("preempted"))
    check_output(output)
    assert output.results[0].stdout.count("ok ") == 2

    getppid = json.loads(output.results[1].stdout)["runs"][0]["probes"]["sys:getppid"]
    assert getppid["dropped"]["scheduled"] > 0
    assert getppid["spans"]["exit"]["max"] < HOG_TURNS


@pytest.mark.full
@pytest.mark.parametrize("arch", ["x86_64"], indirect=True)
def test_lockdown_refuses_and_xperf_names_it(debug_kernel, boot_on, programs, check_output):
    boot = boot_on("plain", "lockdown=confidentiality", accel="emulated")
    commands = [["/bin/locked_down"], vm.xperf_command(boot, ["--split"])]
    refusals, split = vm.run_guest(debug_kernel, boot, commands, programs("locked_down")).results
    assert (refusals.status, refusals.stdout.count("ok ")) == (0, 5)
    assert split.status == 3 and "lockdown" in split.stderr


@pytest.mark.full
def test_arm64_is_refused_where_sdei_shares_the_stack(tmp_path):
    fragment = tmp_path / "sdei.config"
    sdei = "CONFIG_EFI=y\nCONFIG_ACPI=y\nCONFIG_ACPI_APEI=y\nCONFIG_ACPI_APEI_GHES=y\n"
    sdei += "CONFIG_ARM_SDE_INTERFACE=y\n"
    fragment.write_text(sdei)
    spec = KernelSpec(arch="arm64", fragments=(fragment,))
    assert "CONFIG_XPERF=y" in configure(spec).read_text()

    fragment.write_text(sdei + "# CONFIG_VMAP_STACK is not set\n")
    with pytest.raises(UsageError, match="'CONFIG_XPERF=y' did not take effect"):
        configure(spec)


def test_the_kselftest_passes_and_skips_without_stamps(
    stamped, source, line, arch, abi_include, boot_on, tmp_path
):
    tree, selftests = pristine_source(source), tmp_path / "tools/testing/selftests"
    (selftests / "xperf").mkdir(parents=True)
    (selftests / "kselftest.h").symlink_to(tree / "tools/testing/selftests/kselftest.h")
    added = [patch for patch in series.load(line) if "selftests" in patch.name]
    for path, content in patches.changes(tree, added).items():
        (tmp_path / path).write_bytes(content.data)
    gcc = [ARCHES[arch].require_gcc(), "-O2", "-Wall", "-Werror", "-static", f"-I{abi_include}"]
    program = tmp_path / "probe_test"
    subprocess.run([*gcc, "-o", program, selftests / "xperf/probe_test.c"], check=True)

    def run(append):
        files = {"/bin/probe_test": program}
        return vm.run_guest(stamped, boot_on("switch", append), [list(files)], files).results[0]

    passed, skipped = run(""), run("xperf=off")
    assert passed.status == 0 and "pass:6 fail:0" in passed.stdout
    assert skipped.status == 4 and "xperf=on" in skipped.stdout
