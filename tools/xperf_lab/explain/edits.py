# SPDX-License-Identifier: GPL-2.0
"""How two kernels' sources differ at a line: in itself, in a macro, or in its function."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import cached_property

from xperf_lab.explain.frames import Frame

BASE, NEW = 0, 1

# This is a file, and the text of a line that came into it or left it.
Edited = tuple[str, str]

_MACRO = re.compile(
    r"^[ \t]*#[ \t]*define[ \t]+(\w+)(?:.*\\\n)*.*|^[ \t]*\.macro[ \t]+(\w+)(?s:.*?)\.endm",
    re.MULTILINE,
)
_OPENS = re.compile(r"\{|SYM_\w+_START|\s*\.macro\b")
_CLOSES = re.compile(r"\}|SYM_\w+_END|\s*\.endm\b")
_COMMENT = re.compile(r"/\*.*?\*/|//[^\n]*", re.DOTALL)
# A macro is followed into those that it uses, but no further: all code rests on a few.
_MACRO_DEPTH = 2
# A line that went and came back within so many lines has moved.
_FARTHEST_MOVE = 20


@dataclass(frozen=True)
class Edit:
    """What differs, in a few words, and the lines that do."""

    words: str
    lines: frozenset[Edited]


def code_of(line: str) -> str:
    """Return a line without its comments, its spacing and the backslash of a macro."""
    words = " ".join(_COMMENT.sub(" ", line).rstrip().removesuffix("\\").split())
    return words.partition("/*")[0].strip()


def _without_comments(text: str) -> str:
    """Keep every line in its place."""
    return _COMMENT.sub(lambda comment: " " + "\\\n" * comment[0].count("\n"), text)


class _File:
    """The code on each line of a file, on both sides."""

    def __init__(self, texts: Sequence[str]) -> None:
        self.raw = [text.split("\n") for text in texts]
        self.code = [list(map(code_of, _without_comments(text).split("\n"))) for text in texts]
        matcher = SequenceMatcher(None, self.code[BASE], self.code[NEW])
        # Here line numbers count from 0.
        self.opcodes = matcher.get_opcodes()
        self.moves = list(self._find_moves())

    def _find_moves(self) -> Iterator[tuple[int, int]]:
        """Yield both numbers of each line that has moved."""
        changes = [ends for tag, *ends in self.opcodes if tag != "equal"]
        come = {number for _, _, start, end in changes for number in range(start, end)}
        for start, end, there, _ in changes:
            for gone in range(start, end):
                code = self.code[BASE][gone]
                for near in range(there - _FARTHEST_MOVE, there + _FARTHEST_MOVE):
                    if code and near in come and self.code[NEW][near] == code:
                        come.remove(near)
                        yield gone + 1, near + 1
                        break

    def move(self, side: int, line: int) -> tuple[int, int] | None:
        """Return both numbers of a line, if it has moved."""
        return next((move for move in self.moves if move[side] == line), None)

    def passed(self, move: tuple[int, int]) -> list[str]:
        """Return the lines that a move spans.  A diff may say that any of them moved."""
        there = next(new for _, start, end, new, _ in self.opcodes if start < move[BASE] <= end)
        first, last = sorted((there, move[NEW] - 1))
        return self.code[NEW][first : last + 1]

    def counterpart(self, side: int, line: int) -> int | None:
        """Return a line's number on the other side, or None if it is not there."""
        for tag, *ends in self.opcodes:
            own, other = ends[2 * side : 2 * side + 2], ends[2 - 2 * side]
            if tag == "equal" and own[0] < line <= own[1]:
                return line - own[0] + other
        move = self.move(side, line)
        return move[1 - side] if move else None

    def edited(self, side: int, first: int, last: int) -> Iterator[str]:
        """Yield the code that came or went between two lines of a side."""
        for tag, *ends in self.opcodes:
            start, end = ends[2 * side : 2 * side + 2]
            if tag != "equal" and start < last and end >= first:
                yield from filter(None, self.code[BASE][ends[0] : ends[1]])
                yield from filter(None, self.code[NEW][ends[2] : ends[3]])
        for move in self.moves:
            if first <= move[side] <= last:
                yield from filter(None, self.passed(move))

    def function(self, side: int, line: int) -> tuple[int, int]:
        """Return the first and last line of the function around a line, by the kernel's style."""
        lines = self.raw[side]
        # The code that opens a function may be booked to its name, above the brace.
        last = next((n for n in range(line, len(lines)) if _CLOSES.match(lines[n - 1])), line)
        first = next((n for n in range(last, 0, -1) if _OPENS.match(lines[n - 1])), line)
        return min(first, line), last


