# SPDX-License-Identifier: GPL-2.0
"""Finds a probe in xperf's machine code, by the labels that xperf has for the purpose."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

from xperf_lab import ui
from xperf_lab.errors import UsageError
from xperf_lab.job import Job, programs
from xperf_lab.job.model import OWN_CALL
from xperf_lab.trace.decode import disassemble
from xperf_lab.trace.elf import Image
from xperf_lab.trace.isa import ISAS

_SITE = "xperf_site_"
_RESUME = "xperf_resume_"
_STUB = "xperf_stub_"
_NO_PROBE = re.compile(r"^(empty|fenced|delay|own_)|_cycles$")

_image = cache(Image)


@dataclass(frozen=True)
class Site:
    """Where a probe enters the kernel, the bytes there, and where it is over.

    user: how many of its own instructions are counted in u2k and in k2u.
    outside: what a count of the total has beyond the path from address to resume.
    settled: an address that xperf next reaches once the first block of every probe is over.
    median: that count, if a run has given it.
    """

    probe: str
    address: int
    resume: int
    code: bytes
    user: dict[str, int]
    outside: int
    settled: int
    median: float | None = None

    @property
    def interrupt(self) -> bool:
        """Whether the site is a loop, which enters the kernel when an interrupt comes."""
        return self.probe.startswith("irq-")


def find_sites(arch: str, probes: Sequence[str], cycles: bool = False) -> list[Site]:
    """Return the sites of one run of the xperf that guests get.  arm64 has one for each counter."""
    image, probes = _image(programs.xperf_binary(arch)), list(dict.fromkeys(probes))
    labels = (name.removeprefix(_SITE) for name in image.addresses if name.startswith(_SITE))
    known = sorted(label.replace("_", "-") for label in labels if not _NO_PROBE.search(label))
    own = [probe for probe in probes if probe.startswith(OWN_CALL)]
    programs.check_options(Job(probes=tuple(own)))
    for probe in probes:
        if probe not in known + own:
            hint = ui.suggestion(probe, known) or f"; choose one of {', '.join(known)}"
            raise UsageError(f"there is no probe {probe!r}{hint}")
    stubs = (f"own_{own.index(p)}" if p in own else p.replace("-", "_") for p in probes)
    suffix = "_cycles" if cycles else ""
    return [
        _site(arch, image, probe, stub + suffix) for probe, stub in zip(probes, stubs, strict=True)
    ]


def _site(arch: str, image: Image, probe: str, stub: str) -> Site:
    isa = ISAS[arch]
    start, site, resume = (image.addresses[prefix + stub] for prefix in (_STUB, _SITE, _RESUME))

    # The stub is straight-line code, so its place in the stub is its place in time.
    texts: list[str] = []
    places: dict[int, int] = {}
    reads: list[int] = []
    address = start
    while resume not in places or reads[-1] < places[resume]:
        size, text = disassemble(arch, address, image.code(address, isa.longest))
        places[address] = len(texts)
        if isa.counter_read.match(text):
            reads.append(len(texts))
        texts.append(text)
        address += size
    counted = bool(isa.counted_entry.match(texts[places[site]]))
    user = {"u2k": places[site] - reads[0] + counted, "k2u": reads[-1] - places[resume]}
    if len(reads) > 2:
        # Its u2k depends on where in the loop the interrupt lands.
        del user["u2k"]
    code, settled = image.code(site, address - site), image.addresses["series_add"]
    return Site(probe, site, resume, code, user, sum(user.values()) - 1, settled)
