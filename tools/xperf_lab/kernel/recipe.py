# SPDX-License-Identifier: GPL-2.0
"""Everything that goes into a kernel, read once, and the cache keys that follow from it."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from xperf_lab import resources, ui
from xperf_lab.errors import UsageError
from xperf_lab.kernel import (
    cache,
    config,
    fixes,
    harden,
    patches,
    renames,
    repair,
    series,
    slim,
    source,
    symbols,
    toolchain,
)
from xperf_lab.kernel.arch import ARCHES, Arch
from xperf_lab.kernel.config import Setting
from xperf_lab.kernel.patches import Changes, Patch, PatchMismatch
from xperf_lab.kernel.source import Source
from xperf_lab.kernel.spec import KernelSpec
from xperf_lab.kernel.toolchain import Toolchain

DELETED = "deleted"


@dataclass(frozen=True)
class Recipe:
    """A KernelSpec with its files read, so that editing them cannot spoil a running build."""

    spec: KernelSpec
    source: Source
    changes: Changes  # what the series and --patch do to the source
    base: dict[str, str] | None  # None for tinyconfig
    settings: tuple[Setting, ...]  # what the fragments ask for, each option once
    toolchain: Toolchain

    @property
    def compiler(self) -> str:
        """The versions of the compiler and the linker."""
        return self.toolchain.versions

    @property
    def arch(self) -> Arch:
        """The target."""
        return ARCHES[self.spec.arch]

    @property
    def title(self) -> str:
        """A few words for progress messages and the cache's listing."""
        return self.spec.title(self.source.version)

    @cached_property
    def manifest(self) -> dict[str, str]:
        """The fingerprint of each file that the source's identity does not vouch for."""
        changed = {path: new.fingerprint if new else DELETED for path, new in self.changes.items()}
        return self.source.fingerprints | changed

    @cached_property
    def options(self) -> dict[str, str]:
        """The options that the fragments ask for."""
        return config.values(self.settings)

    @cached_property
    def required(self) -> tuple[Setting, ...]:
        """The settings that must take effect.  The small kernel's give way to the user's."""
        if self.base or not self.spec.fragments:
            return self.settings
        return tuple(setting for setting in self.settings if not _shapes_small_kernel(setting))

    @cached_property
    def _setup(self) -> str:
        spec = self.spec
        inputs = [spec.arch, self.base, self.options, spec.cflags, spec.cc, self.compiler]
        return cache.digest(*inputs, *(slim.RULES if spec.slim else ()))

    @property
    def _checked(self) -> str:
        """An entry made from a user's config vouches that losses.check() has passed."""
        return f"{self._setup}, nothing lost" if self.base else self._setup

    @property
    def objects_key(self) -> str:
        """Builds that differ only by patches or edits share one object directory."""
        return cache.digest(self.source.identity, self._setup, self.spec.stamps)

    @cached_property
    def config_key(self) -> str:
        """Changes whenever the .config may."""
        kconfig = {path: mark for path, mark in self.manifest.items() if symbols.is_kconfig(path)}
        return cache.digest(self.source.identity, self.source.version, self._checked, kconfig)

    @cached_property
    def key(self) -> str:
        """Changes whenever the kernel may."""
        return cache.digest(self.source.identity, self._checked, self.manifest)


def _shapes_small_kernel(setting: Setting) -> bool:
    return not setting.is_users and setting.file.name.startswith(("vm", "sockets", "entry-work"))


