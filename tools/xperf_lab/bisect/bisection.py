# SPDX-License-Identifier: GPL-2.0
"""One whole bisection: its place in the cache, the choice of meter, and the final report."""

import shutil
from dataclasses import dataclass, replace
from pathlib import Path

from xperf_lab import __version__, ui
from xperf_lab.bisect.bench import Bench, SeriesMisfitError
from xperf_lab.bisect.meters import Counts, Timings
from xperf_lab.bisect.repository import History, Worktree, checkout_of
from xperf_lab.bisect.search import Finding, Meter, UntestableError, search
from xperf_lab.campaign import resume
from xperf_lab.errors import UsageError
from xperf_lab.kernel import cache
from xperf_lab.results.text import number, plural, printable
from xperf_lab.target import Job, Lab, Variant

_FILES_SHOWN = 10


@dataclass(frozen=True)
class Hunt:
    """What to look for.  The variant's kernel names the repository."""

    variant: Variant
    job: Job
    good: str
    bad: str
    # If the job records a program, this is a row of the recording.
    probe: str
    span: str
    # Each commit that is timed boots so often.
    boots: int
    # Only this class of instructions is counted.
    costly: str | None = None


def bisect(hunt: Hunt, lab: Lab, restart: bool = False) -> tuple[str, Finding]:
    """Bisect, or go on with the same hunt where it was interrupted. Return the report."""
    history = History(Path(hunt.variant.kernel.kernel).expanduser())
    good, bad = history.resolve(hunt.good), history.resolve(hunt.bad)
    if not history.between(good, bad):
        raise UsageError(
            f"--good {hunt.good} already contains --bad {hunt.bad}. "
            "--good is the older commit, also when the later one is faster"
        )
    hunt = replace(hunt, good=good, bad=bad)
    with checkout_of(history) as (entry, tree), lab:
        inputs = resume.fingerprint(hunt.variant, lab.target(hunt.variant, hunt.job), entry)
        journal = entry / f"journal-{cache.digest(__version__, good, bad, hunt.probe, inputs)}"
        if restart:
            shutil.rmtree(journal, ignore_errors=True)
        elif any(journal.glob("*/*")):
            ui.note("Resuming: what was measured before the interruption is used again")
        answer = _answer(hunt, history, tree, lab, journal)
        shutil.rmtree(journal)
        return answer


def _answer(
    hunt: Hunt, history: History, tree: Worktree, lab: Lab, journal: Path
) -> tuple[str, Finding]:
    asked = hunt.variant

    def attempt(folder: str, stamps: bool, may_time: bool) -> tuple[str, Finding]:
        ends = hunt.good, hunt.bad
        variant = replace(asked, kernel=replace(asked.kernel, stamps=stamps))
        bench = Bench(tree, variant, lab, hunt.probe, ends, journal / folder, hunt.job)
        bench.journal.mkdir(parents=True, exist_ok=True)
        for end in reversed(ends):
            bench.check_series(end)
        timed = may_time and not hunt.costly and bench.can_time()
        meter: Meter = Counts(bench, hunt.span, hunt.costly)
        if timed or hunt.job.program:
            meter = Timings(bench, hunt.span, hunt.boots if timed else 1)
        finding = search(history, tree, meter, *ends)
        return _report(hunt, history, meter, finding), finding

    if not (journal / "patch-free").exists():
        try:
            return attempt("as-asked", asked.kernel.stamps, may_time=True)
        except SeriesMisfitError as error:
            if hunt.job.program:
                raise
            ui.warn(str(error))
    # Counts with and without stamps cannot be mixed, so the ends are measured again.
    ui.note(f"Using patch-free {'timings' if asked.box else 'instruction counts'} for every commit")
    return attempt("patch-free", stamps=False, may_time=bool(asked.box))


def _report(hunt: Hunt, history: History, meter: Meter, finding: Finding) -> str:
    row = f"{hunt.probe}/{hunt.span}" + (f": {hunt.costly}" if hunt.costly else "")
    ends, suspects = finding.ends, finding.suspects
    if finding.before is None:
        lines = [f"The ends do not differ in {row}: {ends}. There is nothing to bisect."]
        if isinstance(meter, Timings) and meter.boots > 1:
            lines.append("That is within the noise. --boots sees more, and --accel exact counts.")
        elif not (hunt.costly or hunt.job.program):
            lines.append("A mitigation may take a NOP's place: --costly CLASS looks for that.")
        return "\n".join([*lines, "", meter.explain(hunt.good, hunt.bad)])

    if len(suspects) == 1:
        lines = [f"The first bad commit is {history.title(suspects[0])}"]
    else:
        lines = [f"Skipped commits hide the first bad one. It is one of these {len(suspects)}:"]
        lines += [f"  {history.title(commit)}" for commit in suspects]
    changed = history.files(finding.before, suspects[0])
    lines += ["", *(f"  {name}" for name in changed[:_FILES_SHOWN])]
    if changed[_FILES_SHOWN:]:
        lines.append(f"  and {plural(len(changed) - _FILES_SHOWN, 'more file')}")
    try:
        step = meter.change(finding.before, suspects[0])
    except UntestableError as error:
        ui.warn(str(error))
        lines += ["", "Its parent cannot be measured, so this is the change since --good."]
        step = meter.change(hunt.good, suspects[0])
        finding = replace(finding, before=hunt.good)
    assert finding.before is not None
    lines += ["", f"{row}: {step}, against {history.title(finding.before)}"]
    if not step.real:
        lines.append("On its own it makes no clear difference, so do not trust this finding.")
    elif isinstance(meter, Counts) and abs(step.delta - ends.delta) >= 1:
        rest = number(ends.delta - step.delta, sign=True)
        lines.append(f"Other commits account for {rest}: bisect on either side to find them.")
    return "\n".join([*map(printable, lines), "", meter.explain(finding.before, suspects[0])])
