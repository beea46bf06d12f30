# SPDX-License-Identifier: GPL-2.0
"""Every way from user mode into the kernel that an emulator can show."""

from dataclasses import replace

from xperf_lab.vm import BootSpec, bochs, qemu

# The CPU model and the boot option of each.
ROUTES = {
    "x86_64": {"plain": ("Skylake-Client", "pti=off"), "switch": ("Skylake-Client", "pti=on")},
    "arm64": {
        "plain": ("cortex-a53", "kpti=0"),
        "switch": ("cortex-a53", "kpti=1"),
        "bhb": ("neoverse-n1", "kpti=0"),
        "switch+bhb": ("neoverse-n1", "kpti=1"),
    },
}
# One more, for a kernel that is built with it.
FRED = "fred"
# The checks compare raw counts.  With this mitigation on, a planted NOP would move returns within
# their cache lines, and so change which of them take a thunk.
NO_THUNKS = "indirect_target_selection=off"


def on_route(arch: str, route: str, boot: BootSpec) -> BootSpec:
    """Return a boot that takes a route, unless its own model or options say otherwise."""
    if route == FRED:
        append = f"pti=off fred=on {NO_THUNKS} {boot.append}"
        return replace(boot, emulator="bochs", cpu_model=bochs.FRED_MODEL, append=append)
    model, option = ROUTES[arch][route]
    model = boot.cpu_model or qemu.available(arch, model)
    if arch == "x86_64":
        option += f" {NO_THUNKS}"
    return replace(boot, cpu_model=model, append=f"{option} {boot.append}")
