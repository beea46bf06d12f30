# SPDX-License-Identifier: GPL-2.0
"""Doing what a request asks in a guest, with the files that its programs turn out to need."""

import os
from collections.abc import Sequence
from dataclasses import replace

from xperf_lab import ui
from xperf_lab.job import Reply, Request
from xperf_lab.kernel import Kernel
from xperf_lab.vm import guest, manifest, memory, scout
from xperf_lab.vm.spec import BootSpec


def run(kernel: Kernel, boot: BootSpec, request: Request) -> tuple[Reply, Sequence[int]]:
    """Return a reply without labels, and the CPUs here that the guest's were pinned to."""
    boot = replace(boot, timeout=sum(command.timeout for command in request.commands))
    if request.mirror:
        if request.mirror.scouted is None:
            ui.note("Scouting: a first boot learns which files the program needs")
            request.mirror.scouted = scout.scout(kernel, boot, request)
        boot = memory.grown(boot, request.mirror.scouted.memory)

    contents = {**request.files, **manifest.files_for(request.commands, request.mirror)}
    contents["/fetch"] = b"".join(os.fsencode(place) + b"\0" for place in request.fetch)
    with guest.start(kernel, boot, request.commands, contents, request.emulator_options) as running:
        results = running.finish().results
    sent = running.sent_afterwards()
    fetched = {
        place: data for place, data in zip(request.fetch, sent, strict=False) if data is not None
    }
    reply = Reply(results, fetched, {})
    if request.mirror:
        changes, problems = manifest.read_changes(sent[-1] or b"")
        if sent[-1] is None:
            problems.append("the guest could not list the files that changed")
        reply = replace(reply, changes=changes, problems=problems)
    return reply, running.host_cpus
