# SPDX-License-Identifier: GPL-2.0
"""The man pages, made by argparse-manpage from the same definitions as --help.

``python -m xperf_lab.manual DIR`` writes them.
"""

import argparse
import re
import sys
from collections.abc import Iterator
from pathlib import Path

from argparse_manpage.manpage import Manpage

from xperf_lab import files
from xperf_lab.cli import make_parser


def commands(
    parser: argparse.ArgumentParser, summary: str = ""
) -> Iterator[tuple[argparse.ArgumentParser, str]]:
    """Yield a parser and all below it, each with its one-line summary."""
    yield parser, summary or (parser.description or "").rstrip(".")
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for choice in action._choices_actions:
                yield from commands(action.choices[choice.dest], choice.help or "")


def pages() -> dict[str, str]:
    """Return each page's text by its file name."""
    return {
        f"{_name(parser)}.1": _render(parser, summary)
        for parser, summary in commands(make_parser())
    }


def _name(parser: argparse.ArgumentParser) -> str:
    return parser.prog.replace(" ", "-")


def _render(parser: argparse.ArgumentParser, summary: str) -> str:
    # Each heading of the epilog becomes a section that keeps its layout.
    sections = re.findall(r"^(\S.*):\n((?:  .*\n?)+)", parser.epilog or "", re.MULTILINE)
    parser.epilog = None
    data = {"description": summary, "date": " ", "project_name": "xperf", "manual_title": "xperf"}
    page = Manpage(parser, data, format="single-commands-section")
    page.prog = _name(parser)
    for heading, text in sections:
        roff = text.rstrip().replace("\\", r"\e").replace("-", r"\-").replace("'", r"\(aq")
        page.add_section(heading, ">", f".nf\n{roff}\n.fi")
    # Each subcommand has a page of its own, so only its name and summary stay here.
    text = re.sub(r"(?ms)^usage: .*?(?=^\.S[HS] |\Z)", "", str(page))
    return f'.\\" Written by "make man" from the program\'s --help; edit that.\n{text}'


if __name__ == "__main__":
    for file_name, content in pages().items():
        files.write_atomic(Path(sys.argv[1], file_name), content)
