# SPDX-License-Identifier: GPL-2.0
"""Places, with labgrid's own coordinator and exporter on loopback, and a fake box."""

import os
import socket
import threading

import pytest
from tests.box.fleet import client, nothing_is_held
from tests.box.fleet import fleet as exported

from xperf_lab import box as lab_box
from xperf_lab import results

STUDY = """\
boots = 1
baseline = { arch = "x86_64", append = "v=1" }
variant = [{ name = "other", append = "v=2" }]
"""
RUN = ("run", "--arch", "x86_64", "--json")


def greet(server, connections):
    while True:
        connections.append(server.accept()[0])
        connections[-1].sendall(b"Linux version 6\r\n")


def service(address):
    return {"cls": "NetworkService", "address": address, "username": "root"}


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    """What to do when a place is switched on, by its name."""
    console, actions = socket.create_server(("127.0.0.1", 0)), {}
    threading.Thread(target=greet, args=(console, []), daemon=True).start()
    resources = {
        "NetworkService": {"address": "lab1.invalid", "username": "root", "port": 2222},
        "NetworkSerialPort": {
            "host": "127.0.0.1",
            "port": console.getsockname()[1],
            "protocol": "raw",
        },
    }
    places = {
        "one": resources,
        "mine": {"NetworkService": service("mine.invalid")},
        "named": {"default": service("lab1.invalid"), "pdu-bmc": service("bmc.invalid")},
        "unnamed": {"a": service("lab1.invalid"), "b": service("bmc.invalid")},
        "linked": {"NetworkService": service("fe80::1%lab0")},
    }
    with exported(tmp_path_factory.mktemp("labgrid"), places, lambda name: actions[name]()):
        yield actions


@pytest.fixture
def release(fleet, box, package, tmp_path, monkeypatch):
    """The box's kernel.  After each test, nothing is held or reserved."""
    monkeypatch.setenv("XPERF_CACHE", str(tmp_path / "cache"))
    yield lab_box.install(box.shell, package)
    assert nothing_is_held()


def test_a_hung_box_gets_a_power_cycle(box, release, on_box, fleet, tmp_path):
    fleet["one"] = (box.root / "knobs/down").unlink
    words = ("--place", "one", "--release", release, "--append", "test.hang", "--reboot-timeout", 2)
    status, _, errors = on_box(*RUN, *words)
    assert status == 4 and "running the reset command" in errors and "fell back to" in errors
    assert [shell.host for shell in on_box.shells] == ["ssh://root@lab1.invalid:2222"]
    assert "Linux version 6" in (tmp_path / "cache/places/one.console").read_text(errors="replace")


def test_the_box_command_takes_a_place(box, release, on_box, tmp_path):
    status, _, errors = on_box("box", "run", "--place", "one", "-o", tmp_path / "out")
    assert status == 0, errors
    assert results.load(tmp_path / "out/one")["runs"][0]["box"]["place"] == "one"


def test_a_place_that_does_not_exist_is_not_waited_for(release, on_box):
    status, _, errors = on_box(*RUN, "--place-tags", "cpu=zen4", "--release", release)
    assert status == 2 and "no labgrid place has cpu=zen4; the places are linked, mine" in errors


def test_a_study_says_so_for_each_variant(release, on_box, tmp_path):
    (tmp_path / "s.toml").write_text(STUDY)
    status, _, errors = on_box("study", tmp_path / "s.toml", "--place", "two", "-o", tmp_path / "o")
    assert (status, errors.count("no labgrid place has name=two")) == (4, 2), errors


def test_the_users_own_place_is_left_alone(release, on_box, tmp_path, monkeypatch):
    client("-p", "mine", "acquire")
    (tmp_path / "env.yaml").write_text(
        f"options: {{coordinator_address: '{os.environ['LG_COORDINATOR']}'}}\n"
        "targets: {main: {resources: {RemotePlace: {name: mine}}}}\n"
    )
    with monkeypatch.context() as patch, socket.socket() as deaf:
        patch.setenv("LG_ENV", str(tmp_path / "env.yaml"))
        patch.setenv("LG_STATE", "shell")
        # The file's coordinator comes before this port of ours, on which nothing listens.
        deaf.bind(("127.0.0.1", 0))
        patch.setenv("LG_COORDINATOR", "{}:{}".format(*deaf.getsockname()))
        status, _, errors = on_box("box", "plan", "--place", "named")
    held = client("places", "--acquired").split()
    client("-p", "mine", "release")
    assert (status, held[0]) == (0, "mine"), errors
    assert [shell.host for shell in on_box.shells] == ["ssh://root@lab1.invalid:22"]


def test_of_several_services_none_is_guessed(release, on_box):
    status, _, errors = on_box("box", "plan", "--place", "unnamed")
    assert (status, on_box.shells) == (3, []) and "named default; it has a, b" in errors


def test_an_address_on_the_exporters_link_is_reached_through_the_exporter(release, on_box):
    assert on_box("box", "plan", "--place", "linked")[0] == 0
    proxy, shell = on_box.shells
    assert shell.host == "ssh://root@[fe80::1]:22" and proxy.host == socket.getfqdn()
    assert shell.proxy[-1] == "sudo --non-interactive labgrid-bound-connect lab0 fe80::1 22"
    assert any(word.startswith("-oProxyCommand=ssh ") for word in shell.argv("true"))
