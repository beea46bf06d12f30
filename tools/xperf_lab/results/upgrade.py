# SPDX-License-Identifier: GPL-2.0
"""Runs that an earlier release or another program stored, brought to today's form.

Every run passes through here once, as it is loaded.  No other code knows of older forms.
"""

from xperf_lab.results.types import Facts, Run

# Up to release 1.1, a study said only in a warning that a variant was not in effect.
_NOT_IN_EFFECT = " is not in effect on this CPU: "


def upgraded(stored: Facts) -> Facts:
    """Return a run whose shape has not been checked yet."""
    # A known key that is null counts as absent.
    known = Run.__annotations__
    run = {key: value for key, value in stored.items() if value is not None or key not in known}
    study = run.get("study")
    if isinstance(study, dict) and _NOT_IN_EFFECT in str(run.get("warnings")):
        run["study"] = {"in_effect": False} | study
    return run
