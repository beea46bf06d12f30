# SPDX-License-Identifier: GPL-2.0
"""A campaign on the box itself, where each reboot ends the process that asked for it.

Each one-shot boot starts the same command again, which measures and arms the
next.  The usual kernel never starts it, so a failure cannot become a boot loop.
"""

import os
import shlex
import sys
from pathlib import Path

from xperf_lab.box import kernels
from xperf_lab.box.campaign import Campaign, Slot
from xperf_lab.box.driver import Driver
from xperf_lab.box.measurement import Measurement
from xperf_lab.box.shell import Shell
from xperf_lab.errors import UnsupportedError

LOG = "local.log"


def require_root() -> None:
    """The command runs again at boot as root, so it must be root's from the start."""
    if os.geteuid() != 0:
        raise UnsupportedError("`box run --local` carries on after each reboot: run it as root")


def resume_script(folder: Path) -> str:
    """Return shell text that runs this process's command again, from the same folder."""
    package_parent = Path(__file__).parents[2]
    command = [
        "env",
        f"PYTHONPATH={package_parent}",
        sys.executable,
        "-m",
        "xperf_lab",
        *sys.argv[1:],
        "--yes",
    ]
    log = shlex.quote(str(folder.absolute() / LOG))
    return f"cd {shlex.quote(os.getcwd())}\nexec {shlex.join(command)} >>{log} 2>&1\n"


def advance(campaign: Campaign, shell: Shell, resume: str) -> bool:
    """Take the campaign one boot further.  Return whether the box is now rebooting."""
    current = Driver(shell, campaign.release, campaign.limits, campaign.program)
    facts = current.facts
    if not facts["systemd"]:
        raise UnsupportedError("--local needs systemd; drive this box from another, with --host")

    def token(slot: Slot) -> str:
        return f"{current.owner}-{campaign.slots().index(slot)}"

    try:
        kernel = kernels.choose(facts, campaign.release)
        campaign.check_same_kernel(shell, kernel)
        for slot in campaign.pending(shell)[:1]:
            if facts["armed"] == token(slot):
                boot = campaign.boot(slot.variant)
                current.check_arrival(kernel, boot, token(slot))
                limits = campaign.measure_timeout, campaign.limits.lease
                measurement = Measurement(facts, kernel, boot, *limits)
                campaign.keep(shell, slot, measurement.take(campaign.xperf_args, ()))
        for slot in campaign.pending(shell)[:1]:
            if not facts.token:
                current.send_program(campaign.xperf_args)
            current.start(kernel, campaign.boot(slot.variant), token(slot), resume)
            return True
    except BaseException:
        current.leave()
        raise
    current.leave()
    return bool(facts.token)
