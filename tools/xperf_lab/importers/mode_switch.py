# SPDX-License-Identifier: GPL-2.0
"""The report of mode-switch-stat."""

import re

from xperf_lab.importers.numbers import NUMBER
from xperf_lab.importers.source import Source

_RESULT = re.compile(
    rf"Avg of mode switch takes ({NUMBER}) cycles and standard deviation is ({NUMBER})"
)
_FACT = re.compile(r"(Architecture|Model name|Vulnerability Meltdown): (.+)")


def read(source: Source) -> None:
    """Take the mean, with the machine described above it. Each machine is a system."""
    facts: dict[str, str] = {}
    lines = []
    for number, line in source.lines():
        if match := _FACT.fullmatch(line):
            facts[match[1]] = match[2]
            lines.append(number)
        elif match := _RESULT.fullmatch(line):
            meltdown = facts.get("Vulnerability Meltdown")
            host = {
                "arch": facts.get("Architecture"),
                "cpu_model": facts.get("Model name"),
                "vulnerabilities": meltdown and {"meltdown": meltdown},
            }
            source.host = {key: value for key, value in host.items() if value}
            mean, stddev = (source.number(number, text) for text in match.groups())
            system = ", ".join(filter(None, (facts.get("Model name"), meltdown)))
            source.add(number, "mode switch", mean, "cycles", system=system, stddev=stddev)
            source.take(*lines)
            lines.clear()
