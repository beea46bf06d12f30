# SPDX-License-Identifier: GPL-2.0
"""One counted boot."""

import tempfile
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from xperf_lab import results, ui
from xperf_lab.count import landmarks, output, plugin, probes, program
from xperf_lab.count.plugin import Uncounted
from xperf_lab.count.tracer import Tracer
from xperf_lab.errors import FailedError, LabError
from xperf_lab.job import Booted, Job, Measurement, Reply, Request
from xperf_lab.kernel import Kernel
from xperf_lab.results import Run
from xperf_lab.results.model import annotated, uncounted
from xperf_lab.trace import probe
from xperf_lab.trace.model import Trace
from xperf_lab.vm import BootSpec, machine

Serve = Callable[[Request], Reply]


def measure(kernel: Kernel, boot: BootSpec, measurement: Measurement, serve: Serve) -> Booted:
    """Have serve() boot a machine in exact mode, and add net counts and paths to the result.

    If they cannot be had, the stamps' raw counts still stand, and a note says why.
    """
    booted = None
    try:
        tracer = Tracer(kernel, boot, measurement)
        if boot.emulator == "bochs":
            booted = measurement.read(serve(measurement.request()))
            runs = [_stepped(tracer, run) for run in booted.result["runs"]]
        else:
            booted, written = _boot_with_plugin(tracer, measurement, serve)
            if measurement.job.program:
                return _recorded(tracer, booted, written)
            runs = [_counted(tracer, *pair) for pair in _paired(booted, written)]
    except Uncounted as why:
        if measurement.job.program and not kernel.stamps:
            raise
        booted = booted or measurement.read(serve(measurement.request()))
        runs = [uncounted(run, str(why)) for run in booted.result["runs"]]
    return replace(booted, result=results.new(runs))


def traces(
    kernel: Kernel, boot: BootSpec, names: Sequence[str], job: Job | None = None
) -> list[Trace]:
    """Boot once in exact mode, whatever the boot asks for, and return each probe's trace."""
    sites = probe.find_sites(kernel.arch, names)
    job = replace(job or Job(), probes=tuple(site.probe for site in sites))
    boot = replace(boot, accel="exact")
    measurement = Measurement(job, machine.traits_of(kernel.arch, boot))
    tracer = Tracer(kernel, boot, measurement, with_lines=True)
    with ui.progress(f"Tracing {', '.join(names)} on Linux {kernel.release}"):
        if boot.emulator == "bochs":
            return tracer.stepped(job.probes)
        booted, written = _boot_with_plugin(
            tracer, measurement, lambda request: machine.serve(kernel, boot, request)
        )
        run, counts = _paired(booted, written)[0]
        if skipped := run.get("skipped"):
            raise Uncounted("; ".join(f"{name} {why}" for name, why in skipped.items()))
        return [trace for _, trace, _ in tracer.counted(run, counts)]


def _boot_with_plugin(tracer: Tracer, measurement: Measurement, serve: Serve) -> tuple[Booted, str]:
    """Return what the boot gave, and what the plugin wrote."""
    arch, image, cpus = tracer.kernel.arch, tracer.image, tracer.boot.cpus
    library = plugin.loadable(arch, cpus)
    places = [*landmarks.of_kernel(arch, image)]
    if measurement.job.program:
        places += [*landmarks.of_xperf(probe.program(arch), ()), *landmarks.of_spans(arch, image)]
        places += program.rows_of(image)[1]
    else:
        places += landmarks.of_xperf(probe.program(arch), tracer.sites)
    with tempfile.TemporaryDirectory(prefix="xperf-") as folder:
        given, written = Path(folder, "landmarks"), Path(folder, "counts")
        given.write_bytes(landmarks.packed(places))
        options = plugin.options(library, cpus, given, written)
        reply = serve(replace(measurement.request(), emulator_options=options))
        return measurement.read(reply), written.read_text()


def _paired(booted: Booted, written: str) -> list[tuple[Run, output.Counts]]:
    """The runs of xperf's checks come first, and are in no result."""
    runs, counts = booted.result["runs"], list(output.read(written))
    if len(counts) < len(runs):
        raise FailedError("xperf ended, but QEMU's plugin did not see it end")
    return list(zip(runs, counts[-len(runs) :], strict=True))


def _recorded(tracer: Tracer, booted: Booted, written: str) -> Booted:
    """If counting has failed, the program's output and what was stamped are still kept."""
    (run,) = booted.result["runs"]
    try:
        ((_, counts),) = _paired(booted, written)
        run = program.counted(run, counts, program.rows_of(tracer.image)[0])
    except FailedError as error:
        run = annotated(run, {"recording": {**run["recording"], "cut_short": str(error)}})
        booted = replace(booted, problems=(*booted.problems, str(error)))
    return replace(booted, result=results.new([run]))


def _counted(tracer: Tracer, run: Run, counts: output.Counts) -> Run:
    found = dict(run["probes"])
    for name, trace, apart in tracer.counted(run, counts):
        raw = found[name] if tracer.kernel.stamps else probes.with_symbol_spans(found[name], trace)
        found[name] = {**probes.with_paths(probes.with_net(raw, trace), trace), "apart": apart}
    return {**run, "probes": found}


def _stepped(tracer: Tracer, run: Run) -> Run:
    if "recording" in run:
        raise Uncounted("only QEMU counts a whole program")
    found = dict(run["probes"])
    try:
        stepped = tracer.stepped([one.get("call", name) for name, one in found.items()])
    except LabError as error:
        raise Uncounted(f"stepping failed: {error}") from error
    for name, trace in zip(run["probes"], stepped, strict=True):
        found[name] = probes.with_net(found[name], trace)
    return {**run, "probes": found}
