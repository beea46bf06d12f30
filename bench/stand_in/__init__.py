# SPDX-License-Identifier: GPL-2.0
"""Building xperf with a stand-in for the kernel's syscall path in its own process.

The stamps, the hooks and the code behind prctl() are the series' own files. The files
beside this one supply the entry code around them, and what they expect of a kernel.
"""

import re
import shutil
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
CHECKOUT = HERE.parents[1]
LINE = "6.12"

SPANS = ("u2k", "entry", "handler", "exit", "k2u")
POINT_SPANS = ("entry", "handler", "exit")
SERIES_SOURCES = ("xperf.c", "xperf_sleep.c", "xperf_delay.c", "xperf_point.c")
WRAPPED = ("prctl", "own_call_parse", "probe_find")
# They are the kernel's, as far as they shape its code.
FLAGS = (
    *("-O2", "-std=gnu11", "-D_GNU_SOURCE", "-Wall", "-Werror", "-fno-pie"),
    *("-fno-strict-aliasing", "-fno-stack-protector", "-mgeneral-regs-only"),
)


@dataclass(frozen=True)
class Edit:
    """A change to one of the series' files."""

    path: str
    old: str
    new: str


@dataclass(frozen=True)
class Machine:
    """An architecture: its folder here and in the kernel, and how to break its stamps."""

    folder: str
    includes: tuple[str, ...]
    unfenced_first: Edit
    bare_inner: Edit
    unprivileged: tuple[Edit, ...]  # how a point finds its log in user mode


X86_POINT = "arch/x86/include/asm/xperf_point.S"
ARM64_POINT = "arch/arm64/include/asm/xperf_point.S"
MACHINES = {
    "x86_64": Machine(
        "x86_64",
        ("arch/x86/include", "arch/x86/entry"),
        Edit("arch/x86/entry/xperf_64.S", "FIRST_DONE\n\tlfence\n", "FIRST_DONE\n"),
        Edit("arch/x86/include/asm/xperf.h", '"lfence; rdtsc; lfence"', '"rdtsc"'),
        (
            Edit(X86_POINT, "sgdt\t6(%rsp)", "movq\t$entry_stack - 4096, 8(%rsp)"),
            Edit(X86_POINT, "XPERF_AREA\t\t-4", "XPERF_AREA\t\t0"),
        ),
    ),
    "aarch64": Machine(
        "arm64",
        ("arch/arm64/include", "arch/arm64/kernel"),
        Edit("arch/arm64/kernel/entry-xperf.S", "first_done\n\tisb\n", "first_done\n"),
        Edit(
            "arch/arm64/include/asm/xperf.h",
            r'"isb\n mrs %0, cntvct_el0\n isb"',
            '"mrs %0, cntvct_el0"',
        ),
        (Edit(ARM64_POINT, "mrs\tx2, tpidr_el1", "mov\tx2, xzr"),),
    ),
}


@dataclass(frozen=True)
class Variant:
    """One copy of the syscall path. The probe sys:NAME crosses through it."""

    name: str
    stamps: bool = True
    shift: int = 0  # bytes, a multiple of 4
    work: dict[str, int] | None = None  # multiplications, by span
    work_is_fenced: bool = True
    barrier: str = ""  # "entry" or "exit"
    crossing_waits: bool = True
    points: bool = False  # SPAN_from and SPAN_to, around the work in each of POINT_SPANS
    edit: Edit | None = None

    def macros(self, number: int) -> list[str]:
        """Return the compiler's options for the macros that variant.h lists."""
        work = self.work or {}
        values = {
            "VARIANT": number,
            "VARIANT_NAME": f'"{self.name}"',
            "SHIFT": self.shift,
            "CROSSING_WAITS": int(self.crossing_waits),
            "BARRIER_ENTRY": int(self.barrier == "entry"),
            "BARRIER_EXIT": int(self.barrier == "exit"),
            "PLANTED": int(self.work is not None),
            "WORK_IS_FENCED": int(self.work_is_fenced),
            "POINTS": int(self.points),
            **{f"WORK_{span.upper()}": work.get(span, 0) for span in SPANS},
        }
        if self.stamps:
            values["CONFIG_XPERF"] = 1
        return [f"-D{name}={value}" for name, value in values.items()]


