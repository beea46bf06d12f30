# SPDX-License-Identifier: GPL-2.0
"""xperf-lab report: results as tables and plots."""

import argparse
import gc
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from xperf_lab import files, report, results, ui
from xperf_lab.commands import Subparsers
from xperf_lab.errors import UsageError
from xperf_lab.results.text import printable

if TYPE_CHECKING:
    from xperf_lab.report.analysis import Report
    from xperf_lab.report.grouping import Input

DESCRIPTION = """\
Report on results. Variants become the columns of an overhead table against the first;
without variant names, each RESULT is one. Results from several kinds of CPU become one table,
by CPU and mitigation state. The html format is one self-contained page, with plots."""

EPILOG = """\
example:
  xperf-lab report base.json pti.json
  xperf-lab report study/ --anonymize -o study.html --plots figures/"""

_SUFFIXES = {".md": "markdown", ".csv": "csv", ".html": "html", ".json": "json"}


def add_parser(subparsers: Subparsers) -> None:
    parser = subparsers.add_parser(
        "report", help="write tables and plots of results", description=DESCRIPTION, epilog=EPILOG
    )
    add = parser.add_argument
    add("results", metavar="RESULT", type=Path, nargs="+", help="a result file, or a folder")
    add(
        "--format",
        choices=[*report.FORMATS, "json"],
        help="default: by the ending of -o, or text; json is all the runs in one result file",
    )
    add("-o", "--output", metavar="FILE", type=Path, help="write here, not to standard output")
    add(
        "--by",
        choices=("auto", "variant", "argument", "file", "setup", "machine"),
        default="auto",
        help="which runs belong together (default: auto)",
    )
    add("--baseline", metavar="NAME", help="the column that the others are compared with")
    add("--title", help="the heading of a Markdown or HTML report (default: the study's)")
    add("--anonymize", action="store_true", help="remove host names and identifiers, for sharing")
    add("--plots", metavar="DIR", type=Path, help="also save the plots in this folder")
    add("--plot-format", choices=("svg", "png"), default="svg", help="default: svg")
    parser.set_defaults(func=main)


def main(args: argparse.Namespace) -> int:
    from xperf_lab.report.analysis import analyse
    from xperf_lab.report.grouping import group

    format = args.format or _SUFFIXES.get(args.output.suffix.lower() if args.output else "", "text")
    if args.output and str(args.output) != "-":
        files.check_writable(args.output)
    inputs = _load(args.results, whole=format == "json")
    results.protect_inputs(args.output, (Path(one.file) for one in inputs))
    if args.anonymize:
        inputs = _anonymize(inputs)
    if format == "json":
        if args.plots:
            raise UsageError("--plots does not go with --format json")
        runs = (run for one in inputs for run in one.runs)
        files.write_output(args.output, results.dumps(results.new(runs)))
        return 0
    analysed = analyse(group(inputs, args.by, args.baseline), args.title)
    files.write_output(args.output, report.write(analysed, format))
    if format in ("csv", "benchstat"):
        for note in analysed.notes:
            ui.note(printable(note))
    if args.plots:
        _save_plots(analysed, args.plots, args.plot_format)
    return 0


def _load(paths: list[Path], whole: bool) -> "list[Input]":
    from xperf_lab.report.grouping import Input
    from xperf_lab.report.histograms import lighten

    inputs = []
    for path in paths:
        for file, result in results.load_each(path):
            runs = [run if whole else lighten(run, str(file)) for run in result["runs"]]
            inputs.append(Input(str(path), str(file), runs))
            # What is loaded stays until the end; searching it for garbage again and again
            # would make ten times the files take far more than ten times as long.
            gc.freeze()
    return inputs


def _anonymize(inputs: "list[Input]") -> "list[Input]":
    """Clean the runs, and number the files, since they tend to be named after hosts."""
    from xperf_lab.report.anonymize import Anonymizer

    anonymizer = Anonymizer(run for one in inputs for run in one.runs)
    arguments: dict[str, str] = {}
    return [
        replace(
            one,
            argument=arguments.setdefault(one.argument, f"result {len(arguments) + 1}"),
            file=f"file {number}",
            runs=list(map(anonymizer.run, one.runs)),
        )
        for number, one in enumerate(inputs, 1)
    ]


def _save_plots(analysed: "Report", folder: Path, format: str) -> None:
    from xperf_lab.report import plots

    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UsageError(f"cannot make the folder {folder}: {error.strerror}") from error
    saved = 0
    for number, section in enumerate(analysed.sections, 1):
        for plot in plots.draw(analysed, section):
            path = folder / f"{plot.name}{f'-{number}' if section.name else ''}.{format}"
            files.write_atomic(path, plots.image(plot, format))
            ui.note(f"saved {path}")
            saved += 1
    if not saved:
        ui.warn("there is nothing to plot: that takes probes, or metrics of two variants")
