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
# Our fragments ask for this only to offer preempt=, so a kernel may go without.
_BOOT_CHOICE = "CONFIG_PREEMPT_DYNAMIC"

# For each option, its attributes in each file that defines it.
Definitions = dict[str, dict[str, str]]

# An entry reaches to the next line that starts in the first column.
_ENTRY = re.compile(r"^[ \t]*(?:menu)?config[ \t]+(\w+).*\n", re.MULTILINE)
_ENTRY_END = re.compile(r"^(\S|[ \t]+(help|config)\b)", re.MULTILINE)
_CHOICE = re.compile(r"^[ \t]*choice[ \t]*$.*?^[ \t]*endchoice\b", re.MULTILINE | re.DOTALL)


def is_kconfig(path: str) -> bool:
    """Whether a file defines options."""
    return path.rpartition("/")[2].startswith("Kconfig")


def _texts(tree: Path, changes: Changes) -> Iterator[tuple[str, str]]:
    contents = {path: index.read(tree / path) for path, _ in index.walk(tree) if is_kconfig(path)}
    for path, content in (contents | changes).items():
        if content and is_kconfig(path):
            yield path, content.data.decode(errors="replace")


def definitions(tree: Path, changes: Changes) -> Definitions:
    """Return every option of a tree."""
    found: Definitions = {}
    for path, text in _texts(tree, changes):
        pieces = _ENTRY.split(text)
        for name, body in zip(pieces[1::2], pieces[2::2], strict=True):
            attributes = _ENTRY_END.split(body.replace("\\\n", " "), maxsplit=1)[0]
            found.setdefault(f"CONFIG_{name}", {})[path] = attributes
    return found


def without_overridden(
    settings: Sequence[Setting], tree: Path, changes: Changes
) -> tuple[Setting, ...]:
    """Leave out the members of a choice that a later setting's pick has replaced."""
    picks = [setting.name for setting in settings if setting.value == "y"]
    replaced = set()
    for _, text in _texts(tree, changes):
        for choice in _CHOICE.findall(text):
            members = {f"CONFIG_{name}" for name in _ENTRY.findall(choice)}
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
    # Linux 6.9 put MITIGATION_ in front of the x86 mitigations.
    renamed = {f"MITIGATION_{word}", word.removeprefix("MITIGATION_")}.intersection(bare)
    close = sorted(renamed) or difflib.get_close_matches(word, bare, n=1, cutoff=0.8)
    return f"CONFIG_{close[0]}" if close else None


def check_effect(
    settings: Iterable[Setting], result: Mapping[str, str], tree: Path, changes: Changes
) -> None:
    """Refuse a configuration in which a requested option did not take effect."""
    lost = [
        setting for setting in settings if not _same(setting.value, result.get(setting.name, UNSET))
    ]
    lost = [setting for setting in lost if setting.is_users or setting.name != _BOOT_CHOICE]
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

    path, attributes = next(iter(known[setting.name].items()))
    needs = re.findall(r"^\s*depends on\s+([^#\n]+)", attributes, re.MULTILINE)
    if not re.search(r'^\s*(bool|tristate|int|hex|string|prompt)\s+"', attributes, re.MULTILINE):
        return f"it has no prompt, so only another option can turn it on ({path})"
    if needs:
        return f"it depends on {' and on '.join(' '.join(n.split()) for n in needs)} ({path})"
    return f"the menu or choice that holds it is off or set otherwise ({path})"
