# SPDX-License-Identifier: GPL-2.0
"""The text of `box plan`: the state of a box, and what would be done to it."""

from textwrap import indent

from xperf_lab import cmdline
from xperf_lab.box import boot_options, checks, kernels, loaders
from xperf_lab.box.survey import InstalledKernel, Survey
from xperf_lab.files import format_size
from xperf_lab.package.payload import Payload


def summary(facts: Survey, payload: Payload | None) -> str:
    """Say what the box is like, and whether a one-shot boot will work."""
    loader = loaders.find(facts)
    obstacles = checks.obstacles(facts, payload)
    free = facts.number("boot_free")
    space = "unknown" if free is None else f"{format_size(free * 1024)} free"
    if payload:
        space += f", about {format_size(checks.boot_space(facts, payload))} needed"
    secure_boot = {"1": "on", "0": "off"}.get(facts["secure_boot"], "not supported")
    rows = [
        ("running", f"{facts['kernel']} ({facts.arch}){', booted once' if facts.token else ''}"),
        ("bootloader", loader.describe() if loader else facts["loader_info"] or "unknown"),
        ("firmware", "UEFI" if facts["uefi"] else "not UEFI"),
        ("Secure Boot", secure_boot),
        ("lockdown", facts["lockdown"] or "not built in"),
        (facts["boot"], space),
        ("watchdog", facts["watchdog"] or "none: a hard hang will need the power switch"),
        ("installed", ", ".join(facts.installed) or "nothing of xperf-lab's"),
        ("one-shot boot", "will not work" if obstacles else "will work"),
        *(("obstacle", text) for text in obstacles),
        *(("warning", text) for text in checks.warnings(facts, payload)),
    ]
    return f"{facts.shell.name}\n" + "".join(f"  {key:<14} {text}\n" for key, text in rows)


def commands(facts: Survey, payload: Payload | None) -> str:
    """List each command that install would run, and its undo."""
    if payload:
        kernel = kernels.record_for(facts, payload)
    else:
        folder = f"{facts['boot']}/xperf/RELEASE"
        kernel = InstalledKernel("RELEASE", folder, True, bool(facts["initramfs_tool"]), "DIGEST")
    text = "\n`box install` would run, as root"
    if kernel.release in facts.installed:
        text += ", after each undo below has cleared the earlier kernel of this release"
    text += ":\n"
    for number, step in enumerate(kernels.steps(facts, kernel), 1):
        source = f" (standard input: the package's {step.reads})" if step.reads else ""
        text += f"\n{number}. {step.what}{source}\n{indent(step.command, ' ' * 5)}\n"
        text += f"   undo:\n{indent(step.undo, ' ' * 5)}\n"
    return text + (
        "\nNone of this changes how the box boots. `box run` adds an entry for one boot, with\n"
        f"the usual options and: {cmdline.join(boot_options.SAFETY)}\n"
    )
