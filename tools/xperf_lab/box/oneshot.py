# SPDX-License-Identifier: GPL-2.0
"""The shell text around one boot: arming, the lease, quieting, and going back."""

import math
import shlex
from collections.abc import Sequence
from importlib.resources import files

from xperf_lab import cmdline
from xperf_lab.box import boot_options, loaders, transfer
from xperf_lab.box.shell import Shell, write_file
from xperf_lab.box.survey import STATE, InstalledKernel, Survey
from xperf_lab.job import Command, Program
from xperf_lab.job.exchange import MIRROR_ON_BOX

# The files of a request arrive here.
ROOT = f"{STATE}/files"
RESUME_UNIT = "xperf-lab-resume.service"

_LEASE = "/run/xperf-lab.lease"
_UNITS = "/etc/systemd/system"
# On the root file system: the guard must start even if nothing else mounts.
_GUARD_SCRIPT = "/etc/xperf-lab-guard.sh"
# Neither unit is enabled.  Only the one-shot command line asks for them.
_GUARD = f"""\
[Unit]
Description=Give the box back when xperf-lab's lease runs out
DefaultDependencies=no
IgnoreOnIsolate=yes

[Service]
ExecStart=/bin/sh {_GUARD_SCRIPT} {_LEASE} {{lease}}
"""
_RESUME = f"""\
[Unit]
Description=Carry on with xperf-lab box run --local

[Service]
ExecStart=/bin/sh {STATE}/resume.sh
"""


def arm(
    loader: loaders.Loader,
    kernel: InstalledKernel,
    options: Sequence[str],
    lease: int,
    resume: str | None = None,
) -> str:
    """Make the next boot one of kernel. resume is shell text to run in that boot."""
    facts = loader.facts
    path = facts.shell.path
    texts = {
        f"{STATE}/armed": f"{cmdline.value(options, boot_options.TOKEN)}\n",
        f"{STATE}/usual-cmdline": facts.usual_cmdline + "\n",
    }
    if facts["systemd"]:
        texts[_GUARD_SCRIPT] = files(__package__).joinpath("guard.sh").read_text()
        texts[f"{_UNITS}/{boot_options.GUARD_UNIT}"] = _GUARD.format(lease=lease)
    if resume:
        texts[f"{STATE}/resume.sh"] = resume
        texts[f"{_UNITS}/{RESUME_UNIT}"] = _RESUME
    return "\n".join([
        f"(cd {path(kernel.folder)} && sha256sum --quiet -c SHA256SUMS) >&2 ||",
        "  { echo 'the kernel is incomplete or damaged: install it again' >&2; exit 1; }",
        *(write_file(path(name), text) for name, text in texts.items()),
        "sync",
        loader.arm(kernel, options),
        "sync",
    ])  # fmt: skip


def receive_files(shell: Shell, trial: Sequence[str]) -> str:
    """Unpack standard input in place of the earlier files.  Print only why a trial failed."""
    path = shell.path(ROOT)
    return f"""\
rm -rf {path}
mkdir {path}
tar -xopf - -C {path}
said=$({shlex.join(trial or ["true"])} 2>&1) || printf '%s\\n' "${{said:-status $?}}\""""


def disarm(facts: Survey) -> str:
    """Take away all that arm and a measurement leave on the box."""
    loader = loaders.find(facts)
    names = [_GUARD_SCRIPT, f"{_UNITS}/{boot_options.GUARD_UNIT}", f"{_UNITS}/{RESUME_UNIT}"]
    names += [f"{STATE}/resume.sh", f"{STATE}/armed", ROOT]
    removal = "rm -rf " + " ".join(facts.shell.path(name) for name in names)
    return "\n".join([loader.disarm() if loader else "", removal, "sync"])


def reboot(facts: Survey) -> str:
    """Reboot through the firmware: kexec and soft reboots would bypass the bootloader."""
    if not facts["systemd"]:
        return "reboot"
    return (
        "SYSTEMCTL_SKIP_AUTO_KEXEC=1 SYSTEMCTL_SKIP_AUTO_SOFT_REBOOT=1 systemctl --no-block reboot"
    )


