# SPDX-License-Identifier: GPL-2.0
"""The keys of a result.  docs/xperf-result.schema.json says what each means."""

from typing import Any, Literal, Required, TypedDict

Facts = dict[str, Any]


class Span(TypedDict, total=False):
    estimate: Required[float]
    net: float | None
    rep_turns: float
    corrected: float | None
    ns: float | None
    ci95: list[float] | None
    mean: float | None
    stddev: float | None
    min: float | None
    p50: float | None
    p90: float | None
    p99: float | None
    max: float | None
    histogram: Any


class Probe(TypedDict, total=False):
    spans: Required[dict[str, Span]]
    samples: float
    dropped: dict[str, float]
    warning: str
    pace: float
    faults_counted: float
    net_error: float
    u2k_error: float
    call: str
    calls: float
    errors: float
    costly: dict[str, dict[str, float]]


class Metric(TypedDict, total=False):
    value: Required[float]
    unit: Required[str]
    better: Required[Literal["higher", "lower"]]
    stddev: float
    samples: list[float]
    summary: bool


class Clock(TypedDict, total=False):
    unit: str
    source: str
    hz: float | None
    step: float | None
    # compare sets this on its own copies, whose ticks it has turned into nanoseconds.
    scale: float


# One of these keys is a word of Python's, so a class statement cannot declare them.
Settings = TypedDict(
    "Settings",
    {
        "samples": float | None,
        "time": float | None,
        "detail": bool,
        "working_set": int,
        "caches_off": bool,
        "with": str,
    },
    total=False,
)


class Recording(TypedDict, total=False):
    command: list[str]
    status: int
    crossing_share: float | None
    lost: int


class StudyMark(TypedDict, total=False):
    title: str
    fingerprint: str
    inputs: dict[str, str]
    incomplete: bool
    in_effect: bool
    position: int
    note: str
    published: Facts


class Run(TypedDict, total=False):
    method: int
    tool: str
    started: Any
    partial: bool
    clock: Clock
    host: Facts
    environment: Facts
    findings: list[Facts]
    checks: list[Facts]
    stamps: Facts
    settings: Settings
    recording: Recording
    probes: dict[str, Probe]
    skipped: Facts
    bounds: Facts
    metrics: dict[str, Metric]
    build: Facts
    box: Facts
    kvm_host: Facts
    study: StudyMark
    workload: str
    boot: Any
    variant: str
    baseline: bool
    round: int
    source: Facts
    notes: list[str]
    warnings: list[str]


class Result(TypedDict):
    format: str
    version: int
    runs: list[Run]
