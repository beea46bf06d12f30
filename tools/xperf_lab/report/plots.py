# SPDX-License-Identifier: GPL-2.0
"""The plots: spans and their growth, distributions, and changes with their intervals."""

import io
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from xperf_lab.report import cells
from xperf_lab.report.analysis import Column, Report, Section, is_headline
from xperf_lab.report.histograms import pooled, quantile
from xperf_lab.report.paper import WIDE, Paper, label_bars, shortened
from xperf_lab.results import recordings
from xperf_lab.results.model import EMULATED, EXACT, PARTS
from xperf_lab.results.text import number, plural

_MOST_GROUPS = 24
_MOST_ROWS = 40
_MOST_SHARES = 10
_BINS = 100
_UNSPLIT = "total (not split)"
# Okabe and Ito's colours, which stay apart for colour-blind readers. The way in is blue.
_COLOURS = {
    "u2k": "#0072b2",
    "entry": "#56b4e9",
    "handler": "#009e73",
    "exit": "#e69f00",
    "k2u": "#d55e00",
    "instrument": "#d9d9d9",
    _UNSPLIT: "#8c96a0",
    "user code": "#8c96a0",
    "kernel work": "#009e73",
    "crossing": "#d55e00",
}
_VERDICT_COLOURS = {"slower": "#d55e00", "faster": "#0072b2"}
_STYLE: dict[Any, Any] = {
    "font.size": 8.5,
    "font.sans-serif": ["Arial", "Liberation Sans", "Helvetica", "DejaVu Sans"],
    "axes.titlesize": 9.5,
    "axes.titleweight": "bold",
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.spines.left": False,
    "axes.formatter.useoffset": False,
    "ytick.left": False,
    "svg.fonttype": "none",
    # Names come from result files, and a dollar sign in one is not mathematics.
    "text.parse_math": False,
    "text.usetex": False,
}


@dataclass(frozen=True)
class Plot:
    """A drawn plot. name is fit for a file."""

    name: str
    title: str
    caption: str
    figure: Figure


def draw(report: Report, section: Section, paper: Paper = WIDE) -> list[Plot]:
    """Draw the plots for which a section has the data."""
    columns = section.columns[:_MOST_GROUPS]
    cut = ""
    if len(section.columns) > len(columns):
        cut = f" Only the first {len(columns)} are drawn."
    units = {s.probe: s.unit for s in section.rows.values() if s.probe and s.span == "total"}
    with matplotlib.rc_context(_STYLE):
        compared = [] if report.by_machine else [c for c in columns[1:] if not c.idle]
        if columns[0].account:
            plots = [*_shares(paper, columns), *_changes(paper, section, compared)]
            return [replace(plot, caption=plot.caption + cut) for plot in plots]
        growth = list(_growth(paper, compared, units))
        # An exact count has no distribution, and its change shows better than its size.
        timed = {probe: unit for probe, unit in units.items() if unit != EXACT}
        plots = [
            *growth,
            *_spans(paper, section, columns, timed if growth else units),
            *_distributions(paper, columns, timed),
            *_changes(paper, section, compared),
        ]
    return [replace(plot, caption=plot.caption + cut) for plot in plots]


def image(plot: Plot, format: str) -> bytes:
    """Return a plot as the content of an "svg" or "png" file."""
    out = io.BytesIO()
    blank = dict.fromkeys(("Date", "Creator", "Format", "Type")) if format == "svg" else {}
    # A page holds each plot in two widths, and a hidden one must not share the other's ids.
    salt: dict[Any, Any] = {"svg.hashsalt": f"xperf {plot.figure.get_figwidth()}"}
    with matplotlib.rc_context(_STYLE | salt), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        plot.figure.savefig(out, format=format, dpi=200, metadata=blank)
    return out.getvalue()


def inline_svg(plot: Plot) -> str:
    """Return a plot as an element of an HTML page."""
    text = image(plot, "svg").decode()
    return text[text.index("<svg") :]


def _axis(unit: str) -> str:
    return f"{unit} (not a latency)" if unit in (EXACT, EMULATED) else shortened(unit, 44)


def _legend(paper: Paper, figure: Figure, spans: set[str]) -> None:
    key = [Patch(color=colour, label=span) for span, colour in _COLOURS.items() if span in spans]
    across = min(len(key), paper.keys_across)
    figure.legend(handles=key, loc="upper center", ncols=across, frameon=False, borderaxespad=0)


