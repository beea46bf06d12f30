# SPDX-License-Identifier: GPL-2.0
"""Checking requested options against a tree's Kconfig files and the configuration they gave."""

import difflib
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from xperf_lab import ui
from xperf_lab.errors import UsageError
from xperf_lab.kernel import config, index
from xperf_lab.kernel.config import UNSET, Setting
from xperf_lab.kernel.patches import Changes

MOST_PROBLEMS = 20
# Our fragments ask for these only to offer preempt=, or to compile faster, so a kernel may go
# without.  DEBUG_INFO_NONE needs DEBUG_KERNEL, and RANDSTRUCT selects MODVERSIONS.
_DISPENSABLE = {"CONFIG_PREEMPT_DYNAMIC", "CONFIG_DEBUG_INFO_NONE", "CONFIG_MODVERSIONS"}
_CORE = (
    *("Kconfig", "arch/Kconfig", "arch/x86/Kconfig", "arch/arm64/Kconfig", "init/Kconfig"),
    *("kernel/**/Kconfig*", "lib/Kconfig*", "mm/Kconfig*", "security/Kconfig*"),
    "scripts/gcc-plugins/Kconfig",
)

# For each option, its attributes in each file that defines it.
Definitions = dict[str, dict[str, str]]

# An entry reaches to the next line that starts in the first column.
_ENTRY = re.compile(r"^[ \t]*(?:menu)?config[ \t]+(\w+).*\n", re.MULTILINE)
_ENTRY_END = re.compile(r"^(\S|[ \t]+(help|config)\b)", re.MULTILINE)
_CHOICE = re.compile(r"^[ \t]*choice[ \t]*$.*?^[ \t]*endchoice\b", re.MULTILINE | re.DOTALL)
_PROMPT = re.compile(r'^\s*(bool|tristate|int|hex|string|prompt)\s+"', re.MULTILINE)
_DEPENDS = re.compile(r"^\s*depends on\s+([^#\n]+)", re.MULTILINE)


def is_kconfig(path: str) -> bool:
    """Whether a file defines options."""
    return path.rpartition("/")[2].startswith("Kconfig")


def _texts(tree: Path, changes: Changes, paths: Iterable[str]) -> Iterator[tuple[str, str]]:
    contents = {path: index.read(tree / path) for path in paths if is_kconfig(path)}
    for path, content in (contents | changes).items():
        if content and is_kconfig(path):
            yield path, content.data.decode(errors="replace")


def _all_texts(tree: Path, changes: Changes) -> Iterator[tuple[str, str]]:
    return _texts(tree, changes, (path for path, _ in index.walk(tree)))


def _parse(texts: Iterable[tuple[str, str]]) -> Definitions:
    found: Definitions = {}
    for path, text in texts:
        pieces = _ENTRY.split(text)
        for name, body in zip(pieces[1::2], pieces[2::2], strict=True):
            attributes = _ENTRY_END.split(body.replace("\\\n", " "), maxsplit=1)[0]
            found.setdefault(f"CONFIG_{name}", {})[path] = attributes
    return found


def definitions(tree: Path, changes: Changes) -> Definitions:
    """Return every option of a tree."""
    return _parse(_all_texts(tree, changes))


def core_definitions(tree: Path, changes: Changes) -> Definitions:
    """Return the options of the core and the architectures, without walking the whole tree."""
    paths = (str(path.relative_to(tree)) for pattern in _CORE for path in tree.glob(pattern))
    return _parse(_texts(tree, changes, paths))


def has_prompt(name: str, known: Definitions) -> bool:
    """Whether a config can set an option, which otherwise follows from others or is unknown."""
    return any(_PROMPT.search(attributes) for attributes in known.get(name, {}).values())


def dependencies(name: str, known: Definitions) -> list[str]:
    """Return the expressions that an option's entries depend on."""
    found = (need for text in known[name].values() for need in _DEPENDS.findall(text))
    return list(dict.fromkeys(" ".join(need.split()) for need in found))


def _choices(texts: Iterable[tuple[str, str]]) -> Iterator[set[str]]:
    for _, text in texts:
        for choice in _CHOICE.findall(text):
            yield {f"CONFIG_{name}" for name in _ENTRY.findall(choice)}


