# SPDX-License-Identifier: GPL-2.0
"""Time `xperf-lab report` on 1,000 result files, and on ten times as many.

The files are one real result of this machine, histograms and all, with its figures jittered
and its identity varied: once as twelve variants of a study, once as a survey of many CPUs.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from datetime import UTC, datetime
from pathlib import Path

from xperf_lab import report
from xperf_lab.results.text import table

BIN = Path(__file__).resolve().parent.parent / "build/bin"
SETS = ("study", "survey")
VARIANTS = 12
FILES_PER_CPU = 10
TARGET = "1,000 files in at most 5 s; ten times the files in about ten times as long"


def populate(folder: Path, text: str, count: int, survey: bool) -> None:
    """Write count files, each of its own boot."""
    jitter = random.Random(count)
    result = json.loads(text)
    run = result["runs"][0]
    spans = [span for probe in run["probes"].values() for span in probe["spans"].values()]
    estimates = [span["estimate"] for span in spans]
    folder.mkdir()
    for number in range(count):
        run["host"] |= {"boot_id": f"boot {number}", "hostname": f"box{number}"}
        run["started"] = datetime.fromtimestamp(60 * number, UTC).isoformat()
        if survey:
            run["host"]["cpu_model"] = f"CPU {number // FILES_PER_CPU}"
        else:
            run["variant"] = f"variant {number % VARIANTS}"
        for span, estimate in zip(spans, estimates, strict=True):
            span["estimate"] = estimate * jitter.gauss(1, 0.02)
        (folder / f"{number}.json").write_text(json.dumps(result))


def seconds(folder: Path, format: str) -> tuple[float, float]:
    """Return the elapsed and the CPU time of one report, from the program's start."""
    start, before = time.perf_counter(), os.times()
    command = [str(BIN / "xperf-lab"), "report", str(folder), "--format", format]
    subprocess.run(command, check=True, capture_output=True)
    after = os.times()
    return time.perf_counter() - start, sum(after[2:4]) - sum(before[2:4])


def main() -> int:
    parser = argparse.ArgumentParser(description=(__doc__ or "").partition("\n")[0])
    parser.add_argument("--files", type=int, default=1000)
    parser.add_argument("--format", action="append", choices=list(report.FORMATS))
    parser.add_argument("--set", action="append", choices=SETS)
    parser.add_argument("--xperf", type=Path, default=BIN / "xperf")
    args = parser.parse_args()

    text = subprocess.check_output([args.xperf, "--json"], text=True)
    counts = args.files, 10 * args.files
    rows = [["", "format", *(f"{count:,} files (CPU)" for count in counts), "ratio"]]
    for name in args.set or SETS:
        with tempfile.TemporaryDirectory() as scratch:
            folders = [Path(scratch, str(count)) for count in counts]
            for folder, count in zip(folders, counts, strict=True):
                populate(folder, text, count, name == "survey")
            for format in args.format or ("text", "html"):
                few, many = (seconds(folder, format) for folder in folders)
                times = ("{:.1f} s ({:.1f} s)".format(*pair) for pair in (few, many))
                rows.append([name, format, *times, f"{many[0] / few[0]:.1f}"])
                print(*rows[-1], file=sys.stderr, flush=True)
    print(f"report: files of {len(text) // 1000} kB, load {os.getloadavg()[0]:.1f}")
    print("\n".join(table(rows, left=(0, 1))))
    print(f"target: {TARGET}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