class Sources:
    """Some files of two kernels.  A file that a side lacks is empty there."""

    def __init__(self, base: Mapping[str, str], new: Mapping[str, str]) -> None:
        self._texts = base, new
        self._files: dict[str, _File] = {}

    def _file(self, name: str) -> _File:
        if name not in self._files:
            self._files[name] = _File([texts.get(name, "") for texts in self._texts])
        return self._files[name]

    def has(self, side: int, frame: Frame) -> bool:
        """Whether the line is in the tree, and not in a generated file."""
        known = frame.file in self._texts[side]
        return known and frame.line <= len(self._file(frame.file).raw[side])

    def text(self, side: int, frame: Frame) -> str:
        """Return the code on a line."""
        return self._file(frame.file).code[side][frame.line - 1]

    def place(self, side: int, frame: Frame) -> str:
        """Name a line by its number in the new kernel, if it is still there."""
        moved = self._file(frame.file).counterpart(BASE, frame.line) if side == BASE else None
        return f"{frame.file}:{moved or frame.line}"

    def line_edit(self, side: int, frame: Frame) -> Edit | None:
        """Return the edit that added, removed or moved a line."""
        file = self._file(frame.file)
        if move := file.move(side, frame.line):
            return Edit("moved", frozenset((frame.file, code) for code in file.passed(move)))
        if file.counterpart(side, frame.line):
            return None
        words = "added" if side == NEW else "removed"
        lines = {(frame.file, self.text(side, frame))}
        # Another commit may have edited a macro on that line.
        if macro := self.macro_edit(side, frame):
            lines |= macro.lines
        return Edit(words, frozenset(lines))

    def macro_edit(self, side: int, frame: Frame) -> Edit | None:
        """Return the edit of a macro that a line uses."""
        for name in self._macros_in(side, frame):
            before, after = (macros.get(name, []) for macros in self._macros)
            if [code for _, code in before] != [code for _, code in after]:
                lines = frozenset(set(before) ^ set(after))
                return Edit(f"{name} edited", lines)
        return None

    def function_edit(self, side: int, frame: Frame) -> Edit | None:
        """Return the edits elsewhere in a line's function, which may have changed its code."""
        file = self._file(frame.file)
        lines = file.edited(side, *file.function(side, frame.line))
        edited = frozenset((frame.file, code) for code in lines)
        return Edit("function edited", edited) if edited else None

    def options(self, side: int, frame: Frame, differing: Collection[str]) -> list[str]:
        """Return the differing options that a line, its macros or an #if around it test."""
        code = self._file(frame.file).code[side]
        conditions: list[str] = []
        for line in code[: frame.line]:
            if re.match(r"# ?if", line):
                conditions.append(line)
            elif re.match(r"# ?endif", line) and conditions:
                conditions.pop()
        macros = (self._macros[side].get(name, []) for name in self._macros_in(side, frame))
        texts = [*conditions, code[frame.line - 1], *(text for one in macros for _, text in one)]
        named = dict.fromkeys(re.findall(r"CONFIG_\w+", " ".join(texts)))
        return [name for name in named if name in differing]

    def _macros_in(self, side: int, frame: Frame) -> Iterator[str]:
        macros, text = self._macros[side], self.text(side, frame)
        for _ in range(_MACRO_DEPTH):
            names = [word for word in dict.fromkeys(re.findall(r"\w+", text)) if word in macros]
            yield from names
            text = " ".join(code for name in names for _, code in macros[name])

    @cached_property
    def _macros(self) -> list[dict[str, list[Edited]]]:
        """The lines of each macro on each side.  One that has several forms has those of all."""
        sides = []
        for texts in self._texts:
            macros: dict[str, list[Edited]] = {}
            for file in sorted(texts):
                for found in _MACRO.finditer(_without_comments(texts[file])):
                    lines = filter(None, map(code_of, found[0].split("\n")))
                    macros.setdefault(found[1] or found[2], []).extend((file, c) for c in lines)
            sides.append(macros)
        return sides


def edited_by(diff: str) -> set[Edited]:
    """Return the lines that a unified diff adds or removes.  A lone brace would be anyone's."""
    found = set()
    file = ""
    for line in diff.split("\n"):
        if header := re.match(r"(?:---|\+\+\+) (?!/dev/null)[^/\s]*/([^\t]+)", line):
            file = header[1].rstrip()
        elif line.startswith(("+", "-")) and re.search(r"\w", code := code_of(line[1:])):
            found.add((file, code))
    return found
