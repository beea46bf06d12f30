# SPDX-License-Identifier: GPL-2.0
"""What the reader of a comparison must know about its figures and its design."""

from collections.abc import Iterator, Sequence

from xperf_lab.compare.amount import Amount
from xperf_lab.compare.design import Design
from xperf_lab.compare.row import Row
from xperf_lab.compare.soundness import is_counted
from xperf_lab.compare.verdict import SLOWER
from xperf_lab.results import model, points
from xperf_lab.results.model import EMULATED, EXACT, boot_of, host, warnings
from xperf_lab.results.recordings import RAW_NOTE
from xperf_lab.results.text import listing, plural
from xperf_lab.results.types import Run


def net_notes(rows: Sequence[Row]) -> Iterator[str]:
    """Say what the figures that lead are."""
    if any(row.net and any(row.rep_turns) for row in rows):
        yield f"{model.NET_NOTE} Percentages also leave out the turns of rep."
    elif any(row.net for row in rows):
        yield model.NET_NOTE
    if any(row.cost and not row.net and row.span != "asleep" for row in rows):
        yield RAW_NOTE


def point_notes(base: list[Run], new: list[Run]) -> Iterator[str]:
    """Name the points that were missed or passed twice."""
    for side, runs in (("base", base), ("new result", new)):
        yield from (f"In the {side}, {said}." for said in points.remarks(runs))


def design_notes(rows: list[Row], designs: dict[str, Design]) -> Iterator[str]:
    """Say what weakens the intervals."""
    for row in rows:
        design = designs[row.name]
        if row.lead.exact or row.lead.beyond_chance is not None or row.unit == EMULATED:
            continue
        if row.unit == EXACT:
            yield "Some counts differ from boot to boot, so their rows have an interval."
            continue
        if design.left_out:
            yield f"Left out {plural(design.left_out, design.replicate)} with no partner."
        if any(len(one) > 1 for one in design.base + design.new):
            yield (
                "Runs of one boot count as one replicate, since boots differ by more than runs do."
            )
        if row.ci95 is None:
            continue
        if design.paced:
            yield (
                "The core's pace in user mode varied from run to run, and timings that "
                "followed it are compared at equal pace."
            )
        if not design.paired:
            yield (
                "The sides were not interleaved, as far as the files tell, "
                "so a drift of the machine would look like a change."
            )
        if any(boot_of(one[0].run) is None for one in design.base + design.new):
            yield (
                "Some runs do not name their boot, and each counts as a replicate. "
                "If a reboot lay between the sides only, the intervals are too narrow."
            )


def outlier_notes(rows: list[Row], resolution: Amount) -> Iterator[str]:
    """Name the rows whose slow boots a trimmed mean has set aside."""
    names = [
        row.name
        for row in rows
        if row.lead.ci95
        and row.lead.verdict != SLOWER
        and row.one_sided(resolution.within(row.judged[0].base, row.unit, row.hz) or 0)
    ]
    if names:
        yield f"The slow outliers all lie on the new side, which the mean hides: {listing(names)}."


def warning_notes(base: list[Run], new: list[Run]) -> Iterator[str]:
    """Repeat the runs' warnings, each with its side."""
    before, after = warnings(base), warnings(new)
    for text in dict.fromkeys([*before, *after]):
        side = "" if text in before and text in after else "base " if text in before else "new "
        yield f"A {side}run warned: {text}"


def setup_notes(rows: list[Row], base: list[Run], new: list[Run]) -> Iterator[str]:
    """Say how the runs were not taken alike."""
    for probe in dict.fromkeys(row.probe for row in rows if row.probe):
        splits = {frozenset(model.spans_of(run, probe)) - {"asleep"} for run in base + new}
        if len(splits - {frozenset()}) < 2:
            continue
        if all(row.net and row.unit == EXACT for row in rows if row.probe == probe):
            yield (
                f"The runs do not all split {probe} in the same way. Its totals compare, but a "
                "few instructions lie in another span."
            )
        else:
            yield (
                f"The runs do not all split {probe} in the same way. "
                "Stamps have a cost of their own, which is part of the change shown."
            )
    if len({is_counted(run) for run in base + new} - {None}) > 1:
        yield (
            "Only some recordings have net counts. The others hold the instrument's share and "
            "lack the last of the exit, which is part of the change shown."
        )
    for key, what in (("cpu_model", "CPUs"), ("kernel", "kernels")):
        for runs in (base, new):
            if len({str(host(run)[key]) for run in runs if key in host(run)}) > 1:
                yield f"One side pools runs from different {what}."
