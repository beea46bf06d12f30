# SPDX-License-Identifier: GPL-2.0
"""Make a distribution's config fit for a lab box, and account for each option that changes."""

import re
from collections.abc import Iterator
from pathlib import Path

from xperf_lab import resources
from xperf_lab.kernel import config
from xperf_lab.kernel.config import UNSET
from xperf_lab.kernel.repair import Change, Options, repairs
from xperf_lab.package.payload import SUFFIX


def changes(options: Options) -> Iterator[Change]:
    """Yield what to change in a box's config.  A fragment of the user's overrides each."""
    yield from repairs(options)
    if options.get("CONFIG_MODULE_SIG") == "y":
        reason = "Nobody signs the modules later, and Secure Boot loads no others."
        yield Change("CONFIG_MODULE_SIG_ALL", "y", reason)
    yield from explained(resources.KCONFIG / "lab-box.config")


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
