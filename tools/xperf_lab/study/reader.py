# SPDX-License-Identifier: GPL-2.0
"""Reads a study file. docs/studies.md describes its keys."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from xperf_lab import cmdline, resources, ui
from xperf_lab.errors import UnsupportedError, UsageError
from xperf_lab.kernel import ARCHES, host_arch
from xperf_lab.options import declared, specs, toml_file
from xperf_lab.options.declared import BOOT, BOX, EMULATOR, KERNEL, OPTIONS, WHERE, Values, keys
from xperf_lab.options.toml_file import Section
from xperf_lab.results import check_envelope
from xperf_lab.study import published
from xperf_lab.study.model import Study
from xperf_lab.target import Variant, Workload
from xperf_lab.vm import BootSpec, bochs
from xperf_lab.vm.accel import likely_accel

FORMAT = "xperf-study"
VERSION = 1

MOST_VARIANTS = 100
MOST_WORKLOADS = 100

# A study may need these of the CPU.  Each has the model of Bochs with it, if not the default.
_NEEDS = {"pcid": None, "fred": bochs.FRED_MODEL}
_LONGEST_CACHES_OFF = 3600

STUDY_KEYS = (
    "format", "version", "title", "boots", "baseline", "variant", "workload", "record", "published",
    *keys(declared.XPERF),
)  # fmt: skip
# These hold for the whole study, so only the baseline has them.
BASELINE_KEYS = ("arch", "accel", "emulator", "needs")
VARIANT_KEYS = (
    *(key for key in keys(KERNEL, BOOT, EMULATOR, WHERE, BOX) if key not in BASELINE_KEYS),
    "with", "without", "caches_off", "expect", "note",
)  # fmt: skip
WORKLOAD_KEYS = ("name", "command", "files", "timeout", "pattern", "unit", "better")


def locate(name: Path) -> Path:
    """Return a study file, given its path or the name of a shipped one."""
    shipped = {path.stem: path for path in sorted(resources.STUDIES.glob("*.toml"))}
    if name.exists() and not name.is_dir():
        return name
    if found := shipped.get(str(name).removesuffix(".toml")):
        return found
    hint = ui.suggestion(str(name), shipped) or f"; the shipped ones are {', '.join(shipped)}"
    raise UsageError(f"there is no study file {name}{hint}")


def read(path: Path, overrides: Values) -> Study:
    """Read and check a study.  The command line's overrides replace the baseline's keys."""
    top = toml_file.read(path)
    check_envelope({"format": FORMAT, "version": VERSION, **top.data}, str(path), FORMAT, VERSION)
    top.allow(STUDY_KEYS, "a study")
    values, variants = declared.from_study(top), _variants(top, overrides)
    if "samples" in top and "time" in top:
        raise top.error("time", "give samples or time, not both")
    commands = {"workloads": _workloads(top), "program": _program(top)}
    with _blaming(top, "record"):
        job = specs.job(values, folder=path.resolve().parent, **commands)
    named = [_name(section) for section in top.tables("variant", MOST_VARIANTS)]
    return Study(
        title=top.text("title") or path.stem,
        variants=variants,
        job=job,
        boots=overrides.get("boots") or values.get("boots"),
        order=tuple(variant.name for variant in variants),
        published=published.read(top.table("published"), named) if "published" in top else None,
    )


@contextmanager
def _blaming(section: Section, key: str | None, prefix: str = "") -> Iterator[None]:
    try:
        yield
    except UsageError as error:
        raise section.error(key, f"{prefix}{error}") from None


def _variants(top: Section, overrides: Values) -> tuple[Variant, ...]:
    section = top.table("baseline")
    section.allow(("name", *BASELINE_KEYS, *VARIANT_KEYS, *ARCHES), "[baseline]")
    arch = section.text("arch", ARCHES)
    arch = overrides.get("arch") or arch or _arch_of_images(top, overrides) or host_arch()
    baseline = _derive({}, section, arch)
    if specs.names_box(overrides) and (unused := [k for k in keys(EMULATOR) if k in baseline]):
        ui.note(f"The box takes the place of the study's emulator, with its {', '.join(unused)}")
    baseline = _changed(baseline, overrides | {"arch": arch})
    baseline |= _emulator_for(section.text("needs", _NEEDS), baseline)

    found = {_name(section, "baseline"): (section, baseline)}
    for section in top.tables("variant", MOST_VARIANTS):
        section.allow(("name", "only", *VARIANT_KEYS, *ARCHES), "[[variant]]")
        name = _name(section)
        if section.text("only", ARCHES) not in (None, arch):
            continue
        if name in found:
            raise section.error("name", f"the name {name} is used twice")
        found[name] = section, _derive(baseline | {"note": ""}, section, arch)
    if len(found) == 1:
        raise UsageError(f"{top.origin}: the study has no [[variant]] for {arch}")

    # If one kernel of a box is built, all are: they must differ by their variant alone.
    building = {_box_of(values) for _, values in found.values() if _asks_for_kernel(values)}
    variants = []
    for name, (section, values) in found.items():
        with _blaming(section, None, f"{name}: "):
            installed = _box_of(values) not in building
            variant = specs.variant(name, values, lambda option: option.key, installed=installed)
        own = {key: values[key] for key in ("caches_off", "expect", "note") if key in values}
        variants.append(replace(variant, conditions=values.get("with", ()), **own))
    return tuple(variants)


def _arch_of_images(top: Section, overrides: Values) -> str | None:
    sections = [top.table("baseline"), *top.tables("variant", MOST_VARIANTS)]
    for_all = [declared.from_study(section) for section in sections if "only" not in section]
    return specs.arch_of_images([overrides, *for_all])


def _box_of(values: Values) -> tuple[Any, ...]:
    return tuple(values.get(key) or None for key in keys(WHERE))


def _asks_for_kernel(values: Values) -> bool:
    return any(key in values for key in keys(KERNEL) if key != "arch")


def _emulator_for(needs: str | None, baseline: Values) -> Values:
    """Choose one emulator for the whole study, since its variants must compare."""
    is_open = baseline.get("emulator", "bochs") == "bochs" and not baseline.get("cpu_model")
    if not needs or not is_open or specs.names_box(baseline) or baseline["arch"] != "x86_64":
        return {}
    boot = BootSpec(**{key: baseline[key] for key in keys(EMULATOR) if key in baseline})
    if likely_accel("x86_64", boot) != "exact":
        return {}
    chosen: Values = {"emulator": "bochs", "cpu_model": _NEEDS[needs]}
    try:
        bochs.check("x86_64", replace(boot, **chosen))
    except (UnsupportedError, UsageError):
        ui.warn(f"QEMU's emulation has no {needs.upper()}, and there is no Bochs with it")
        return {}
    ui.note(f"Using Bochs, since QEMU's emulation has no {needs.upper()}")
    return chosen


def _name(section: Section, default: str | None = None) -> str:
    name = section.text("name") or default
    if name is None:
        raise section.error(None, f"this [[{section.trail[0]}]] has no name")
    if not re.fullmatch(r"\w[^/\x00-\x1f]{0,59}", name):
        rule = "starts with a letter or digit, has no / and is at most 60 characters long"
        raise section.error("name", f"a name {rule}, unlike {name!r:.80}")
    return name


def _derive(parent: Values, section: Section, arch: str) -> Values:
    """Apply a section, and then its part for the architecture in use."""
    for name in ARCHES:
        section.table(name).allow(VARIANT_KEYS, f"[{section.trail[0]}.{name}]")
    for part in (section, section.table(arch)):
        own = {
            "append": (_append(" ".join(parent.get("append", ())), part),),
            "caches_off": part.count("caches_off", _LONGEST_CACHES_OFF, least=0),
            "expect": part.text("expect"),
            "note": part.text("note"),
        }
        if own["caches_off"] and arch != "x86_64":
            raise part.error("caches_off", "caches_off is for x86_64 only")
        given = {key: value for key, value in own.items() if value is not None}
        parent = _changed(parent, declared.from_study(part) | given)
    return parent


def _changed(parent: Values, changes: Values) -> Values:
    """Apply changes.  A box that they name takes the place of the parent's box or emulator."""
    replaced = specs.displaced_by(changes)
    if specs.names_box(changes):
        replaced += keys(WHERE, EMULATOR)
    values = {key: value for key, value in parent.items() if key not in replaced}
    for key, value in changes.items():
        adds = key in OPTIONS and OPTIONS[key].adds
        values[key] = values.get(key, ()) + value if adds else value
    return values


