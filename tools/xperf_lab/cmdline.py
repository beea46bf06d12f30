# SPDX-License-Identifier: GPL-2.0
"""Kernel command lines, as the kernel splits them: double quotes protect spaces."""

import re
from collections.abc import Iterable, Sequence


def as_typed(text: str) -> list[str]:
    """Split a command line into options, each with its quotes."""
    return re.findall(r'(?:"[^"]*"?|[^\s"])+', text)


def split(text: str) -> list[str]:
    """Split a command line into words.  The quotes are not part of a word."""
    return [word.replace('"', "") for word in as_typed(text)]


def join(words: Iterable[str]) -> str:
    """Undo split."""
    return " ".join(f'"{word}"' if re.search(r"\s", word) else word for word in words)


def name(word: str) -> str:
    """Return the name of an option."""
    return word.partition("=")[0]


def value(words: Sequence[str], option: str) -> str | None:
    """Return the last value given to option."""
    return next((word.partition("=")[2] for word in reversed(words) if name(word) == option), None)


def has(text: str, option: str) -> bool:
    """Whether a command line gives an option."""
    return value(split(text), option) is not None


def parse_cpus(text: str) -> set[int]:
    """Read a list of CPUs as boot options and sysfs write it, such as 0-3,8."""
    ranges = re.findall(r"(\d+)(?:-(\d+))?", text)
    return {cpu for low, high in ranges for cpu in range(int(low), int(high or low) + 1)}
