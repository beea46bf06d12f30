# SPDX-License-Identifier: GPL-2.0
"""The program, built for this machine and for a simulated one."""

import json
import os
import subprocess
from pathlib import Path

import pytest
from tests.results.schema import checked_runs

ROOT = Path(__file__).resolve().parents[2]
WRAPPED = ["prctl", "clock_gettime", "syscall", "sched_setaffinity", "fopen", "scandir"]


class Program:
    def __init__(self, *command, **env):
        self.command = [str(word) for word in command]
        self.env = env

    def __call__(self, *args, status=0, env=None, **options):
        settings = {key: str(value) for key, value in (self.env | (env or {})).items()}
        done = subprocess.run(
            [*self.command, *map(str, args)],
            **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options,
            env=os.environ | settings,
            encoding="utf-8",
            errors="replace",
            timeout=120,
        )
        assert done.returncode == status, done.stderr
        return done

    def runs(self, *args, **options):
        return checked_runs(self(*args, "--json", **options).stdout)

    def run(self, *args, **options):
        (run,) = self.runs(*args, **options)
        return run

    def info(self, *args, **options):
        return json.loads(self("info", "--json", *args, **options).stdout)["cpus"]


def make(name, *variables):
    folder = ROOT / "build/tests" / name
    subprocess.run(["make", "-s", "-C", ROOT / "xperf", f"O={folder}", *variables], check=True)
    return folder / "xperf"


@pytest.fixture(scope="session")
def runs_of():
    return checked_runs


@pytest.fixture(scope="session")
def xperf():
    return Program(make("xperf"))


@pytest.fixture(scope="session")
def sim_binary():
    wraps = ",".join(f"--wrap={name}" for name in WRAPPED)
    return make("xperf-sim", "ARCH_DIR=../tests/xperf/sim", f"LDFLAGS=-Wl,{wraps}")


@pytest.fixture
def sim(sim_binary, tmp_path):
    """With empty /proc and /sys, which sim.write() fills."""
    root = tmp_path / "root"
    program = Program(sim_binary, SIM_ROOT=root)

    def write(files):
        for name, content in files.items():
            path = root / name.lstrip("/")
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes((content if isinstance(content, bytes) else content.encode()) + b"\n")

    program.write = write
    return program


@pytest.fixture(scope="session")
def truth():
    """What sim/cpu.c makes each span last, in ns."""
    spans = {"u2k": 17, "entry": 53, "handler": 11, "instrument": 23, "exit": 50, "k2u": 19}
    return spans | {"total": sum(spans.values())}


@pytest.fixture(scope="session")
def cpus():
    return sorted(os.sched_getaffinity(0))
