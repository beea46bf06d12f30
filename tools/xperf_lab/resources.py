# SPDX-License-Identifier: GPL-2.0
"""Where the patches, fragments, studies and xperf's source are."""

from pathlib import Path

PACKAGE = Path(__file__).resolve().parent

# A wheel carries the folders inside the package; a checkout has them at its top.
ROOT = PACKAGE / "data" if (PACKAGE / "data").is_dir() else PACKAGE.parent.parent

PATCHES = ROOT / "patches"
HARDEN = ROOT / "harden"
KCONFIG = ROOT / "kconfig"
STUDIES = ROOT / "studies"
XPERF_SOURCE = ROOT / "xperf"
