# SPDX-License-Identifier: GPL-2.0
"""The static programs that run on a machine, compiled once for each architecture."""

import os
import shutil
import subprocess
from collections.abc import Callable
from pathlib import Path

from xperf_lab import files, process, resources, ui
from xperf_lab.errors import FailedError, UnsupportedError, UsageError
from xperf_lab.job.model import Job
from xperf_lab.kernel import ARCHES, cache, host_arch

FEDORA_SYSROOTS = Path("/usr")


def xperf_sources() -> dict[str, Path]:
    """Return the files that xperf is built from, by their place in the project."""
    needed = [
        *(path for path in resources.XPERF_SOURCE.rglob("*") if _is_source(path)),
        *resources.PATCHES.glob("common/*-xperf-add-the-user-ABI.patch"),
        *resources.PATCHES.glob("common/*-xperf-define-points.patch"),
    ]
    return {str(path.relative_to(resources.ROOT)): path for path in needed}


def xperf_binary(arch: str) -> Path:
    """Return the static xperf, with its symbol table."""

    def command(gcc: list[str]) -> process.Command:
        jobs = len(os.sched_getaffinity(0))
        return ["make", "-C", "xperf", f"-j{jobs}", "O=../out", f"CC={' '.join(gcc)}"]

    return compiled("xperf", arch, xperf_sources(), command)


def check_options(job: Job) -> None:
    """Have this machine's xperf read the options now, and not the target's after a long build."""
    words = job.options()
    if not words or not ARCHES[host_arch()].native:
        return
    command: process.Command = [xperf_binary(host_arch()), "run", *words, "--version"]
    done = subprocess.run(command, capture_output=True, errors="replace", check=False)
    if done.returncode == UsageError.status:
        raise UsageError(done.stderr.strip().removeprefix("xperf: "))


def _is_source(path: Path) -> bool:
    return path.name == "Makefile" or path.suffix in (".c", ".h", ".S", ".mk", ".awk", ".sh")


def _sysroot(arch: str) -> list[str]:
    """Fedora's cross compilers have no C library, and do not look for the one that it packages."""
    target = ARCHES[arch]
    found = sorted(FEDORA_SYSROOTS.glob(f"{target.machine}-redhat-linux/sys-root/fc*"))
    return [] if target.native else [f"--sysroot={path}" for path in found[-1:]]


def compiled(
    name: str, arch: str, sources: dict[str, Path], command: Callable[[list[str]], process.Command]
) -> Path:
    """Return what a command, given gcc, leaves in out/NAME of a folder with the sources."""
    gcc = ARCHES[arch].require_gcc()
    contents = {place: files.sha256_file(path) for place, path in sources.items()}
    key = cache.digest(name, process.output([gcc, "--version"]), arch, contents)
    entry = cache.section("programs") / key
    if cache.use(entry, name):
        return entry / name
    with cache.lock("program"):
        if cache.use(entry, name):
            return entry / name
        # From a copy, because make cannot take a space in the path of its sources.
        with (
            cache.scratch("objects") as work,
            cache.scratch("programs") as folder,
            ui.progress(f"Compiling {name} for {arch}"),
        ):
            for place, path in sources.items():
                (work / place).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(path, work / place)
            (work / "out").mkdir()
            try:
                process.output(command([gcc, *_sysroot(arch)]), work, process.build_environment())
            except FailedError as error:
                if "cannot find -lc" not in str(error):
                    raise
                raise UnsupportedError(
                    f"{gcc} has no static C library: install glibc-static (Fedora, RHEL), "
                    "glibc-devel-static (openSUSE) or libc6-dev (Debian)"
                ) from error
            shutil.copy(work / "out" / name, folder)
            cache.publish(folder, entry, {"title": f"{name} for {arch}"})
    return entry / name