@dataclass(frozen=True)
class Addition:
    """More of the series than the probes need, and what stands in for the rest of it."""

    series_sources: tuple[str, ...] = ()
    kernel_sources: tuple[Path, ...] = ()
    program_sources: tuple[Path, ...] = ()
    wrapped: tuple[str, ...] = ()
    flags: tuple[str, ...] = ()  # for every file, xperf's too


NOTHING_MORE = Addition()


def broken_variants(machine: str) -> list[Variant]:
    """Return the instruments that xperf check must fail."""
    return [
        Variant("unfenced-first-stamp", edit=MACHINES[machine].unfenced_first),
        Variant("bare-inner-stamps", edit=MACHINES[machine].bare_inner),
        Variant("crossing-does-not-wait", crossing_waits=False),
    ]


def build(
    variants: Sequence[Variant], machine: str, folder: Path, more: Addition = NOTHING_MORE
) -> Path:
    """Return an xperf whose syscall probes cross into these variants. One is named "sound"."""
    compiler = f"{machine}-linux-gnu-gcc"
    if not shutil.which(compiler):
        compiler = "gcc"
    arch = MACHINES[machine]
    series = _unpack_series(CHECKOUT / "patches" / LINE, folder / "series")
    for edit in arch.unprivileged:
        _apply(edit, series)
    objects: list[Path] = []

    def add(source: Path, tree: Path, macros: Sequence[str]) -> None:
        objects.append(folder / f"{len(objects)}.o")
        folders = [tree / name for name in ("include", "kernel", *arch.includes, "empty")]
        includes = [f"-I{path}" for path in (HERE, HERE / arch.folder, *folders)]
        options = [*FLAGS, *more.flags, *macros, *includes, "-include", "kernel.h"]
        subprocess.run([compiler, *options, "-c", source, "-o", objects[-1]], check=True)

    core = [series / "kernel" / name for name in (*SERIES_SOURCES, *more.series_sources)]
    core += more.kernel_sources
    for source in (*core, HERE / "kernel.c", HERE / arch.folder / "machine.c"):
        add(source, series, ["-DCONFIG_XPERF"])
    for number, variant in enumerate(variants):
        tree = series
        if variant.edit:
            tree = shutil.copytree(series, folder / variant.name)
            _apply(variant.edit, tree)
        for name in ("entry.S", "syscall.c"):
            add(HERE / arch.folder / name, tree, variant.macros(number))

    wraps = [f"-Wl,--wrap={name}" for name in (*WRAPPED, *more.wrapped)]
    extra = " ".join(map(str, [HERE / "probes.c", *more.program_sources, *objects, *wraps]))
    flags = " ".join([f"-include {HERE}/crossing.h", *more.flags])
    variables = [f"CC={compiler}", f"CPPFLAGS={flags}", f"LDFLAGS={extra}"]
    subprocess.run(
        ["make", "-s", "-C", CHECKOUT / "xperf", f"O={folder}", *variables],
        check=True,
        stdout=subprocess.DEVNULL,
    )
    return folder / "xperf"


def _unpack_series(patches: Path, tree: Path) -> Path:
    """Write the files that the series adds, and an empty one for each header that they lack."""
    subprocess.run(["git", "init", "--quiet", tree], check=True)
    for patch in sorted(patches.glob("*.patch")):
        subprocess.run(["git", "apply", "--include=*xperf*", patch], cwd=tree, check=True)

    for source in [*tree.glob("arch/**/*.[hS]"), *tree.glob("[ik]*/**/*.[ch]")]:
        for name in re.findall(r"^#include <(.+)>", source.read_text(), re.MULTILINE):
            if name != "linux/types.h":  # The ABI needs the real one, which the C library has.
                (tree / "empty" / name).parent.mkdir(parents=True, exist_ok=True)
                (tree / "empty" / name).touch()
    return tree


def _apply(edit: Edit, tree: Path) -> None:
    text = (tree / edit.path).read_text()
    if text.count(edit.old) != 1:
        raise ValueError(f"{edit.path} no longer has {edit.old!r} exactly once")
    (tree / edit.path).write_text(text.replace(edit.old, edit.new))
