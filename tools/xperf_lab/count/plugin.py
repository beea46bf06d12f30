# SPDX-License-Identifier: GPL-2.0
"""Compiles the plugin for the QEMU that is installed."""

import subprocess
from functools import cache
from pathlib import Path

from xperf_lab import process
from xperf_lab.errors import UnsupportedError
from xperf_lab.job import programs
from xperf_lab.kernel import ARCHES, host_arch
from xperf_lab.vm import qemu

SOURCE = Path(__file__).with_name("plugin")

# The distinct paths of a run may have so many blocks of instructions.  Each takes 24 bytes.
MOST_STEPS = 1 << 22

# The value of API in plugin/qemu.c, from each version of QEMU on.
_APIS = {(0, 0): 1, (9, 0): 2, (9, 1): 3, (11, 1): 7}


class Uncounted(UnsupportedError):
    """The boot gives the stamps' raw counts, but no more."""


def api_of(version: tuple[int, int]) -> int:
    """Return the plugin API that we use with a version of QEMU."""
    return _APIS[max(since for since in _APIS if since <= version)]


def compiled(api: int) -> Path:
    """Return the plugin, as a shared library for this machine."""
    sources = {path.name: path for path in sorted(SOURCE.glob("*.[ch]"))}
    name = f"plugin-{api}.so"
    flags = ["-O2", "-flto", "-shared", "-fPIC", "-fvisibility=hidden", "-D_GNU_SOURCE"]
    words = [*flags, f"-DAPI={api}", "-o", f"out/{name}", *(s for s in sources if s.endswith(".c"))]
    return programs.compiled(name, host_arch(), sources, lambda gcc: [*gcc, *words])


def options(library: Path, cpus: int, landmarks: Path, output: Path) -> list[str]:
    """Return QEMU's arguments."""
    values = {"file": library, "cpus": cpus, "steps": MOST_STEPS}
    values |= {"landmarks": landmarks, "output": output}
    parts = (f"{key}={value}".replace(",", ",,") for key, value in values.items())
    return ["-plugin", ",".join(parts)]


@cache
def loadable(arch: str, cpus: int) -> Path:
    """Return the plugin, once QEMU has been seen to load it for such a guest."""
    program = ARCHES[arch].qemu
    process.require(program, ARCHES[arch].qemu_package)
    library, nothing = compiled(api_of(qemu.version(arch))), Path("/dev/null")
    command = [program, "-machine", "none", "-nodefaults", "-display", "none", "-monitor", "stdio"]
    trial = subprocess.run(
        [*command, "-accel", "tcg", *options(library, cpus, nothing, nothing)],
        input="quit\n",
        capture_output=True,
        errors="replace",
        check=False,
    )
    if trial.returncode:
        said = " ".join(trial.stderr.split()) or f"status {trial.returncode}"
        raise Uncounted(f"{program} cannot load xperf's plugin: {said}")
    return library
