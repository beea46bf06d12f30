# SPDX-License-Identifier: GPL-2.0
"""Reads a study file. docs/studies.md describes its keys."""

import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from os.path import exists, expanduser, isdir
from pathlib import Path
from typing import Any, TypeVar

from xperf_lab import arguments, cmdline, resources, ui
from xperf_lab.campaign.runner import MOST_BOOTS
from xperf_lab.errors import UnsupportedError, UsageError
from xperf_lab.kernel import ARCHES, KernelSpec, harden, host_arch, source
from xperf_lab.results import check_envelope
from xperf_lab.study import published, table
from xperf_lab.study.model import Study
from xperf_lab.study.table import Table
from xperf_lab.target import Variant, Workload
from xperf_lab.target.base import BOX_SETTINGS
from xperf_lab.vm import BootSpec, bochs
from xperf_lab.vm.accel import likely_accel
from xperf_lab.vm.emulators import EMULATORS
from xperf_lab.vm.spec import MOST_CPUS

FORMAT = "xperf-study"
VERSION = 1

MOST_VARIANTS = 100
MOST_WORKLOADS = 100

_Spec = TypeVar("_Spec", Variant, Workload, KernelSpec, BootSpec)

_ACCELS = ("auto", "kvm", "exact")
# What a study may need of the CPU, and the model of Bochs that has it, if not its default.
_NEEDS = {"pcid": None, "fred": bochs.FRED_MODEL}
_LONGEST_CACHES_OFF = 3600

_XPERF_KEYS = ("probes", "samples", "time", "working_set", "detail", "with")
_STUDY_KEYS = (
    "format", "version", "title", "boots", "baseline", "variant", "workload", "record", "published",
)  # fmt: skip
_KERNEL_KEYS = (
    "kernel",
    "config",
    "fragments",
    "patches",
    "series",
    "stamps",
    "cflags",
    "cc",
    "slim",
    "entry_work",
    "harden",
    "harden_seed",
)
_BOOT_KEYS = (
    "append", "without", "with", "cpu_model", "cpus", "timeout", "caches_off", "expect", "note",
)  # fmt: skip
_BOX_KEYS = ("host", "place", "place_tags", "release", "tune", *BOX_SETTINGS)
_SETTINGS = (*_KERNEL_KEYS, *_BOOT_KEYS, *_BOX_KEYS)
_WORKLOAD_KEYS = ("name", "command", "files", "timeout", "pattern", "unit", "better")


def locate(name: Path) -> Path:
    """Return a study file, given its path or the name of a shipped one."""
    shipped = {path.stem: path for path in sorted(resources.STUDIES.glob("*.toml"))}
    if name.exists() and not name.is_dir():
        return name
    if found := shipped.get(str(name).removesuffix(".toml")):
        return found
    hint = ui.suggestion(str(name), shipped) or f"; the shipped ones are {', '.join(shipped)}"
    raise UsageError(f"there is no study file {name}{hint}")


def read(path: Path, overrides: Mapping[str, Any]) -> Study:
    """Read and check a study.  The command line's overrides replace the baseline's keys."""
    top = table.read(path)
    check_envelope({"format": FORMAT, "version": VERSION, **top.data}, str(path), FORMAT, VERSION)
    top.allow((*_STUDY_KEYS, *_XPERF_KEYS), "a study")
    variants = _variants(top, overrides)
    named = [_name(section) for section in top.tables("variant", MOST_VARIANTS)]
    return Study(
        title=top.text("title") or path.stem,
        folder=path.resolve().parent,
        variants=variants,
        order=tuple(variant.name for variant in variants),
        xperf_args=_xperf_args(top),
        workloads=_workloads(top),
        boots=top.count("boots", MOST_BOOTS),
        program=_program(top),
        published=published.read(top.table("published"), named) if "published" in top else None,
    )


def _xperf_args(top: Table) -> tuple[str, ...]:
    if "samples" in top and "time" in top:
        raise top.error("time", "give samples or time, not both")
    values = {
        "--probe": ",".join(arguments.split_probes(" ".join(top.texts("probes")))),
        "--with": ",".join(_conditions(top)),
        "--samples": top.count("samples", 10**9),
        "--time": top.seconds("time"),
        "--working-set": top.written("working_set"),
    }
    words = [word for option, value in values.items() if value for word in (option, str(value))]
    return (*words, *(["--detail"] if top.flag("detail") else []))


def _conditions(section: Table) -> list[str]:
    """A filter's file lies beside the study."""
    parts = (
        one.strip().partition("=") for text in section.texts("with") for one in text.split(",")
    )
    return [f"{name}={_find(section, 'with', file)}" if file else name for name, _, file in parts]


