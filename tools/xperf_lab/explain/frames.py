# SPDX-License-Identifier: GPL-2.0
"""Source lines for a kernel that was built without them.

A whole build with -g would take minutes.  So only the few objects that hold the functions in
question are compiled again, each by the command that kbuild recorded, with -g added.  That
changes no code, and a function whose size comes out otherwise gets no lines.
"""

import json
import os
import re
import subprocess
import tempfile
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from xperf_lab import __version__, files, process, ui
from xperf_lab.errors import FailedError
from xperf_lab.kernel import Kernel, KernelSpec, Workspace, cache, workspace
from xperf_lab.results.text import plural

# This is a symbol, and an offset in it.
Address = tuple[str, int]
# These are the offsets that need a line, by symbol.
Wanted = Mapping[str, Collection[int]]

# What follows a semicolon is objtool and the like, which move no code.
_COMMAND = re.compile(r"(?:saved)?cmd_\S+ := (.*?) -c -o \S+ (\S+)")
_FRAME = re.compile(r"^(?!\?)(.+):([1-9]\d*)", re.MULTILINE)
# These folders hold programs of their own, whose functions may have the kernel's names.
_NOT_THE_KERNEL = re.compile(r"(scripts|tools)/|.*/(boot|vdso\w*|realmode|libstub|nvhe|pi)/")


class Frame(NamedTuple):
    """A line of a file, which is named from the top of the tree."""

    file: str
    line: int


@dataclass
class Frames:
    """What was found.  An address has its own line first, then those that it was inlined at."""

    at: dict[Address, list[Frame]] = field(default_factory=dict)
    # The compiler read these files of the tree.
    files: set[str] = field(default_factory=set)


class _Symbol(NamedTuple):
    file: str
    start: int
    size: int
    name: str


def look_up(
    kernel: Kernel, spec: Callable[[], KernelSpec], wanted: Wanted, most: int | None
) -> Frames:
    """Find the lines of offsets in symbols.  The first symbols choose the most objects to compile.

    The answer is kept with the kernel, so the same question waits for no other build.
    """
    question = [(name, sorted(offsets)) for name, offsets in wanted.items()]
    kept = kernel.vmlinux.with_name(f"lines-{cache.digest(__version__, question, most)}.json")
    if not kept.exists():
        title = f"Finding the source lines of {plural(len(wanted), 'function')}"
        with ui.progress(title), workspace(spec()) as space:
            found = _compile(space, kernel, wanted, most)
        files.write_atomic(kept, json.dumps([list(found.at.items()), sorted(found.files)]))
    places, read = json.loads(kept.read_text())
    at = {(name, offset): [Frame(*one) for one in frames] for (name, offset), frames in places}
    return Frames(at, set(read))


def _compile(space: Workspace, kernel: Kernel, wanted: Wanted, most: int | None) -> Frames:
    linked = sorted(_symbols(kernel, space.objects, [kernel.vmlinux]))
    holders = _holders(space, kernel, linked, wanted)
    objects = list(dict.fromkeys(one for name in wanted for one in holders[name]))[:most]
    sizes = {(symbol.name, symbol.size) for symbol in linked if symbol.name in wanted}
    found = Frames()

    def read(name: str) -> bool:
        try:
            lines = _read_object(space, kernel, name, wanted, sizes, found.files)
        except FailedError:
            return False
        found.at.update(lines)
        return bool(lines)

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        done = list(pool.map(read, objects))
        if missed := [name for name, good in zip(objects, done, strict=True) if not good]:
            # The last build here was of another kernel, whose flags or generated headers differ.
            # An object that this kernel lacks cannot be made, and only gives no lines.
            with suppress(FailedError):
                space.make("--keep-going", *missed)
            list(pool.map(read, missed))
    return found


