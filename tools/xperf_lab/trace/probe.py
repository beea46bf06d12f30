# SPDX-License-Identifier: GPL-2.0
"""Finds a probe in xperf's machine code, by the labels that xperf has for the purpose."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache

from xperf_lab import ui
from xperf_lab.errors import UsageError
from xperf_lab.job import Job, programs
from xperf_lab.job.model import OWN_CALL
from xperf_lab.trace.decode import linked_code
from xperf_lab.trace.elf import Image
from xperf_lab.trace.isa import ISAS

_SITE = "xperf_site_"
_RESUME = "xperf_resume_"
_STUB = "xperf_stub_"
_CYCLES = "_cycles"
_NO_PROBE = re.compile(r"empty|fenced|load|delay")
OWN_STUB = "own-"

_image = cache(Image)


@dataclass(frozen=True)
class Site:
    """A probe's stub: where it enters the kernel, and where user mode goes on.

    reads: where it reads the counter first, and last.
    user: how many of its own instructions are counted in u2k and in k2u.
    """

    probe: str
    address: int
    resume: int
    reads: tuple[int, int]
    user: dict[str, int]

    @property
    def interrupt(self) -> bool:
        """Whether the site is a loop, which enters the kernel when an interrupt comes."""
        return self.probe.startswith("irq-")


def program(arch: str) -> Image:
    """Return the xperf that guests get."""
    return _image(programs.xperf_binary(arch))


def all_sites(arch: str) -> list[Site]:
    """Return every site.  arm64 has one for each counter.  The user's own calls are "own-N"."""
    image = program(arch)
    stubs = [name.removeprefix(_SITE) for name in image.addresses if name.startswith(_SITE)]
    return [
        _site(arch, image, stub.removesuffix(_CYCLES).replace("_", "-"), stub)
        for stub in sorted(stubs)
        if not _NO_PROBE.match(stub)
    ]


def find_sites(arch: str, probes: Sequence[str]) -> list[Site]:
    """Return the sites of these probes, in one run of xperf.  An unknown probe is refused."""
    sites = {site.probe: site for site in reversed(all_sites(arch))}
    probes = list(dict.fromkeys(probes))
    known = sorted(name for name in sites if not name.startswith(OWN_STUB))
    own = [probe for probe in probes if probe.startswith(OWN_CALL)]
    programs.check_options(Job(probes=tuple(own)))
    for probe in probes:
        if probe not in known + own:
            hint = ui.suggestion(probe, known) or f"; choose one of {', '.join(known)}"
            raise UsageError(f"there is no probe {probe!r}{hint}")
    sites |= {probe: sites[f"{OWN_STUB}{number}"] for number, probe in enumerate(own)}
    return [replace(sites[probe], probe=probe) for probe in probes]


@cache
def _site(arch: str, image: Image, probe: str, stub: str) -> Site:
    isa = ISAS[arch]
    start, site, resume = (image.addresses[prefix + stub] for prefix in (_STUB, _SITE, _RESUME))

    # The stub is straight-line code, so its place in the stub is its place in time.
    texts: dict[int, str] = {}
    reads: list[int] = []
    for address, _, text in linked_code(arch, image, start):
        texts[address] = text
        if isa.counter_read.match(text):
            reads.append(address)
            if address >= resume:
                break
    place = list(texts).index
    counted = bool(isa.counted_entry.match(texts[site]))
    user = {"u2k": place(site) - place(reads[0]) + counted, "k2u": place(reads[-1]) - place(resume)}
    if len(reads) > 2:
        # Its u2k depends on where in the loop the interrupt lands.
        del user["u2k"]
    return Site(probe, site, resume, (reads[0], reads[-1]), user)
