# SPDX-License-Identifier: GPL-2.0
"""What a command needs on another machine.  A guest has no programs or libraries of its own.

The root of the files, where commands start, stands for the folder that they were named from.
"""

import os.path
import re
import shlex
import shutil
from collections.abc import Mapping
from pathlib import Path

from elftools.common.exceptions import ELFError
from elftools.elf.elffile import ELFFile

from xperf_lab import process
from xperf_lab.errors import FailedError, UsageError
from xperf_lab.job.model import Workload
from xperf_lab.kernel import ARCHES

_MACHINES = {"x86_64": "EM_X86_64", "arm64": "EM_AARCH64"}
_SHELL = "/bin/sh"


def pack(workload: Workload, folder: Path, arch: str) -> tuple[list[str], dict[str, Path]]:
    """Return a workload's command for the guest, and the files to put there, by their place."""
    needed = _Needs(folder, arch)
    try:
        if workload.needs_shell:
            argv = [needed.add(_SHELL), "-c", workload.command]
            for word in filter(needed.find, workload.programs):
                needed.add(word)
        else:
            program, *arguments = shlex.split(workload.command)
            argv = [needed.add(program), *arguments]
        for name in workload.files:
            needed.add(name)
    except (UsageError, ValueError, OSError) as error:
        raise UsageError(f"workload {workload.name}: {error}") from None
    return argv, needed.files


def within(folder: str, argv: list[str], files: Mapping[str, Path]) -> list[str]:
    """Return a packed command for a box, with the files in folder and a C library of its own."""
    program, *arguments = argv
    loaders = [place for place in files if Path(place).name.startswith("ld-linux")]
    with files[program].open("rb") as stream:
        dynamic = stream.read(4) == b"\x7fELF" and _is_dynamic(ELFFile(stream))
    places = dict.fromkeys(folder + os.path.dirname(place) for place in files if ".so" in place)
    loader = [folder + loaders[0], "--library-path", ":".join(places)] if dynamic else []
    return [*loader, folder + program, *arguments]


def _is_dynamic(elf: ELFFile) -> bool:
    # Ubuntu 22.04's pyelftools cannot choose segments by type.
    return any(segment["p_type"] == "PT_INTERP" for segment in elf.iter_segments())


class _Needs:
    def __init__(self, folder: Path, arch: str) -> None:
        self._folder, self._arch = folder, arch
        self.files: dict[str, Path] = {}

    def find(self, name: str) -> tuple[str, Path] | None:
        """Return the place in the guest and the path here of a file, or of a program on PATH."""
        if (path := self._folder / name).exists():
            return os.path.normpath(os.path.join("/", name)), path
        if "/" not in name and (program := shutil.which(name)):
            # A compiler finds its other parts from where it lies.
            return program if program == f"/usr/bin/{name}" else f"/bin/{name}", Path(program)
        return None

    def add(self, name: str) -> str:
        """Add a file or folder with what it takes to run it, and return its place."""
        found = self.find(name)
        if found is None:
            raise UsageError(f"there is no {name}, in {self._folder} or on PATH")
        place, path = found
        if self.files.get(place) != path:
            self.files[place] = path
            if place == f"/usr/bin/{name}":
                self.files.setdefault(f"/bin/{name}", path)
            for member in sorted(path.rglob("*")) if path.is_dir() else [path]:
                if member.is_file() and os.access(member, os.X_OK):
                    for needed in self._needs(member):
                        self.add(needed)
        return place

    def _needs(self, program: Path) -> list[str]:
        with program.open("rb") as stream:
            if (first := stream.readline(256)).startswith(b"#!"):
                words = os.fsdecode(first[2:]).split()
                return list(filter(self.find, words[: 2 if first.count(b"/env ") else 1]))
            try:
                elf = ELFFile(stream)
                machine, dynamic = elf["e_machine"], _is_dynamic(elf)
            except ELFError:
                return []
        if machine != _MACHINES[self._arch] or (dynamic and not ARCHES[self._arch].native):
            kind = "program" if ARCHES[self._arch].native else "static program"
            raise UsageError(
                f"{program} cannot run in the guest: that takes a {kind} for {self._arch}"
            )
        if not dynamic:
            return []
        try:
            libraries = process.output(["ldd", program])
        except FailedError as error:
            raise UsageError(str(error)) from None
        if missing := re.search(r"(\S+) => not found", libraries):
            raise UsageError(f"{program} needs {missing[1]}, which is not installed")
        return re.findall(r"(/.*) \(0x", libraries)
