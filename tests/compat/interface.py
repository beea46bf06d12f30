# SPDX-License-Identifier: GPL-2.0
"""List the flags of each command.  On a release, this prints them for its interface-vN.json."""

import argparse
import json

from xperf_lab.cli import make_parser


def flags(parser, command="xperf-lab"):
    found = {command: [flag for action in parser._actions for flag in action.option_strings]}
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for name, child in action.choices.items():
                found |= flags(child, f"{command} {name}")
    return found


if __name__ == "__main__":
    print(json.dumps({"commands": flags(make_parser())}, indent=1))
