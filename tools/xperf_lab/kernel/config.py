# SPDX-License-Identifier: GPL-2.0
"""Reading kernel configurations and fragments."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from xperf_lab import files, resources, ui
from xperf_lab.errors import UsageError

CONFIG_LIMIT = 4 * files.MIB
UNSET = "n"
_LONGEST_LINE = 65536
_LONGEST_GAP = 200

_OPTIONAL = "# if it exists"
_SET = re.compile(r'(CONFIG_\w+)\s*=\s*("(?:[^"\\]|\\.)*"|[^\s"#]*)\s*(?:#.*)?', re.ASCII)
_NOT_SET = re.compile(r"#\s*(CONFIG_\w+)\s+is\s+not\s+set\s*(?:#.*)?", re.ASCII | re.IGNORECASE)
_VALUE = re.compile(r'[ymn]|-?\d+|(0[xX])?[0-9a-fA-F]+|".*"|')
# Kconfig would take these for comments, and the request would be lost.
_NEARLY_NOT_SET = re.compile(r"#\s*(CONFIG_\w+)\s+(is\s+)?(not\s*\w*|unset|no\s+set)\W*", re.I)


@dataclass(frozen=True)
class Setting:
    """One line of a fragment."""

    name: str
    value: str
    file: Path
    line: int
    optional: bool = False  # a kernel that has no such option may go without

    @property
    def place(self) -> str:
        """Where the line is, for a message."""
        return f"{self.file}:{self.line}"

    @property
    def is_users(self) -> bool:
        """Whether the line is from a fragment that does not come with xperf."""
        return not self.file.is_relative_to(resources.KCONFIG)


def read_settings(path: Path) -> list[Setting]:
    """Read a user's fragment or whole configuration, however it was saved or packed."""
    return parse_settings(files.decode_text(files.read_unpacked(path, CONFIG_LIMIT), path), path)


def read_own_settings(path: Path) -> list[Setting]:
    """Read a file that comes with xperf, or that kbuild wrote."""
    return parse_settings(path.read_text("utf-8", errors="replace"), path)


def parse_settings(text: str, path: Path) -> list[Setting]:
    """Parse the text of a fragment.  A line that is neither setting nor comment is an error."""
    settings = []
    for number, raw in enumerate(text.split("\n"), 1):
        line = raw.strip().removeprefix("\ufeff")
        if len(line) > _LONGEST_LINE or " " * _LONGEST_GAP in re.sub(r"\s", " ", line):
            raise UsageError(
                f"{path}:{number}: the line is over the limit of {_LONGEST_LINE} characters, "
                f"or of {_LONGEST_GAP} blanks in a row"
            )
        if not line.isascii() and '"' not in line:
            line = " ".join(line.split())  # no-break spaces, from a web page
        if (match := _SET.fullmatch(line)) and _VALUE.fullmatch(match[2]):
            settings.append(Setting(match[1], match[2], path, number, line.endswith(_OPTIONAL)))
        elif match := _NOT_SET.fullmatch(line):
            settings.append(Setting(match[1], UNSET, path, number))
        elif (line and not line.startswith("#")) or _NEARLY_NOT_SET.fullmatch(line):
            raise UsageError(f"{path}:{number}: cannot read {line[:80]!r}{_advice(line)}")
    return settings


def _advice(line: str) -> str:
    if match := _NEARLY_NOT_SET.fullmatch(line) or re.fullmatch(r"(CONFIG_\w+) is not set", line):
        return f"; did you mean '# {match[1]} is not set'?"
    if match := re.fullmatch(r"(?:CONFIG_)?(\w+)(?:\s*[=:]\s*(.*))?", line, re.IGNORECASE):
        words = {"yes": "y", "on": "y", "true": "y", "no": "n", "off": "n", "false": "n"}
        value = match[2] or "y"
        value = words.get(value.lower(), value.lower() if len(value) == 1 else value)
        if not _VALUE.fullmatch(value):
            value = '"' + value.strip("\"'\u201c\u201d") + '"'
        return ui.suggestion(line, [right := f"CONFIG_{match[1].upper()}={value}"]) or (
            f"; write it as {right}"
        )
    return "; a line is CONFIG_NAME=VALUE, '# CONFIG_NAME is not set' or a comment"


def values(settings: Iterable[Setting]) -> dict[str, str]:
    """Return each option's value, "n" for "is not set".  Later settings override earlier."""
    return {setting.name: setting.value for setting in settings}


def read(path: Path) -> dict[str, str]:
    """Return the options of a user's configuration file."""
    return values(read_settings(path))


def read_own(path: Path) -> dict[str, str]:
    """Return the options of a configuration that kbuild wrote."""
    return values(read_own_settings(path))


def describe(path: Path) -> dict[str, Any]:
    """Return what a result's "build" says of a kernel's config: nothing, if the file is empty."""
    if not (options := read_own(path)):
        return {}
    return {
        "config_sha256": files.sha256_file(path),
        "options": {name: value for name, value in options.items() if value != UNSET},
    }


def arch_of(options: Mapping[str, str]) -> str | None:
    """Return the architecture that a config is for, if it says."""
    marks = {"x86_64": "CONFIG_X86_64", "arm64": "CONFIG_ARM64"}
    return next((arch for arch, name in marks.items() if options.get(name) == "y"), None)


def require_arch(options: Mapping[str, str], arch: str) -> None:
    """Refuse a config that is for another architecture."""
    if (found := arch_of(options)) not in (None, arch):
        raise UsageError(f"the config is for {found}, not {arch}; give --arch {found}")


def format_option(name: str, value: str) -> str:
    """Return an option as kconfig writes it."""
    return f"# {name} is not set" if value == UNSET else f"{name}={value}"


def render(options: Mapping[str, str]) -> str:
    """Return options as the text of a configuration file."""
    return "".join(format_option(name, value) + "\n" for name, value in options.items())
