# SPDX-License-Identifier: GPL-2.0
"""Every released command, flag and public Python name still works as it was called."""

import json
from pathlib import Path

import pytest
from tests.compat.interface import interface

RELEASED = json.loads(Path(__file__).with_name("interface-v1.json").read_text())


@pytest.fixture(scope="module")
def today():
    return interface()


def accepts_the_same_calls(old, new):
    positional = [name for name in old if not name.startswith("*")]
    added = [name for name in new if name not in old]
    return (
        new[: len(positional)] == positional
        and set(old) <= set(new)
        and all(name.endswith("=") for name in added)
    )


def test_python_names_keep_their_arguments(today):
    names = today["python"]
    assert sorted(RELEASED["python"].keys() - names.keys()) == []
    assert [
        name
        for name, old in RELEASED["python"].items()
        if not accepts_the_same_calls(old, names[name])
    ] == []


def test_commands_keep_their_flags(today):
    lost = {
        command: set(flags) - set(today["commands"].get(command, ()))
        for command, flags in RELEASED["commands"].items()
    }
    assert lost == {command: set() for command in RELEASED["commands"]}


@pytest.mark.parametrize("new", [["b", "a"], ["a"], ["a", "b", "c"], ["a", "*b"], ["x=", "a", "b"]])
def test_a_break_would_show(new):
    assert not accepts_the_same_calls(["a", "b"], new)
