# SPDX-License-Identifier: GPL-2.0
"""Put a kernel on a box, and take it off again.

The package's own scripts never run: they would make the newest kernel, ours, the
default.  The image goes where no bootloader's generator looks, so installing
changes nothing about how the box boots.
"""

import shlex
from dataclasses import dataclass
from pathlib import Path

from xperf_lab import ui
from xperf_lab.box import checks, oneshot
from xperf_lab.box.shell import Shell, UnreachableError, write_file
from xperf_lab.box.survey import STATE, InstalledKernel, Survey, survey
from xperf_lab.errors import FailedError, LabError, UnsupportedError, UsageError
from xperf_lab.files import sha256_file
from xperf_lab.kernel import config
from xperf_lab.package.payload import Payload, unpack

_INITRAMFS = {
    "mkinitramfs": "mkinitramfs -o {file} {release}",
    "dracut": "dracut --force --no-uefi {file} {release}",
    "mkinitcpio": "mkinitcpio --kernel {release} --generate {file}",
}


@dataclass(frozen=True)
class Step:
    """One change to a box.  undo is safe whether or not command ran to its end."""

    what: str
    command: str
    undo: str
    # The part of the payload that command reads: "image", "config" or "modules".
    reads: str | None = None


def record_for(facts: Survey, payload: Payload) -> InstalledKernel:
    """Describe payload as it would be once installed."""
    return InstalledKernel(
        release=payload.release,
        folder=f"{facts['boot']}/xperf/{payload.release}",
        stamps=payload.stamps,
        initramfs=checks.makes_initramfs(facts, payload),
        image_sha256=sha256_file(payload.image),
        takes_fred=not payload.stamps or "CONFIG_XPERF_FRED" in config.read(payload.config),
    )


def steps(facts: Survey, kernel: InstalledKernel) -> list[Step]:
    """Return the changes that install kernel.  The record comes first, so goes last."""
    path = facts.shell.path
    release = shlex.quote(kernel.release)
    record = path(f"{STATE}/{kernel.release}.json")
    modules = path(f"/lib/modules/{kernel.release}")
    options = path(f"/boot/config-{kernel.release}")
    folder = path(kernel.folder)
    found = [
        Step(
            "record the kernel",
            f"mkdir -p {path(STATE)}\n{write_file(record, kernel.dumps())}",
            f"rm -f {record} {record}.new\n{_remove_if_empty(path(STATE))}",
        ),
        Step(
            "unpack the modules",
            f"mkdir -p {modules}\ntar -xzf - -C {modules}\ndepmod {release}",
            f"rm -rf {modules}",
            reads="modules",
        ),
        Step("copy the config", f"cat >{options}", f"rm -f {options}", reads="config"),
        Step(
            "copy the image",
            f"mkdir -p {folder}\ncat >{folder}/vmlinuz",
            f"rm -rf {folder}\n{_remove_if_empty(path(kernel.folder.rpartition('/')[0]))}",
            reads="image",
        ),
    ]
    files = "vmlinuz"
    if kernel.initramfs:
        template = _INITRAMFS.get(facts["initramfs_tool"], "false")
        command = template.format(file=f"{folder}/initrd", release=release)
        found.append(Step("make the initramfs", command, f"rm -f {folder}/initrd"))
        files += " initrd"
    # Without this file the kernel is never booted.
    seal = (
        f"cd {folder}\necho '{kernel.image_sha256}  vmlinuz' | sha256sum --quiet -c >&2\n"
        f"sha256sum {files} >SHA256SUMS\nsync"
    )
    return [*found, Step("check and seal the files", seal, f"rm -f {folder}/SHA256SUMS")]


def _remove_if_empty(folder: str) -> str:
    return f"rmdir {folder} 2>/dev/null || :"


def _undo(facts: Survey, kernel: InstalledKernel) -> str:
    return "\n".join([*(step.undo for step in reversed(steps(facts, kernel))), "sync"])


def install_payload(facts: Survey, payload: Payload) -> str:
    """Install payload, replacing a kernel of its release.  A failure leaves none of it."""
    shell = facts.shell
    checks.require(facts, payload)
    kernel = record_for(facts, payload)
    if old := facts.installed.get(kernel.release):
        shell.run(_undo(facts, old), f"remove the earlier {old.release}")
    try:
        for step in steps(facts, kernel):
            ui.note(f"{shell.name}: {step.what}")
            shell.run(
                step.command, step.what, stdin=getattr(payload, step.reads) if step.reads else None
            )
    except BaseException as error:
        try:
            shell.run(_undo(facts, kernel), "undo the installation", timeout=300)
            outcome = "The installation was undone."
        except (UnreachableError, FailedError):
            outcome = (
                "The box still boots as it did. Install again, or clear what is left with "
                f"`xperf-lab box remove {shell.option} --release {kernel.release}`."
            )
        if not isinstance(error, LabError):
            ui.note(f"{shell.name}: {outcome}")
            raise
        if "No space left" in str(error):
            outcome += " A disk is full: remove old kernels, or build with --trim-modules."
        raise FailedError(f"{error}\n{outcome}") from None
    return kernel.release


def install(shell: Shell, package: Path) -> str:
    """Install the kernel in package, without asking.  Return its release."""
    with unpack(package) as payload:
        return install_payload(survey(shell), payload)


def choose(facts: Survey, release: str | None) -> InstalledKernel:
    """Return the installed kernel of that release, or else the only one."""
    name, installed = facts.shell.name, facts.installed
    if not installed:
        raise UnsupportedError(f"{name}: `xperf-lab box install` has put no kernel there")
    if release is None and len(installed) == 1:
        return next(iter(installed.values()))
    if release not in installed:
        cause = (
            "choose a kernel with --release" if release is None else f"{release} is not installed"
        )
        raise UsageError(f"{name}: {cause}; it has {', '.join(installed)}")
    return installed[release]


def remove(shell: Shell, release: str | None = None) -> list[str]:
    """Remove one kernel of ours, or all of them.  Return the releases removed."""
    facts = survey(shell)
    releases = list(facts.installed) if release is None else [release]
    if facts["kernel"] in releases:
        raise UnsupportedError(
            f"{shell.name}: refusing to remove {facts['kernel']}, the running kernel; "
            "a reboot brings up the usual one"
        )
    kernels = [choose(facts, release) for release in releases]
    if kernels and not facts.all("own_image"):
        raise UnsupportedError(
            f"{shell.name}: refusing to remove the only kernel: {facts['boot']} holds none of "
            "the box's own; install the distribution's kernel first"
        )
    script = [] if facts.token else [oneshot.disarm(facts)]
    if len(kernels) == len(facts.installed):
        script.append(f"rm -f {shell.path(f'{STATE}/usual-cmdline')}")
    script += [_undo(facts, kernel) for kernel in kernels]
    if kernels:
        shell.run("\n".join(script), "remove the kernel")
    return releases