def rivals(name: str, known: Definitions, tree: Path) -> set[str]:
    """Return the other members of an option's choice, if it is in one."""
    choices = _choices(_texts(tree, {}, known[name]))
    return next((members - {name} for members in choices if name in members), set())


def without_overridden(
    settings: Sequence[Setting], tree: Path, changes: Changes
) -> tuple[Setting, ...]:
    """Leave out the members of a choice that a later setting's pick has replaced."""
    picks = [setting.name for setting in settings if setting.value == "y"]
    replaced = set()
    for members in _choices(_all_texts(tree, changes)):
        replaced.update([name for name in picks if name in members][:-1])
    return tuple(setting for setting in settings if setting.name not in replaced)


def check_names(settings: Iterable[Setting], tree: Path, changes: Changes) -> None:
    """Refuse misspelt options in the user's fragments, before anything is built."""
    own = [setting for setting in settings if setting.is_users and not setting.optional]
    known = definitions(tree, changes) if own else {}
    problems = []
    for setting in [setting for setting in own if setting.name not in known][:MOST_PROBLEMS]:
        guess = _closest(setting.name, known)
        problem = f"{setting.place}: this kernel has no option {setting.name}"
        if guess:
            problems.append(f"{problem}; did you mean {guess}?")
        elif setting.value == UNSET:
            ui.warn(f"{problem}, so it is off anyway")
        else:
            problems.append(problem)
    if problems:
        raise UsageError("\n".join(problems))


def _closest(name: str, known: Iterable[str]) -> str | None:
    # Without the prefix, which would make any two short names look alike.
    word = name.upper().removeprefix("CONFIG_")
    bare = [option.removeprefix("CONFIG_") for option in known]
    close = difflib.get_close_matches(word, bare, n=1, cutoff=0.8)
    return f"CONFIG_{close[0]}" if close else None


def without_effect(settings: Iterable[Setting], result: Mapping[str, str]) -> list[Setting]:
    """Return the settings that a configuration does not have, and cannot do without."""
    return [
        setting
        for setting in settings
        if not _same(setting.value, result.get(setting.name, UNSET))
        and (setting.is_users or setting.name not in _DISPENSABLE)
    ]


def check_effect(
    settings: Iterable[Setting], result: Mapping[str, str], tree: Path, changes: Changes
) -> None:
    """Refuse a configuration in which a requested option did not take effect."""
    lost = without_effect(settings, result)
    known = definitions(tree, changes) if lost else {}
    lost = [setting for setting in lost if setting.name in known or not setting.optional]
    if not lost:
        return
    problems = [
        f"{setting.place}: '{config.format_option(setting.name, setting.value)}' did not take "
        f"effect: {_reason(setting, result, known)}"
        for setting in lost[:MOST_PROBLEMS]
    ]
    if len(lost) > MOST_PROBLEMS:
        problems.append(f"and {len(lost) - MOST_PROBLEMS} more")
    raise UsageError("\n".join(problems))


def _same(wanted: str, got: str) -> bool:
    if wanted.lower().startswith("0x") or got.startswith("0x"):
        with suppress(ValueError):
            return int(wanted, 16) == int(got, 16)
    return wanted == got or (not wanted and got == UNSET)


def _reason(setting: Setting, result: Mapping[str, str], known: Definitions) -> str:
    if setting.name not in known:
        return "this kernel has no such option"
    got = result.get(setting.name, UNSET)
    bare = setting.name.removeprefix("CONFIG_")
    if setting.value == UNSET:
        selects = re.compile(rf"^\s*select\s+{bare}\b", re.MULTILINE)
        culprits = [
            name
            for name, places in known.items()
            if result.get(name, UNSET) != UNSET and any(map(selects.search, places.values()))
        ]
        if culprits:
            return f"it is selected by {', '.join(culprits[:5])}"
    if got != UNSET:
        return f"kconfig made it {got}"
    if setting.value == "m" and result.get("CONFIG_MODULES") != "y":
        return "CONFIG_MODULES is off"

    path = next(iter(known[setting.name]))
    if not has_prompt(setting.name, known):
        return f"it has no prompt, so only another option can turn it on ({path})"
    if needs := dependencies(setting.name, known):
        return f"it depends on {' and on '.join(needs)} ({path})"
    return f"the menu or choice that holds it is off or set otherwise ({path})"
