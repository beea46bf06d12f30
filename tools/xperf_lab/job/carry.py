# SPDX-License-Identifier: GPL-2.0
"""What is known of a user's command before any boot: its program, and the files that it names."""

import os
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

from elftools.common.exceptions import ELFError
from elftools.elf.elffile import ELFFile

from xperf_lab import process
from xperf_lab.errors import FailedError, UsageError
from xperf_lab.job.mirror import Mirror
from xperf_lab.job.model import Workload
from xperf_lab.kernel import ARCHES

_MACHINES = {"x86_64": "EM_X86_64", "arm64": "EM_AARCH64"}


@dataclass(frozen=True)
class Carried:
    """A command's program, and its `files`, by their absolute paths here."""

    program: Path
    files: tuple[Path, ...]


def carry(workload: Workload, folder: Path, search_path: str, arch: str, mirror: Mirror) -> Carried:
    """Put a command's folder, program and files in the mirror, or refuse what cannot run."""
    try:
        mirror.add_path(folder)
        program = _find_program(workload.argv[0], folder, search_path)
        _require_runnable(program, arch)
        named = tuple(_find_file(name, folder, search_path) for name in workload.files)
        for path in (program, *named):
            mirror.add_tree(path)
        # A program is named because no lookup shows it, and then none shows its libraries.
        for path in named:
            for library in libraries(path):
                mirror.add_tree(library)
    except (UsageError, ValueError, OSError) as error:
        raise UsageError(f"{workload.name}: {error}") from None
    return Carried(program, named)


def with_own_libraries(program: Path, root: str, mirror: Mirror) -> list[str]:
    """Return how a box starts the program.  The box's own libraries may be too old for it."""
    needed = libraries(program)
    for library in needed:
        mirror.add_tree(library)
    loaders = [library for library in needed if library.name.startswith("ld-")]
    if not loaders:
        return [f"{root}{program}"]
    folders = dict.fromkeys(f"{root}{library.parent}" for library in needed)
    return [f"{root}{loaders[0]}", "--library-path", ":".join(folders), f"{root}{program}"]


def libraries(path: Path) -> list[Path]:
    """Return the loader and the libraries of a program for this machine, and else nothing."""
    if not path.is_file() or not os.access(path, os.X_OK) or not _describe(path)[1]:
        return []
    try:
        # The system's loader lists them, and runs none of the program's code.
        listed = process.output(["ldd", path])
    except FailedError:
        return []
    return [Path(name) for name in re.findall(r"(?m)(?:^\s*|=> )(/.*) \(0x", listed)]


def _on_path(name: str, folder: Path, search_path: str) -> Path | None:
    folders = ":".join(str(folder / entry) for entry in search_path.split(":"))
    found = None if "/" in name else shutil.which(name, path=folders)
    return Path(found) if found else None


def _find_program(name: str, folder: Path, search_path: str) -> Path:
    if found := _on_path(name, folder, search_path):
        return found
    path = folder / name
    if "/" not in name:
        hint = f"; write ./{name} for the one in {folder}" if path.is_file() else ""
        raise UsageError(f"there is no program {name!r} on PATH{hint}")
    if not path.is_file():
        raise UsageError(f"there is no program {path}")
    if not os.access(path, os.X_OK):
        raise UsageError(f"{path} is not executable; chmod +x makes it so")
    return path


def _find_file(name: str, folder: Path, search_path: str) -> Path:
    if (folder / name).exists():
        return folder / name
    if found := _on_path(name, folder, search_path):
        return found
    raise UsageError(f"there is no {name}, in {folder} or on PATH")


def _describe(program: Path) -> tuple[str | None, bool]:
    """Return an ELF file's machine, and whether it needs a loader."""
    with program.open("rb") as stream:
        try:
            elf = ELFFile(stream)
            # Ubuntu 22.04's pyelftools cannot choose segments by type.
            kinds = [segment["p_type"] for segment in elf.iter_segments()]
        except ELFError:
            return None, False
        return elf["e_machine"], "PT_INTERP" in kinds


def _require_runnable(program: Path, arch: str) -> None:
    machine, dynamic = _describe(program)
    if ARCHES[arch].native:
        if machine not in (None, _MACHINES[arch]):
            raise UsageError(f"{program} cannot run there: that takes a program for {arch}")
    elif machine != _MACHINES[arch] or dynamic:
        raise UsageError(f"{program} cannot run there: that takes a static program for {arch}")
