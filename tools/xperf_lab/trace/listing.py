# SPDX-License-Identifier: GPL-2.0
"""A trace as text."""

from collections.abc import Sequence
from itertools import groupby

from xperf_lab.results.model import EXACT, caveats
from xperf_lab.results.text import printable, table
from xperf_lab.trace.fold import Line, fold
from xperf_lab.trace.isa import ISAS
from xperf_lab.trace.model import Instruction, Trace

(CAVEAT,) = caveats([EXACT])

_PATHS_LISTED = 8
_FUNCTIONS_NAMED = 2


def cells(arch: str, line: Line, times: str | None = None) -> list[str]:
    """Return the columns of one line: how often, where, what, its source, and why it is costly."""
    instruction = line.instruction
    return [
        times or (f"{line.times}x" if line.times > 1 else ""),
        f"{instruction.symbol}{instruction.offset:+#x}",
        instruction.text + _remark(arch, instruction),
        instruction.source or "",
    ]


def _remark(arch: str, instruction: Instruction) -> str:
    if instruction.point:
        return f"  [xperf: point {instruction.point}]"
    if instruction.own:
        return "  [xperf]"
    if instruction.placed:
        return "  [thunk]"
    cost = ISAS[arch].cost(instruction.text)
    return f"  [! {cost}]" if cost else ""


def columns(rows: Sequence[Sequence[str]]) -> list[str]:
    """Align rows of a mark followed by cells(). A column that is always empty takes no room."""
    used = [column for column in range(5) if column == 0 or any(row[column] for row in rows)]
    left = [place for place, column in enumerate(used) if column != 1]
    return table([[row[column] for column in used] for row in rows], left=left)


def instructions(path: Trace) -> str:
    """List a path's instructions span by span, with loops folded."""
    lines: list[str] = []
    for span, group in groupby(path.instructions, key=lambda instruction: instruction.span):
        rows = [["", *cells(path.arch, line)] for line in fold(list(group))]
        lines += [f"{printable(span)}:", *columns(rows), ""]
    return "\n".join(lines)


def summary(trace: Trace, path: Trace | None = None) -> str:
    """Say what was traced, count one path's instructions by span, and list the paths."""
    path = path or trace
    facts = {"probe": trace.probe, "arch": trace.arch, **trace.environment}
    facts["spans"] = "cut at the stamps" if trace.stamps else "cut at symbols (no stamps)"
    if trace.crossings > 1:
        number = next(n for n, one in enumerate(trace.paths, 1) if one is path)
        facts["path"] = (
            f"{number} of {len(trace.paths)}, taken by {path.count} of {trace.crossings} crossings"
        )
    lines = table([[f"{key}:", value] for key, value in facts.items() if value], left=(0, 1))
    lines += ["", *_spans(path)]
    if found := path.costly():
        rows = [["costly instructions [!]", "count"], *([why, str(n)] for why, n in found.items())]
        lines += ["", *table(rows)]
    if trace.others:
        lines += ["", *_paths(trace)]
    return "\n".join([*lines, "", CAVEAT]) + "\n"


def _spans(path: Trace) -> list[str]:
    """The other columns are what the stamps count besides."""
    spans = list(path.counts())
    user = path.user | {"total": sum(path.user.values())}
    figures = {
        "net": [path.net(span) for span in spans],
        "instrument": [path.own(span) for span in spans],
        "thunks": [path.placed(span) for span in spans],
        "user": [user.get(span, 0) for span in spans],
    }
    shown = [["span", *spans]]
    shown += [[name, *map(str, counts)] for name, counts in figures.items() if any(counts)]
    return table(list(zip(*shown, strict=True)))


def _paths(trace: Trace) -> list[str]:
    """List the commonest paths and the slowest, each with where it differs most from the usual."""
    slowest = max(trace.paths, key=Trace.net)
    rows = [["path", "crossings", "net", "differs most in"]]
    for number, path in enumerate(trace.paths, 1):
        if number <= _PATHS_LISTED or path is slowest:
            rows.append([str(number), str(path.count), str(path.net()), _difference(trace, path)])
    if unlisted := len(trace.paths) - (len(rows) - 1):
        rows.append(["", "", "", f"and {unlisted} rarer ones"])
    rows.append(["mean", str(trace.crossings), f"{trace.net_mean():.1f}", ""])
    return table(rows, left=(3,))


def _difference(usual: Trace, path: Trace) -> str:
    growth = path.functions()
    growth.subtract(usual.functions())
    largest = sorted(growth.items(), key=lambda item: -abs(item[1]))[:_FUNCTIONS_NAMED]
    return ", ".join(f"{name} {change:+}" for name, change in largest if change)
