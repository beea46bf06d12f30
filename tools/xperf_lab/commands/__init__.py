# SPDX-License-Identifier: GPL-2.0
"""One module per subcommand, each with ``add_parser`` and ``main``, and the options they share."""

import argparse
from typing import Any, TypeAlias

Subparsers: TypeAlias = "argparse._SubParsersAction[Any]"
