# SPDX-License-Identifier: GPL-2.0
"""The box that this command runs on, where each reboot ends the process that asked for it.

Each one-shot boot starts the same command again, which measures and arms the
next.  The usual kernel never starts it, so a failure cannot become a boot loop.
"""

import os
import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from xperf_lab.box.driver import Driver
from xperf_lab.box.held import Box
from xperf_lab.box.session import Session
from xperf_lab.box.spec import Boot
from xperf_lab.box.survey import InstalledKernel
from xperf_lab.errors import UnsupportedError
from xperf_lab.job import Reply, Request
from xperf_lab.kernel import cache


class Rebooting(Exception):
    """The machine is going down, and the command has nothing more to do in this boot."""


class LocalBox(Box):
    """The machine that this command runs on."""

    _measured = False

    @contextmanager
    def drive(self) -> Iterator[Driver]:
        driver = Driver(self.access.shell, limits=self.limits(self.spec))
        if not driver.facts["systemd"]:
            raise UnsupportedError(
                "--local needs systemd; drive this box from another, with --host"
            )
        try:
            yield driver
        except Rebooting:
            raise
        except BaseException:
            driver.leave()
            raise
        driver.leave()
        if driver.facts.token:
            raise Rebooting

    def serve(self, kernel: InstalledKernel, boot: Boot, request: Request) -> Reply:
        driver, boot = self.driver, boot.needing(request.boot_options)
        token = f"{driver.owner}-{cache.digest(boot.append)[:8]}"
        if driver.facts["armed"] == token and not self._measured:
            self._measured = True
            driver.check_arrival(kernel, boot, token)
            return Session(driver.facts, kernel, boot, driver.limits.lease).serve(request)
        driver.send(request)
        driver.start(kernel, boot, token, self._resume_script())
        raise Rebooting

    def _resume_script(self) -> str:
        """Return shell text that runs this process's command again, from the same folder."""
        python = ["env", f"PYTHONPATH={Path(__file__).parents[2]}", sys.executable]
        command = shlex.join([*python, "-m", "xperf_lab", *sys.argv[1:], "--yes"])
        log = shlex.quote(str(self.spec.local))
        return f"cd {shlex.quote(os.getcwd())}\nexec {command} >>{log} 2>&1\n"