def _append(inherited: str, section: Section) -> str:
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


def _workloads(top: Section) -> tuple[Workload, ...]:
    workloads: dict[str, Workload] = {}
    for section in top.tables("workload", MOST_WORKLOADS):
        section.allow(WORKLOAD_KEYS, "[[workload]]")
        name = _name(section)
        if name in workloads:
            raise section.error("name", f"the name {name} is used twice")
        workloads[name] = Workload(
            name,
            _command(section),
            section.texts("files"),
            section.seconds("timeout") or Workload.timeout,
            _pattern(section),
            section.text("unit") or "",
            "higher" if section.text("better", ("lower", "higher")) == "higher" else "lower",
        )
    return tuple(workloads.values())


def _program(top: Section) -> Workload | None:
    if "record" not in top:
        return None
    section = top.table("record")
    section.allow(("command", "files", "timeout"), "[record]")
    timeout = section.seconds("timeout") or Workload.timeout
    return Workload("record", _command(section), section.texts("files"), timeout)


def _command(section: Section) -> str | tuple[str, ...]:
    words = section.texts("command")
    if not "".join(words).strip():
        title = "[record]" if section.trail[0] == "record" else "[[workload]]"
        raise section.error(None, f"this {title} has no command")
    return words[0] if isinstance(section.data["command"], str) else words


def _pattern(section: Section) -> re.Pattern[str] | None:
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
