# SPDX-License-Identifier: GPL-2.0
"""Stored JSON files of any kind: decode them, and check their format and version."""

import json
from pathlib import Path
from typing import Any

from xperf_lab.errors import UsageError
from xperf_lab.files import read_text

SIZE_LIMIT = 256 << 20

_IMPORT_HINT = "If it is another benchmark's output, convert it with `xperf-lab import`."


def read_document(path: Path | str) -> dict[str, Any]:
    """Read a file that holds one JSON object."""
    return decode(read_text(Path(path), SIZE_LIMIT), str(path))


def decode(text: str, origin: str) -> dict[str, Any]:
    """Decode one JSON object. Errors begin with origin."""
    if not text.strip():
        raise UsageError(f"{origin}: the file is empty")
    if not text.lstrip().startswith("{"):
        raise UsageError(
            f"{origin}: not an xperf file: it does not start with a JSON object. {_IMPORT_HINT}"
        )
    try:
        document: dict[str, Any] = json.loads(text)
    except json.JSONDecodeError as error:
        raise UsageError(f"{origin}: {_explain(error)}") from None
    except (RecursionError, ValueError) as error:
        raise UsageError(f"{origin}: damaged JSON: {error}") from None
    return document


def _explain(error: json.JSONDecodeError) -> str:
    rest = error.doc[error.pos :].strip()
    if error.msg == "Extra data":
        return (
            f"more text follows the JSON object, at line {error.lineno}. "
            "To combine results, put them in one folder, a file each"
        )
    cut_in_string = error.msg.startswith("Unterminated string")
    if cut_in_string or not any(mark in rest for mark in ",]}"):
        return f"truncated: the JSON stops short after {len(error.doc)} characters"
    return f"damaged JSON at line {error.lineno}, column {error.colno}: {error.msg}"


def check_envelope(document: dict[str, Any], origin: str, format: str, version: int) -> int:
    """Check that a document has this format and at most this version. Return its version."""
    found = document.get("format")
    if found != format:
        cause = 'it has no "format" key' if found is None else f"its format is {found!r:.60}"
        raise UsageError(f"{origin}: not an {format} file: {cause}")
    stored = document.get("version")
    if type(stored) is not int or stored < 1:
        raise UsageError(f'{origin}: "version" must be a whole number from 1, not {stored!r:.60}')
    if stored > version:
        raise UsageError(
            f"{origin}: {format} version {stored} is newer than this xperf-lab, "
            f"which reads up to version {version}. Upgrade xperf-lab"
        )
    return stored
