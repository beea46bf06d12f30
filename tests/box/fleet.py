# SPDX-License-Identifier: GPL-2.0
"""labgrid's own coordinator and exporter on loopback, with a stand-in for the power switch."""

import json
import os
import socket
import sys
import threading
import time
from contextlib import ExitStack, contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from xperf_lab import process


def client(*words):
    return process.output([sys.executable, "-m", "labgrid.remote.client", *words])


def until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.2)


def nothing_is_held():
    return client("reservations") + client("places", "--acquired") == ""


@contextmanager
def fleet(folder, places, switched_on):
    """Export places, given each one's resources.  All have the tags cpu=icelake and room=a."""

    class Switch(BaseHTTPRequestHandler):
        def do_GET(self):
            name, value = self.path[1:].split("/")
            if value == "1":
                switched_on(name)
            self.send_response(200)
            self.end_headers()

    with socket.create_server(("127.0.0.1", 0)) as spare:
        address = spare.getsockname()
    switch = HTTPServer(("127.0.0.1", 0), Switch)
    threading.Thread(target=switch.serve_forever, daemon=True).start()
    for name, resources in places.items():
        url = f"http://127.0.0.1:{switch.server_port}/{name}/{{value}}"
        resources["NetworkPowerPort"] = {"model": "simplerest", "host": url, "index": 0}
    (folder / "exported.yaml").write_text(json.dumps(places, indent=1))
    services = sum("address" in one for found in places.values() for one in found.values())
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
        for name in places:
            client("-p", name, "create")
            client("-p", name, "add-match", f"rack/{name}/*")
            client("-p", name, "set-tags", "cpu=icelake", "room=a")
        until(lambda: client("resources").count("NetworkService") == services)
        yield
