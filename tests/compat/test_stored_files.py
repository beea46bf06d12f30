# SPDX-License-Identifier: GPL-2.0
"""The first trace and study files still open, whole. tests/xperf reads the result files."""

import json
from pathlib import Path

from xperf_lab.study import reader
from xperf_lab.trace import store

HERE = Path(__file__).parent


def test_a_version_1_trace():
    trace = store.load(HERE / "trace-v1.json")
    assert trace.counts() == {"entry": 69, "exit": 82, "total": 151}
    stored = json.loads((HERE / "trace-v1.json").read_text())
    again = store.to_document(trace)
    assert all(again[key] == stored[key] for key in stored.keys() - {"version"})


def test_a_version_1_study():
    study = reader.read(HERE / "study-v1.toml", {})
    off, pti, ibt = study.variants
    assert (study.title, study.boots) == ("Every kind of key", 3)
    job = study.job
    assert (job.probes, job.samples, job.working_set) == (("syscall", "fault"), 512, "64K")
    assert job.detail
    assert (off.boot.append, off.boot.accel, off.boot.timeout) == (
        "nospectre_v1 pti=off",
        "exact",
        200,
    )
    assert (pti.boot.append, pti.boot.cpu_model) == ("pti=on", "Westmere")
    assert [path.name for path in ibt.kernel.fragments] == ["ibt.config"]
    assert (ibt.kernel.kernel, ibt.kernel.cflags) == ("6.12", "-fno-inline")
    (copy,) = job.workloads
    assert (copy.name, copy.unit, copy.better, copy.timeout) == ("copy", "s", "lower", 30)
    assert copy.pattern.search("1 byte copied, 0.5 s")[1] == "0.5"
