# SPDX-License-Identifier: GPL-2.0
"""Every released command keeps its flags, and what docs/python.md shows keeps its arguments."""

import inspect
import json
import pkgutil
from pathlib import Path

import pytest
from tests.compat.interface import flags

from xperf_lab.cli import make_parser

RELEASED = json.loads(Path(__file__).with_name("interface-v1.json").read_text())


def test_commands_keep_their_flags():
    today = flags(make_parser())
    for command, old in RELEASED["commands"].items():
        assert set(old) <= set(today[command]), command


@pytest.mark.parametrize(("name", "old"), RELEASED["python"].items())
def test_a_name_keeps_its_arguments(name, old):
    """In the file, = marks an optional argument, and * one that needs its keyword."""
    signature = inspect.signature(pkgutil.resolve_name(f"xperf_lab.{name}"))
    positional = [word.rstrip("=") for word in old if not word.startswith("*")]
    assert list(signature.parameters)[: len(positional)] == positional
    signature.bind(**{word.strip("*="): None for word in old})
    signature.bind(**{word.strip("*"): None for word in old if not word.endswith("=")})
