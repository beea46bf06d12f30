# SPDX-License-Identifier: GPL-2.0
"""The answer to "what changed, and why?", in the one order that every command gives it in."""

from collections.abc import Callable, Iterator, Sequence

from xperf_lab.compare import slow_paths
from xperf_lab.compare.prices import Prices
from xperf_lab.results.model import ordered_spans
from xperf_lab.results.text import MISSING, listing, number, plural
from xperf_lab.trace.blocks import Block, Table
from xperf_lab.trace.change import Change, Count, SourceLine
from xperf_lab.trace.settings import OptionChange, changed_options

# The crossings that changed share so many rows of each table, so that all fits on a screen.
_ROWS = 10
_FEWEST_ROWS = 3
_OPTIONS = 6
_NAMES = 2


class Answer:
    """Lays out some changes.  With whole, no table is cut short."""

    def __init__(
        self, changes: Sequence[Change], prices: Prices | None = None, whole: bool = False
    ) -> None:
        self._changes, self._prices, self._whole = changes, prices, whole
        moved = sum(bool(change.functions) for change in changes)
        self._most = None if whole else max(_FEWEST_ROWS, _ROWS // max(moved, 1))
        self._several_arches = len({change.arch for change in changes}) > 1

    def label(self, change: Change) -> str:
        """Name a crossing, with its architecture if there are several."""
        return f"{change.arch} {change.probe}" if self._several_arches else change.probe

    def blocks(self) -> list[Block]:
        """Return what changed, the functions that did it, what lies behind them, and the rest."""
        figures = ["", "base", "new", "change"]
        tables = [
            self._spans(),
            self._table([*figures, "costly instructions"], self._costly),
            self._table(["", "base", "new", "slow path"], self._slow_paths),
            self._table([*figures, "function"], self._functions),
            self._table(["", "change", "source line"], self._lines),
            self._options(),
        ]
        blocks: list[Block] = [table for table in tables if table.rows]
        commits = self._commits()
        if commits:
            blocks.append(f"Those edits are from {listing(commits, len(commits))}.")
        if self._prices and any(map(self._price, (k for c in self._changes for k in c.costly))):
            blocks.append(self._prices.note())
        for change in self._changes:
            if rest := unexplained(change):
                blocks.append(f"Unexplained in {self.label(change)}: {'; '.join(rest)}.")
        return blocks

    def _table(self, header: list[str], rows_of: Callable[[Change], Iterator[list[str]]]) -> Table:
        rows = [
            ["" if place else self.label(change), *row]
            for change in self._changes
            for place, row in enumerate(rows_of(change))
        ]
        return Table(header, rows)

    def _spans(self) -> Table:
        names = ordered_spans(span for change in self._changes for span, _, _ in change.spans)
        names.remove("total")
        rows = []
        for change in self._changes:
            deltas = {s: b - a for s, a, b in change.spans if a is not None and b is not None}
            spans = [number(deltas.get(name), sign=True) for name in names]
            rows.append([self.label(change), *_figures(change.total), *spans, _mean(change)])
        return Table(["net instructions", "base", "new", "change", *names, "mean"], rows, False)

    def _price(self, kind: Count) -> str:
        return self._prices.cell(kind.name) if self._prices else ""

    def _costly(self, change: Change) -> Iterator[list[str]]:
        for kind in change.costly:
            words = kind.name
            if places := change.costly_in(kind):
                words += f", in {listing(places, _NAMES)}"
            if price := self._price(kind):
                words += f"; {price}"
            yield [*_figures(kind), words]
        if bool(change.thunks.base) != bool(change.thunks.new):
            yield [*_figures(change.thunks), "thunks that depend on where code lies, not in net"]

    def _slow_paths(self, change: Change) -> Iterator[list[str]]:
        paths = change.slow_paths
        shown = paths if self._whole else paths[:_FEWEST_ROWS]
        for one in shown:
            where = listing(list(one.path.functions), _NAMES)
            yield [slow_paths.cell(one.base), slow_paths.cell(one.new), f"{one.what}: {where}"]
        if rest := paths[len(shown) :]:
            yield ["", "", plural(len(rest), "other")]

    def _cut(self, length: int) -> int:
        """Return how many rows to show.  One more is no longer than a row for the rest."""
        return length if self._most is None or length <= self._most + 1 else self._most

    def _functions(self, change: Change) -> Iterator[list[str]]:
        cut = self._cut(len(change.functions))
        for count in change.functions[:cut]:
            name = f"{count.formerly} -> {count.name}" if count.formerly else count.name
            yield [*_figures(count), name]
        if rest := change.functions[cut:]:
            others = Count("", sum(one.base for one in rest), sum(one.new for one in rest))
            yield [*_figures(others), plural(len(rest), "other")]

    def _lines(self, change: Change) -> Iterator[list[str]]:
        lines = change.lines
        cut = self._cut(len(lines))
        for line in lines[:cut]:
            yield [number(line.delta, sign=True), _line(line)]
        if rest := lines[cut:]:
            yield [number(sum(line.delta for line in rest), sign=True), plural(len(rest), "other")]

    def _commits(self) -> list[str]:
        shown = (line for c in self._changes for line in c.lines[: self._cut(len(c.lines))])
        return list(dict.fromkeys(commit for line in shown for commit in line.commits))

    def _options(self) -> Table:
        rows = []
        for arch in dict.fromkeys(change.arch for change in self._changes):
            options = changed_options([one for one in self._changes if one.arch == arch])
            shown = options if self._whole else [o for o in options if o.matters][:_OPTIONS]
            cells = [[option.base, option.new, _option(option)] for option in shown]
            if rest := options[len(shown) :]:
                known = sum(option.matters for option in rest) or "none"
                words = (
                    f"{len(rest)} {'more' if shown else 'differ'}, {known} known to shape a path"
                )
                cells.append(["", "", words])
            label = arch if self._several_arches else ""
            rows += [["" if place else label, *row] for place, row in enumerate(cells)]
        return Table(["", "base", "new", "config option"], rows)


def unexplained(change: Change) -> list[str]:
    """Say what the tables leave open, and why their figures may mislead."""
    rest = []
    if change.looked_up is not None:
        unedited = [line for line in change.lines if not (line.edit or line.options)]
        if delta := sum(line.delta for line in unedited):
            rest.append(f"{delta:+} in source that is the same on both sides")
    lineless = change.total.delta - sum(line.delta for line in change.lines)
    if lineless and (change.lines or change.looked_up is not None):
        rest.append(f"{lineless:+} without a source line")
    if not (change.functions or change.costly or change.lines):
        swapped = sum(pair.delta for pair in change.pairs if pair.delta > 0)
        if swapped:
            rest.append(f"{plural(swapped, 'instruction')} moved or took the place of others")
    if unsure := sum(not path.sure for path in change.slow_paths):
        rest.append(f"{plural(unsure, 'slow path')} seen too seldom to rule out chance")
    sides = change.base, change.new
    if any(2 * side.count < side.crossings for side in sides):
        rest.append("most crossings leave the usual path, so the mean says more")
    if any(count.name == "its_return_thunk" for count in change.functions):
        rest.append("which returns take its_return_thunk depends on where the code lies")
    if change.base.stamps != change.new.stamps:
        rest.append("only one side has stamps, so the spans start at other places")
    return rest


def _figures(count: Count) -> list[str]:
    return [number(count.base), number(count.new), number(count.delta, sign=True)]


def _mean(change: Change) -> str:
    """Identical kernels must give 0, so the luck of a boot is left out."""
    if change.mean is None:
        return MISSING
    return number(round(change.mean.beyond_chance or 0, 1), sign=True)


def _line(line: SourceLine) -> str:
    words = f"{line.place}: {line.text}" if line.text else line.place
    causes = [line.edit, *line.options] if line.edit else list(line.options)
    return f"{words}  [{', '.join(causes)}]" if causes else words


def _option(option: OptionChange) -> str:
    words = f"{option.formerly} -> {option.name}" if option.formerly else option.name
    return f"{words}, for {listing(option.functions, _NAMES)}" if option.functions else words
