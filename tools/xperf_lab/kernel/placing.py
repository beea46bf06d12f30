# SPDX-License-Identifier: GPL-2.0
"""Placing the series' hooks by the code around them.

patch(1) either wants every line of context, though most have nothing to do with the hook, or
with fuzz drops context unseen.  Here a hunk has one place or none, by the rules that
docs/porting.md gives.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from xperf_lab.kernel import hunks, index
from xperf_lab.kernel.hunks import FileDiff, Hunk
from xperf_lab.kernel.patches import Attempt, Changes, Patch

# In these files the order of statements decides what a stamp means, or where it is stored.
_ENTRY_CODE = re.compile(r"entry|syscall|traps|fault|processor\.h")

# A line without code: blank, a comment or part of one, perhaps inside a macro.
_NO_CODE = rb"[ \t]*(?:(?:/\*|\*(?=\s))(?:(?!\*/).)*(?:\*/)?|\*/|//.*)?[ \t]*\\?\n"

# Each row is one instruction or operand, as different kernels spell it.
_SPELLINGS = (
    (b"swapgs", b"SWAPGS"),
    (b"cpu_current_top_of_stack", b"pcpu_hot + X86_top_of_stack"),
)

# What git takes for the start of a function.
_HEADING = re.compile(rb"[A-Za-z_$]")

# Where each edit's old lines start and end in a file.
Place = tuple[tuple[int, int], ...]


def attempt(tree: Path, patch: Patch, earlier: Changes, reverse: bool) -> Attempt:
    """Make the edits that have a place, on top of earlier changes, and describe the others."""
    result = Attempt(dict(earlier))
    rejects = b""
    for diff in hunks.parse(patch.data, reverse):
        content = earlier[diff.path] if diff.path in earlier else index.read(tree / diff.path)
        change = _whole_file if diff.is_new else _edit_file
        failures = change(diff, content, result)
        for number, reason in failures.items():
            where = f"hunk #{number + 1} of {diff.path}"
            result.failures.append(f"{patch.name} does not apply: {where} {reason}")
        if failures:
            rejects += f"--- a/{diff.path}\n+++ b/{diff.path}\n".encode()
            rejects += b"".join(diff.hunks[number].text for number in failures)
    if rejects:
        result.changes[f"{patch.name}.rej"] = index.Content(rejects)
    return result


def is_code(line: bytes) -> bool:
    """Whether a line, with its newline, holds more than white space and comments."""
    return not re.fullmatch(_NO_CODE, line)


def _whole_file(diff: FileDiff, content: index.Content | None, result: Attempt) -> dict[int, str]:
    """Create a file, or in reverse delete it."""
    (edit,) = diff.hunks[0].edits
    if edit.new and content:
        return {0: "creates a file that already exists"}
    if edit.new:
        kind = "program" if diff.is_program else "file"
        result.changes[diff.path] = index.Content(edit.new, kind)
    elif content and content.data == edit.old:
        result.changes[diff.path] = None
    else:
        return {0: "(near line 1) does not match"}
    return {}


def _edit_file(diff: FileDiff, content: index.Content | None, result: Attempt) -> dict[int, str]:
    """Edit a file, and return why each hunk that has no place has none."""
    if content is None:
        return {0: "has no such file to change"}
    text, pieces, done, failures = content.data, [], 0, {}
    for number, hunk in enumerate(diff.hunks):
        places, is_exact = _places(diff.path, text, done, hunk)
        # Hunks that are alike take their places in order, if there is one for each.
        alike = sum(later.edits == hunk.edits for later in diff.hunks[number:])
        if len(places) not in (1, alike):
            problem = f"matches in {len(places)} places" if places else "does not match"
            failures[number] = f"(near line {hunk.line}) {problem}"
            continue
        if not is_exact:
            result.inexact += 1
        for edit, (start, end) in zip(hunk.edits, places[0], strict=True):
            pieces += [text[done:start], edit.new]
            done = end
    result.changes[diff.path] = replace(content, data=b"".join([*pieces, text[done:]]))
    return failures


def _places(path: str, text: bytes, start: int, hunk: Hunk) -> tuple[list[Place], bool]:
    """Return the places that the strictest rule finds, and whether all the context is there."""
    exact = list(_exact_places(text, start, hunk))
    ours = [place for place in exact if _is_in_function(path, text, place, hunk)]
    # The same lines in another function are another place, unless ours has a new name.
    if not ours and not re.search(rb"\b_*%s\b" % re.escape(_function([hunk.heading])), text):
        ours = exact
    if ours:
        return _on_its_line(text, ours, hunk) or ours, True

    places = _search(path, text, start, hunk, _between_neighbours(hunk))
    for tells_apart in (_has_arguments, _follows_its_context):
        if len(places) > 1:
            places = [place for place in places if tells_apart(text, place, hunk)] or places
    if not places and _needs_one_neighbour(path, hunk):
        for pattern in _beside_one_neighbour(hunk):
            found = _search(path, text, start, hunk, pattern)
            if len(found) == 1 and not _is_conditional(text[: found[0][0][0]]):
                return found, False
    return places, False


def _exact_places(text: bytes, start: int, hunk: Hunk) -> Iterator[Place]:
    whole, spans = b"", []
    for edit in hunk.edits:
        whole += b"".join(edit.context)
        spans.append((len(whole), len(whole) + len(edit.old)))
        whole += edit.old
    whole += b"".join(hunk.after)
    at = text.find(whole, max(0, start - spans[0][0]))
    while at >= 0:
        if at == 0 or text[at - 1 : at] == b"\n":
            yield tuple((at + first, at + last) for first, last in spans)
        at = text.find(whole, at + 1)


def _on_its_line(text: bytes, places: list[Place], hunk: Hunk) -> list[Place]:
    lines_above = hunk.line - 1 + len(hunk.edits[0].context)
    return [place for place in places if text.count(b"\n", 0, place[0][0]) == lines_above]


def _search(path: str, text: bytes, start: int, hunk: Hunk, pattern: bytes) -> list[Place]:
    """Find a pattern that has one group for each edit."""
    matches = re.finditer(b"^(?=%s)" % pattern, text, re.MULTILINE)
    places = {tuple(match.span(n + 1) for n in range(len(hunk.edits))) for match in matches}
    return [p for p in sorted(places) if p[0][0] >= start and _is_in_function(path, text, p, hunk)]


def _is_in_function(path: str, text: bytes, place: Place, hunk: Hunk) -> bool:
    """Whether a place is in the hunk's function.  Between functions, any place is."""
    first = hunk.edits[0]
    changed = (first.old or first.new).lstrip(b"\n")
    if not path.endswith((".c", ".h", ".S")) or not changed.startswith(b"\t"):
        return True
    wanted = _function([hunk.heading, *first.context])
    return not wanted or _function(text[: place[0][0]].split(b"\n")) == wanted


