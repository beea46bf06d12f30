# SPDX-License-Identifier: GPL-2.0
"""A kernel that the user already has: from its file to a Kernel in the cache, with symbols."""

from xperf_lab.kernel.images.formats import is_elf, is_image
from xperf_lab.kernel.images.store import image_spec, load

__all__ = ["image_spec", "is_elf", "is_image", "load"]
