# SPDX-License-Identifier: GPL-2.0
"""What the stand-in needs for xperf record: the series' xperf_record.c, a ring and a program."""

import json
import os
import subprocess
from dataclasses import replace
from pathlib import Path
from typing import Any

from .. import Addition

HERE = Path(__file__).resolve().parent

RECORDING = Addition(
    series_sources=("xperf_record.c",),
    kernel_sources=(HERE / "recorder.c",),
    program_sources=(HERE / "program.c",),
    wrapped=("kernel_recorder", "rows_start", "program_start", "program_wait"),
    flags=("-DCONFIG_XPERF_RECORD",),
)
# x86-64 only
WITH_SLOW_COUNTER = replace(RECORDING, flags=(*RECORDING.flags, f"-include{HERE}/slow_counter.h"))


def record(
    program: Path, variant: str, turns: int, probed: str = "sound"
) -> tuple[dict[str, Any], float]:
    """Record calls through a variant, with so many turns of user code after each.

    The probes and the baseline cross through the variant that probed names.
    Return the run, and the ticks that one call and its turns take through VARIANT/bare.
    """
    command = [
        str(program),
        "record",
        "--json",
        "--",
        "true",
        variant,
        f"{variant}/bare",
        str(turns),
    ]
    environment = os.environ | {"STAND_IN": probed}
    truth, document = subprocess.check_output(command, text=True, env=environment).split("\n", 1)
    return json.loads(document)["runs"][0], float(truth)
