# SPDX-License-Identifier: GPL-2.0
"""Hold results against the published schema, which must describe every key that we store."""

import json
from pathlib import Path

import jsonschema

TEXT = (Path(__file__).parents[2] / "docs/xperf-result.schema.json").read_text()


def _closed(node):
    """Readers must pass over unknown keys, but we write none."""
    described = node.get("type") == "object" and "properties" in node
    return {"additionalProperties": False} | node if described else node


VALIDATOR = jsonschema.Draft202012Validator(json.loads(TEXT, object_hook=_closed))


def checked_runs(text):
    result = json.loads(text)
    VALIDATOR.validate(result)
    return result["runs"]


def undescribed_keys(result):
    """For made-up runs, which lack keys that real ones have."""
    errors = VALIDATOR.iter_errors(result)
    return [error.message for error in errors if error.validator == "additionalProperties"]
