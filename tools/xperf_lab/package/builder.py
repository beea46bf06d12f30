# SPDX-License-Identifier: GPL-2.0
"""From a box's config to a package, through the kernel's own packaging targets."""

import shutil
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from xperf_lab import files, process, resources, ui
from xperf_lab.errors import FailedError, UsageError
from xperf_lab.kernel import (
    KernelSpec,
    Workspace,
    config,
    configure,
    recipe,
    renames,
    repair,
    workspace,
)
from xperf_lab.kernel.repair import Change
from xperf_lab.package import box_config, payload
from xperf_lab.package.image import Signer
from xperf_lab.package.trim import trim


@dataclass(frozen=True)
class Format:
    """A kind of package.  Paths are patterns, from the object directory."""

    arguments: tuple[str, ...]
    # Each program that it needs, and the Debian package that has it.
    tools: Mapping[str, str]
    product: str
    litter: tuple[str, ...]
    environment: Mapping[str, str] = field(default_factory=dict)


FORMATS = {
    "deb": Format(
        # What it checks for is a Debian build machine; the tools are checked here.
        arguments=("bindeb-pkg", "DPKG_FLAGS=--no-check-builddeps"),
        tools={"dpkg-buildpackage": "dpkg-dev", "dh_prep": "debhelper", "rsync": "rsync"},
        product="../linux-image-*-xperf_*.deb",
        litter=("debian", "../*.deb", "../*.buildinfo", "../*.changes"),
        environment={
            "DEB_BUILD_PROFILES": "pkg.linux-upstream.nokernelheaders",
            "KDEB_CHANGELOG_DIST": "unstable",
            "KDEB_COMPRESS": "gzip",
        },
    ),
    "rpm": Format(
        arguments=(
            "binrpm-pkg",
            # Fedora's dist tag would change the build number, and the image would be linked again.
            # rpm 4.20 would leave the objects for a folder of its own, unless told to stay,
            # and cannot take the relative one that Linux 6.1 names.
            "RPMOPTS=--nodeps --without devel --undefine dist --build-in-place"
            " --define '_topdir {objects}/rpmbuild' --define '_top_builddir {objects}/rpmbuild'",
        ),
        tools={"rpmbuild": "rpm", "rsync": "rsync"},
        product="rpmbuild/RPMS/*/kernel-[0-9]*.rpm",
        litter=("rpmbuild",),
    ),
    "tar": Format(
        arguments=("targz-pkg",),
        tools={},
        product="linux-*.tar.gz",
        litter=("tar-install", "linux-*.tar.gz"),
    ),
}


@dataclass(frozen=True)
class Prepared:
    """A spec that builds here, and how its config differs from the original."""

    spec: KernelSpec
    original: dict[str, str]
    changes: list[Change]


@dataclass(frozen=True)
class Packages:
    """What a build leaves in the output folder."""

    release: str
    paths: list[Path]
    changes: Path


def require_drivers(spec: KernelSpec) -> None:
    """Refuse a kernel that could not boot a box."""
    if spec.slim:
        raise UsageError("--slim leaves out the drivers that a box needs; use --trim-modules")


@contextmanager
def prepared(spec: KernelSpec, loaded: Sequence[str] | None = None) -> Iterator[Prepared]:
    """Yield spec with its config adapted, and trimmed to the loaded modules if they are given."""
    require_drivers(spec)
    original = config.read(spec.config or configure(spec))
    if not original:
        raise UsageError(f"{spec.config} sets no options, so it is not a kernel configuration")
    config.require_arch(original, spec.arch)
    names = renames.Names(recipe.find_source(spec).tree, {})
    wanted = [*names.carry_over(original), *box_config.changes(original)]
    base = original | {change.name: change.value for change in wanted}

    with tempfile.TemporaryDirectory(prefix="xperf-config-") as folder:
        base_file, suffix_file = Path(folder, "box.config"), Path(folder, "suffix.config")
        base_file.write_text(config.render(base))
        spec = replace(spec, config=base_file)
        if loaded is not None:
            untrimmed, base = trim(spec, loaded)
            base_file.write_text(config.render(base))
            reason = "The box has not loaded this module, or one that this option is part of."
            wanted += [
                Change(name, config.UNSET, reason, deliberate=False)
                for name, value in untrimmed.items()
                if value != config.UNSET and base.get(name, config.UNSET) == config.UNSET
            ]

        if spec.stamps:
            wanted += box_config.explained(resources.KCONFIG / "xperf.config")
        asked = names.in_fragments(
            setting for path in spec.fragments for setting in config.read_settings(path)
        )
        wanted += [Change(one.name, one.value, f"{one.file} asks for it.") for one in asked]
        suffix = box_config.suffix(base | config.values(asked))
        suffix_file.write_text(config.render({suffix.name: suffix.value}))
        spec = replace(spec, fragments=(*spec.fragments, suffix_file))
        final = config.read_own(configure(spec))
        yield Prepared(spec, original, box_config.account(original, final, [*wanted, suffix]))


def build(
    spec: KernelSpec,
    kind: str,
    folder: Path = Path(),
    loaded: Sequence[str] | None = None,
    signer: Signer | None = None,
) -> Packages:
    """Build a package of kind "deb", "rpm" or "tar", and leave it in folder."""
    form = FORMATS[kind]
    for program, provider in {"depmod": "kmod", **form.tools}.items():
        process.require(program, provider)
    if signer:
        signer.check()
    folder.mkdir(parents=True, exist_ok=True)
    files.check_writable(folder / "package")

    with prepared(spec, loaded) as box:
        deliberate = [change for change in box.changes if change.deliberate]
        ui.note(f"Changes to the config:\n\n{repair.render(box.original, deliberate)}")
        if signer and config.read_own(configure(box.spec)).get("CONFIG_EFI_STUB") != "y":
            raise UsageError("only a kernel with CONFIG_EFI_STUB=y can be signed")
        with workspace(box.spec) as space:
            repair.require_programs(config.read_own(space.config), modules=True)
            path, release = _package(space, form, signer, folder)

    changes = folder / f"config-changes-{release}.txt"
    files.write_atomic(changes, repair.render(box.original, box.changes))
    ui.note(f"{len(box.changes) - len(deliberate)} more options changed; {changes} lists them all")
    return Packages(release, [path], changes)


def _package(
    space: Workspace, form: Format, signer: Signer | None, folder: Path
) -> tuple[Path, str]:
    image = space.objects / space.make("-s", "image_name").split()[-1]

    def tidy() -> None:
        # The image may be signed, and a build number other than 1 would link it again.
        for path in [image, space.objects / ".version"]:
            path.unlink(missing_ok=True)
        for path in [path for pattern in form.litter for path in space.objects.glob(pattern)]:
            if path.is_dir():
                shutil.rmtree(path)
            else:
                path.unlink()

    tidy()
    try:
        space.compile("all")
        if signer:
            signer.sign(image)
        arguments = (word.format(objects=space.objects) for word in form.arguments)
        with ui.progress("Packaging"):
            space.make(*arguments, env=form.environment)
        products = list(space.objects.glob(form.product))
        if len(products) != 1:
            raise FailedError(f"make {form.arguments[0]} left {len(products)} of {form.product}")
        with payload.unpack(products[0]) as kernel:
            if signer and not kernel.signed:
                raise FailedError(f"make {form.arguments[0]} packaged an image that is not signed")
        files.write_atomic(folder / products[0].name, products[0].read_bytes())
        return folder / products[0].name, kernel.release
    finally:
        tidy()
