# SPDX-License-Identifier: GPL-2.0
"""The Phoronix Test Suite's composite.xml."""

import json
import re
from collections import Counter
from typing import Any
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException, ElementTree

from xperf_lab.importers.numbers import parse_number
from xperf_lab.importers.source import Source

_OPEN, _CLOSE = "<PhoronixTestSuite", "</PhoronixTestSuite>"
_BETTER = {"HIB": "higher", "LIB": "lower"}


def read(source: Source) -> None:
    """Take each test's value for each system."""
    for root in _documents(source):
        hosts = {_text(node, "Identifier"): _host(node) for node in root.findall("{*}System")}
        tests = root.findall("{*}Result")
        for name, test in zip(_names(tests), tests, strict=True):
            for entry in test.findall("{*}Data/{*}Entry"):
                system = _text(entry, "Identifier")
                source.host = hosts.get(system, {})
                _read_entry(source, name, test, entry, system)


def _documents(source: Source) -> list[Element]:
    """Parse each document, which may have been pasted between other text."""
    roots = []
    text, end, line = source.text, 0, 1
    while (start := text.find(_OPEN, end)) >= 0:
        line += text.count("\n", end, start)
        end = text.find(_CLOSE, start) + len(_CLOSE)
        if end < start + len(_CLOSE):
            source.refuse(None, f"truncated: there is no {_CLOSE}")
        try:
            roots.append(ElementTree.fromstring(text[start:end], forbid_dtd=True))
        except (ParseError, DefusedXmlException) as error:
            row = getattr(error, "position", (1,))[0]
            source.refuse(line + row - 1, f"damaged XML: {str(error).partition(':')[0]}")
        first, line = line, line + text.count("\n", start, end)
        source.take(*range(first, line + 1))
    if roots:
        source.take_matching(re.compile(r"<[?!]"))
    return roots


def _names(tests: list[Element]) -> list[str]:
    """Name tests by title and description, and by more only where those do not suffice."""
    names = [
        ": ".join(filter(None, (_text(test, "Title"), _text(test, "Description"))))
        or _text(test, "Identifier")
        for test in tests
    ]
    for tag in ("Scale", "Arguments", "Identifier"):
        tagged = [(name, _text(test, tag)) for name, test in zip(names, tests, strict=True)]
        kinds = Counter(name for name, _ in set(tagged))
        names = [f"{name} ({text})" if kinds[name] > 1 else name for name, text in tagged]
    return names


def _read_entry(source: Source, name: str, test: Element, entry: Element, system: str) -> None:
    text = _text(entry, "Value")
    better = _BETTER.get(_text(test, "Proportion"))
    series = _text(test, "DisplayFormat") not in ("", "BAR_GRAPH")
    value = None if series else parse_number(text)
    if value is None or better is None:
        why = f"{text!r:.30} is not one figure with a better direction" if text else "no value"
        source.skip(None, f"skipped {name} of {system or 'the system'}: {why}")
        return
    passes = [source.number(None, one) for one in _text(entry, "RawString").split(":") if one]
    unit = _text(test, "Scale")
    if source.options.passes and passes:
        for one in passes:
            source.add(None, name, one, unit, better, system=system)
    else:
        kept: dict[str, Any] = {"samples": passes} if passes else {}
        source.add(None, name, value, unit, better, system=system, **kept)


def _host(system: Element) -> dict[str, Any]:
    described = f"{_text(system, 'Hardware')}, {_text(system, 'Software')}"
    host: dict[str, Any] = {}
    if match := re.search(r"Processor: ([^,]+)", described):
        host["cpu_model"] = match[1]
    if match := re.search(r"Kernel: ([^\s,]+)(?: \((\w+)\))?", described):
        host |= {"kernel": match[1]} | ({"arch": match[2]} if match[2] else {})
    try:
        notes = json.loads(_text(system, "JSON"))
    except (ValueError, RecursionError):
        return host
    if isinstance(notes, dict):
        if "cpu-microcode" in notes:
            host["microcode"] = str(notes["cpu-microcode"])
        states = re.split(r" \+ (?=\w+: )", str(notes.get("security", "")))
        if known := [state.split(": ", 1) for state in states if ": " in state]:
            host["vulnerabilities"] = dict(known)
    return host


def _text(parent: Element, tag: str) -> str:
    return " ".join((parent.findtext(f"{{*}}{tag}") or "").split())
