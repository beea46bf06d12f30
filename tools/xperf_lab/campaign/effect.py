# SPDX-License-Identifier: GPL-2.0
"""Finding boot options that changed nothing.  An option given is not an option in effect."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from xperf_lab import cmdline, ui
from xperf_lab.compare.effect import changed_nothing, facts
from xperf_lab.errors import LabError
from xperf_lab.results.model import EXACT
from xperf_lab.results.types import Run
from xperf_lab.target import Job, Lab, Variant

# Past this many, the options are left out all together and not one by one.
MOST_CONTROL_BOOTS = 4


def idle_options(lab: Lab, variant: Variant, job: Job, runs: Sequence[Run]) -> Iterator[str]:
    """Boot again without each appended option, and yield a warning for each that was not missed."""
    options = list(dict.fromkeys(cmdline.as_typed(variant.boot.append)))
    groups = [[option] for option in options] if len(options) <= MOST_CONTROL_BOOTS else [options]
    last, exact = runs[-1:], runs[-1]["clock"]["unit"] == EXACT
    counted = "the same counts and " if exact else ""
    for group in groups:
        name = " ".join(group)
        if name == "xperf=on":
            continue
        others = " ".join(option for option in options if option not in group)
        target = lab.target(replace(variant, boot=replace(variant.boot, append=others)), job)
        try:
            with ui.progress(f"Booting without {name}, to see whether it has an effect"):
                control = target.boot().result["runs"][-1:]
        except LabError:
            # The measurement needs the option, which is effect enough.
            continue
        # One timed boot a side cannot tell whether the figures differ.
        if changed_nothing(control, last) if exact else not facts(control, last):
            yield (
                f"{name} had no visible effect: a boot without it gave {counted}the same "
                "mitigations. It may be the default, overridden, misspelt or not built in."
            )
