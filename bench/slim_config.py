# SPDX-License-Identifier: GPL-2.0
"""Whether a --slim kernel counts as the whole of its config does (docs/distribution-kernels.md)."""

import argparse
import sys
import tempfile
from pathlib import Path

from xperf_lab import vm
from xperf_lab.kernel import DEFAULT_LINE, KernelSpec, build, host_arch
from xperf_lab.options.kinds import arch_name
from xperf_lab.results.text import table

SPANS = ("u2k", "entry", "handler", "exit", "k2u")
PROBES = "syscall,syscall-null,fault,fault-null"


def debians_cloud_config() -> Path:
    """Return the file from the package linux-config."""
    return next(Path(f"/usr/src/linux-config-{DEFAULT_LINE}").glob("config.*_none_cloud-*"))


def counts(spec: KernelSpec) -> dict[str, list[str]]:
    """Return each probe's medians."""
    boot = vm.BootSpec(accel="exact", timeout=1800)
    (run,) = vm.measure(build(spec), boot, ["--probe", PROBES])["runs"]
    return {
        name: [str(probe["spans"][span]["p50"]) for span in SPANS]
        for name, probe in run["probes"].items()
    }


def main() -> int:
    """Print both kernels' counts, and fail if entry or exit differs."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("config", nargs="?", type=Path, default=debians_cloud_config())
    parser.add_argument("--arch", type=arch_name, default=host_arch())
    args = parser.parse_args()
    with tempfile.NamedTemporaryFile("w", suffix=".config") as fragment:
        print("CONFIG_DEBUG_INFO_NONE=y", file=fragment, flush=True)
        full = counts(KernelSpec(DEFAULT_LINE, args.arch, args.config, (Path(fragment.name),)))
    slim = counts(KernelSpec(DEFAULT_LINE, args.arch, args.config, slim=True))
    rows = [
        [probe, name, *found[probe]]
        for probe in full
        for name, found in (("full", full), ("slim", slim))
    ]
    print(*table([["probe", "kernel", *SPANS], *rows], left=(0, 1)), sep="\n")
    sides = (SPANS.index("entry"), SPANS.index("exit"))
    return any(full[probe][side] != slim[probe][side] for probe in full for side in sides)


if __name__ == "__main__":
    sys.exit(main())
