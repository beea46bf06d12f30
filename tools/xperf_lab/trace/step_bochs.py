# SPDX-License-Identifier: GPL-2.0
"""Steps a guest through probes with a script for Bochs's debugger."""

import re
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

from xperf_lab import vm
from xperf_lab.errors import FailedError
from xperf_lab.kernel import Kernel
from xperf_lab.trace.assemble import in_kernel
from xperf_lab.trace.probe import Site, program
from xperf_lab.vm.initramfs import Files

# As in "(0).[2883] [0x0000011571a1] 0010:ffffffff811571a1 (unk. ctxt): nop ; 90".
_TRACED = re.compile(r"^\(0\)\.\[\d+\] \S+ \w{4}:(\w{16}) .*; (\w+)$", re.MULTILINE)

# So many crossings at the head of a block find the per-CPU lists empty.
WARM_UP = 16
# So many are stepped through after those.
CROSSINGS = 15

Addresses = tuple[int, ...]


def step(
    kernel: Kernel, boot: vm.BootSpec, command: list[str], files: Files, sites: Sequence[Site]
) -> tuple[list[tuple[Addresses, int]], dict[int, bytes]]:
    """Boot, and follow each site of xperf's command in turn.

    Return the commonest path of each with its count, and the bytes at each address.
    """
    # xperf first gets here when the blocks that it throws away are over.
    settled = program(kernel.arch).addresses["series_add"]
    traced_run = ["trace on", *["continue"] * (CROSSINGS + 1), "trace off"]
    stops = [(sites[0].address, ["continue"]), (settled, ["continue"])]
    # An interrupt's site is passed at each turn of its loop.
    once = (site.resume if site.interrupt else site.address for site in sites)
    stops += [(address, ["continue"] * WARM_UP + traced_run) for address in once]
    script = []
    for number, (address, commands) in enumerate(stops, 1):
        script += [f'lb {address:#x} if "cs == 0x33"', *commands, f"delete {number}"]
    with tempfile.TemporaryDirectory(prefix="xperf-") as folder:
        rc, log = Path(folder, "commands"), Path(folder, "log")
        rc.write_text("\n".join([*script, "continue", "quit", ""]))
        options = ["-rc", str(rc), "-dbglog", str(log)]
        vm.result_of(kernel, boot, vm.run_guest(kernel, boot, [command], files, options).results[0])
        traced = [(int(pc, 16), data) for pc, data in _TRACED.findall(log.read_text())]
    code = {pc: bytes.fromhex(data) for pc, data in dict(traced).items()}
    return [_commonest(site, [pc for pc, _ in traced]) for site in sites], code


def _commonest(site: Site, addresses: list[int]) -> tuple[Addresses, int]:
    seen = Counter(islice(_crossings(site, addresses), CROSSINGS))
    if not seen:
        raise FailedError(f"xperf ended without running the probe {site.probe}")
    return seen.most_common(1)[0]


def _crossings(site: Site, addresses: list[int]) -> Iterator[Addresses]:
    start = None
    for place, pc in enumerate(addresses):
        if pc == site.address and start is None:
            start = place
        elif pc == site.resume and start is not None:
            path = addresses[start:place]
            yield tuple(filter(in_kernel, path) if site.interrupt else path)
            start = None
