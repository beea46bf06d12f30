# SPDX-License-Identifier: GPL-2.0
"""What the heading and xperf info say is on the path, on made-up /proc and /sys trees."""

import platform
import re

import pytest

VULNERABILITIES = "/sys/devices/system/cpu/vulnerabilities/"
CONFIG = f"/boot/config-{platform.release()}"
OFFSET = "stack offset randomisation"
CAN_OFFSET = "#\nCONFIG_RANDOMIZE_KSTACK_OFFSET=y\n"
OFFSETS = CAN_OFFSET + "CONFIG_RANDOMIZE_KSTACK_OFFSET_DEFAULT=y"


def path(sim):
    """Return what is there and what is not known, without audit, which is this machine's."""
    (info,) = sim.info("--cpu", sim.cpu)
    text = next(f["text"] for f in info["findings"] if f["check"] == "path")
    present, _, unknown = text.partition("; not known: ")
    left_out = {"", "audit", "no added work that xperf knows of"}
    return set(present.split(", ")) - left_out, set(unknown.split(", ")) - left_out


@pytest.fixture(autouse=True)
def one_cpu(sim, cpus):
    sim.cpu = cpus[0]


@pytest.mark.parametrize(
    ("file", "state", "names"),
    [
        ("meltdown", "Mitigation: PTI", {"PTI"}),
        ("meltdown", "Vulnerable", set()),
        ("spec_rstack_overflow", "Mitigation: safe RET", {"Safe RET"}),
        ("spec_rstack_overflow", "Vulnerable: Safe RET, no microcode", {"Safe RET"}),
        ("spec_rstack_overflow", "Vulnerable: Microcode, no safe RET", set()),
        ("spec_rstack_overflow", "Mitigation: IBPB on VMEXIT only", set()),
        ("spectre_v2", "Mitigation: Retpolines; IBPB: conditional; IBRS_FW", {"retpolines"}),
        ("spectre_v2", "Mitigation: IBRS; BHI: Not affected", {"IBRS"}),
        (
            "spectre_v2",
            "Mitigation: Enhanced / Automatic IBRS; BHI: SW loop, KVM: SW loop",
            {"enhanced IBRS", "BHB clearing"},
        ),
        ("spectre_v2", "Vulnerable; IBPB: disabled; BHI: Vulnerable, KVM: SW loop", set()),
        ("spectre_v2", "Mitigation: CSV2, BHB", {"BHB clearing"}),
        ("spectre_v2", "Mitigation: CSV2, but not BHB", set()),
        ("spectre_v1", "Vulnerable: __user pointer sanitization and usercopy barriers only", set()),
        ("mds", "Vulnerable: Clear CPU buffers attempted, no microcode; SMT vulnerable", {"VERW"}),
        ("l1tf", "Mitigation: PTE Inversion", set()),
    ],
)
def test_a_mitigation_is_named_only_if_a_crossing_runs_it(sim, file, state, names):
    sim.write({VULNERABILITIES + file: state, CONFIG: "#"})
    assert path(sim) == (names, set())


def test_what_cannot_be_told_is_not_taken_for_absent(sim):
    assert path(sim) == (set(), {"mitigations", OFFSET, "stack erasing"})
    sim.write({VULNERABILITIES + "novel": "Mitigation: Something", CONFIG: "#"})
    assert path(sim) == (set(), {"the mitigation of novel"})


@pytest.mark.parametrize(
    ("config", "options", "on"),
    [
        (OFFSETS, "", True),
        (OFFSETS, "randomize_kstack_offset=off", False),
        (OFFSETS, "-- randomize_kstack_offset=off", True),
        (CAN_OFFSET, "", False),
        (CAN_OFFSET, "randomize_kstack_offset=0 randomize-kstack-offset=Y", True),
        ("#", "randomize_kstack_offset=on", False),
    ],
)
def test_the_boot_option_overrides_the_config(sim, config, options, on):
    sim.write({CONFIG: config, "/proc/cmdline": options})
    assert (OFFSET in path(sim)[0]) == on


def test_the_heading_holds_the_whole_list_within_its_width(sim):
    states = {"meltdown": "PTI", "spectre_v2": "IBRS; BHI: SW loop", "retbleed": "Stuffing"}
    sim.write({VULNERABILITIES + name: f"Mitigation: {s}" for name, s in states.items()})
    sim.write({CONFIG: OFFSETS + "\nCONFIG_KSTACK_ERASE=y\nCONFIG_TRACE_IRQFLAGS=y"})
    heading = re.search("^Path.*?(?=^Counter)", sim("-p", "syscall", "-n", 1).stdout, re.M | re.S)[
        0
    ]
    assert max(map(len, heading.splitlines())) <= 100
    names = path(sim)[0]
    assert len(names) == 7 and all(name in heading for name in names)
