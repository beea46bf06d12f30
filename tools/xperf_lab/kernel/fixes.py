# SPDX-License-Identifier: GPL-2.0
"""Fixes for vendors' trees that build or boot cleanly only with the vendor's own config."""

from pathlib import Path

from xperf_lab import resources, ui
from xperf_lab.kernel import hook_checks, patches, placing
from xperf_lab.kernel.patches import Changes


def changes(tree: Path, earlier: Changes) -> Changes:
    """Add each patch of patches/fixes whose fault the tree has, line for line."""
    for path in sorted(resources.PATCHES.glob("fixes/*.patch")):
        patch = patches.load(path)
        if any(hook_checks.unmet_needs(tree, patch)):
            continue
        result = placing.attempt(tree, patch, earlier, reverse=False)
        if not result.failures and not result.inexact:
            ui.note(f"This tree has a fault of its own, so its copy gets {patch.name}")
            earlier = result.changes
    return earlier
