# SPDX-License-Identifier: GPL-2.0
"""A lab box that is a labgrid place.  labgrid's own client speaks to the coordinator."""

import ast
import fcntl
import importlib.util
import os
import re
import shlex
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any

from xperf_lab import process, ui
from xperf_lab.box.held import Access, Box
from xperf_lab.box.shell import Shell
from xperf_lab.box.spec import BoxSpec
from xperf_lab.errors import FailedError, UnsupportedError, UsageError
from xperf_lab.kernel import cache
from xperf_lab.results.text import listing

# With these, the client would act on the user's own places, and drive their strategies.
_NOT_FOR_THE_CLIENT = ("LG_ENV", "LG_PLACE", "LG_STATE", "LG_INITIAL_STATE", "PLACE", "STATE")
# "show" prints each resource as a Python literal.  Unlike "env", it includes the proxy.
_RESOURCE = re.compile(r"^Acquired resource '(.*?)' .*\n((?:  .*\n)+)", re.MULTILINE)


class Place(Box):
    """A box that labgrid hands out."""

    def connect(self) -> AbstractContextManager[Access]:
        return acquire(self.spec)


@contextmanager
def acquire(spec: BoxSpec) -> Iterator[Access]:
    """Wait for a place, and hold it and keep its console's log until the block ends."""
    wanted = [f"name={spec.place}"] if spec.place else spec.place_tags
    matching(wanted)
    with _reserved(wanted) as token:
        ui.note(f"Waiting for a place with {' '.join(wanted)}")
        _client("wait", token)
        _client("-p", f"+{token}", "acquire")
        shown = _client("-p", f"+{token}", "show")
        name = shown.partition("\n")[0].removeprefix("Place '").removesuffix("':")
        resources = [
            (key, ast.literal_eval(text.strip())) for key, text in _RESOURCE.findall(shown)
        ]
        services = {key: one["params"] for key, one in resources if one["cls"] == "NetworkService"}
        if len(services) != 1 and "default" not in services:
            raise UnsupportedError(
                f"the place {name} needs one NetworkService for ssh, or one that is named "
                f"default; it has {listing(list(services))}"
            )
        shell = _shell(services.get("default") or next(iter(services.values())), spec.ssh_config)
        cycle = shlex.join(_command("-p", f"+{token}", "power", "cycle"))
        ui.note(f"Acquired the place {name}")
        has_console = any(one["cls"] == "NetworkSerialPort" for _, one in resources)
        with _console_log(name, token) if has_console else nullcontext():
            yield Access(shell, name, cycle)


def _shell(service: dict[str, Any], ssh_config: Path | None) -> Shell:
    """Reach a NetworkService by the way that labgrid's own SSH driver takes."""
    address, _, interface = service["address"].partition("%")
    port, extra = service.get("port", 22), service.get("extra", {})
    endpoint = f"[{address}]:{port}" if ":" in address else f"{address}:{port}"
    host = f"ssh://{service['username']}@{endpoint}"
    if not (extra.get("proxy_required") or os.environ.get("LG_PROXY")):
        return Shell(host, ssh_config)
    proxy = Shell(extra.get("proxy") or os.environ["LG_PROXY"], ssh_config)
    if interface:
        bound = [
            "sudo",
            "--non-interactive",
            "labgrid-bound-connect",
            interface,
            address,
            str(port),
        ]
        return Shell(host, ssh_config, proxy=(*proxy.ssh(), shlex.join(bound)))
    return Shell(host, ssh_config, proxy=tuple(proxy.ssh("-W", endpoint)))


def _coordinator() -> str | None:
    """The client does not get the user's environment file, but should use its coordinator."""
    address = os.environ.get("LG_COORDINATOR")
    if path := os.environ.get("LG_ENV"):
        from labgrid.config import Config

        try:
            address = Config(path).get_option("coordinator_address", "") or address
        except Exception as error:
            raise UsageError(f"LG_ENV: labgrid cannot read {path}: {error}") from None
    return address


def _command(*words: str) -> list[str]:
    if not importlib.util.find_spec("labgrid"):
        raise UnsupportedError("places need labgrid: pip install 'xperf-lab[labgrid]'")
    environment = [f"--unset={name}" for name in _NOT_FOR_THE_CLIENT]
    if address := _coordinator():
        environment.append(f"LG_COORDINATOR={address}")
    return ["env", *environment, sys.executable, "-m", "labgrid.remote.client", *words]


def _client(*words: str) -> str:
    try:
        return process.output(_command(*words))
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
    folder = cache.section("places") / cache.digest(_coordinator())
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
    # The place may never have been acquired.
    with suppress(FailedError):
        _client("-p", f"+{note.name}", "release")
    try:
        _client("cancel-reservation", note.name)
    except FailedError as error:
        if "does not exist" not in str(error):
            ui.warn(f"{error}\nThe next xperf-lab that uses a place tries again.")
            return
    note.unlink()


@contextmanager
def _console_log(name: str, token: str) -> Iterator[None]:
    process.require("microcom", needed_by=f"the console of {name}")
    path = cache.section("places") / f"{name}.console"
    ui.note(f"Its console goes to {path}")
    command = process.tied_to_us(_command("-p", f"+{token}", "console", "--listenonly", "--loop"))
    with path.open("ab") as log, process.spawn(command, stdout=log, stderr=subprocess.STDOUT):
        yield
