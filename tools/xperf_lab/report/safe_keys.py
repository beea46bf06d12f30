# SPDX-License-Identifier: GPL-2.0
"""The keys of a run that may be shared.  --anonymize drops every other, at any depth."""

from dataclasses import dataclass
from enum import Enum, auto


class Kind(Enum):
    """What a key holds, alone or in lists.  A value of another kind is dropped."""

    FIGURE = auto()  # a number or a truth value
    WORD = auto()  # one of xperf's own words, or a date
    TEXT = auto()  # prose, from which identifiers are taken out
    NAME = auto()  # the same, but two names never become one
    HOST = auto()
    BOOT = auto()
    CMDLINE = auto()
    CFLAGS = auto()
    OPTION = auto()  # the value of a kernel option


@dataclass(frozen=True)
class Each:
    """An object whose keys are data, such as the names of probes."""

    key: Kind
    value: "Shape"


Shape = Kind | Each | dict[str, "Shape"]


def _keys(figures: str = "", words: str = "", texts: str = "", **others: Shape) -> dict[str, Shape]:
    kinds = {Kind.FIGURE: figures, Kind.WORD: words, Kind.TEXT: texts}
    return {**{key: kind for kind, keys in kinds.items() for key in keys.split()}, **others}


_SPAN = _keys(
    figures="estimate net net_mean net_stddev net_margin rep_turns corrected ns ci95"
    " mean stddev min p50 p90 p99 max histogram"
)
# A function's name says what code the kernel has, as a config option's does, and nothing of where
# it ran.  It is cleaned as a name all the same, since a local patch may name a host in one.
_PATH = _keys(
    figures="count rep_turns",
    spans=Each(Kind.WORD, Kind.FIGURE),
    functions=Each(Kind.NAME, Kind.FIGURE),
    costly=Each(Kind.WORD, Kind.FIGURE),
)
_POINT = _keys(
    figures="once missed repeated estimate corrected net net_margin", words="status span"
)
_PROBE = _keys(
    figures="samples calls errors u2k_error pace net_error net_bound faults_counted",
    texts="warning",
    call=Kind.NAME,
    brackets=_keys(figures="empty read entry span first"),
    dropped=Each(Kind.WORD, Kind.FIGURE),
    costly=Each(Kind.WORD, Each(Kind.WORD, Kind.FIGURE)),
    spans=Each(Kind.WORD, _SPAN),
    paths=_PATH,
    apart=_keys(figures="thunks interrupts others"),
    points=Each(Kind.NAME, _POINT),
)
_VULNERABILITIES = Each(Kind.WORD, Kind.TEXT)

RUN = _keys(
    figures="method partial baseline round",
    words="started",
    texts="tool notes warnings",
    variant=Kind.NAME,
    workload=Kind.NAME,
    boot=Kind.BOOT,
    clock=_keys(figures="hz step bracket inner_bracket empty_span", words="unit source"),
    host=_keys(
        figures="pcid",
        words="arch",
        texts="cpu_model kernel microcode hypervisor emulator clocksource",
        hostname=Kind.HOST,
        boot_id=Kind.BOOT,
        cmdline=Kind.CMDLINE,
        vulnerabilities=_VULNERABILITIES,
    ),
    environment=_keys(
        figures="cpu boost isolated nohz_full load pcid_enabled dcache_off icache_off",
        words="core_type governor smt_siblings preempt delivery",
    ),
    kvm_host=_keys(
        figures="boost",
        words="cpus core_type governor smt_siblings",
        texts="kernel qemu",
        vulnerabilities=_VULNERABILITIES,
    ),
    findings=_keys(words="check level", texts="text remedy"),
    checks=_keys(figures="value expected error", words="check verdict unit", texts="text"),
    stamps=_keys(figures="available used", texts="reason remedy"),
    settings=_keys(figures="samples time detail working_set caches_off", texts="with"),
    recording=_keys(
        figures="status seconds crossing_share lost unfinished privileged unsupported",
        texts="cut_short",
        apart=_keys(figures="thunks interrupts"),
        totals=_keys(figures="kernel crossing user"),
        unstamped=Each(Kind.WORD, Each(Kind.WORD, Kind.FIGURE)),
    ),
    probes=Each(Kind.NAME, _PROBE),
    skipped=Each(Kind.NAME, Kind.TEXT),
    bounds={"in": _SPAN, "out": _SPAN},
    metrics=Each(
        Kind.NAME, _keys(figures="value stddev samples summary", words="better", texts="unit")
    ),
    build=_keys(
        figures="stamps slim",
        words="id config_sha256 image_sha256 code accel",
        texts="kernel release compiler cpu_model emulator patches",
        cflags=Kind.CFLAGS,
        options=Each(Kind.WORD, Kind.OPTION),
    ),
    box=_keys(figures="watchdog", words="bootloader", host=Kind.HOST, place=Kind.HOST),
    study=_keys(figures="position incomplete in_effect"),
)
