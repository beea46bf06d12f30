# SPDX-License-Identifier: GPL-2.0
"""Building a kernel, or finding it in the cache."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from xperf_lab import ui
from xperf_lab.kernel import cache, config, harden, images, losses, pool, repair, slim, symbols
from xperf_lab.kernel.model import Kernel
from xperf_lab.kernel.recipe import Recipe, prepare
from xperf_lab.kernel.spec import KernelSpec
from xperf_lab.kernel.workdir import Workspace


class Outlook(NamedTuple):
    """What build() would return, as far as that shows without compiling."""

    title: str
    version: str
    image: Path
    is_ready: bool


def build(spec: KernelSpec) -> Kernel:
    """Return the kernel for a spec, compiling only what the cache lacks."""
    if spec.image:
        return images.load(spec.image)
    recipe = prepare(spec)
    kernel = find(recipe) or _build(recipe)
    _check(recipe, kernel.config)
    if spec.slim:
        report = kernel.image.with_name(slim.REPORT)
        ui.note(f"{report.read_text().splitlines()[0]} {report} lists them.")
    if spec.harden and (removed := harden.savings(kernel.vmlinux)):
        ui.note(removed)
    return kernel


def identity(spec: KernelSpec) -> str:
    """Return a name that changes whenever the spec's kernel may, without compiling it."""
    if spec.image:
        return str(images.load(spec.image).origin["image_sha256"])
    return prepare(spec).key


def outlook(spec: KernelSpec) -> Outlook:
    """Say which kernel a spec gives, and whether it is in the cache."""
    if spec.image:
        kernel = images.load(spec.image)
        return Outlook(f"{kernel.release} {kernel.arch}", kernel.release, kernel.image, True)
    recipe = prepare(spec)
    return Outlook(recipe.title, recipe.source.version, _image_path(recipe), bool(find(recipe)))


def _build(recipe: Recipe) -> Kernel:
    with (
        suppress(cache.NoLongerNeeded),
        _borrowed(recipe, unless=lambda: find(recipe)) as space,
    ):
        repair.require_programs(config.read_own(space.config))
        _store(space, space.compile(Path(recipe.arch.image).name))
    return _kernel(recipe, cache.use(_entry(recipe)) or {})


@contextmanager
def workspace(spec: KernelSpec) -> Iterator[Workspace]:
    """Yield a patched, configured tree in which to run any make target.

    It holds the build lock, so build() must not be called inside.  Its paths are good
    only until the block ends.
    """
    with _borrowed(prepare(spec)) as space:
        yield space


def configure(spec: KernelSpec) -> Path:
    """Return the .config that a spec gives, without compiling or waiting for other builds."""
    recipe = prepare(spec)
    path = _configure(recipe)
    _check(recipe, path)
    return path


def _configure(recipe: Recipe) -> Path:
    entry = cache.section("configs") / recipe.config_key
    if cache.use(entry, "config"):
        return entry / "config"
    symbols.check_names(recipe.settings, recipe.source.tree, recipe.changes)
    with cache.scratch("objects") as temporary, cache.scratch("configs") as folder:
        space = Workspace(temporary, recipe)
        space.prepare()
        shutil.copy(space.config, folder / "config")
        with cache.lock("config"):
            if not cache.use(entry, "config"):
                cache.publish(folder, entry, {"title": recipe.title})
    return entry / "config"


def _check(recipe: Recipe, path: Path) -> None:
    """Check a config from the cache, whose options may have been asked for more leniently."""
    options = config.read_own(path)
    asked = [setting for setting in recipe.settings if setting.is_users]
    symbols.check_effect(asked, options, recipe.source.tree, recipe.changes)
    losses.warn_of_overruled(recipe, options)


def find(recipe: Recipe) -> Kernel | None:
    """Return the recipe's kernel if it is in the cache."""
    contents = [Path(recipe.arch.image).name, "vmlinux", "config"]
    if recipe.spec.slim:
        contents.append(slim.REPORT)
    record = cache.use(_entry(recipe), *contents)
    return _kernel(recipe, record) if record else None


def _image_path(recipe: Recipe) -> Path:
    """Return where the recipe's image is, or will be."""
    return _entry(recipe) / Path(recipe.arch.image).name


def _entry(recipe: Recipe) -> Path:
    return cache.section("kernels") / recipe.key


@contextmanager
def _borrowed(recipe: Recipe, unless: Callable[[], object] = lambda: False) -> Iterator[Workspace]:
    """Take the build lock, and yield a folder that is ready for compiling the recipe."""

    def check_config() -> None:
        """A mistake in the user's config need not wait for another build to show."""
        if recipe.spec.config or recipe.spec.fragments:
            _configure(recipe)

    symbols.check_names(recipe.settings, recipe.source.tree, recipe.changes)
    with pool.build_lock(check_config, unless) as lock:
        lock.announce(f"Linux {recipe.title}, not yet compiling")
        with pool.borrow(recipe) as folder:
            space = Workspace(folder, recipe, lock)
            space.prepare()
            yield space


def _store(space: Workspace, log: str) -> None:
    recipe = space.recipe
    release = (space.objects / "include/config/kernel.release").read_text().strip()
    with cache.scratch("kernels") as folder:
        shutil.copy(space.objects / recipe.arch.image, folder)
        shutil.copy(space.objects / "vmlinux", folder)
        shutil.copy(space.config, folder / "config")
        if recipe.spec.slim:
            shutil.copy(space.objects / slim.REPORT, folder)
        (folder / "build.log").write_text(log)
        cache.publish(folder, _entry(recipe), {"title": recipe.title, "release": release})


def _kernel(recipe: Recipe, record: cache.Record) -> Kernel:
    entry, spec = _entry(recipe), recipe.spec
    configured = config.describe(entry / "config")
    stamps = configured["options"].get("CONFIG_XPERF") == "y"
    origin = {
        "id": recipe.key,
        "kernel": recipe.source.version,
        "stamps": stamps,
        "compiler": recipe.compiler,
        "cflags": spec.cflags,
        **configured,
        "slim": spec.slim,
        "patches": [Path(path).name for path in spec.patches],
    }
    return Kernel(
        image=_image_path(recipe),
        vmlinux=entry / "vmlinux",
        config=entry / "config",
        log=entry / "build.log",
        arch=spec.arch,
        release=record["release"],
        stamps=stamps,
        origin=origin,
    )
