# SPDX-License-Identifier: GPL-2.0
"""One trace as text."""

from collections.abc import Sequence
from itertools import groupby

from xperf_lab.results.model import EXACT, caveats
from xperf_lab.results.text import table
from xperf_lab.trace.fold import Line, fold
from xperf_lab.trace.isa import ISAS
from xperf_lab.trace.model import Trace

(CAVEAT,) = caveats([EXACT])


def cells(arch: str, line: Line, times: str | None = None) -> list[str]:
    """Return the columns of one line: how often, where, what, its source, and why it is costly."""
    instruction = line.instruction
    cost = ISAS[arch].cost(instruction.text)
    return [
        times or (f"{line.times}x" if line.times > 1 else ""),
        f"{instruction.symbol}+{instruction.offset:#x}",
        instruction.text + ("  [xperf]" if instruction.own else f"  [! {cost}]" if cost else ""),
        instruction.source or "",
    ]


def columns(rows: Sequence[Sequence[str]]) -> list[str]:
    """Align rows of a mark followed by cells(). A column that is always empty takes no room."""
    used = [column for column in range(5) if column == 0 or any(row[column] for row in rows)]
    left = [place for place, column in enumerate(used) if column != 1]
    return table([[row[column] for column in used] for row in rows], left=left)


def render(trace: Trace) -> str:
    """List the instructions span by span, with loops folded, and then sum them up."""
    lines: list[str] = []
    for span, group in groupby(trace.instructions, key=lambda instruction: instruction.span):
        rows = [["", *cells(trace.arch, line)] for line in fold(list(group))]
        lines += [f"{span}:", *columns(rows), ""]
    return "\n".join(lines) + "\n" + summary(trace)


def summary(trace: Trace) -> str:
    """Say what was traced, and count its instructions by span."""
    facts = {"probe": trace.probe, "arch": trace.arch, **trace.environment}
    facts["spans"] = "cut at the stamps" if trace.stamps else "cut at symbols (no stamps)"
    lines = table([[f"{key}:", value] for key, value in facts.items() if value], left=(0, 1))
    counts = trace.counts()
    rows = [["span", "kernel instructions"], *([span, str(n)] for span, n in counts.items())]
    if trace.own():
        net = ["net", *(str(trace.net(span)) for span in counts)]
        rows = [[row[0], cell, *row[1:]] for row, cell in zip(rows, net, strict=True)]
    if trace.user:
        user = {"span": "user", **trace.user, "total": sum(trace.user.values())}
        rows = [[*row, str(user.get(row[0], ""))] for row in rows]
    lines += ["", *table(rows)]
    if found := trace.costly():
        rows = [["costly instructions [!]", "count"], *([why, str(n)] for why, n in found.items())]
        lines += ["", *table(rows)]
    return "\n".join([*lines, "", CAVEAT]) + "\n"
