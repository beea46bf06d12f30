# SPDX-License-Identifier: GPL-2.0
"""A gate as CI systems read it: JUnit XML, and a job's summary in Markdown."""

import re
from xml.etree import ElementTree

from xperf_lab.compare.gate import Gate
from xperf_lab.results.text import printable

# XML has no way to write these two.
_NOT_XML = re.compile("[\ufffe\uffff]")


def junit(gate: Gate, details: str) -> str:
    """Return a test case for each gated figure. One that is undecided is an error."""
    kinds = {
        **dict.fromkeys(gate.passed, ""),
        **dict.fromkeys([*gate.doubts, *gate.undecided], "error"),
        **dict.fromkeys(gate.failed, "failure"),
    }
    counts = {f"{kind}s": str(list(kinds.values()).count(kind)) for kind in ("failure", "error")}
    suite = ElementTree.Element("testsuite", counts, name="xperf", tests=str(len(kinds)))
    for name, kind in kinds.items():
        case = ElementTree.SubElement(suite, "testcase", classname="xperf", name=printable(name))
        if kind:
            # GitLab shows only an element's text, and never reads the suite's output.
            cause = printable(gate.explain())
            ElementTree.SubElement(case, kind, message=cause).text = f"{cause}\n\n{details}"
    ElementTree.SubElement(suite, "system-out").text = details
    ElementTree.indent(suite)
    return _NOT_XML.sub(" ", ElementTree.tostring(suite, encoding="unicode")) + "\n"


def markdown(gate: Gate | None, details: str) -> str:
    """Return the outcome and the table. Indented, they are code, so names stay text."""
    lines = [printable(gate.explain()), ""] if gate else []
    block = "".join(f"    {line}".rstrip() + "\n" for line in [*lines, *details.splitlines()])
    return f"### xperf: {f'gate {gate.outcome}' if gate else 'comparison'}\n\n{block}"
