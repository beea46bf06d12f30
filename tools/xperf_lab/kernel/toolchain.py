# SPDX-License-Identifier: GPL-2.0
"""The compiler and the binutils that build a kernel."""

import os
import re
import shlex
import shutil
from dataclasses import dataclass

from xperf_lab import process
from xperf_lab.kernel.arch import ARCHES
from xperf_lab.kernel.spec import KernelSpec

# What LLVM=1 makes kbuild run in place of GNU's.
_LLVM = (
    "ld.lld",
    "llvm-ar",
    "llvm-nm",
    "llvm-objcopy",
    "llvm-objdump",
    "llvm-readelf",
    "llvm-strip",
)
# kbuild takes LLVM's folder or the suffix of its programs, but not both.
_CLANG = re.compile(r"(?P<folder>.+/)clang|clang(?P<suffix>-\d+)?")
_C17 = 201710


@dataclass(frozen=True)
class Toolchain:
    """The words for make, and the first lines of the compiler's and the linker's --version."""

    variables: tuple[str, ...]
    versions: str


def find(spec: KernelSpec) -> Toolchain:
    """Return a spec's tools.  clang goes with LLVM's binutils if they are all there."""
    arch = ARCHES[spec.arch]
    compiler = shlex.split(spec.cc) or [arch.require_gcc()]
    variables = []
    if _defaults_to_c23(compiler):
        # Until early 2025 the x86 decompressor and the EFI stub named no standard, and the
        # kernel's bool and false are not C23.  Only CC reaches those files.  A standard that
        # kbuild names comes later in the command, and wins.
        variables.append(f"CC={spec.cc or compiler[0]} -std=gnu11")
    elif spec.cc:
        variables.append(f"CC={spec.cc}")
    linker = f"{arch.cross_compile}ld"
    if clang := next(filter(None, map(_CLANG.fullmatch, compiler)), None):
        folder, suffix = clang.groups("")
        if all(shutil.which(folder + name + suffix) for name in _LLVM):
            variables.append(f"LLVM={folder or suffix or 1}")
            linker = folder + _LLVM[0] + suffix
    said = (process.output([*tool, "--version"]) for tool in (compiler, [linker]))
    return Toolchain(tuple(variables), "; ".join(text.partition("\n")[0] for text in said))


def plugin_package(spec: KernelSpec) -> str:
    """Return the Debian package with the headers that a plugin of the spec's gcc needs."""
    arch = ARCHES[spec.arch]
    gcc = shlex.split(spec.cc) or [arch.require_gcc()]
    major = process.output([*gcc, "-dumpversion"]).strip().partition(".")[0]
    target = "" if arch.native else f"-{arch.machine.replace('_', '-')}-linux-gnu"
    return f"gcc-{major}-plugin-dev{target}"


def _defaults_to_c23(compiler: list[str]) -> bool:
    macros = process.output([*compiler, "-E", "-dM", "-x", "c", os.devnull])
    standard = re.search(r"__STDC_VERSION__ (\d+)", macros)
    return standard is not None and int(standard[1]) > _C17
