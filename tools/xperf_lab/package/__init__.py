# SPDX-License-Identifier: GPL-2.0
"""Kernel packages for real machines: adapt a config, build, sign, and unpack again."""

from xperf_lab.package.builder import Packages, build
from xperf_lab.package.image import Signer

__all__ = ["Packages", "Signer", "build"]