def _function(lines: Sequence[bytes]) -> bytes:
    """Name the function, structure or label that some lines end in, or nothing if they do not say.

    The series moves the body of some functions f into __f, so that is the same name.
    """
    heading = next((line.strip() for line in reversed(lines) if _HEADING.match(line)), b"")
    if re.match(rb"SYM_\w+_END|alternative_", heading):
        return b""
    name = re.match(rb"[A-Z][A-Z\d_]+\(([^,)]+)", heading) or re.search(rb"(\w+) ?\(", heading)
    return name[1].lstrip(b"_") if name else heading


def _has_arguments(text: bytes, place: Place, hunk: Hunk) -> bool:
    """Whether a place is in an assembler macro that has every argument that the hook uses."""
    above = text[: place[0][0]]
    declaration = above[above.rfind(b".macro") :].partition(b"\n")[0]
    used = re.findall(rb"\\(\w+)", b"".join(edit.new for edit in hunk.edits))
    return set(used) <= set(re.findall(rb"\w+", declaration))


def _follows_its_context(text: bytes, place: Place, hunk: Hunk) -> bool:
    return text.endswith(b"".join(hunk.edits[0].context), 0, place[0][0])


def _between_neighbours(hunk: Hunk) -> bytes:
    """Match all the code from the line before a hunk's first edit to the line after its last."""
    first, *rest = hunk.edits
    pattern = _line_before(first.context) + _old_lines(first.old)
    for edit in rest:
        pattern += _context(edit.context) + _old_lines(edit.old)
    code = [line for line in hunk.after if is_code(line)]
    return pattern + (_context(code[:1]) if code else re.escape(b"".join(hunk.after)))


def _needs_one_neighbour(path: str, hunk: Hunk) -> bool:
    edit, *others = hunk.edits
    is_include = re.fullmatch(rb"#include .*\n+", edit.old + edit.new)
    return not others and bool(is_include or not _ENTRY_CODE.search(path))


def _beside_one_neighbour(hunk: Hunk) -> Iterator[bytes]:
    (edit,) = hunk.edits
    if any(map(is_code, edit.context)):
        yield _line_before(edit.context) + _old_lines(edit.old)
    for count, line in enumerate(hunk.after, 1):
        if is_code(line):
            yield _old_lines(edit.old) + re.escape(b"".join(hunk.after[:count]))
            break


def _is_conditional(above: bytes) -> bool:
    """Whether what follows some text is under an #if or ifdef, other than a header's guard."""
    conditions = []
    for word, rest in re.findall(rb"^(?:# *)?(if|endif)(.*)", above, re.MULTILINE):
        if word == b"if":
            conditions.append(rest)
        elif conditions:
            conditions.pop()
    return any(not condition.startswith(b"ndef _") for condition in conditions)


def _line_before(context: Sequence[bytes]) -> bytes:
    """Match the last line of code, or if the context has none, its comments as they are."""
    code = [number for number, line in enumerate(context) if is_code(line)]
    return _context(context[code[-1] :]) if code else re.escape(b"".join(context))


def _context(lines: Sequence[bytes]) -> bytes:
    """Match the code of some lines, with any comments between them."""
    pattern, comments = b"", b""
    for line in lines:
        if is_code(line):
            pattern += b"(?:%s)*?%s" % (_NO_CODE, _code(line))
            comments = b""
        else:
            comments += line
    # The next edit stays below the comments that it follows, if they are still there.
    return pattern + b"(?:%s|(?:%s)*?)" % (re.escape(comments), _NO_CODE)


def _code(line: bytes) -> bytes:
    """Match a line of code.  Its indentation counts, since that shows which block it is in."""
    words = line.lstrip()
    pattern = re.escape(b" ".join(words.split()))
    for spellings in _SPELLINGS:
        escaped = [re.escape(spelling) for spelling in spellings]
        if used := next((one for one in escaped if one in pattern), None):
            pattern = pattern.replace(used, b"(?:%s)" % b"|".join(escaped))
    return line.removesuffix(words) + pattern.replace(b"\\ ", rb"[ \t]+") + rb"[ \t]*\n"


def _old_lines(old: bytes) -> bytes:
    return b"(%s)" % re.escape(old)
