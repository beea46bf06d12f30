# SPDX-License-Identifier: GPL-2.0
"""From a description of a kernel to its image: source, patches, config, build."""

from xperf_lab.kernel.arch import ARCHES, Arch, host_arch
from xperf_lab.kernel.builder import build, configure, identity, workspace
from xperf_lab.kernel.images import image_spec, is_image
from xperf_lab.kernel.model import Kernel
from xperf_lab.kernel.patches import PatchMismatch
from xperf_lab.kernel.source import pristine_source
from xperf_lab.kernel.spec import DEFAULT_LINE, KernelSpec
from xperf_lab.kernel.workdir import Workspace

__all__ = [
    "ARCHES",
    "DEFAULT_LINE",
    "Arch",
    "Kernel",
    "KernelSpec",
    "PatchMismatch",
    "Workspace",
    "build",
    "configure",
    "host_arch",
    "identity",
    "image_spec",
    "is_image",
    "pristine_source",
    "workspace",
]
