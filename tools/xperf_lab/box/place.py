# SPDX-License-Identifier: GPL-2.0
"""A lab box that is a labgrid place.  labgrid's own client speaks to the coordinator."""

import fcntl
import importlib.util
import os
import re
import shlex
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

from xperf_lab import process, ui
from xperf_lab.box.held import Access, Box
from xperf_lab.box.shell import Shell
from xperf_lab.box.spec import BoxSpec
from xperf_lab.errors import FailedError, UnsupportedError, UsageError
from xperf_lab.kernel import cache

_CLIENT = [sys.executable, "-m", "labgrid.remote.client"]


class Place(Box):
    """A box that labgrid hands out."""

    def connect(self) -> AbstractContextManager[Access]:
        return acquire(self.spec)


@contextmanager
def acquire(spec: BoxSpec) -> Iterator[Access]:
    """Wait for a place, and hold it and keep its console's log until the block ends."""
    wanted = [f"name={spec.place}"] if spec.place else spec.place_tags
    matching(wanted)
    import yaml  # it comes with labgrid

    with _reserved(wanted) as token:
        ui.note(f"Waiting for a place with {' '.join(wanted)}")
        _client("wait", token)
        _client("-p", f"+{token}", "acquire")
        ((name, target),) = yaml.safe_load(_client("-p", f"+{token}", "env"))["targets"].items()
        resources = {kind: found for each in target["resources"] for kind, found in each.items()}
        if not (service := resources.get("NetworkService")):
            raise UnsupportedError(f"the place {name} has no NetworkService, and so no SSH host")
        address, port = service["address"], service.get("port", 22)
        host = f"ssh://{service['username']}@{f'[{address}]' if ':' in address else address}:{port}"
        cycle = shlex.join([*_CLIENT, "-p", f"+{token}", "power", "cycle"])
        ui.note(f"Acquired the place {name}")
        with _console_log(name, token, "NetworkSerialPort" in resources):
            yield Access(Shell(host, spec.ssh_config), name, cycle)


def _client(*words: str) -> str:
    if not importlib.util.find_spec("labgrid"):
        raise UnsupportedError("places need labgrid: pip install 'xperf-lab[labgrid]'")
    try:
        return process.output([*_CLIENT, *words])
    except FailedError as error:
        said = str(error).splitlines()[-1].strip()
        raise FailedError(f"labgrid-client {shlex.join(words)}: {said}") from None


def matching(wanted: Sequence[str]) -> dict[str, bool]:
    """Say of each place with these tags whether it is free.  With none, a wait would never end."""
    places = dict(re.findall(r"(?m)^Place '(.*)':\n((?: .*\n)*)", _client("--verbose", "places")))
    found = {
        name: "  acquired: None\n" in text and "  reservation: " not in text
        for name, text in places.items()
        if {f"name={name}", *" ".join(re.findall(r"(?m)^  tags: (.*)", text)).split(", ")}
        >= set(wanted)
    }
    if not found:
        there = ", ".join(places) or "none"
        raise UsageError(f"no labgrid place has {' '.join(wanted)}; the places are {there:.500}")
    return found


@contextmanager
def _reserved(wanted: Sequence[str]) -> Iterator[str]:
    """Yield a reservation's token.  A locked file of that name lasts as long as it does."""
    folder = cache.section("places") / cache.digest(os.environ.get("LG_COORDINATOR"))
    folder.mkdir(exist_ok=True)
    with cache.lock("places"):
        for note in folder.iterdir():
            with suppress(BlockingIOError, FileNotFoundError), note.open() as file:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                ui.note("Releasing the place of an xperf-lab that was killed")
                _give_up(note)
        note = folder / _client("reserve", "--shell", *wanted).split("=")[-1].strip()
        held = note.open("w")
        fcntl.flock(held, fcntl.LOCK_EX)
    with held:
        try:
            yield note.name
        finally:
            _give_up(note)


def _give_up(note: Path) -> None:
    with suppress(FailedError):  # it may never have been acquired
        _client("-p", f"+{note.name}", "release")
    try:
        _client("cancel-reservation", note.name)
    except FailedError as error:
        if "does not exist" not in str(error):
            ui.warn(f"{error}\nThe next xperf-lab that uses a place tries again.")
            return
    note.unlink()


@contextmanager
def _console_log(name: str, token: str, has_console: bool) -> Iterator[None]:
    if not has_console:
        yield
        return
    process.require("microcom", needed_by=f"the console of {name}")
    path = cache.section("places") / f"{name}.console"
    ui.note(f"Its console goes to {path}")
    command = process.tied_to_us([*_CLIENT, "-p", f"+{token}", "console", "--listenonly", "--loop"])
    with path.open("ab") as log, process.spawn(command, stdout=log, stderr=subprocess.STDOUT):
        yield
