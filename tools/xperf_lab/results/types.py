# SPDX-License-Identifier: GPL-2.0
"""The keys of a result.  docs/xperf-result.schema.json says what each means.

A run is plain data, but mypy refuses to change one.  results.model.annotated() makes a new one.
"""

from typing import TYPE_CHECKING, Any, Literal, NotRequired, Required, TypedDict

if TYPE_CHECKING:
    from typing_extensions import ReadOnly
else:
    # Python has ReadOnly only from 3.13 on.  This stand-in changes nothing where total is False.
    ReadOnly = NotRequired

Facts = dict[str, Any]


class Span(TypedDict, total=False):
    estimate: Required[ReadOnly[float]]
    net: ReadOnly[float | None]
    net_mean: ReadOnly[float]
    net_stddev: ReadOnly[float]
    net_margin: ReadOnly[float]
    rep_turns: ReadOnly[float]
    corrected: ReadOnly[float | None]
    ns: ReadOnly[float | None]
    ci95: ReadOnly[list[float] | None]
    mean: ReadOnly[float | None]
    stddev: ReadOnly[float | None]
    min: ReadOnly[float | None]
    p50: ReadOnly[float | None]
    p90: ReadOnly[float | None]
    p99: ReadOnly[float | None]
    max: ReadOnly[float | None]
    histogram: ReadOnly[Any]


class CountedPath(TypedDict, total=False):
    count: Required[ReadOnly[int]]
    spans: Required[ReadOnly[dict[str, float]]]
    functions: ReadOnly[dict[str, float]]
    costly: ReadOnly[dict[str, float]]
    rep_turns: ReadOnly[float]


class Apart(TypedDict, total=False):
    thunks: ReadOnly[float]
    interrupts: ReadOnly[float]
    others: ReadOnly[float]


class UserPoint(TypedDict, total=False):
    status: Required[ReadOnly[Literal["once", "missed", "repeated"]]]
    once: ReadOnly[int]
    missed: ReadOnly[int]
    repeated: ReadOnly[int]
    span: ReadOnly[str]
    estimate: ReadOnly[float]
    corrected: ReadOnly[float]
    net: ReadOnly[float]
    net_margin: ReadOnly[float]


class Probe(TypedDict, total=False):
    spans: Required[ReadOnly[dict[str, Span]]]
    samples: ReadOnly[float]
    dropped: ReadOnly[dict[str, float]]
    warning: ReadOnly[str]
    pace: ReadOnly[float]
    faults_counted: ReadOnly[float]
    net_error: ReadOnly[float]
    net_bound: ReadOnly[float]
    brackets: ReadOnly[Facts]
    u2k_error: ReadOnly[float]
    call: ReadOnly[str]
    calls: ReadOnly[float]
    errors: ReadOnly[float]
    costly: ReadOnly[dict[str, dict[str, float]]]
    paths: ReadOnly[list[CountedPath]]
    apart: ReadOnly[Apart]
    points: ReadOnly[dict[str, UserPoint]]


class Metric(TypedDict, total=False):
    value: Required[ReadOnly[float]]
    unit: Required[ReadOnly[str]]
    better: Required[ReadOnly[Literal["higher", "lower"]]]
    stddev: ReadOnly[float]
    samples: ReadOnly[list[float]]
    summary: ReadOnly[bool]


class Clock(TypedDict, total=False):
    unit: ReadOnly[str]
    source: ReadOnly[str]
    hz: ReadOnly[float | None]
    step: ReadOnly[float | None]
    empty_span: ReadOnly[float]
    # compare sets this on its own copies, whose ticks it has turned into nanoseconds.
    scale: ReadOnly[float]


# One of these keys is a word of Python's, so a class statement cannot declare them.
Settings = TypedDict(
    "Settings",
    {
        "samples": ReadOnly[float | None],
        "time": ReadOnly[float | None],
        "detail": ReadOnly[bool],
        "working_set": ReadOnly[int],
        "caches_off": ReadOnly[bool],
        "with": ReadOnly[str],
    },
    total=False,
)


class Totals(TypedDict, total=False):
    kernel: ReadOnly[float]
    crossing: ReadOnly[float]
    user: ReadOnly[float]


class Recording(TypedDict, total=False):
    command: ReadOnly[list[str]]
    pid: ReadOnly[int]
    seconds: ReadOnly[float]
    status: ReadOnly[int]
    apart: ReadOnly[Apart]
    crossing_share: ReadOnly[float | None]
    lost: ReadOnly[int]
    unfinished: ReadOnly[int]
    privileged: ReadOnly[int]
    unsupported: ReadOnly[int]
    cut_short: ReadOnly[str]
    totals: ReadOnly[Totals]
    unstamped: ReadOnly[dict[str, dict[str, float]]]


class StudyMark(TypedDict, total=False):
    title: ReadOnly[str]
    fingerprint: ReadOnly[str]
    inputs: ReadOnly[dict[str, str]]
    incomplete: ReadOnly[bool]
    in_effect: ReadOnly[bool]
    position: ReadOnly[int]
    note: ReadOnly[str]
    published: ReadOnly[Facts]


class Run(TypedDict, total=False):
    method: ReadOnly[int]
    tool: ReadOnly[str]
    started: ReadOnly[Any]
    partial: ReadOnly[bool]
    clock: ReadOnly[Clock]
    host: ReadOnly[Facts]
    environment: ReadOnly[Facts]
    findings: ReadOnly[list[Facts]]
    checks: ReadOnly[list[Facts]]
    stamps: ReadOnly[Facts]
    settings: ReadOnly[Settings]
    recording: ReadOnly[Recording]
    probes: ReadOnly[dict[str, Probe]]
    skipped: ReadOnly[Facts]
    bounds: ReadOnly[Facts]
    metrics: ReadOnly[dict[str, Metric]]
    build: ReadOnly[Facts]
    box: ReadOnly[Facts]
    kvm_host: ReadOnly[Facts]
    study: ReadOnly[StudyMark]
    workload: ReadOnly[str]
    boot: ReadOnly[Any]
    variant: ReadOnly[str]
    baseline: ReadOnly[bool]
    round: ReadOnly[int]
    source: ReadOnly[Facts]
    notes: ReadOnly[list[str]]
    warnings: ReadOnly[list[str]]


class Result(TypedDict):
    format: str
    version: int
    runs: list[Run]
