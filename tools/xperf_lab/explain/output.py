# SPDX-License-Identifier: GPL-2.0
"""An explanation in each of its formats.  In all of them, users' text stays text."""

import json
import shlex
import textwrap
from collections.abc import Callable, Iterator, Sequence
from importlib.resources import files
from typing import Any

from xperf_lab import __version__, compare
from xperf_lab.errors import LabError
from xperf_lab.explain.explanation import Explanation
from xperf_lab.report.as_markdown import escape
from xperf_lab.results.text import printable
from xperf_lab.trace import diff, hunks
from xperf_lab.trace.blocks import Block, Table, as_text

FORMAT = "xperf-explanation"
VERSION = 1

_CHANGELOG_WIDTH = 72
# Git would drop a line of a message that starts with "#", and end the message at "---".
_MARGIN = "  "


def text(explanation: Explanation) -> str:
    """For a terminal."""
    setting = explanation.setting()
    unit = setting.pop("unit")
    facts = "; ".join(f"{name}: {value}" for name, value in setting.items())
    blocks = [f"{explanation.route.title}, in {unit}", *explanation.blocks()]
    return "\n".join([as_text([*blocks, facts[0].upper() + facts[1:]]), *_hunks(explanation)])


def _hunks(explanation: Explanation) -> list[str]:
    if not explanation.instructions:
        return []
    return [
        printable(f"== {change.arch} {change.probe} ==") + f"\n{hunks.render(change)}\n"
        for change in explanation.changes
    ]


def changelog(explanation: Explanation) -> str:
    """For a commit message: ASCII, in 72 columns."""
    width = _CHANGELOG_WIDTH - len(_MARGIN)
    setting = [[f"{name}:", value] for name, value in explanation.setting().items()]
    blocks = [*explanation.blocks(), Table(setting[0], setting[1:])]
    lines = as_text(map(_in_ascii, blocks), width).splitlines()
    # Many spans, or many probes of --each, can make the figures alone too wide.
    body = [
        _MARGIN + part if part else ""
        for line in lines
        for part in textwrap.wrap(line, width, break_on_hyphens=False) or [""]
    ]
    heading = f"Cost of a crossing before and after, by xperf {__version__}:"
    command = _command_lines(explanation.command)
    return "\n".join([heading, "", *body, "", *command, ""])


def _ascii(words: str) -> str:
    return printable(words).encode("ascii", "backslashreplace").decode()


def _in_ascii(block: Block) -> Block:
    if isinstance(block, str):
        return _ascii(block)
    header, *rows = ([_ascii(cell) for cell in row] for row in (block.header, *block.rows))
    return Table(header, rows, block.has_words)


def _command_lines(words: Sequence[str]) -> list[str]:
    """Break a command into lines that a shell reads back as the same words."""
    room = _CHANGELOG_WIDTH - len(" \\")
    lines = [f"{_MARGIN}$"]
    for word in words:
        first, *rest = _quoted_pieces(word, room - 2 * len(_MARGIN))
        if len(lines[-1]) + 1 + len(first) <= room:
            lines[-1] += f" {first}"
        else:
            lines[-1] += " \\"
            lines.append(2 * _MARGIN + first)
        for piece in rest:
            # A margin would split the word.
            lines[-1] += "\\"
            lines.append(piece if piece[0] in "'$" else f"'{piece}'")
    return lines


def _quoted_pieces(word: str, width: int) -> Iterator[str]:
    piece = ""
    for character in word:
        if len(_quoted(piece + character)) > width:
            yield _quoted(piece)
            piece = ""
        piece += character
    yield _quoted(piece)


def _quoted(word: str) -> str:
    if word.isascii() and word.isprintable():
        return shlex.quote(word)
    data = word.encode(errors="surrogateescape")
    plain = (chr(b) if 32 <= b < 127 and chr(b) not in "'\\" else f"\\x{b:02x}" for b in data)
    return f"$'{''.join(plain)}'"


def markdown(explanation: Explanation) -> str:
    """For a pull request or an issue."""
    parts = [f"### {escape(explanation.route.title)}"]
    for block in explanation.blocks():
        parts.append(escape(block) if isinstance(block, str) else _markdown_table(block))
    parts.append("\n".join(f"- {k}: {escape(v)}" for k, v in explanation.setting().items()))
    # Indented lines are code, whatever they hold.  After a list they need a paragraph before them.
    code = "\n".join([printable(shlex.join(explanation.command)), "", *_hunks(explanation)])
    parts += ["To repeat it:", textwrap.indent(code, "    ").rstrip()]
    return "\n\n".join(parts) + "\n"


def _markdown_table(table: Table) -> str:
    rule = ["---", *("--:" for _ in table.header[1:])]
    if table.has_words:
        rule[-1] = "---"
    header, *rows = (list(map(escape, row)) for row in (table.header, *table.rows))
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, rule, *rows))


def html(explanation: Explanation) -> str:
    """One page that needs no other file, no script and no network."""
    import jinja2

    environment = jinja2.Environment(
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=printable,
    )
    template = files(__package__).joinpath("page.html").read_text(encoding="utf-8")
    page = environment.from_string(template).render(
        title=explanation.route.title,
        blocks=explanation.blocks(),
        setting=explanation.setting(),
        command=shlex.join(explanation.command),
        hunks="\n".join(_hunks(explanation)).splitlines(),
    )
    return page.encode("ascii", "xmlcharrefreplace").decode() + "\n"


def as_json(explanation: Explanation) -> str:
    """Every row of every table."""
    document = {
        "format": FORMAT,
        "version": VERSION,
        "title": explanation.route.title,
        "command": list(explanation.command),
        "setting": explanation.setting(),
        "crossings": [diff.describe(change) for change in explanation.changes],
        "steps": list(_steps(explanation)) if explanation.each else [],
        "timings": [
            {"arch": arch, "no_stamps": timed.no_stamps or None} | compare.as_json(timed.comparison)
            for arch, timed in explanation.timed.items()
        ],
    }
    return json.dumps(document, indent=1) + "\n"


def _steps(explanation: Explanation) -> Iterator[dict[str, Any]]:
    for place, step in enumerate(explanation.route.steps[1:]):
        outcomes = [counted.each[place] for counted in explanation.counted.values()]
        changes = [change for one in outcomes if not isinstance(one, LabError) for change in one]
        yield {
            "title": step.title,
            "commit": step.commit[1] if step.commit else None,
            "errors": [str(one) for one in outcomes if isinstance(one, LabError)],
            "crossings": [diff.describe(change) for change in changes],
        }


FORMATS: dict[str, Callable[[Explanation], str]] = {
    "text": text,
    "changelog": changelog,
    "markdown": markdown,
    "html": html,
    "json": as_json,
}
