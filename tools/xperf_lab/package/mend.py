# SPDX-License-Identifier: GPL-2.0
"""Make a distribution's config build here, and account for each option that changes."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from xperf_lab import resources
from xperf_lab.kernel import config
from xperf_lab.kernel.config import UNSET
from xperf_lab.package.payload import SUFFIX

Options = Mapping[str, str]

_EMPTY = '""'
_GENERATED_KEY = '"certs/signing_key.pem"'
# Options that name files of the distribution's build machine.
_FILES = (
    "CONFIG_SYSTEM_TRUSTED_KEYS",
    "CONFIG_SYSTEM_REVOCATION_KEYS",
    "CONFIG_SYSTEM_BLACKLIST_HASH_LIST",
    "CONFIG_UNUSED_KSYMS_WHITELIST",
    "CONFIG_INITRAMFS_SOURCE",
    "CONFIG_EFI_SBAT_FILE",
)


@dataclass(frozen=True)
class Change:
    """A new value for an option.  deliberate is false if kconfig decided it."""

    name: str
    value: str
    reason: str
    deliberate: bool = True


def mendings(options: Options) -> Iterator[Change]:
    """Yield what to change in a box's config.  A fragment of the user's overrides each."""
    for name in _FILES:
        if _names_missing_file(options.get(name)):
            yield Change(
                name, _EMPTY, "The file is part of the distribution's build, and not here."
            )
    key = options.get("CONFIG_MODULE_SIG_KEY")
    if key and key != _GENERATED_KEY and (key == _EMPTY or _names_missing_file(key)):
        reason = "The distribution keeps its key; the build makes one of its own."
        yield Change("CONFIG_MODULE_SIG_KEY", _GENERATED_KEY, reason)
    if options.get("CONFIG_MODULE_SIG") == "y":
        reason = "Nobody signs the modules later, and Secure Boot loads no others."
        yield Change("CONFIG_MODULE_SIG_ALL", "y", reason)
    yield from explained(resources.KCONFIG / "lab-box.config")


def _names_missing_file(value: str | None) -> bool:
    # A relative path is looked for in the distribution's build tree.
    paths = [Path(word) for word in (value or "").strip('"').split()]
    return not all(path.is_absolute() and path.exists() for path in paths)


def explained(fragment: Path) -> Iterator[Change]:
    """Yield the settings of one of our fragments, each with the comment of its paragraph."""
    for paragraph in fragment.read_text().split("\n\n"):
        reason = " ".join(re.findall(r"^# (?!CONFIG_)(.*)", paragraph, re.MULTILINE))
        for setting in config.parse_settings(paragraph, fragment):
            yield Change(setting.name, setting.value, " ".join(reason.split()))


def suffix(options: Options) -> Change:
    """Return the change that gives the release its suffix, once."""
    local = options.get("CONFIG_LOCALVERSION", "").strip('"').removesuffix(SUFFIX)
    reason = "The release must differ from those of the box's own kernels."
    return Change("CONFIG_LOCALVERSION", f'"{local}{SUFFIX}"', reason)


def account(before: Options, after: Options, wanted: list[Change]) -> list[Change]:
    """Explain every difference between two configs.  Of the wanted changes, later ones win."""
    intended = {change.name: change for change in wanted}
    found = []
    for name in dict.fromkeys([*intended, *after, *before]):
        value = after.get(name, UNSET)
        if value == before.get(name, UNSET):
            continue
        if name in intended and intended[name].value == value:
            found.append(intended[name])
            continue
        if name not in before:
            reason = "The box's config does not mention it, so it has its default."
        elif name not in after:
            reason = "This kernel lacks it, or it depends on something that is now off."
        else:
            reason = "Kconfig derives it from the compiler or from other options."
        found.append(Change(name, value, reason, deliberate=False))
    return found


def render(before: Options, changes: list[Change]) -> str:
    """List changes under their reasons."""
    groups: dict[str, list[str]] = {}
    for change in changes:
        line = f"  {change.name}: {before.get(change.name, UNSET)} -> {change.value}\n"
        groups.setdefault(change.reason, []).append(line)
    return "".join(f"{reason}\n{''.join(lines)}" for reason, lines in groups.items())
