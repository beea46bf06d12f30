# SPDX-License-Identifier: GPL-2.0
"""Finding boot options that changed nothing.  An option given is not an option in effect."""

from collections.abc import Callable, Iterator

from xperf_lab import cmdline, results, ui
from xperf_lab.errors import LabError
from xperf_lab.results.model import EXACT

# Past this many, the options are left out all together and not one by one.
MOST_CONTROL_BOOTS = 4


def visible_state(result: results.Result) -> object:
    """Return what two boots must differ in for an option to have had a visible effect."""
    state = []
    for run in result["runs"]:
        counts = {
            name: {span: figures["estimate"] for span, figures in probe["spans"].items()}
            for name, probe in run["probes"].items()
            # Times differ from boot to boot anyway.
            if run["clock"]["unit"] == EXACT
        }
        host = {key: run["host"].get(key) for key in ("vulnerabilities", "clocksource", "pcid")}
        environment = run.get("environment", {}) | {"load": None}
        state.append((counts, host, environment, run.get("stamps"), run["clock"].get("source")))
    return state


def idle_options(
    append: str, measure: Callable[[str], results.Result], result: results.Result
) -> Iterator[str]:
    """Boot again without each appended option, and yield a warning for each that was not missed."""
    options = list(dict.fromkeys(cmdline.as_typed(append)))
    groups = [[option] for option in options] if len(options) <= MOST_CONTROL_BOOTS else [options]
    counted = "the same counts and " if result["runs"][0]["clock"]["unit"] == EXACT else ""
    for group in groups:
        name = " ".join(group)
        if name == "xperf=on":
            continue
        others = " ".join(option for option in options if option not in group)
        try:
            with ui.progress(f"Booting without {name}, to see whether it has an effect"):
                control = measure(others)
        except LabError:
            continue  # the measurement needs it, which is effect enough
        if visible_state(control) == visible_state(result):
            yield (
                f"{name} had no visible effect: a boot without it gave {counted}the same "
                "mitigations. It may be the default, overridden, misspelt or not built in."
            )
