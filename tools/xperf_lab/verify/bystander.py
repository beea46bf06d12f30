# SPDX-License-Identifier: GPL-2.0
"""The program in canary/, which watches its registers while armed threads cross beside it."""

import json
import re
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from xperf_lab import vm
from xperf_lab.job import programs
from xperf_lab.kernel import DEFAULT_LINE, Kernel, patches, series

SOURCE = Path(__file__).with_name("canary")
CROSSINGS = 30_000
COMPLAINT = re.compile(r"^(\[.*\] )?WARNING:|BUG:|Oops|Call [Tt]race")


def _binary(arch: str) -> Path:
    names = ["stress.c", "probe.c", f"{arch}.S"]
    flags = ["-O2", "-D_GNU_SOURCE", "-Iinclude", "-static", "-pthread", "-o", "out/stress"]
    with tempfile.TemporaryDirectory(prefix="xperf-") as folder:
        abi = patches.changes(Path(folder), series.load(DEFAULT_LINE)[:1])[series.MARKER]
        assert abi
        (header := Path(folder, "xperf.h")).write_bytes(abi.data)
        sources = {name: SOURCE / name for name in (*names, "probe.h")}
        sources["include/linux/xperf.h"] = header
        return programs.compiled("stress", arch, sources, lambda gcc: [*gcc, *flags, *names])


def watch(kernel: Kernel, boot: vm.BootSpec) -> Iterator[str]:
    """Run it under signals, and on two CPUs migration and hotplug.  Yield what went wrong."""
    boot = replace(boot, accel="emulated", cpus=1 if boot.emulator == "bochs" else 2)
    files = {"/bin/stress": _binary(kernel.arch)}
    output = vm.run_guest(kernel, boot, [["/bin/stress", str(CROSSINGS)]], files)
    yield from [row for row in output.console.splitlines() if COMPLAINT.search(row)][:1]
    (ran,) = output.results
    if not ran.stdout:
        yield f"it ended with status {ran.status}: {ran.stderr.strip()}"
        return
    seen = json.loads(ran.stdout)
    if seen["corrupted"]:
        yield f"register {seen['corrupted'] - 1} of an unarmed thread changed"
    elif seen["samples"] < 0.8 * CROSSINGS:
        yield f"only {seen['samples']} of {CROSSINGS} crossings gave a sample"
    if seen["wrong"]:
        yield f"{seen['wrong']} samples had a wrong record, or stamps out of order"
