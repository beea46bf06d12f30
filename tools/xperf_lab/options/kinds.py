# SPDX-License-Identifier: GPL-2.0
"""The kinds of value that an option can have, on the command line and in a study file."""

import math
from argparse import ArgumentTypeError
from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from xperf_lab import resources
from xperf_lab.errors import UsageError
from xperf_lab.job import Condition, split_probes
from xperf_lab.kernel import ARCHES, harden
from xperf_lab.kernel.arch import ALIASES
from xperf_lab.kernel.source import VERSION
from xperf_lab.options.toml_file import Section


@dataclass(frozen=True)
class Kind:
    """parse reads a word of the command line, and is None for a flag.  read reads a study's key."""

    parse: Callable[[str], Any] | None
    read: Callable[[Section, str], Any]
    # The value is a tuple, and the option may be repeated.
    many: bool = False
    choices: Collection[str] | None = None
    flag_value: bool = True


def filled(text: str) -> str:
    """Refuse an empty value, as an unset variable of the shell gives."""
    if not text.strip(", \t"):
        raise ArgumentTypeError("the value is empty")
    return text


def count(most: int, least: int = 1) -> Kind:
    """Return the kind of a whole number within bounds."""

    def parse(text: str) -> int:
        if not (text.isascii() and text.isdigit() and least <= int(text) <= most):
            raise ArgumentTypeError(f"it takes a whole number from {least} to {most}, not {text!r}")
        return int(text)

    return Kind(parse, lambda section, key: section.count(key, most, least))


def choice(choices: Collection[str], parse: Callable[[str], str] = str) -> Kind:
    """Return the kind of one word out of several."""
    return Kind(parse, lambda section, key: section.text(key, choices), choices=list(choices))


def arch_name(text: str) -> str:
    """Parse an architecture, under any of its names."""
    return ALIASES.get(text, text)


def _seconds(text: str) -> float:
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if not 0 < value < math.inf:
        raise ArgumentTypeError(f"{text!r} is not a number of seconds above 0")
    return value


def kernel_name(text: str) -> str:
    """Take a tag such as v6.12 for its version, unless a file has that name."""
    is_tag = VERSION.fullmatch(text.removeprefix("v")) and not Path(text).exists()
    return text.removeprefix("v") if is_tag else text


def _read_kernel(section: Section, key: str) -> str | None:
    name = section.written(key)
    return str(section.find(key, name)) if name and not VERSION.fullmatch(name) else name


def _read_file(section: Section, key: str) -> Path | None:
    name = section.text(key)
    return section.find(key, name) if name else None


def _files(*also: Path) -> Kind:
    return Kind(
        lambda text: [Path(filled(text))],
        lambda section, key: tuple(section.find(key, name, *also) for name in section.texts(key)),
        many=True,
    )


def _read_conditions(section: Section, key: str) -> tuple[Condition, ...]:
    """A filter's file lies beside the study."""
    found = (one for text in section.texts(key) for one in Condition.split(text))
    return tuple(Condition(c.name, c.file and section.find(key, str(c.file))) for c in found)


def _read_transforms(section: Section, key: str) -> tuple[str, ...]:
    try:
        return harden.parse(section.texts(key))
    except UsageError as error:
        raise section.error(key, str(error)) from None


FLAG = Kind(None, Section.flag)
# A flag such as --no-tune turns its key off.
OFF = Kind(None, Section.flag, flag_value=False)
TEXT = Kind(str, Section.text)
NAME = Kind(filled, Section.text)
NAME_OR_NUMBER = Kind(filled, Section.written)
SECONDS = Kind(_seconds, Section.seconds)
ARCH = choice(ARCHES, arch_name)
SOURCE = Kind(kernel_name, _read_kernel)
FILE = Kind(lambda text: Path(filled(text)), _read_file)
FILES = _files()
FRAGMENTS = _files(resources.KCONFIG)
TEXTS = Kind(lambda text: [text], Section.texts, many=True)
NAMES = Kind(lambda text: [filled(text)], Section.texts, many=True)
TRANSFORMS = Kind(NAMES.parse, _read_transforms, many=True)
CONDITIONS = Kind(lambda text: Condition.split(filled(text)), _read_conditions, many=True)
PROBES = Kind(
    lambda text: split_probes(filled(text)),
    lambda section, key: split_probes(" ".join(section.texts(key))),
    many=True,
)
