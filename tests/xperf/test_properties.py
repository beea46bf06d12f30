# SPDX-License-Identifier: GPL-2.0
"""The histogram against NumPy, and the parser of CPU lists against a model."""

import ctypes
import re
import subprocess

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

BINS, MAX_CPUS = 1024, 8192
quick = settings(max_examples=60, derandomize=True, deadline=None)


@pytest.fixture(scope="module")
def lib(repo, tmp_path_factory):
    path = tmp_path_factory.mktemp("lib") / "parts.so"
    sources = ["stats/histogram.c", "os/cpus.c", "os/sysfs.c", "util.c"]
    command = ["cc", "-shared", "-fPIC", "-D_GNU_SOURCE", "-I.", "-o", path, *sources, "-lm"]
    subprocess.run(command, cwd=repo / "xperf", check=True)
    lib = ctypes.CDLL(path)
    lib.histogram_mean.restype = lib.histogram_stddev.restype = ctypes.c_double
    lib.bins_quantile.restype = ctypes.c_int64
    lib.cpus_parse.restype = ctypes.c_bool
    return lib


def check_histogram(lib, values, tolerance):
    histogram = ctypes.create_string_buffer(1 << 16)
    for value in values:
        lib.histogram_add(histogram, ctypes.c_int64(value))
    room = (ctypes.c_int64 * 2 * BINS)()
    count = lib.histogram_bins(histogram, room)
    centres, weights = np.array(room)[:count].T

    assert weights.sum() == len(values)
    assert (np.diff(centres) > 0).all()
    assert np.average(centres, weights=weights) == pytest.approx(np.mean(values), abs=0.5)
    assert lib.histogram_mean(histogram) == pytest.approx(np.mean(values), abs=1e-5)
    if len(values) > 1:
        assert lib.histogram_stddev(histogram) == pytest.approx(np.std(values, ddof=1), rel=1e-6)
    ordered = sorted(values)
    for permille in (500, 900, 990):
        expected = ordered[-(-len(values) * permille // 1000) - 1]
        assert abs(lib.bins_quantile(room, count, permille) - expected) <= tolerance * abs(expected)


@quick
@given(st.lists(st.integers(-(2**32) + 1, 2**32 - 1), min_size=1))
def test_few_distinct_values_are_kept_exactly(lib, values):
    check_histogram(lib, values, tolerance=0)


@pytest.mark.parametrize("seed", range(6))
def test_many_distinct_values_lose_little(lib, seed):
    rng = np.random.default_rng(seed)
    values = rng.lognormal(6 + seed, 0.3 * (1 + seed % 3), 10_000) - (seed % 2) * 500
    check_histogram(lib, values.astype(int).tolist(), tolerance=1 / 32)


def model(text):
    if not re.fullmatch(r"\d+(-\d+)?(,\d+(-\d+)?)*", text):
        return None
    ranges = [[int(n) for n in part.split("-")] for part in text.split(",")]
    if not all(r[0] <= r[-1] < MAX_CPUS for r in ranges):
        return None
    return list(dict.fromkeys(cpu for r in ranges for cpu in range(r[0], r[-1] + 1)))


@settings(quick, max_examples=400)
@given(
    st.text("0123456789,- +x", max_size=8)
    | st.from_regex(r"[0-9]{1,4}(-[0-9]{1,22})?(,[0-9]{1,2}(-[0-9]{2})?){0,4}", fullmatch=True)
)
def test_cpu_lists(lib, text):
    out = (ctypes.c_int * (1 + MAX_CPUS))()
    parsed = out[1 : 1 + out[0]] if lib.cpus_parse(text.encode(), out) else None
    assert parsed == model(text)
