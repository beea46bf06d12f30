# SPDX-License-Identifier: GPL-2.0
"""Maps the addresses at which the kernel ran to those at which it was linked."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping

from xperf_lab.trace.elf import Image

_WORD = (1 << 64) - 1
_PAGE = 0x1000
# KASLR moves the kernel by a multiple of this, on both architectures.
_SLIDE_STEP = 0x10000
_TRAMPOLINE = ("__entry_tramp_text_start", "__entry_tramp_text_end")


class Locator:
    """Undoes KASLR, and the second mapping of arm64's KPTI trampoline.

    Booting with nokaslr instead would change what is measured: on arm64, KASLR turns KPTI on.
    code has the bytes that ran at each address, from the first instruction of a crossing on.
    """

    def __init__(self, image: Image, code: Mapping[int, bytes], slide: int) -> None:
        self._slide = slide
        self._alias = range(0)
        self._alias_slide = 0
        if code and all(name in image.addresses for name in _TRAMPOLINE):
            text = range(image.addresses["_text"], image.addresses["_end"])
            outside = {pc: data for pc, data in code.items() if self.linked(pc) not in text}
            # Modules and compiled filters lie outside too, but no crossing begins in them.
            if next(iter(code)) in outside:
                start, end = (image.addresses[name] for name in _TRAMPOLINE)
                base = _trampoline_base(image.code(start, end - start), outside)
                self._alias, self._alias_slide = range(base, base + end - start), base - start

    def linked(self, address: int) -> int:
        """Return the address in vmlinux for one in the guest."""
        return (address - (self._alias_slide if address in self._alias else self._slide)) & _WORD


def slide_of(image: Image, called: Iterable[int]) -> int:
    """Find how far KASLR has moved a kernel: so that the most calls land on a function."""
    starts = defaultdict(set)
    for start in image.functions:
        starts[start % _SLIDE_STEP].add(start)
    votes = Counter(
        target - start for target in set(called) for start in starts[target % _SLIDE_STEP]
    )
    return max(votes, key=lambda slide: (votes[slide], slide == 0), default=0)


def _trampoline_base(linked: bytes, ran: Mapping[int, bytes]) -> int:
    """Find the address at which the trampoline's bytes best match those that ran."""

    def matches(base: int) -> int:
        return sum(linked.startswith(data, pc - base) for pc, data in ran.items() if pc >= base)

    first_page = next(iter(ran)) // _PAGE * _PAGE
    return max((first_page - offset for offset in range(0, len(linked), _PAGE)), key=matches)
