# SPDX-License-Identifier: GPL-2.0
"""Turns the values of options into a variant and a job.  One that cannot apply is refused."""

from collections.abc import Callable, Iterable
from typing import Any

from xperf_lab.box import BoxSpec
from xperf_lab.errors import UnsupportedError, UsageError
from xperf_lab.job import Job
from xperf_lab.kernel import KernelSpec, harden, image_spec, images
from xperf_lab.options.declared import (
    BOOT,
    BOX,
    BUILD,
    EMULATOR,
    IMAGE,
    KERNEL,
    OPTIONS,
    WHERE,
    XPERF,
    Option,
    Values,
)
from xperf_lab.target import Variant
from xperf_lab.vm import BootSpec

_BUILDING = [option for option in BUILD if option.key != "arch"]


def _fields(values: Values, *groups: Iterable[Option]) -> Values:
    return {one.key: values[one.key] for group in groups for one in group if one.key in values}


def names_box(values: Values) -> bool:
    """Say whether the options name a box."""
    return any(_fields(values, WHERE).values())


def _flag(option: Option) -> str:
    return option.flag


def displaced_by(changes: Values) -> list[str]:
    """Return the keys that a variant does not inherit, since it has its own image or source."""
    if IMAGE.key in changes:
        return [option.key for option in _BUILDING]
    return [IMAGE.key] if "kernel" in changes else []


def arch_of_images(sections: Iterable[Values]) -> str | None:
    """Return the architecture of the first image that any of these options name."""
    paths = (values[IMAGE.key] for values in sections if IMAGE.key in values)
    return next((image_spec(path).arch for path in paths), None)


def _image(values: Values, spell: Callable[[Option], str]) -> KernelSpec:
    for option in _BUILDING:
        # An image has no stamps anyway.
        if values.get(option.key):
            raise UsageError(
                f"{spell(IMAGE)} is a compiled kernel, and {spell(option)} is for one to build"
            )
    spec = image_spec(values[IMAGE.key])
    if values.get("arch", spec.arch) != spec.arch:
        arch = spell(OPTIONS["arch"])
        raise UsageError(
            f"{spec.image} is a kernel for {spec.arch}, but {arch} is {values['arch']}"
        )
    return spec


def kernel_spec(values: Values, spell: Callable[[Option], str] = _flag) -> KernelSpec:
    """Return what the kernel options ask for."""
    if IMAGE.key in values:
        return _image(values, spell)
    fields = _fields(values, KERNEL)
    fields["harden"] = harden.parse(values.get("harden", ()))
    fields["cflags"] = " ".join(values.get("cflags", ()))
    return KernelSpec(**fields)


def variant(
    name: str,
    values: Values,
    spell: Callable[[Option], str] = _flag,
    **box_fields: Any,
) -> Variant:
    """Return what the options ask for.  spell names an option in a refusal."""

    def refuse(group: Iterable[Option], defaults: type, why: str) -> None:
        for option in group:
            default = getattr(defaults, option.key)
            if values.get(option.key, default) != default:
                raise UsageError(f"{spell(option)} {why}")

    kernel, append = kernel_spec(values, spell), " ".join(values.get("append", ())).strip()
    fields = _fields(values, BOOT)
    fields.pop("append", None)
    if names_box(values) or box_fields.get("local"):
        refuse(EMULATOR, BootSpec, "is for an emulator, not for a box")
        fields |= _fields(values, WHERE, BOX) | box_fields
        return Variant(name, kernel, BootSpec(append), BoxSpec(**fields))
    refuse(BOX, BoxSpec, "needs {}, {} or {}".format(*map(spell, WHERE)))
    fields |= _fields(values, EMULATOR)
    found = Variant(name, kernel, BootSpec(append, **fields))
    if not kernel.image:
        return found
    if found.boot.emulator != "qemu" and images.is_elf(images.load(kernel.image).image):
        raise UnsupportedError(f"only QEMU boots {kernel.image}; give its bzImage or vmlinuz")
    # Under KVM, a kernel without stamps would give totals only.
    return found.counting()


def job(values: Values, **more: Any) -> Job:
    """Return what xperf's options ask for, with more of a job's fields."""
    fields = _fields(values, XPERF)
    return Job(conditions=fields.pop("with", ()), **fields, **more)
