# SPDX-License-Identifier: GPL-2.0
"""Places, with labgrid's own coordinator and exporter on loopback, and a fake box."""

import socket
import threading

import pytest
from tests.box.fleet import fleet as exported
from tests.box.fleet import nothing_is_held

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


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    """What to do when the one place is switched on, by its name."""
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
    with exported(tmp_path_factory.mktemp("labgrid"), {"one": resources}, lambda n: actions[n]()):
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
    assert status == 2 and "no labgrid place has cpu=zen4; the places are one" in errors


def test_a_study_says_so_for_each_variant(release, on_box, tmp_path):
    (tmp_path / "s.toml").write_text(STUDY)
    status, _, errors = on_box("study", tmp_path / "s.toml", "--place", "two", "-o", tmp_path / "o")
    assert (status, errors.count("no labgrid place has name=two")) == (4, 2), errors
