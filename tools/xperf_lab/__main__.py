# SPDX-License-Identifier: GPL-2.0
"""Entry point for ``python -m xperf_lab``."""

import sys

from xperf_lab.cli import main

sys.exit(main())