def prepare(spec: KernelSpec) -> Recipe:
    """Read the inputs, the cheap ones first so that a mistake shows at once."""
    if spec.image:
        raise UsageError(f"this needs a kernel's source, and {spec.image} is a compiled kernel")
    base = _read_base(spec.config) if spec.config else None
    if base:
        config.require_arch(base, spec.arch)
    elif spec.slim:
        raise UsageError("--slim needs --config: the small VM kernel has nothing to leave out")
    settings = _read_fragments(spec)
    extra = [patches.load(Path(path)) for path in spec.patches]
    tools = toolchain.find(spec)
    found = find_source(spec)
    changes: Changes = {}
    if series.is_in(found.tree):
        ui.note(f"{spec.kernel} has the series already, and is built as it is")
    elif spec.stamps:
        changes = series.changes(found.tree, found.version, arch=spec.arch, port=spec.series)
    changes = fixes.changes(found.tree, changes)
    if spec.harden:
        changes = harden.changes(found, changes)
    if extra:
        changes = _with_patches(found.tree, extra, changes)
    if spec.fragments:
        settings = renames.Names(found.tree, changes).in_fragments(settings)
        # The cache keys know the options, but not their order.
        settings = symbols.without_overridden(settings, found.tree, changes)
    if base:
        base = _adapted(base, found.tree, changes, config.values(settings))
    return Recipe(spec, found, changes, base, settings, tools)


def find_source(spec: KernelSpec) -> Source:
    """Return a spec's source.  A line that has no series is refused before any download."""
    needs_our_series = spec.stamps and not spec.series and source.VERSION.fullmatch(spec.kernel)
    if needs_our_series and source.line_of(spec.kernel) not in series.lines():
        raise PatchMismatch(
            f"there is no series for Linux {spec.kernel}. {series.supported()} "
            "--no-stamps builds any version, to measure totals."
        )
    return source.resolve(spec.kernel)


def _with_patches(tree: Path, extra: list[Patch], ours: Changes) -> Changes:
    """Put a user's patches on top of ours, and say so if ours are what they conflict with."""
    try:
        return patches.changes(tree, extra, on_top_of=ours)
    except PatchMismatch as conflict:
        patches.changes(tree, extra)  # This raises if they do not fit the pristine tree either.
        raise PatchMismatch(
            f"{conflict}\nIt fits the pristine tree, so it conflicts with xperf's own series. "
            "--no-stamps measures its totals. For the split, rebase it onto a tree that "
            "`xperf-lab patch` has prepared."
        ) from None


def _adapted(
    base: dict[str, str], tree: Path, changes: Changes, asked: dict[str, str]
) -> dict[str, str]:
    """Return a user's config under this tree's names, and without what this machine lacks."""
    renamed = list(renames.Names(tree, changes).carry_over(base))
    if renamed:
        names = ", ".join(change.formerly.removeprefix("CONFIG_") for change in renamed)
        ui.note(f"These options keep their values, under this kernel's names for them: {names}")
    repairs = [change for change in repair.repairs(base, tree) if change.name not in asked]
    if repairs:
        ui.note(f"Changes to the config:\n{repair.render(base, repairs).rstrip()}")
    return base | {change.name: change.value for change in renamed + repairs}


def _read_base(path: Path) -> dict[str, str]:
    options = config.read(Path(path))
    if not options:
        raise UsageError(f"{path} sets no options, so it is not a kernel configuration")
    return options


def _our_fragments(spec: KernelSpec) -> list[str]:
    names = []
    if not spec.config:
        names += ["vm.config", f"vm-{spec.arch}.config", "sockets.config"]
    if spec.slim:
        names += ["slim.config", f"slim-{spec.arch}.config"]
    if spec.entry_work or not spec.config:
        names.append("entry-work.config")
    if spec.stamps:
        names.append("xperf.config")
    if spec.harden:
        names.append(harden.FRAGMENT)
    return names


def _read_fragments(spec: KernelSpec) -> tuple[Setting, ...]:
    settings = []
    for name in _our_fragments(spec):
        settings += config.read_own_settings(resources.KCONFIG / name)
    for path in map(Path, spec.fragments):
        asked = config.read_settings(path)
        if not asked:
            ui.warn(f"{path} sets no options")
        settings += asked
    last: dict[str, Setting] = {}
    for setting in settings:
        last.pop(setting.name, None)  # Among the members of a choice, the last one wins.
        last[setting.name] = setting
    return (*last.values(), *harden.settings(spec))
