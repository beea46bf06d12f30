# SPDX-License-Identifier: GPL-2.0
"""Judge a box: what rules a one-shot boot out, and what only deserves a warning."""

import re
from collections.abc import Iterator

from xperf_lab.box import boot_options, loaders
from xperf_lab.box.survey import Survey
from xperf_lab.errors import UnsupportedError
from xperf_lab.files import MIB, format_size
from xperf_lab.package.payload import Payload

# Left free, so that the box can still regenerate its own boot files.
_RESERVE = 8 * MIB
# Assumed when the size of the usual kernel's initramfs is unknown.
_INITRAMFS = 64 * MIB


def boot_obstacles(facts: Survey) -> Iterator[str]:
    """Yield each reason why this box cannot boot a kernel once and come back."""
    if lacking := facts.all("lacks"):
        yield f"the box needs {', '.join(lacking)} in root's PATH"
    loader = loaders.find(facts)
    if loader is None:
        found = (
            f"was started by {facts['loader_info']}" if facts["loader_info"] else "shows neither"
        )
        yield f"only GRUB 2 and systemd-boot (with bootctl) can be driven, and the box {found}"
        return
    yield from loader.obstacles()
    if facts["menu_waits"]:
        yield "the boot menu waits for a key, so the box would not come back; give it a timeout"


def boot_space(facts: Survey, payload: Payload) -> int:
    """Estimate the bytes that installing payload needs free on the boot partition."""
    usual = facts.number("initramfs_size")
    initramfs = _INITRAMFS if usual is None else usual * 1024 * 5 // 4
    files = payload.image.stat().st_size + payload.config.stat().st_size
    return files + _RESERVE + (initramfs if makes_initramfs(facts, payload) else 0)


def makes_initramfs(facts: Survey, payload: Payload) -> bool:
    """Whether installing payload includes an initramfs."""
    return payload.takes_initramfs and bool(facts["initramfs_tool"])


def install_obstacles(facts: Survey, payload: Payload) -> Iterator[str]:
    """Yield each reason why payload cannot go on this box."""
    release = payload.release
    if payload.arch != facts.arch:
        yield f"the package is for {payload.arch}, and the box is {facts.arch}"
    if facts["secure_boot"] == "1" and not payload.signed:
        yield "Secure Boot is on and the image is unsigned; build with --sign-key and --sign-cert"
    if release == facts["kernel"]:
        yield f"{release} is running; reboot into the usual kernel first"
    elif release in facts.all("modules_of") and release not in facts.installed:
        yield f"something else has installed {release}; remove it the way it was installed"

    # What a kernel of the same release holds now is freed first.
    if release in facts.installed:
        return
    for place, key, needed in (
        (facts["boot"], "boot_free", boot_space(facts, payload)),
        ("/lib/modules", "modules_free", payload.modules_size + _RESERVE),
    ):
        free = facts.number(key)
        if free is not None and free * 1024 < needed:
            yield (
                f"{place} has {format_size(free * 1024)} free and needs about "
                f"{format_size(needed)}; remove old kernels, or build with --trim-modules"
            )


def warnings(facts: Survey, payload: Payload | None) -> Iterator[str]:
    """Yield what could still need a person at the box."""
    if not facts["systemd"]:
        yield "without systemd, nothing reboots a kernel that comes up with no network"
    if facts["loader"] == "grub" and "BOOT_IMAGE=" not in facts["cmdline"]:
        yield "GRUB is installed, but may not be what starts the box; if not, no run will come up"
    if facts["passphrase"]:
        yield f"{facts['passphrase']} in /etc/crypttab may ask for a passphrase at every boot"
    if facts["initramfs_tool"] == "mkinitcpio":
        yield "if the kernel finds no root, mkinitcpio waits in a shell; give --reset-command"
    if boot_options.in_fips_mode(facts.usual_cmdline):
        yield "the box runs in FIPS mode; the one-shot boot gets fips=0, as its kernel has no HMAC"
    if facts["devicetree"]:
        yield "the usual entry loads a device tree; the one-shot boot gets the firmware's"
    if newer := _unproven_kernel(facts):
        yield f"{newer} is newer than the running kernel, and may be the default; boot it first"
    if payload is None:
        return
    if facts["secure_boot"] == "1" and payload.signed and facts["loader"] == "systemd-boot":
        yield "if the signing key is not enrolled, systemd-boot drops back to the firmware"
    if not facts["initramfs_tool"]:
        yield "the box has no tool that makes an initramfs; the kernel must find its root unaided"
    if missing := sorted(set(facts.all("module")) - payload.module_names):
        more = f" and {len(missing) - 8} more" if len(missing) > 8 else ""
        yield f"the package lacks modules that the box has loaded: {', '.join(missing[:8])}{more}"


def _unproven_kernel(facts: Survey) -> str | None:
    def version(release: str) -> list[int]:
        return [int(number) for number in re.findall(r"\d+", release)]

    images = (re.fullmatch(r"/boot/vmlinuz-([1-9].*)", path) for path in facts.all("own_image"))
    newest = max((match[1] for match in images if match), key=version, default="")
    return newest if not facts.token and version(newest) > version(facts["kernel"]) else None


def require(facts: Survey, payload: Payload | None = None) -> loaders.Loader:
    """Return the box's bootloader, or refuse with every obstacle."""
    found = obstacles(facts, payload)
    loader = loaders.find(facts)
    if found or loader is None:
        raise UnsupportedError(
            f"{facts.shell.name}: nothing was changed: " + "\n  and ".join(found)
        )
    return loader


def obstacles(facts: Survey, payload: Payload | None) -> list[str]:
    """Return all that stands in the way of booting payload once."""
    return [*boot_obstacles(facts), *(install_obstacles(facts, payload) if payload else ())]