def renew(shell: Shell, seconds: int) -> str:
    """Let the lease run for seconds from now."""
    lease = shell.path(_LEASE)
    return (
        f"read -r now _ <{shell.path('/proc/uptime')}\n"
        f"echo $((${{now%.*}} + {seconds})) >{lease}.new\nmv {lease}.new {lease}"
    )


def settle(facts: Survey, tune: bool) -> str:
    """Wait for the boot to end, quiet the box, and print KEY VALUE lines about it.

    Only sysfs is written to, so the reboot that follows puts everything back.
    """
    path = facts.shell.path
    cpu = path("/sys/devices/system/cpu")
    watchdog = path("/sys/class/watchdog/watchdog0/state")
    lines = []
    if facts["systemd"]:
        lines += [
            "timeout 120 systemctl is-system-running --wait >/dev/null || :",
            f"echo guard $(systemctl is-active {boot_options.GUARD_UNIT})",
            # Before version 250, systemd does not know systemd.watchdog_sec.
            f"! grep -qsx inactive {watchdog} || busctl set-property org.freedesktop.systemd1 "
            "/org/freedesktop/systemd1 org.freedesktop.systemd1.Manager RuntimeWatchdogUSec "
            f"t {boot_options.WATCHDOG_SECONDS * 10**6} || :",
        ]
    if tune:
        lines += [
            'put() { if [ -f "$2" ] && echo "$1" >"$2"; then echo "tuned ${2##*/}=$1"; fi; }',
            f'for file in {cpu}/cpufreq/policy*/scaling_governor; do put performance "$file"; done',
            f"put 1 {cpu}/intel_pstate/no_turbo",
            f"put 0 {cpu}/cpufreq/boost",
        ]
    return "\n".join([
        *lines,
        f"echo watchdog $(cat {watchdog} 2>/dev/null)",
        f"echo isolated $(cat {cpu}/isolated 2>/dev/null)",
        r"""dmesg | sed -n 's/.*Unknown kernel command line parameters "\(.*\)".*/unknown \1/p'""",
    ])  # fmt: skip


def timed(shell: Shell, command: Command, lease: int) -> str:
    """Run command under its time limit and a lease to match.

    The last line of the output has its status and the nanoseconds that it took.
    """
    seconds = math.ceil(command.timeout)
    limited = f"timeout --kill-after=10 {seconds} {shlex.join(command.argv)}"
    if command.program:
        run = _as_program(shell, command.program, limited)
    else:
        run = f"{limited} </dev/null || status=$?"
    return "\n".join([
        renew(shell, seconds + lease),
        "status=0 began=$(date +%s%N)",
        run,
        "took=$(($(date +%s%N) - began))",
        renew(shell, lease),
        r"printf '\n%s %s' $status $took",
    ])  # fmt: skip


def _as_program(shell: Shell, program: Program, limited: str) -> str:
    """Give a user's program its folder and its streams, and end what it leaves running."""
    caller, source = program.caller, shell.path(ROOT + transfer.INPUT)
    output, errors = shell.path(f"{ROOT}/stdout"), shell.path(f"{ROOT}/stderr")
    inputs = {
        "null": f"{limited} </dev/null",
        "file": f"{limited} <{source}",
        "pipe": f"cat {source} | {limited}",
    }
    outputs = {"null": " >/dev/null", "file": f" >{output}", "pipe": ""}
    error_outputs = {"null": " 2>/dev/null", "file": f" 2>{errors}", "pipe": "", "joined": " 2>&1"}
    lines = [
        f"cd {shell.path(f'{ROOT}{MIRROR_ON_BOX}{program.folder}')}",
        f"{inputs[caller.input.kind]}{outputs[caller.output]}{error_outputs[caller.errors]} &",
        "wait $! || status=$?",
        # timeout leads a process group.  A child that went on printing would hold the connection.
        'kill -s KILL -- "-$!" 2>/dev/null || :',
    ]
    if caller.output == "file":
        lines.append(f"cat {output}")
    if caller.errors == "file":
        lines.append(f"cat {errors} >&2")
    return "\n".join(lines)
