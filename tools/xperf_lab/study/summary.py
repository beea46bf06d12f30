# SPDX-License-Identifier: GPL-2.0
"""A study as text: the plan before it runs, and the outcome after."""

from collections.abc import Mapping

from xperf_lab import results, ui
from xperf_lab.campaign.folder import Folder
from xperf_lab.compare.effect import effect
from xperf_lab.errors import LabError, UsageError
from xperf_lab.report import as_text
from xperf_lab.report.analysis import analyse
from xperf_lab.report.grouping import Input, group
from xperf_lab.results.text import plural, printable, table, wrap
from xperf_lab.study.expected import pcid_warning, unmet
from xperf_lab.study.model import Study
from xperf_lab.target.variant import with_kernels_for
from xperf_lab.vm.emulators import EMULATORS


def plan(study: Study) -> str:
    """Show each variant with all that it inherits."""
    rows = [["variant", "runs on", "kernel", "boot options"]]
    for variant in with_kernels_for(study.job, study.variants):
        box, boot = variant.box, variant.boot
        emulator = f"{EMULATORS[boot.emulator].TITLE} {boot.cpu_model or ''}".strip()
        kernel = variant.kernel.title()
        if box and not box.builds:
            kernel = box.release or "as installed"
        conditions = "".join(f" --with {one}" for one in variant.conditions)
        options = (boot.append + conditions).strip()
        rows.append([variant.name, box.name if box else emulator, kernel, options])
    program = study.job.program
    xperf = f"xperf record -- {program.command}" if program else "xperf"
    names = ", ".join([xperf, *(workload.name for workload in study.job.workloads)])
    last = f"{plural(study.rounds, 'boot')} of each, running {names}"
    return "\n".join(
        [printable(study.title), "", *table(rows, left=range(4)), "", printable(last), ""]
    )


def outcome(study: Study, folder: Folder, failures: Mapping[str, LabError]) -> str:
    """Show the overhead table and what was in effect."""
    baseline = study.variants[0].name
    runs = {variant.name: folder.runs(variant.name) for variant in study.variants}
    rows = []
    for variant in study.variants:
        name = variant.name
        lines = [f"FAILED: {str(failures[name]).splitlines()[0]}"] if name in failures else []
        if why := unmet(variant, runs[name]):
            lines.append(why)
            # Its figures are those of whatever the kernel chose instead.
            runs[name] = []
        if name != baseline and runs[name] and runs[baseline]:
            lines += [*effect(runs[baseline], runs[name]).lines(), *wrap(variant.note, 80, "")]
        rows += [[f"  {name}" if line is lines[0] else "", line] for line in lines]
    everything = [run for found in runs.values() for run in found]
    blocks = [_table(study, everything, bool(runs[baseline]))] if everything else []
    blocks.append("\n".join([f"In effect, against {baseline}:", *table(rows, left=(0, 1)), ""]))
    if warning := pcid_warning(study, everything):
        blocks.append(warning + "\n")
    return "\n".join(blocks)


def _table(study: Study, runs: list[results.Run], has_baseline: bool) -> str:
    try:
        if has_baseline:
            analysed = analyse(group([Input("", "", runs)]), study.title)
            return as_text.render(analysed, details=False)
    except UsageError as error:
        ui.warn(f"the variants cannot be compared: {error}")
    return results.render(results.new(runs))