def _shares(paper: Paper, columns: list[Column]) -> Iterator[Plot]:
    """Draw how a program divides: row by row, or for several columns as a whole."""
    accounts = {column.name: column.account for column in columns if column.account}
    first = next(iter(accounts.values()))
    if len(accounts) == 1:
        title, caption = "Shares of the program", "Each row is all its calls together."
        whole, bars = first.whole, _rows_of(first)
        axis = "% of the program" if "user" in first.totals else "% of all rows"
    else:
        title, caption = "The program in each variant", ""
        whole, bars = sum(first.totals.values()), {n: one.totals for n, one in accounts.items()}
        axis = f'% of "{shortened(next(iter(accounts)), 24)}"'
    if whole <= 0:
        return
    figure, (panel,) = paper.panels([""], list(bars), legend=True)
    labels = {}
    for y, parts in enumerate(bars.values()):
        sizes = [100 * max(size, 0) / whole for size in parts.values()]
        colours = [_COLOURS[recordings.PARTS[part]] for part in parts]
        starts = np.cumsum([0, *sizes])
        panel.broken_barh(
            list(zip(starts, sizes, strict=False)), (y - 0.36, 0.72), facecolors=colours
        )
        labels[y] = (starts[-1], f"{starts[-1]:.1f}%")
    label_bars(panel, labels)
    panel.set_xlabel(axis + (", raw" if first.raw else ""))
    _legend(paper, figure, {recordings.PARTS[part] for parts in bars.values() for part in parts})
    yield Plot("shares", title, caption, figure)


def _rows_of(account: recordings.Account) -> dict[str, dict[str, float]]:
    bars = {"user code": {"user": account.totals["user"]}} if "user" in account.totals else {}
    groups = {line.name: [line] for line in account.lines[:_MOST_SHARES]}
    if rest := account.lines[_MOST_SHARES:]:
        groups[plural(len(rest), "other row")] = rest
    for name, lines in groups.items():
        kernel = sum(line.kernel for line in lines)
        bars[name] = {"kernel": kernel, "crossing": sum(line.cost for line in lines) - kernel}
    return bars


def _growth(paper: Paper, columns: list[Column], units: dict[str, str]) -> Iterator[Plot]:
    split = {p: u for p, u in units.items() if any(f"{p}/entry" in c.changes for c in columns)}
    if not split:
        return
    figure, panels = paper.panels(list(split), [column.name for column in columns], legend=True)
    for panel, (probe, unit) in zip(panels, split.items(), strict=True):
        leftmost, labels = 0.0, {}
        for y, column in enumerate(columns):
            rows = {s: row.lead for s in PARTS if (row := column.changes.get(f"{probe}/{s}"))}
            left, right, bars = 0.0, 0.0, []  # Growth goes to the right, and savings to the left.
            for change in rows.values():
                if change.delta > 0:
                    bars.append((right, change.delta))
                    right += change.delta
                else:
                    bars.append((left, change.delta))
                    left += change.delta
            panel.broken_barh(bars, (y - 0.36, 0.72), facecolors=[_COLOURS[span] for span in rows])
            total = column.changes.get(f"{probe}/total")
            label = number(total.lead.delta, sign=True) if total else ""
            if remark := cells.costly_remark(column.costly_in(probe)):
                label += f" ({remark})"
            leftmost, labels[y] = min(leftmost, left), (right, label)
        panel.axvline(0, color="#999999", linewidth=0.75)
        label_bars(panel, labels, leftmost * 1.05)
        panel.set_xlabel(f"change, {_axis(unit)}")
    drawn = (row for column in columns for row in column.changes.values() if row.lead.delta)
    _legend(paper, figure, {"entry", *(str(row.span) for row in drawn)})
    caption = "The number is the change of the whole crossing."
    if any(column.costly for column in columns):
        caption += f" {cells.COSTLY_KEY}"
    yield Plot("growth", "What each variant adds to each span", caption, figure)


