# SPDX-License-Identifier: GPL-2.0
"""A campaign: rounds of variants on several boxes, kept in a folder that it resumes from.

The folder holds campaign.json, and HOST/VARIANT/boot-N.json for each boot
measured.  What is missing is what remains to be done.
"""

import json
import re
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from xperf_lab import cmdline, results, ui
from xperf_lab.box import boot_options, kernels
from xperf_lab.box.driver import FellBackError, Limits, drive
from xperf_lab.box.measurement import Boot, Outcome
from xperf_lab.box.shell import Shell
from xperf_lab.box.survey import Record
from xperf_lab.campaign.folder import Folder
from xperf_lab.campaign.rounds import schedule
from xperf_lab.errors import FailedError, LabError, UsageError
from xperf_lab.files import claim_folder, write_atomic

_FORMAT = "xperf-box-campaign"
_VERSION = 1


class Slot(NamedTuple):
    """One boot of a campaign."""

    round: int
    variant: str


def parse_variants(texts: Sequence[str]) -> dict[str, str]:
    """Read each NAME=OPTIONS."""
    variants: dict[str, str] = {}
    for text in texts:
        name, equals, options = text.partition("=")
        if not equals or not re.fullmatch(r"\w[\w.+-]*", name):
            raise UsageError(
                f"--variant {text!r}: expected NAME=OPTIONS, as in nopti=pti=off, "
                "with a name of letters, digits and _.+-"
            )
        if name in variants:
            raise UsageError(f"--variant {name} is given twice")
        variants[name] = options
    return variants or {"default": ""}


@dataclass(frozen=True)
class Campaign:
    """What to measure on each box."""

    folder: Path
    variants: dict[str, str]
    boots: int = 1
    common: Boot = field(default_factory=Boot)
    xperf_args: tuple[str, ...] = ()
    release: str | None = None
    limits: Limits = field(default_factory=Limits)
    measure_timeout: int = 1800
    program: Path | None = None

    def boot(self, variant: str) -> Boot:
        """Return how to boot a variant."""
        parts = cmdline.needed_by(self.xperf_args), self.common.append, self.variants[variant]
        append = " ".join(parts).strip()
        return Boot(append, self.common.isolate, self.common.tune)

    def slots(self) -> list[Slot]:
        """List the boots in order."""
        return [Slot(*boot) for boot in schedule(list(self.variants), self.boots)]

    def store(self, shell: Shell) -> Folder:
        """Return where a box's boots are kept."""
        return Folder(self.folder / re.sub(r"^\.", "%2E", quote(shell.name, safe="@")))

    def pending(self, shell: Shell) -> list[Slot]:
        """List the boots that remain."""
        store = self.store(shell)
        return [slot for slot in self.slots() if not store.has(slot.variant, slot.round)]

    def keep(self, shell: Shell, slot: Slot, outcome: Outcome) -> None:
        """Store what a boot gave."""
        assert outcome.result is not None
        result = outcome.result
        if len(self.variants) > 1:
            result = results.label(result, baseline=slot.variant == next(iter(self.variants)))
        self.store(shell).keep(slot.variant, slot.round, result["runs"])

    def check_same_kernel(self, shell: Shell, kernel: Record) -> None:
        """Refuse to add to results that another kernel gave."""
        for run in (run for name in self.variants for run in self.store(shell).runs(name)):
            if run.get("build", {}).get("image_sha256") != kernel.image_sha256:
                raise UsageError(
                    f"{shell.name}: the results in {self.folder} are from another kernel than "
                    "the one installed now; choose a new folder with -o"
                )

    @contextmanager
    def opened(self) -> Iterator[None]:
        """Claim the folder: a new one, or one begun with the same settings."""
        for variant in self.variants:
            boot_options.parse_user(self.boot(variant).append)
        settings = {
            "variants": self.variants,
            "append": self.common.append,
            "isolate": self.common.isolate,
            "tune": self.common.tune,
            "xperf_args": list(self.xperf_args),
        }
        with claim_folder(self.folder):
            path = self.folder / "campaign.json"
            if not path.exists():
                document = {"format": _FORMAT, "version": _VERSION, **settings}
                write_atomic(path, json.dumps(document, indent=1) + "\n")
            stored = results.read_document(path)
            results.check_envelope(stored, str(path), _FORMAT, _VERSION)
            for key, value in settings.items():
                if stored.get(key) != value:
                    raise UsageError(
                        f"{self.folder} holds a campaign with {key} = "
                        f"{json.dumps(stored.get(key))}, not {json.dumps(value)}; "
                        "choose a new folder with -o"
                    )
            yield

    def run_on(self, shell: Shell, stop: threading.Event) -> None:
        """Do what remains on one box.  A variant that does not boot is passed over."""
        slots, pending = self.slots(), self.pending(shell)
        failed: dict[str, None] = {}
        with drive(shell, self.release, self.limits, self.program, stop) as current:
            if pending:
                self.check_same_kernel(shell, kernels.choose(current.facts, self.release))
            if len(pending) < len(slots):
                current.note(
                    f"resuming: {len(slots) - len(pending)} of {len(slots)} boots are done"
                )
            for slot in pending:
                if slot.variant in failed:
                    continue
                current.note(f"boot {slots.index(slot) + 1} of {len(slots)}: {slot.variant}")
                try:
                    boot = self.boot(slot.variant)
                    outcome = current.boot(boot, self.xperf_args, (), self.measure_timeout)
                    self.keep(shell, slot, outcome)
                except FellBackError as error:
                    ui.error(str(error))
                    failed[slot.variant] = None
        if failed:
            raise FailedError(f"{shell.name}: did not boot: {', '.join(failed)}")


def side_by_side(shells: Sequence[Shell], job: Callable[[Shell, threading.Event], None]) -> int:
    """Run job for every box at once.  Report each failure, and return the worst status.

    An interrupt asks the jobs to stop and waits for them; a second one does not wait.
    """
    stop = threading.Event()
    statuses = dict.fromkeys(shells, FailedError.status)
    ended = {shell: threading.Event() for shell in shells}

    def work(shell: Shell) -> None:
        try:
            job(shell, stop)
            statuses[shell] = 0
        except KeyboardInterrupt:
            pass
        except (LabError, OSError) as error:
            statuses[shell] = getattr(error, "status", FailedError.status)
            ui.error(str(error))
        finally:
            ended[shell].set()

    for shell in shells:
        threading.Thread(target=work, args=(shell,), daemon=True).start()
    try:
        for event in ended.values():
            event.wait()
    except (KeyboardInterrupt, SystemExit):
        stop.set()
        ui.note("xperf-lab: leaving each box in order first; interrupt again to stop at once")
        for event in ended.values():
            event.wait()
        raise
    return max(statuses.values())