def _variants(top: Table, overrides: Mapping[str, Any]) -> tuple[Variant, ...]:
    section = top.table("baseline")
    section.allow(("name", "arch", "accel", "emulator", "needs", *_SETTINGS, *ARCHES), "[baseline]")
    arch, accel = section.text("arch", ARCHES), section.text("accel", _ACCELS)
    arch, accel = (
        overrides.get("arch") or arch or host_arch(),
        overrides.get("accel") or accel or _ACCELS[0],
    )
    blank = Variant(_name(section, "baseline"), KernelSpec(arch=arch), BootSpec(accel=accel))
    baseline = _derive(blank, section)
    asked = {key: overrides.get(key) or None for key in ("kernel", "config", "slim")}
    if any(asked.values()):
        baseline = replace(baseline, kernel=_set(baseline.kernel, **asked), builds=True)
    baseline = replace(baseline, boot=_set(baseline.boot, cpu_model=overrides.get("cpu_model")))
    baseline = _on(baseline, *map(overrides.get, ("host", "place", "place_tags")))
    baseline = _set(baseline, **{key: overrides.get(key) for key in BOX_SETTINGS})
    baseline = _set(baseline, tune=False if overrides.get("no_tune") else None)
    baseline = replace(baseline, boot=_emulated(baseline, section, overrides.get("emulator")))
    variants = {baseline.name: baseline}
    for section in top.tables("variant", MOST_VARIANTS):
        section.allow(("name", "only", *_SETTINGS, *ARCHES), "[[variant]]")
        name = _name(section)
        if section.text("only", ARCHES) not in (None, arch):
            continue
        if name in variants:
            raise section.error("name", f"the name {name} is used twice")
        variants[name] = _derive(replace(baseline, name=name, note=""), section)
    if len(variants) == 1:
        raise UsageError(f"{top.origin}: the study has no [[variant]] for {arch}")
    return tuple(variants.values())


def _on(
    variant: Variant, host: str | None, place: str | None, tags: Sequence[str] | None
) -> Variant:
    """Move a variant to another box, if one is named."""
    moved = replace(variant, host=host, place=place, place_tags=tuple(tags or ()))
    return moved if moved.box else variant


def _emulated(baseline: Variant, section: Table, asked: str | None) -> BootSpec:
    """Choose one emulator for the whole study, since its variants must compare."""
    needs, named = section.text("needs", _NEEDS), section.text("emulator", EMULATORS)
    arch, boot = baseline.kernel.arch, baseline.boot
    free = (asked or named) in (None, "bochs") and not (baseline.box or boot.cpu_model)
    boot = _set(boot, emulator=asked or named)
    if needs and free and arch == "x86_64" and likely_accel(arch, boot) == "exact":
        fitting = _set(boot, emulator="bochs", cpu_model=_NEEDS[needs])
        try:
            bochs.check(arch, fitting)
        except (UnsupportedError, UsageError):
            ui.warn(f"QEMU's emulation has no {needs.upper()}, and there is no Bochs with it")
        else:
            ui.note(f"Using Bochs, since QEMU's emulation has no {needs.upper()}")
            return fitting
    return boot


def _name(section: Table, default: str | None = None) -> str:
    name = section.text("name") or default
    if name is None:
        raise section.error(None, f"this [[{section.trail[0]}]] has no name")
    if not re.fullmatch(r"\w[^/\x00-\x1f]{0,59}", name):
        rule = "starts with a letter or digit, has no / and is at most 60 characters long"
        raise section.error("name", f"a name {rule}, unlike {name!r:.80}")
    return name


def _derive(parent: Variant, section: Table) -> Variant:
    """Apply a section, and then its part for the architecture in use."""
    for arch in ARCHES:
        section.table(arch).allow(_SETTINGS, f"[{section.trail[0]}.{arch}]")
    return _apply(_apply(parent, section), section.table(parent.kernel.arch))


def _apply(parent: Variant, section: Table) -> Variant:
    caches_off = section.count("caches_off", _LONGEST_CACHES_OFF, least=0)
    if caches_off and parent.kernel.arch != "x86_64":
        raise section.error("caches_off", "caches_off is for x86_64 only")
    where = section.text("host") or None, section.text("place") or None, section.texts("place_tags")
    if sum(map(bool, where)) > 1:
        raise section.error(None, "give only one of host, place and place_tags")
    return _set(
        _on(parent, *where),
        kernel=_kernel(parent.kernel, section),
        boot=_set(
            parent.boot,
            append=_append(parent.boot.append, section),
            cpu_model=section.text("cpu_model"),
            cpus=section.count("cpus", MOST_CPUS),
            timeout=section.seconds("timeout"),
        ),
        conditions=(*parent.conditions, *_conditions(section)),
        builds=parent.builds or any(key in section for key in _KERNEL_KEYS),
        lease=section.count("lease", 10**6),
        reboot_timeout=section.count("reboot_timeout", 10**6),
        tune=section.flag("tune"),
        reset_command=section.text("reset_command"),
        ssh_config=_file(section, "ssh_config"),
        release=section.text("release"),
        isolate=section.count("isolate", 8191, least=0),
        caches_off=caches_off,
        expect=section.text("expect"),
        note=section.text("note"),
    )


