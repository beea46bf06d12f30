# SPDX-License-Identifier: GPL-2.0
"""Every released command keeps its flags."""

import json
from pathlib import Path

from tests.compat.interface import flags

from xperf_lab.cli import make_parser

RELEASED = json.loads(Path(__file__).with_name("interface-v1.json").read_text())["commands"]


def test_commands_keep_their_flags():
    today = flags(make_parser())
    lost = {command: set(old) - set(today.get(command, ())) for command, old in RELEASED.items()}
    assert lost == {command: set() for command in RELEASED}
