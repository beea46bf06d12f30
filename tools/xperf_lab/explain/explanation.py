# SPDX-License-Identifier: GPL-2.0
"""One whole answer, as the tables and paragraphs that every format shows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from xperf_lab.compare import Row
from xperf_lab.errors import LabError
from xperf_lab.explain.counting import Counted
from xperf_lab.explain.steps import Route
from xperf_lab.explain.timing import Timed
from xperf_lab.results.model import host
from xperf_lab.results.text import MISSING, listing, number, plural
from xperf_lab.trace.answer import Answer
from xperf_lab.trace.blocks import Block, Table
from xperf_lab.trace.change import Change

UNIT = "net instructions, counted in an emulator (not times)"


@dataclass(frozen=True)
class Explanation:
    """counted and timed go by architecture.  command has the words that would repeat it."""

    route: Route
    counted: dict[str, Counted]
    timed: dict[str, Timed]
    command: Sequence[str]
    each: bool = False
    # No table is cut short.
    whole: bool = False
    # The instructions that differ are shown too.
    instructions: bool = False

    @property
    def changes(self) -> list[Change]:
        """The change of each probe on each architecture."""
        return [change for counted in self.counted.values() for change in counted.changes]

    def blocks(self) -> list[Block]:
        """Return the counts with their reasons, and then the times."""
        answer = Answer(self.changes, whole=self.whole)
        blocks = answer.blocks()
        if self.each:
            blocks.insert(1, self._steps(answer))
        if any(step.spec.image for step in self.route.steps):
            blocks.append("An image comes without its source, so no line or commit is named.")
        for arch, timed in self.timed.items():
            blocks += _times(arch, timed)
        return blocks

    def _steps(self, answer: Answer) -> Table:
        rows = []
        for place, step in enumerate(self.route.steps[1:]):
            cells, functions, title = [], [], step.title
            for counted in self.counted.values():
                changes = counted.each[place]
                if isinstance(changes, LabError):
                    cells += [MISSING] * len(counted.changes)
                    title = f"{step.title} does not build or boot, and counts with the next"
                    continue
                cells += [number(change.total.delta, sign=True) for change in changes]
                functions += [_gist(change) for change in changes]
            gist = listing(list(dict.fromkeys(filter(None, functions))), 2)
            rows.append([str(place + 1), *cells, f"{title}: {gist}" if any(functions) else title])
        return Table(["", *map(answer.label, self.changes), "step"], rows)

    def setting(self) -> dict[str, str]:
        """Return what a reader needs in order to trust the figures, or to get them again."""
        facts: dict[str, dict[str, str]] = {}
        for arch, counted in self.counted.items():
            sides = [dict(self._facts(counted, side)) for side in (0, -1)]
            for name in sides[0]:
                values = dict.fromkeys(side[name] for side in sides)
                facts.setdefault(name, {})[arch] = " -> ".join(values)
        setting = {name: _by_arch(values) for name, values in facts.items()}
        setting = {name: value for name, value in setting.items() if value}
        return {"architecture": ", ".join(self.counted), **setting, "unit": UNIT}

    def _facts(self, counted: Counted, side: int) -> Iterator[tuple[str, str]]:
        spec, change = self.route.steps[side].spec, counted.changes[0]
        environment = (change.base, change.new)[side].environment
        config = "the image's own" if spec.image else "xperf's small one"
        if spec.config:
            config = f"{spec.config.name}, slimmed" if spec.slim else spec.config.name
        yield "kernel", counted.kernels[side].release
        yield "config", " + ".join([config, *(fragment.name for fragment in spec.fragments)])
        yield "compiler", f"{environment['compiler']} {environment['cflags']}".strip()
        yield "CPU model", f"{environment['cpu_model']} (emulated)"
        yield "boot options", environment["append"]
        yield "with", environment.get("with", "")


def _by_arch(values: dict[str, str]) -> str:
    distinct = set(values.values())
    if len(distinct) == 1:
        return distinct.pop()
    return "; ".join(f"{arch}: {value}" for arch, value in values.items())


def _gist(change: Change) -> str:
    """Name what a step changed most: a costly class, which a count may not show, or a function."""
    if change.costly:
        return f"{change.costly[0].name} {change.costly[0].delta:+}"
    if change.functions:
        return change.functions[0].name
    sure = (one for one in change.slow_paths if one.sure)
    return next((f"a slow path is {one.what}" for one in sure), "")


def _times(arch: str, timed: Timed) -> Iterator[Block]:
    comparison = timed.comparison
    rows = [row for row in comparison.rows if row.span != "instrument"]
    run = comparison.runs[1][0]
    where = "under KVM"
    if "box" in run:
        where = "on a box, with the box's own config unless --config gave one"
    cpu = host(run).get("cpu_model", "an unknown CPU")
    boots = plural(min(rows[0].replicates), rows[0].replicate)
    yield f"Timed {where}: {arch}, {cpu}, {boots} a side. {timed.no_stamps}".strip()
    header = [rows[0].unit, "base", "new", "change", "verdict, 95% interval"]
    yield Table(header, list(map(_time, rows)))
    yield from comparison.notes


def _time(row: Row) -> list[str]:
    lead = row.lead
    verdict = lead.verdict
    if lead.ci95:
        low, high = (number(end, sign=True) for end in lead.ci95)
        verdict += f", {low} to {high}"
    return [row.name, number(lead.base), number(lead.new), number(lead.delta, sign=True), verdict]
