# SPDX-License-Identifier: GPL-2.0
"""Which slow paths of a probe came, went or changed."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from xperf_lab.compare import chance
from xperf_lab.results import text
from xperf_lab.results.paths import SlowPath, named, slow_paths
from xperf_lab.results.types import CountedPath

NEW, GONE = "new", "gone"
MORE_OFTEN, LESS_OFTEN, LONGER, SHORTER = "more often", "less often", "longer", "shorter"
PERHAPS_NEW, PERHAPS_GONE = "new?", "gone?"

# Two paths without a namesake are one that was renamed, if their sizes are this close.
_ALIKE = 0.25


@dataclass(frozen=True)
class SlowPathChange:
    """One slow path on both sides.  growth is by how much it made its crossings longer."""

    probe: str
    base: SlowPath | None
    new: SlowPath | None
    what: str
    growth: float
    # The crossings were so long before.
    before: float

    @property
    def path(self) -> SlowPath:
        """The path as it is now, or as it last was."""
        found = self.new or self.base
        assert found
        return found

    @property
    def where(self) -> str:
        """The functions that changed its length, or else those that make it slow."""
        if not (self.base and self.new and self.what in (LONGER, SHORTER)):
            return self.path.where
        old, now = self.base.functions, self.new.functions
        changes = {name: now.get(name, 0) - old.get(name, 0) for name in {**old, **now}}
        largest_first = sorted(changes, key=lambda name: -abs(changes[name]))
        return named({name: changes[name] for name in largest_first if round(changes[name])})

    @property
    def sure(self) -> bool:
        """Whether it was seen often enough to rule out chance."""
        return self.what not in (PERHAPS_NEW, PERHAPS_GONE)

    @property
    def name(self) -> str:
        """What the gate calls it."""
        return f"{self.probe}: slow path in {next(iter(self.path.functions), 'unnamed code')}"


def changed(
    base: Sequence[CountedPath], new: Sequence[CountedPath], probe: str = ""
) -> list[SlowPathChange]:
    """Return the slow paths that differ by more than luck.  Each side has its usual path first."""
    sizes = [sum(path["count"] for path in side) for side in (base, new)]
    usual = base[0]["spans"]["total"]
    found = []
    for old, now in _pairs(slow_paths(base), slow_paths(new)):
        counts = (old.count if old else 0, sizes[0]), (now.count if now else 0, sizes[1])
        clear = chance.differ(*counts)
        if old and now:
            if clear and now.count * sizes[0] > old.count * sizes[1]:
                found.append(SlowPathChange(probe, old, now, MORE_OFTEN, now.extra, usual))
            elif growth := chance.least_growth(old.extras, now.extras):
                what = LONGER if growth > 0 else SHORTER
                found.append(SlowPathChange(probe, old, now, what, growth, usual + old.extra))
            elif clear:
                found.append(SlowPathChange(probe, old, now, LESS_OFTEN, -old.extra, usual))
        elif now and (clear or chance.suspect(*counts)):
            what = NEW if clear else PERHAPS_NEW
            found.append(SlowPathChange(probe, None, now, what, now.extra, usual))
        elif old and (clear or chance.suspect(*counts)):
            what = GONE if clear else PERHAPS_GONE
            found.append(SlowPathChange(probe, old, None, what, -old.extra, usual))
    return found


def _pairs(
    base: list[SlowPath], new: list[SlowPath]
) -> Iterator[tuple[SlowPath | None, SlowPath | None]]:
    """Pair the paths by the function that grew most, and those that are left by their size."""
    left = {next(iter(path.functions), ""): path for path in base}
    namesakes = [left.pop(next(iter(path.functions), ""), None) for path in new]
    for old, now in zip(namesakes, new, strict=True):
        alike = [n for n, one in left.items() if abs(one.extra - now.extra) <= _ALIKE * one.extra]
        if old is None and alike:
            yield left.pop(alike[0]), now
        else:
            yield old, now
    yield from ((old, None) for old in left.values())


def cell(path: SlowPath | None) -> str:
    """Show a path's frequency and size."""
    return f"{path.frequency}, {path.size}" if path else "not seen"


def table(changes: Sequence[SlowPathChange]) -> list[str]:
    """Show the changes, with a word on those that may be chance."""
    if not changes:
        return []
    rows = [[c.probe, cell(c.base), cell(c.new), c.what, c.where] for c in changes]
    lines = text.table([["slow paths", "base", "new", "change", "in"], *rows], left=range(5))
    if not all(change.sure for change in changes):
        lines.append("?: seen too seldom to rule out chance. More --samples would tell.")
    return lines
