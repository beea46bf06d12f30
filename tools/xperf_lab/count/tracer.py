# SPDX-License-Identifier: GPL-2.0
"""Makes the traces of a boot, from the plugin's paths or from Bochs's steps."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain

from xperf_lab.count import witness
from xperf_lab.count.output import Counts, RawPath
from xperf_lab.count.plugin import Uncounted
from xperf_lab.job import Job, Measurement
from xperf_lab.kernel import Kernel
from xperf_lab.results import Run
from xperf_lab.results.types import Apart
from xperf_lab.trace import assemble, probe, step_bochs
from xperf_lab.trace.assemble import Assembler, Cut
from xperf_lab.trace.decode import Decoder, guess_slide
from xperf_lab.trace.elf import Image
from xperf_lab.trace.lines import source_lines
from xperf_lab.trace.model import Trace
from xperf_lab.trace.probe import Site
from xperf_lab.vm import BootSpec, emulators, machine


class Tracer:
    """Knows a kernel and how a job boots it.  with_lines: instructions get their source lines."""

    def __init__(
        self, kernel: Kernel, boot: BootSpec, measurement: Measurement, with_lines: bool = False
    ) -> None:
        job = measurement.job
        self.kernel, self.image = kernel, Image(kernel.vmlinux)
        self.sites = probe.all_sites(kernel.arch)
        self.boot = machine.widened(boot, job.boot_options, job.cpus_needed)
        self._measurement, self._with_lines = measurement, with_lines
        if kernel.stamps and not self.image.marks:
            raise Uncounted("this kernel's series is of an earlier method: rebuild the kernel")

    def counted(self, run: Run, counts: Counts) -> Iterator[tuple[str, Trace, Apart]]:
        """Yield each probe's name in the run, its trace, and what was kept apart from that.

        It is an error if the plugin's counts are not the stamps'.
        """
        arch = self.kernel.arch
        decoder = Decoder(arch, self.image, counts.code, counts.slide)
        for name, site, paths in self._paths(run, counts):
            cuts = [(raw, assemble.cut(arch, decoder, site, raw.stays)) for raw in paths]
            witness.hold(name, run["probes"][name], site, cuts)
            cuts = without_preempted(cuts)
            trace = self._trace(site, [(cut, raw.count) for raw, cut in cuts])
            witness.hold_points(name, run["probes"][name], trace)
            yield name, trace, _apart(trace, cuts)

    def stepped(self, probes: Sequence[str]) -> list[Trace]:
        """Boot Bochs under its debugger, and return the usual path of each probe."""
        arch, job = self.kernel.arch, self._measurement.job
        sites = probe.find_sites(arch, probes)
        stepped = Job(
            probes=tuple(site.probe for site in sites),
            conditions=job.conditions,
            detail=job.detail,
            no_split=job.no_split,
        )
        boot = replace(self.boot, timeout=self.boot.timeout * len(sites))
        measurement = Measurement(stepped, machine.traits_of(arch, boot))
        command = list(measurement.command().argv)
        paths, code = step_bochs.step(self.kernel, boot, command, measurement.files(), sites)
        ran = [pc for path, _ in paths for pc in path if assemble.in_kernel(pc)]
        code = {pc: code[pc] for pc in ran}
        decoder = Decoder(arch, self.image, code, guess_slide(arch, self.image, ran, code))
        return [
            self._trace(site, [(assemble.cut(arch, decoder, site, assemble.stays_in(path)), count)])
            for site, (path, count) in zip(sites, paths, strict=True)
        ]

    def _paths(self, run: Run, counts: Counts) -> Iterator[tuple[str, Site, list[RawPath]]]:
        """Pair the run's probes with the plugin's sites.  Own calls take theirs in order."""
        seen = {self.sites[number].probe: number for number in sorted(counts.paths)}
        own = (number for stub, number in seen.items() if stub.startswith(probe.OWN_STUB))
        for name, found in run["probes"].items():
            if not found.get("samples"):
                continue
            number = next(own, None) if "call" in found else seen.get(name)
            if number is None:
                raise witness.disagreement(name, ["the plugin saw no crossing"])
            site = replace(self.sites[number], probe=found.get("call", name))
            yield name, site, counts.paths[number]

    def _trace(self, site: Site, paths: Sequence[tuple[Cut, int]]) -> Trace:
        lines = {}
        if self._with_lines:
            addresses = {step.address for step in chain(*(cut.steps for cut, _ in paths))}
            lines = source_lines(self.image, addresses, f"{self.kernel.cross_compile}addr2line")
        trace = Assembler(self.kernel.arch, self._environment(), lines).trace(site, paths)
        return replace(trace, options=self.kernel.describe().get("options", {}))

    def _environment(self) -> dict[str, str]:
        origin = self.kernel.describe()
        environment = {
            "kernel": self.kernel.release,
            "compiler": origin.get("compiler", "").partition(";")[0],
            "cflags": origin.get("cflags", ""),
            "config": origin.get("config_sha256", "")[:12],
            "image": origin.get("image_sha256", "")[:12],
            "patches": " ".join(origin.get("patches", ())),
            "cpu_model": emulators.of(self.boot).cpu_model(self.kernel.arch, self.boot),
            "append": self.boot.append,
        }
        if conditions := self._measurement.placed().conditions:
            environment["with"] = ",".join(sorted(map(str, conditions)))
        return environment


def without_preempted(paths: list[tuple[RawPath, Cut]]) -> list[tuple[RawPath, Cut]]:
    """Drop the crossings that lost their CPU by accident, as xperf does where it has stamps.

    It is no accident if most of them do, or if the handler itself has called the scheduler.
    """

    def is_preempted(raw: RawPath, cut: Cut) -> bool:
        if cut.stamped or not raw.switched:
            return False
        steps = zip(cut.steps, cut.spans, strict=True)
        return not any(step.symbol == "schedule" and span == "handler" for step, span in steps)

    kept = [path for path in paths if not is_preempted(*path)]
    is_most = 2 * sum(raw.count for raw, _ in kept) > sum(raw.count for raw, _ in paths)
    return kept if is_most else paths


def _apart(trace: Trace, paths: Iterable[tuple[RawPath, Cut]]) -> Apart:
    interrupts, others = 0, 0
    for raw, cut in paths:
        interrupts += raw.interrupts + cut.spans.count(None) * raw.count
        others += raw.others
    thunks = sum(path.placed() * path.count for path in trace.paths)
    return {
        "thunks": round(thunks / trace.crossings, 4),
        "interrupts": round(interrupts / trace.crossings, 4),
        "others": round(others / trace.crossings, 4),
    }
