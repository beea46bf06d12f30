# SPDX-License-Identifier: GPL-2.0
"""May a campaign resume?  Only if all that its figures depend on is as it was.

A fingerprint covers every field of a variant and of a job, and the contents of every file that
they name.  So a new field is covered unless it is listed here.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import fields, is_dataclass
from pathlib import Path

from xperf_lab import files
from xperf_lab.job import Job, Workload, programs
from xperf_lab.kernel import cache
from xperf_lab.target import BoxSpec, Target, Variant
from xperf_lab.vm import BootSpec

# This has a digest of each input, by a name that a user can recognise.
Fingerprint = dict[str, str]

# These change no figure.  What accel and release stand for is covered in their place.
_LEFT_OUT: dict[type, tuple[str, ...]] = {
    Variant: ("name", "note", "expect"),
    BootSpec: ("timeout", "accel"),
    BoxSpec: (
        "timeout", "lease", "reboot_timeout", "reset_command", "ssh_config", "local",
        "installed", "release",
    ),
    Job: ("folder",),
    Workload: ("timeout",),
}  # fmt: skip


def fingerprint(variant: Variant, target: Target, results: Path) -> Fingerprint:
    """Return that of a variant and its job.  results is the folder that the campaign fills."""
    inputs = dict(_flatten("", variant)) | dict(_flatten("", target.job))
    inputs["accel"] = variant.counts_instructions
    inputs["xperf itself"] = _plain(tuple(sorted(programs.xperf_sources().values())))
    return {name: cache.digest(value) for name, value in inputs.items()} | of_files(target, results)


def of_files(target: Target, results: Path) -> Fingerprint:
    """Return the part for the files that go to the machine, and that each boot reads anew."""
    found = target.measurement.files().items()
    return {f"the file {place}": _contents(path, results) for place, path in found}


def of_machine(target: Target) -> Fingerprint:
    """Return the part that takes the kernel's source, or a look at the box."""
    names = [name for one in target.job.workloads for name in (*one.programs, *one.files)]
    return target.machine.identity(names)


def differences(before: Mapping[str, str], now: Mapping[str, str]) -> list[str]:
    """Name the inputs in which two fingerprints differ."""
    return [name for name in {**before, **now} if before.get(name) != now.get(name)]


def _covered(spec: object) -> Iterator[tuple[str, object]]:
    assert is_dataclass(spec)
    for field in fields(spec):
        if field.name not in _LEFT_OUT.get(type(spec), ()):
            yield field.name, getattr(spec, field.name)


def _flatten(prefix: str, spec: object) -> Iterator[tuple[str, object]]:
    for name, value in _covered(spec):
        if is_dataclass(value):
            yield from _flatten(f"{prefix}{name}.", value)
        else:
            yield prefix + name, _plain(value)


def _plain(value: object) -> object:
    """Return a value as JSON-shaped data, with each file's contents in place of its name."""
    if is_dataclass(value):
        return {name: _plain(item) for name, item in _covered(value)}
    if isinstance(value, tuple):
        return list(map(_plain, value))
    if isinstance(value, Path):
        return _contents(value)
    return value.pattern if isinstance(value, re.Pattern) else value


def _contents(path: Path, results: Path | None = None) -> str:
    path = path.resolve()
    members = sorted(path.rglob("*")) if path.is_dir() else [path]
    if results:
        members = [one for one in members if not one.is_relative_to(results.resolve())]
    found = {str(one.relative_to(path)): files.sha256_file(one) for one in members if one.is_file()}
    return cache.digest(found)
