# SPDX-License-Identifier: GPL-2.0
"""Places, with labgrid's own coordinator and exporter on loopback, and a fake box."""

import json
import os
import socket
import subprocess
import sys
import threading
import time
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from xperf_lab import box as lab_box
from xperf_lab import process, results
from xperf_lab.box import Limits
from xperf_lab.target import place

EXPORTED = """\
lab1:
  NetworkService: {{address: lab1.invalid, username: root, port: 2222}}
  NetworkPowerPort: {{model: simplerest, host: "http://127.0.0.1:{pdu}/{{value}}", index: 0}}
  NetworkSerialPort: {{host: 127.0.0.1, port: {console}, protocol: raw}}
"""
STUDY = """\
boots = 1
baseline = { arch = "x86_64", append = "v=1" }
variant = [{ name = "other", append = "v=2" }]
"""
HOLD = """\
from xperf_lab.kernel import KernelSpec
from xperf_lab.target import Variant, place
from xperf_lab.vm import BootSpec
with place.acquire(Variant("", KernelSpec(), BootSpec(), place="one")):
    print(flush=True)
    input()
"""
RUN = ("run", "--arch", "x86_64", "--json")


class Pdu(BaseHTTPRequestHandler):
    switched_on = None

    def do_GET(self):
        if self.path == "/1":
            Pdu.switched_on()
        self.send_response(200)
        self.end_headers()


def client(*words):
    return process.output([sys.executable, "-m", "labgrid.remote.client", *words])


def until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.2)


def greet(server, connections):
    while True:
        connections.append(server.accept()[0])
        connections[-1].sendall(b"Linux version 6\r\n")


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    folder = tmp_path_factory.mktemp("labgrid")
    with socket.create_server(("127.0.0.1", 0)) as spare:
        address = spare.getsockname()
    pdu, console = HTTPServer(("127.0.0.1", 0), Pdu), socket.create_server(("127.0.0.1", 0))
    threading.Thread(target=pdu.serve_forever, daemon=True).start()
    threading.Thread(target=greet, args=(console, []), daemon=True).start()
    text = EXPORTED.format(pdu=pdu.server_port, console=console.getsockname()[1])
    (folder / "exported.yaml").write_text(text)
    with ExitStack() as stack, pytest.MonkeyPatch.context() as patch:

        def start(module, *words):
            command = [sys.executable, "-m", f"labgrid.remote.{module}", *words]
            stack.enter_context(process.spawn(process.tied_to_us(command), cwd=folder))

        def listening():
            with socket.socket() as probe:
                return probe.connect_ex(address) == 0

        patch.setenv("LG_COORDINATOR", "{}:{}".format(*address))
        patch.setenv("no_proxy", "127.0.0.1")
        start("coordinator", "--listen", os.environ["LG_COORDINATOR"])
        until(listening)
        start("exporter", "--name", "rack", "exported.yaml")
        client("-p", "one", "create")
        client("-p", "one", "add-match", "rack/lab1/*")
        client("-p", "one", "set-tags", "cpu=icelake", "room=a")
        until(lambda: "NetworkService" in client("resources"))
        yield


@pytest.fixture
def release(fleet, box, package, tmp_path, monkeypatch):
    """The box's kernel.  After each test, nothing is held or reserved."""
    monkeypatch.setenv("XPERF_CACHE", str(tmp_path / "cache"))
    yield lab_box.install(box.shell, package)
    assert client("reservations") + client("places", "--acquired") == ""


def holder(repo, **environment):
    environment |= {"PYTHONPATH": os.pathsep.join([str(repo / "tools"), *sys.path])}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    return process.spawn([sys.executable, "-c", HOLD], env=os.environ | environment, **pipes)


def test_a_hung_box_gets_a_power_cycle(box, release, on_box, tmp_path, monkeypatch):
    def switched_on():
        (box.root / "knobs/down").unlink()

    monkeypatch.setattr(Pdu, "switched_on", switched_on)
    monkeypatch.setattr(place, "limits", lambda _, reset: Limits(reboot=2, reset_command=reset))
    words = ("--place", "one", "--release", release, "--append", "test.hang")
    status, _, errors = on_box(*RUN, *words)
    assert status == 4 and "running the reset command" in errors and "fell back to" in errors
    assert on_box.hosts == ["ssh://root@lab1.invalid:2222"]
    assert "Linux version 6" in (tmp_path / "cache/places/one.console").read_text(errors="replace")


@pytest.mark.full
def test_a_second_user_waits_for_the_first(box, release, on_box, repo, tmp_path):
    def hand_over(first, waited):
        until(lambda: "state: waiting" in client("reservations"))
        waited.append(list(box.boots))
        first.communicate(b"\n")

    with holder(repo, LG_USERNAME="first", XPERF_CACHE=str(tmp_path / "theirs")) as first:
        first.stdout.readline()
        (thread := threading.Thread(target=hand_over, args=(first, waited := []))).start()
        status, output, errors = on_box(*RUN, "--place-tags", "room=a", "--release", release)
        thread.join()
    assert (status, waited) == (0, [[]]), errors
    assert json.loads(output)["runs"][0]["box"]["place"] == "one"


@pytest.mark.full
def test_a_study_resumes_after_a_client_was_killed(box, release, on_box, repo, tmp_path):
    (tmp_path / "s.toml").write_text(STUDY)
    study = ("study", tmp_path / "s.toml", "--place-tags", "cpu=icelake", "-o", tmp_path / "out")
    assert on_box(*study)[0] == 0
    with holder(repo) as killed:
        killed.stdout.readline()
        os.killpg(killed.pid, 9)
    assert "one" in client("places", "--acquired")
    status, _, errors = on_box(*study, "--boots", 2)
    assert status == 0 and "was killed" in errors and "Resuming: 2 of 4" in errors
    assert "Waiting for a place with name=one" in errors
    assert len(results.load(tmp_path / "out")["runs"]) == 4


def test_a_place_that_does_not_exist_is_not_waited_for(release, on_box):
    status, _, errors = on_box(*RUN, "--place-tags", "cpu=zen4", "--release", release)
    assert status == 2 and "no labgrid place has cpu=zen4; the places are one" in errors


def test_a_study_says_so_for_each_variant(release, on_box, tmp_path):
    (tmp_path / "s.toml").write_text(STUDY)
    status, _, errors = on_box("study", tmp_path / "s.toml", "--place", "two", "-o", tmp_path / "o")
    assert (status, errors.count("no labgrid place has name=two")) == (4, 2), errors
