# SPDX-License-Identifier: GPL-2.0
"""What an emulator's debugger gives back for a probe, and which crossing is the usual one."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import islice, pairwise

from xperf_lab.errors import FailedError
from xperf_lab.trace.probe import Site

# So many crossings at the head of a block find the per-CPU lists empty.
WARM_UP = 16
# Batched work, such as refilling a page list, makes a few crossings longer than the rest.
# The usual path is the first one to be seen this often.
AGREEING = 3
ATTEMPTS = 15
# Long crossings pass through the scheduler, and hardly ever agree.  So many steps end the search.
PATIENCE = 50_000

Path = tuple[int, ...]


@dataclass(frozen=True)
class Steps:
    """The addresses executed from a site up to its resume point, and the bytes at each.

    usual: whether enough of the stepped crossings took this path.
    """

    path: Path
    code: Mapping[int, bytes]
    usual: bool


def in_kernel(address: int) -> bool:
    """Say whether an address is in the upper half."""
    return address >= 1 << 63


def usual_crossing(site: Site, paths: Iterable[Path], code: Mapping[int, bytes]) -> Steps:
    """Take crossings until their paths agree, or one is as long as the site's median."""
    seen: Counter[Path] = Counter()
    stepped = 0
    for path in islice(paths, ATTEMPTS):
        seen[path] += 1
        if seen[path] == AGREEING or len(path) + site.outside == site.median:
            return Steps(path, code, usual=True)
        # All turns of a rep take one step.
        stepped += sum(before != after for before, after in pairwise(path))
        if stepped > PATIENCE and seen.total() >= AGREEING:
            break
    if not seen:
        raise FailedError(f"xperf ended without running the probe {site.probe}")
    return Steps(seen.most_common(1)[0][0], code, usual=False)
