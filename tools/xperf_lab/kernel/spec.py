# SPDX-License-Identifier: GPL-2.0
"""What the user asked to have built, or brought ready to boot."""

from dataclasses import dataclass, field
from pathlib import Path

from xperf_lab.errors import UsageError
from xperf_lab.kernel.arch import ARCHES, host_arch

DEFAULT_LINE = "6.12"


@dataclass(frozen=True)
class KernelSpec:
    """The kernel options of the command line."""

    kernel: str = DEFAULT_LINE  # a line, a release, a directory or a tarball
    arch: str = field(default_factory=host_arch)
    config: Path | None = None  # replaces the small VM configuration
    fragments: tuple[Path, ...] = ()
    patches: tuple[Path, ...] = ()  # on top of the series
    stamps: bool = True
    cflags: str = ""
    cc: str = ""  # empty for the architecture's gcc
    slim: bool = False  # leave out of config what the guest cannot use
    series: Path | None = None  # a folder with the user's own port
    entry_work: bool = False  # add to config what recording and xperf's --with need
    harden: tuple[str, ...] = ()  # transforms of kR^X
    harden_seed: int = 0
    image: Path | None = None  # a compiled kernel, in place of all the above; see image_spec()

    def title(self, version: str = "") -> str:
        """Return a few words for messages and listings."""
        if self.image:
            return f"{self.image.name} {self.arch}"
        words = [version or self.kernel, self.arch]
        if not self.stamps:
            words.append("no-stamps")
        if self.slim:
            words.append("slim")
        if self.entry_work and self.config:
            words.append("entry-work")
        words.append(",".join(self.harden))
        files = [self.config, *self.fragments, *self.patches]
        words += [f"+{Path(path).name}" for path in files if path]
        words += [self.cc, self.cflags]
        return " ".join(word for word in words if word)

    def __post_init__(self) -> None:
        if self.arch not in ARCHES:
            raise UsageError(f"unknown architecture {self.arch!r}; choose {' or '.join(ARCHES)}")
