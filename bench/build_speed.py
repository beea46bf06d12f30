# SPDX-License-Identifier: GPL-2.0
"""Time `make run`: cold, and after a one-line edit to the entry code.

The bare build is not run separately, since two builds differ by more than the overhead in
question.  Instead, tar and the kernel's make are timed inside the cold run.
"""

import argparse
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
import uuid
from pathlib import Path

from xperf_lab.kernel import DEFAULT_LINE, host_arch, pristine_source
from xperf_lab.results.text import table

ROOT = Path(__file__).resolve().parent.parent
ENTRY_CODE = {"x86_64": "arch/x86/entry/entry_64.S", "arm64": "arch/arm64/kernel/entry.S"}

# Each stands in for a program, and logs the calls that have a certain first argument.
TIMED = {"tar": "--extract", "make": "--no-print-directory"}
STOPWATCH = """\
#!/bin/sh
[ "$1" = {first} ] || exec {real} "$@"
start=$(date +%s%N)
{real} "$@" || exit
echo $(($(date +%s%N) - start)) >> {log}
"""


def make_run(*arguments: str, path: str = os.environ["PATH"]) -> float:
    """Return the seconds that one `make run` takes."""
    began = time.monotonic()
    done = subprocess.run(
        ["make", "run", *arguments],
        cwd=ROOT,
        env=os.environ | {"PATH": path},
        capture_output=True,
        text=True,
    )
    if done.returncode:
        sys.exit(done.stderr)
    return time.monotonic() - began


def cold(folder: Path) -> list[list[str]]:
    """Run from an empty cache, with stopwatches on the work that anyone would have to do."""
    for program, first in TIMED.items():
        real, log = shutil.which(program) or program, str(folder / f"{program}.ns")
        script = STOPWATCH.format(first=first, real=shlex.quote(real), log=shlex.quote(log))
        (folder / program).write_text(script)
        (folder / program).chmod(0o755)
    total = make_run(path=f"{folder}:{os.environ['PATH']}")
    tar, make = (sum(map(int, (folder / f"{p}.ns").read_text().split())) / 1e9 for p in TIMED)
    return [
        ["bare: unpacking", f"{tar:.1f}", ""],
        ["bare: the kernel's make", f"{make:.1f}", ""],
        ["cold, with the download", f"{total:.1f}", ""],
        ["cold / bare", f"{total / (tar + make):.2f}", "1.15"],
    ]


def one_line_edit(folder: Path) -> Path:
    """Write a patch that no cache has seen."""
    name = ENTRY_CODE[host_arch()]
    first, second = (pristine_source(DEFAULT_LINE) / name).read_text().splitlines()[:2]
    hunk = f"@@ -1,2 +1,3 @@\n {first}\n+.set edit_{uuid.uuid4().hex}, 1\n {second}\n"
    (folder / "edit.patch").write_text(f"--- a/{name}\n+++ b/{name}\n{hunk}")
    return folder / "edit.patch"


def main() -> None:
    """Print each figure beside its target."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cache", type=Path, help="use and keep this cache, not a temporary one")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="xperf-bench-", dir="/var/tmp") as name:
        folder = Path(name)
        cache = args.cache or folder / "cache"
        os.environ["XPERF_CACHE"] = str(cache.resolve())
        if cache.exists():
            make_run()
            rows = []
        else:
            rows = cold(folder)
        edited = make_run(f"ARGS=--patch {one_line_edit(folder)}")
        rows.append(["after a one-line edit", f"{edited:.1f}", "60"])
    print(*table([["make run", "seconds", "target"], *rows], left=(0,)), sep="\n")
    print(f"{host_arch()}, {len(os.sched_getaffinity(0))} cores, load {os.getloadavg()[0]:.1f}")


if __name__ == "__main__":
    main()
