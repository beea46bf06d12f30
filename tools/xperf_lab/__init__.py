# SPDX-License-Identifier: GPL-2.0
"""Build, boot and compare kernels that split a user/kernel crossing."""

__version__ = "1.1.0"
