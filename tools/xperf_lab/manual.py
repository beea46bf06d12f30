# SPDX-License-Identifier: GPL-2.0
"""The man pages and the bash completion, made from the same definitions as --help.

``python -m xperf_lab.manual DIR`` writes the pages.
"""

import argparse
import sys
from collections.abc import Iterator
from pathlib import Path

from xperf_lab import files

ENVIRONMENT = {
    "XPERF_CACHE": "Where sources and kernels are kept (default: $XDG_CACHE_HOME/xperf).",
    "XPERF_KERNEL_MIRROR": "A URL laid out like kernel.org's pub/linux/kernel, to download from.",
    "NO_COLOR": "If set, there is no colour even on a terminal.",
}

COMPLETION = """\
# bash completion for xperf-lab; printed by 'xperf-lab --completion'.

_xperf_lab()
{{
	local word command=xperf-lab words
	local current=${{COMP_WORDS[COMP_CWORD]}} previous=${{COMP_WORDS[COMP_CWORD - 1]}}

	for word in "${{COMP_WORDS[@]:1:COMP_CWORD - 1}}"; do
		case "$command $word" in
		{commands}) command+=" $word" ;;
		esac
	done

	# With no words to offer, bash completes a file name.
	case "$command $previous" in
{values}
	*)
		case "$command ${{current:0:1}}" in
{words}
		esac
		;;
	esac
	mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
}}

complete -o default -F _xperf_lab xperf-lab
"""


def commands(
    parser: argparse.ArgumentParser, summary: str = ""
) -> Iterator[tuple[argparse.ArgumentParser, str]]:
    """Yield a parser and all below it, each with its one-line summary."""
    yield parser, summary or (parser.description or "").rstrip(".")
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for choice in action._choices_actions:
                yield from commands(action.choices[choice.dest], choice.help or "")


def completion(top: argparse.ArgumentParser) -> str:
    """Return the completion script."""
    names, values, words = [], [], []
    for parser, _ in commands(top):
        name = _name(parser)
        names.append(f'"{name}"')
        flags, bare = [], []
        for action in _shown(parser._actions):
            choices = [str(choice) for choice in action.choices or ()]
            flags += [flag for flag in action.option_strings if flag.startswith("--")]
            if not action.option_strings:
                bare += choices
            elif action.nargs != 0:
                cases = "|".join(f'"{name} {flag}"' for flag in action.option_strings)
                values.append(f'\t{cases}) words="{" ".join(choices)}" ;;')
        words.append(f'\t\t"{name} -") words="{" ".join(flags)}" ;;')
        if bare:
            words.append(f'\t\t"{name} "|"{name} "[a-z]) words="{" ".join(bare)}" ;;')
    return COMPLETION.format(
        commands="|".join(names[1:]), values="\n".join(values), words="\n".join(words)
    )


def pages(top: argparse.ArgumentParser) -> dict[str, str]:
    """Return each page's text by its file name."""
    return {f"{_page(parser)}.1": _render(parser, text, top) for parser, text in commands(top)}


def _name(parser: argparse.ArgumentParser) -> str:
    return " ".join(word for word in parser.prog.split() if word[0].islower())


def _page(parser: argparse.ArgumentParser) -> str:
    return _name(parser).replace(" ", "-")


def _shown(actions: list[argparse.Action]) -> list[argparse.Action]:
    return [action for action in actions if action.help != argparse.SUPPRESS]


def _roff(text: str) -> str:
    text = text.replace("\\", r"\e").replace("-", r"\-").replace("'", r"\(aq").replace("~", r"\(ti")
    text = "".join(char if char.isascii() else rf"\[u{ord(char):04X}]" for char in text)
    return "\n".join(rf"\&{line}" if line.startswith(".") else line for line in text.split("\n"))


def _term(action: argparse.Action) -> str:
    """Spell an argument out, in the same way whichever Python's argparse this is."""
    flags = ", ".join(rf"\fB{_roff(flag)}\fR" for flag in action.option_strings)
    if action.nargs == 0:
        return flags
    value = action.metavar or "|".join(map(str, action.choices or ())) or action.dest.upper()
    more = "..." if action.nargs in ("+", "*", argparse.REMAINDER) else ""
    return rf"{flags} \fI{_roff(str(value))}\fR{more}".strip()


def _render(parser: argparse.ArgumentParser, summary: str, top: argparse.ArgumentParser) -> str:
    below = list(commands(parser))[1:]
    needed = [a for a in _shown(parser._actions) if a.required or not a.option_strings]
    usage = [f"[{_term(a)}]" if a.nargs in ("?", "*") else _term(a) for a in needed]
    lines = [
        '.\\" SPDX-License-Identifier: GPL-2.0',
        '.\\" Written by "make man" from the program\'s --help; edit that.',
        f'.TH {_page(parser).upper()} 1 "" xperf "xperf manual"',
        *(".nh", ".ad l", ".SH NAME", rf"{_roff(_page(parser))} \- {_roff(summary)}"),
        *(".SH SYNOPSIS", rf"\fB{_roff(_name(parser))}\fR", *usage, r"[\fIOPTION\fR...]"),
        *(".SH DESCRIPTION", _roff(parser.description or summary).replace("\n\n", "\n.PP\n")),
    ]
    if below:
        lines.append(".SH COMMANDS")
        for child, text in below:
            lines += [".TP", rf"\fB{_roff(_page(child))}\fR(1)", _roff(text)]
    for group in parser._action_groups:
        actions = [a for a in _shown(group._group_actions) if a.nargs != argparse.PARSER]
        if actions:
            lines.append(f'.SH "{_roff((group.title or "").upper().removeprefix("POSITIONAL "))}"')
        for action in actions:
            lines += [".TP", _term(action), _roff((action.help or "") % vars(action)) or r"\&"]
    for line in (parser.epilog or "").splitlines():
        if line.endswith(":") and not line.startswith(" "):
            lines += [f'.SH "{_roff(line[:-1].upper())}"', ".nf"]
        elif line:
            lines.append(_roff(line.removeprefix("  ")))
    if parser is top:
        lines += [".SH ENVIRONMENT", ".fi"]
        for variable, text in ENVIRONMENT.items():
            lines += [".TP", f".B {variable}", _roff(text)]
    see = r"\fBxperf\fR(1)" if parser is top else r"\fBxperf\-lab\fR(1), \fBxperf\fR(1)"
    return "\n".join([*lines, '.SH "SEE ALSO"', ".fi", see, ""])


if __name__ == "__main__":
    from xperf_lab.cli import make_parser

    for file_name, page in pages(make_parser()).items():
        files.write_atomic(Path(sys.argv[1], file_name), page)