def _set(spec: _Spec, **values: Any) -> _Spec:
    """Replace the fields for which there is a value."""
    return replace(spec, **{key: value for key, value in values.items() if value is not None})


def _kernel(parent: KernelSpec, section: Table) -> KernelSpec:
    kernel = section.written("kernel")
    if kernel and not source.VERSION.fullmatch(kernel):
        kernel = str(_find(section, "kernel", kernel))
    fragments = (
        _find(section, "fragments", n, resources.KCONFIG) for n in section.texts("fragments")
    )
    patches = (_find(section, "patches", name) for name in section.texts("patches"))
    return _set(
        parent,
        kernel=kernel,
        config=_file(section, "config"),
        fragments=(*parent.fragments, *fragments),
        patches=(*parent.patches, *patches),
        series=_find(section, "series", port) if (port := section.text("series")) else None,
        stamps=section.flag("stamps"),
        slim=section.flag("slim"),
        entry_work=section.flag("entry_work"),
        harden=_harden(section),
        harden_seed=section.count("harden_seed", harden.LARGEST_SEED, least=0),
        cc=section.text("cc"),
        cflags=" ".join([parent.cflags, *section.texts("cflags")]).strip(),
    )


def _harden(section: Table) -> tuple[str, ...] | None:
    try:
        return harden.parse(section.texts("harden")) if "harden" in section else None
    except UsageError as error:
        raise section.error("harden", str(error)) from None


def _append(inherited: str, section: Table) -> str:
    """Add a section's boot options. They take the place of inherited ones of the same name."""
    words = cmdline.split(inherited)
    for pattern in section.texts("without"):
        gone = [w for w in words if fnmatchcase(w, pattern) or cmdline.name(w) == pattern]
        if not gone and pattern != "*":
            hint = ui.suggestion(pattern, map(cmdline.name, words))
            raise section.error("without", f"the baseline has no boot option {pattern}{hint}")
        words = [word for word in words if word not in gone]
    added = cmdline.split(" ".join(section.texts("append")))
    names = set(map(cmdline.name, added))
    return cmdline.join([*(word for word in words if cmdline.name(word) not in names), *added])


def _file(section: Table, key: str) -> Path | None:
    name = section.text(key)
    return _find(section, key, name) if name else None


def _find(section: Table, key: str, name: str, *also: Path) -> Path:
    """Find a file beside the study, or else in one of the other folders."""
    places = [folder / expanduser(name) for folder in (section.origin.resolve().parent, *also)]
    for place in places:
        if exists(place):
            return place
    near = (
        other.name for place in places if isdir(place.parent) for other in place.parent.iterdir()
    )
    raise section.error(key, f"{key}: there is no {name}{ui.suggestion(Path(name).name, near)}")


def _workloads(top: Table) -> tuple[Workload, ...]:
    workloads: dict[str, Workload] = {}
    for section in top.tables("workload", MOST_WORKLOADS):
        section.allow(_WORKLOAD_KEYS, "[[workload]]")
        name = _name(section)
        if name in workloads:
            raise section.error("name", f"the name {name} is used twice")
        workloads[name] = _set(
            Workload(name, _command(section), section.texts("files")),
            timeout=section.seconds("timeout"),
            pattern=_pattern(section),
            unit=section.text("unit"),
            better=section.text("better", ("lower", "higher")),
        )
    return tuple(workloads.values())


def _program(top: Table) -> Workload | None:
    if "record" not in top:
        return None
    section = top.table("record")
    section.allow(("command", "files", "timeout"), "[record]")
    program = Workload("record", _command(section), section.texts("files"))
    return _set(program, timeout=section.seconds("timeout"))


def _command(section: Table) -> str:
    words = section.texts("command")
    if not "".join(words).strip():
        raise section.error(
            None,
            "this [record] has no command"
            if section.trail[0] == "record"
            else "this [[workload]] has no command",
        )
    return words[0] if isinstance(section.data["command"], str) else shlex.join(words)


def _pattern(section: Table) -> re.Pattern[str] | None:
    together = ("pattern", "unit", "better")
    given = [key for key in together if section.text(key)]
    if not given:
        return None
    if len(given) < len(together):
        raise section.error(given[0], "pattern, unit and better go together")
    try:
        pattern = re.compile(section.data["pattern"], re.MULTILINE)
    except (re.error, OverflowError, RecursionError) as error:
        raise section.error("pattern", f"pattern is not a regular expression: {error}") from None
    if pattern.groups != 1:
        raise section.error("pattern", "pattern needs exactly one (group), around the number")
    return pattern
