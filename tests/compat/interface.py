# SPDX-License-Identifier: GPL-2.0
"""Describe what programs can depend on.  Run on a release, this writes its interface-vN.json."""

import argparse
import importlib
import inspect
import json
import pkgutil

import xperf_lab
from xperf_lab.cli import make_parser


def parameters(thing):
    """Each parameter's name, with = if it is optional, and a leading * if it is keyword-only."""
    try:
        found = inspect.signature(thing).parameters.values()
    except (TypeError, ValueError):
        return []
    return [
        "*" * (p.kind >= p.VAR_POSITIONAL) + p.name + "=" * (p.default is not p.empty)
        for p in found
    ]


def python_names():
    names = {}
    for package in pkgutil.iter_modules(xperf_lab.__path__):
        if not package.ispkg:
            continue
        module = importlib.import_module(f"xperf_lab.{package.name}")
        for name in getattr(module, "__all__", ()):
            thing = getattr(module, name)
            names[f"{package.name}.{name}"] = parameters(thing)
            for member, value in vars(thing).items() if inspect.isclass(thing) else ():
                if not member.startswith("_"):
                    names[f"{package.name}.{name}.{member}"] = parameters(value)
    return names


def flags(parser, command="xperf-lab"):
    found = {command: [flag for action in parser._actions for flag in action.option_strings]}
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for name, child in action.choices.items():
                found |= flags(child, f"{command} {name}")
    return found


def interface():
    return {"python": python_names(), "commands": flags(make_parser())}


if __name__ == "__main__":
    sections = (
        f'"{section}": {{\n'
        + ",\n".join(f" {json.dumps(key)}: {json.dumps(value)}" for key, value in rows.items())
        for section, rows in interface().items()
    )
    print("{" + "\n},\n".join(sections) + "\n}}")
