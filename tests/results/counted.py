# SPDX-License-Identifier: GPL-2.0
"""Made-up exact runs with paths, and made-up recordings."""

import random
from collections import Counter
from statistics import fmean, pstdev

from tests.results.synthetic import run

USUAL = {"entry": 60, "handler": 100, "exit": 110}
FUNCTIONS = {"entry": "do_syscall_64", "handler": "getppid", "exit": "exit_to_user_mode"}


def path(count, usual=USUAL, span="handler", **extra):
    """A path that has these functions beside the usual ones."""
    spans = usual | {span: usual[span] + sum(extra.values())}
    functions = {FUNCTIONS[name]: size for name, size in usual.items()} | extra
    return {"count": count, "spans": spans | {"total": sum(spans.values())}, "functions": functions}


def counted(*slow, usual=USUAL, crossings=1024, thunks=0, **keys):
    """A boot without stamps, whose other crossings take the usual path."""
    paths = [path(crossings - sum(one["count"] for one in slow), usual), *slow]
    paths = sorted((one for one in paths if one["count"]), key=lambda one: -one["count"])
    one = run(paths[0]["spans"], "instructions", boot=None, **keys)
    probe = one["probes"]["syscall"]
    for name, span in probe["spans"].items():
        span["net"] = span["estimate"]
        span["net_mean"] = sum(p["count"] * p["spans"][name] for p in paths) / crossings
        span["estimate"] += thunks
    costly = {name: {} for name in probe["spans"]}
    probe |= {"samples": crossings, "paths": paths, "apart": {"thunks": thunks}, "costly": costly}
    return one


def recording(handlers, entry=60, exit=110, user=1_000_000, unit="instructions", net=True, **keys):
    """A recording in which each row made calls with these handlers."""
    one = run(0, unit, boot=None, **keys)
    one["probes"], totals = {}, Counter(user=user)
    for name, calls in handlers.items():
        sizes = {"entry": [entry], "handler": calls, "exit": [exit]}
        sizes["total"] = [entry + handler + exit for handler in calls]
        spans = {}
        for span, values in sizes.items():
            mean, stddev = fmean(values), pstdev(map(float, values))
            # The instrument adds to each stamped span.
            raw = mean + (90 if span == "total" else 30)
            spans[span] = {"estimate": min(values), "mean": raw, "stddev": stddev, "p99": raw}
            if net:
                spans[span]["net_mean"] = mean
        one["probes"][name] = {"calls": len(calls), "samples": len(calls), "errors": 0}
        one["probes"][name] |= {"dropped": {}, "spans": spans}
        totals.update(kernel=sum(calls), crossing=len(calls) * (entry + exit))
    one["recording"] = {"command": ["/usr/bin/ls", "-lR", "my files"], "status": 0, "lost": 0}
    if net:
        one["recording"]["totals"] = dict(totals)
    return one


def listing(seed):
    """The handlers of a program like ls, with the luck of one boot."""
    luck = random.Random(seed)
    return {
        "sys:statx": [3000 + 6000 * (luck.random() < 0.005) for _ in range(800)],
        "page-fault": [5000] * luck.randint(126, 130),
        "sys:execve": [350_000 + luck.randint(0, 12_000)],
        "task-exit": [430_000 + luck.randint(0, 18_000)],
        "sys:brk": [2000, 2000 + 6000 * luck.randint(0, 1)],
        "sys:getppid": [100] * 100,
    }