def _symbols(kernel: Kernel, folder: Path, paths: Sequence[str | Path]) -> Iterator[_Symbol]:
    command = [f"{kernel.cross_compile}nm", "--print-file-name", "--print-size", "--no-sort"]
    # It fails if any file is no object, yet lists the others.
    listed = subprocess.run(
        [*command, *paths],
        cwd=folder,
        capture_output=True,
        text=True,
        errors="replace",
        check=False,
    )
    pattern = r"^(.*):([0-9a-f]{16}) (?:([0-9a-f]{16}) )?[tTwW] (\S+)$"
    for file, start, size, name in re.findall(pattern, listed.stdout, re.MULTILINE):
        yield _Symbol(file, int(start, 16), int(size or "0", 16), name)


def _holders(
    space: Workspace, kernel: Kernel, linked: Sequence[_Symbol], wanted: Collection[str]
) -> dict[str, list[str]]:
    """Return the objects that may define each symbol."""
    notes = (note.relative_to(space.objects) for note in space.objects.rglob(".*.o.cmd"))
    names = (str(note.with_name(note.stem[1:])) for note in notes)
    objects = [name for name in names if "/" in name and not _NOT_THE_KERNEL.match(name)]
    defined = defaultdict(list)
    for symbol in _symbols(kernel, space.objects, objects) if objects else ():
        defined[symbol.name].append(symbol)
    holders: dict[str, list[str]] = defaultdict(list)
    for place, symbol in enumerate(linked):
        if symbol.name in wanted:
            same = defined[symbol.name]
            found = [one for one in same if one.size == symbol.size] or same
            if not found:
                # The objects are another kernel's.  The linker keeps an object's code together.
                for way in (reversed(linked[:place]), iter(linked[place + 1 :])):
                    found += next((defined[o.name] for o in way if len(defined[o.name]) == 1), [])
            holders[symbol.name] += [one.file for one in found]
    return holders


def _read_object(
    space: Workspace,
    kernel: Kernel,
    name: str,
    wanted: Wanted,
    sizes: Collection[tuple[str, int]],
    sources: set[str],
) -> dict[Address, list[Frame]]:
    """Compile an object with -g, add what it was made from to sources, and return its lines."""
    path = space.objects / name
    recorded = _COMMAND.match(path.with_name(f".{path.name}.cmd").read_text(errors="replace"))
    if not recorded:
        return {}
    with tempfile.TemporaryDirectory(prefix="xperf-lines-") as folder:
        built, listed = Path(folder, "lines.o"), Path(folder, "lines.d")
        # Kbuild has escaped the command for make.
        flags = recorded[1].replace("$(pound)", "#").replace("$$", "$")
        flags = re.sub(r" -Wp,-MM?D,\S+| -gsplit-dwarf", "", flags)
        ours = process.quote(["-g", "-MMD", "-MF", listed, "-c", "-o", built, recorded[2]])
        process.output(["sh", "-c", f"{flags} {ours}"], space.objects, space.environment())
        prefix = f"{space.source}/"
        words = listed.read_text(errors="replace").split()
        sources.update(
            os.path.normpath(w.removeprefix(prefix)) for w in words if w.startswith(prefix)
        )
        return _lines(kernel, built, wanted, sizes)


def _lines(
    kernel: Kernel,
    built: Path,
    wanted: Wanted,
    sizes: Collection[tuple[str, int]],
) -> dict[Address, list[Frame]]:
    table = process.output([f"{kernel.cross_compile}objdump", "--syms", built])
    sections: dict[str, dict[int, Address]] = defaultdict(dict)
    pattern = r"^([0-9a-f]{16}) .{7} (\.\S+)\t([0-9a-f]{16}) (?:\S+ )*(\S+)$"
    for start, section, size, name in re.findall(pattern, table, re.MULTILINE):
        if (name, int(size, 16)) in sizes:
            sections[section] |= {int(start, 16) + at: (name, at) for at in wanted[name]}
    found = {}
    for section, addresses in sections.items():
        command = [f"{kernel.cross_compile}addr2line", "--addresses", "--inlines", "-j", section]
        answer = process.output([*command, "-e", built, *map(hex, addresses)])
        parts = re.split(r"^0x[0-9a-f]+$", answer, flags=re.MULTILINE)[1:]
        for address, part in zip(addresses.values(), parts, strict=True):
            lines = _FRAME.findall(part)
            if frames := [Frame(os.path.normpath(file), int(line)) for file, line in lines]:
                found[address] = frames
    return found