def _spans(
    paper: Paper, section: Section, columns: list[Column], units: dict[str, str]
) -> Iterator[Plot]:
    if not units:
        return
    figure, panels = paper.panels(list(units), [column.name for column in columns], legend=True)
    used: set[str] = set()
    for panel, (probe, unit) in zip(panels, units.items(), strict=True):
        labels = {}
        for y, column in enumerate(columns):
            if (total := column.figures.get(f"{probe}/total")) is None:
                continue
            found = {span: column.figures.get(f"{probe}/{span}") for span in PARTS}
            parts = {span: one.lead for span, one in found.items() if one and one.lead > 0}
            parts = parts or {_UNSPLIT: total.lead}
            used.update(parts)
            ends = np.cumsum(list(parts.values()))
            panel.broken_barh(
                [(end - size, size) for end, size in zip(ends, parts.values(), strict=True)],
                (y - 0.36, 0.72),
                facecolors=[_COLOURS[span] for span in parts],
            )
            error = total.error or 0.0
            if error:
                panel.plot([total.lead - error, total.lead + error], [y, y], "k-", linewidth=1)
            label = number(total.lead)
            if in_time := cells.nanoseconds(section.nanoseconds(total.series, total.lead)):
                label += f" ({in_time})"
            labels[y] = (max(ends[-1], total.lead + error), label)
        label_bars(panel, labels)
        panel.set_xlabel(_axis(unit))
    _legend(paper, figure, used)
    caption = "One crossing, from user space and back. The number is the total"
    errors = any(one.error for column in columns for one in column.figures.values())
    caption += ", and the line its 95% interval." if errors else "."
    yield Plot("spans", "The spans of each probe", caption, figure)


def _distributions(paper: Paper, columns: list[Column], units: dict[str, str]) -> Iterator[Plot]:
    found = {probe: [pooled(column.runs, probe) for column in columns] for probe in units}
    found = {probe: pools for probe, pools in found.items() if any(map(len, pools))}
    if not found:
        return
    figure, panels = paper.panels(list(found), [column.name for column in columns], pitch=0.36)
    for panel, (probe, pools) in zip(panels, found.items(), strict=True):
        drawn = {y: pool for y, pool in enumerate(pools) if len(pool)}
        low = min(quantile(pool, 0.001) for pool in drawn.values())
        high = max(quantile(pool, 0.99) for pool in drawn.values())
        margin = max((high - low) * 0.06, 2)
        edges = np.linspace(low - margin, high + margin, _BINS + 1)
        for y, pool in drawn.items():
            counts, _ = np.histogram(pool[:, 0], edges, weights=pool[:, 1])
            floor = y + 0.3
            tops = floor - 0.75 * counts / counts.max()
            # Not stairs(), which is slow to find its own extent.
            xs, ys = np.repeat(edges, 2)[1:-1], np.repeat(tops, 2)
            panel.fill_between(xs, ys, floor, color="#4c6a87", linewidth=0)
            panel.axhline(floor, color="#bbbbbb", linewidth=0.5)
            panel.plot(quantile(pool, 0.5), floor + 0.1, "k^", markersize=3.5)
            panel.plot(
                quantile(pool, 0.99),
                floor + 0.1,
                "^",
                color="#d55e00",
                fillstyle="none",
                markersize=5,
            )
        panel.set_xlim(edges[0], edges[-1])
        panel.set_xlabel(_axis(units[probe]))
    caption = (
        "The samples of all runs together, each histogram scaled to its own peak. "
        "The black mark is the median, and the hollow one the 99th percentile."
    )
    yield Plot("distributions", "Distributions of the total", caption, figure)


def _changes(paper: Paper, section: Section, columns: list[Column]) -> Iterator[Plot]:
    """Draw the overhead table, unless it is of exact counts, which the bars show better."""
    names = [
        name
        for name, series in section.rows.items()
        if is_headline(series)
        and any(name in c.changes and not c.changes[name].lead.exact for c in columns)
    ]
    if not names:
        return
    cut = ""
    if len(names) > _MOST_ROWS:
        names, cut = names[:_MOST_ROWS], f" Only the first {_MOST_ROWS} rows are drawn."
    figure, panels = paper.panels([column.name for column in columns], names, pitch=0.2, across=3)
    for panel, column in zip(panels, columns, strict=True):
        panel.axvline(0, color="#999999", linewidth=0.75)
        panel.set_xlabel("change, %")
        for y, name in enumerate(names):
            row = column.changes[name].lead if name in column.changes else None
            if row and row.percent is not None:
                colour = _VERDICT_COLOURS.get(row.verdict, "#6b6b6b")
                if row.ci95_percent:
                    panel.plot(row.ci95_percent, [y, y], color=colour, linewidth=1.25)
                face = colour if row.ci95_percent else "white"
                panel.plot(row.percent, y, "o", color=colour, markerfacecolor=face, markersize=4)
    limits = [limit for panel in panels for limit in panel.get_xlim()]
    for panel in panels:
        panel.set_xlim(min(*limits, -1), max(*limits, 1))
    caption = "With 95% intervals. Orange is slower, blue faster, and grey neither."
    if any(row.ci95 is None for column in columns for row in column.changes.values()):
        caption += " A hollow mark has too few runs for an interval."
    yield Plot("changes", f'Change from "{section.columns[0].name}"', caption + cut, figure)
