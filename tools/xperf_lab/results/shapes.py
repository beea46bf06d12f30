# SPDX-License-Identifier: GPL-2.0
"""Holds JSON-shaped data against a type, so that later steps can rely on its annotations.

Unknown keys pass, and a list's items are looked at only if they are records: thousands of files
must load quickly.
"""

from collections.abc import Callable
from dataclasses import MISSING, fields, is_dataclass
from functools import cache
from types import UnionType
from typing import Any, Literal, TypeVar, get_args, get_origin, get_type_hints, is_typeddict

from xperf_lab.errors import UsageError

# Far above any measurement, and low enough that sums of squares stay finite.
LARGEST = 1e100

_KINDS = {
    dict: "an object", list: "a list", str: "text", int: "a whole number", bool: "true or false",
}  # fmt: skip

_T = TypeVar("_T")


def is_number(value: Any) -> bool:
    """Tell whether value is a number that statistics can be done on: not NaN, not a bool."""
    return type(value) in (int, float) and -LARGEST < value < LARGEST


def read_as(shape: type[_T], value: Any, at: str) -> _T:
    """Return value as a TypedDict or a dataclass.  An error is at, and then the key at fault."""
    found: _T = _reader(shape)(value, at)  # type: ignore[arg-type]
    return found


@cache
def _reader(shape: Any) -> Callable[[Any, str], Any]:
    kind, parts = get_origin(shape) or shape, get_args(shape)
    if is_typeddict(shape) or is_dataclass(shape):
        return _record_reader(shape)
    if kind is UnionType:
        return lambda value, at: value if value is None else _reader(parts[0])(value, at)
    if kind is Literal:
        wanted = " or ".join(f'"{part}"' for part in parts)
        return lambda value, at: value if value in parts else _refuse(value, wanted, at)
    if kind is float:
        return lambda value, at: (
            value if is_number(value) else _refuse(value, "a finite number", at)
        )
    if kind is tuple or (kind is list and parts and is_typeddict(parts[0])):
        return lambda value, at: kind(
            _reader(parts[0])(item, f"{at[:-1]}[{index}].")
            for index, item in enumerate(_reader(list)(value, at))
        )
    if kind is dict and parts and parts[1] is not Any:
        return lambda value, at: {
            key: _reader(parts[1])(item, f"{at}{key}.")
            for key, item in _reader(dict)(value, at).items()
        }
    if kind is Any:
        return lambda value, at: value
    return lambda value, at: value if type(value) is kind else _refuse(value, _KINDS[kind], at)


def _record_reader(shape: Any) -> Callable[[Any, str], Any]:
    readers = {key: _reader(hint) for key, hint in get_type_hints(shape).items()}
    plain = is_typeddict(shape)
    required = (
        sorted(shape.__required_keys__)
        if plain
        else [f.name for f in fields(shape) if f.default is f.default_factory is MISSING]
    )

    def read(value: Any, at: str) -> Any:
        present = _reader(dict)(value, at)
        if missing := [key for key in required if key not in present]:
            raise UsageError(f"{at}{missing[0]} is missing")
        known = {
            key: readers[key](present[key], f"{at}{key}.") for key in present if key in readers
        }
        return present if plain else shape(**known)

    return read


def _refuse(value: Any, wanted: str, at: str) -> None:
    raise UsageError(f"{at[:-1]} must be {wanted}, not {value!r:.40}")
