# SPDX-License-Identifier: GPL-2.0
"""xperf-lab verify passes every line, and fails a hook that is misplaced or missing."""

import difflib
import re
from pathlib import Path

import pytest

from xperf_lab.kernel import KernelSpec, build, recipe
from xperf_lab.verify import bystander
from xperf_lab.verify.routes import ROUTES

pytestmark = pytest.mark.full

ENTRY, SYSCALL = "arch/x86/entry/entry_64.S", "arch/x86/entry/common.c"
END = "\tif (measured)\n\t\txperf_syscall_end(regs);\n"
LEAVE = "\tinstrumentation_end();\n\tsyscall_exit_to_user_mode(regs);\n"
SWITCHING, SWITCH = (
    "\tXPERF_EXIT_SWITCHING words=2\n",
    "\tSWITCH_TO_USER_CR3_STACK scratch_reg=%rdi\n",
)


def swap(first, second):
    return first + second, second + first


def verify_edited(lab, folder, arch, *edits):
    """Return the status, and the problems by route and check."""
    changes = recipe.prepare(KernelSpec(arch=arch)).changes
    texts = {path: changes[path].data.decode() for path, *_ in edits}
    edited = dict(texts)
    for path, old, new in edits:
        assert old in edited[path]
        edited[path] = edited[path].replace(old, new, 1)
    with (folder / "broken.patch").open("w") as patch:
        for path in texts:
            old, new = (text[path].splitlines(keepends=True) for text in (texts, edited))
            patch.writelines(difflib.unified_diff(old, new, f"a/{path}", f"b/{path}"))
    done = lab("verify", "--arch", arch, "--patch", folder / "broken.patch")
    print(done.stdout, done.stderr)
    failures = re.findall(r"^  (\S+) +(\w+) +FAILED\n((?:      .*\n)+)", done.stdout, re.MULTILINE)
    return done.returncode, {(route, check): said for route, check, said in failures}


def passed_in_qemu(done):
    """FRED's route runs only where there is a Bochs for it."""
    return sum("passed" in row and " fred " not in row for row in done.stdout.splitlines())


def test_the_series_is_sound(stamped, source, arch, lab):
    done = lab("verify", "--kernel", source, "--arch", arch, "--timeout", 600)
    assert done.returncode == 0, done.stdout + done.stderr
    assert passed_in_qemu(done) == 5.5 * len(ROUTES[arch])


def test_it_is_sound_with_llvm_and_preempt_rt_and_on_arm64_64k_pages(arch, lab):
    names = ["rt.config", "64k.config"] if arch == "arm64" else ["rt.config"]
    fragments = tuple(Path(__file__).with_name(name) for name in names)
    options = [word for path in fragments for word in ("--fragment", path)]
    done = lab("verify", "--arch", arch, "--cc", "clang", *options, "--timeout", 600)
    assert done.returncode == 0, done.stdout + done.stderr
    assert passed_in_qemu(done) == 5.5 * len(ROUTES[arch])
    built = build(KernelSpec(arch=arch, cc="clang", fragments=fragments)).describe()["options"]
    assert {"CONFIG_LD_IS_LLD", "CONFIG_AS_IS_LLVM", "CONFIG_PREEMPT_RT"} <= built.keys()


def test_misplaced_hooks_are_named(lab, tmp_path):
    status, found = verify_edited(
        lab,
        tmp_path,
        "x86_64",
        (ENTRY, *swap("\tCLEAR_CPU_BUFFERS\n", "\tXPERF_EXIT_LAST_STAMP\n")),
        (ENTRY, *swap(SWITCHING, SWITCH)),
        (SYSCALL, *swap(END, LEAVE)),
    )
    assert status == 4 and {check for _, check in found} == {"edges", "handler", "switch"}
    assert re.search("`verw .* lies in k2u", found["plain", "edges"])
    assert "`cli`" in found["plain", "handler"] and "%cr3` at" in found["switch", "switch"]


def test_a_hook_that_one_route_lacks_fails_that_route(lab, tmp_path):
    edit = "arch/arm64/kernel/entry.S", "\txperf_exit_last\n\teret\n", "\teret\n"
    status, found = verify_edited(lab, tmp_path, "arm64", edit)
    assert status == 4 and {route for route, _ in found} == {"switch", "switch+bhb"}


@pytest.mark.parametrize("arch", ["x86_64"], indirect=True)
def test_the_canary_sees_a_register_change(arch, boot_on):
    patch = Path(__file__).parent / "patches/broken-exit-x86_64.patch"
    broken = build(KernelSpec(arch=arch, patches=(patch,)))
    assert "register 0 of an unarmed thread changed" in bystander.watch(broken, boot_on("switch"))
