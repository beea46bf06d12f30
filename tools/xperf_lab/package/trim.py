# SPDX-License-Identifier: GPL-2.0
"""Leave out the modules that a box has not loaded."""

import re
from collections.abc import Sequence

from xperf_lab import ui
from xperf_lab.errors import UsageError
from xperf_lab.kernel import KernelSpec, Workspace, cache, config, recipe


def parse_modules(text: str, origin: str) -> list[str]:
    """Return the names in the output of lsmod, in /proc/modules, or in a plain list."""
    names = []
    for number, line in enumerate(text.splitlines(), 1):
        words = line.split()
        if not words or words[0].startswith("#") or words[:2] == ["Module", "Size"]:
            continue
        has_size = len(words) == 1 or words[1].isdecimal()
        if not re.fullmatch(r"[\w-]+", words[0], re.ASCII) or not has_size:
            raise UsageError(f"{origin}:{number}: expected a line of `lsmod`, not {line[:60]!r}")
        names.append(words[0].replace("-", "_"))
    if not names:
        raise UsageError(f"{origin} names no modules; trimming would remove every driver")
    return names


def trim(spec: KernelSpec, loaded: Sequence[str]) -> tuple[dict[str, str], dict[str, str]]:
    """Return the options of spec before and after the kernel's `make localmodconfig`."""
    with cache.scratch("objects") as folder:
        space = Workspace(folder, recipe.prepare(spec))
        space.prepare()
        before = config.read_own(space.config)
        (folder / "lsmod").write_text("Module\n" + "".join(f"{name} 0 0\n" for name in loaded))
        with ui.progress("Trimming modules"):
            said = space.make("localmodconfig", f"LSMOD={folder / 'lsmod'}")
        if strangers := re.findall(r"^(\S+) config not found", said, re.MULTILINE):
            ui.warn(f"loaded on the box, but not part of this kernel: {', '.join(strangers)}")
        return before, config.read_own(space.config)
