"""The tutorial's own files and commands, in an empty folder and on the real node."""

import json
import re
import signal
import socket
import subprocess
import sys
from pathlib import Path

import httpx
import psutil
import pytest

from scripts.node_env import node_python
from tests.support.nodes import CURRENT
from tests.support.server import reserved_port
from tests.support.tutorial import PAGE, followed

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def installed_node(monkeypatch):
    monkeypatch.setenv("ASTROMESH_NODE_PYTHON", str(node_python(CURRENT)))


def turn(url, **body):
    response = httpx.post(f"{url}/chat/", json={"id": "chat", **body}, timeout=60)
    return json.loads(re.findall(r"(?m)^data: (.*)", response.text)[-1])["meta"]


def test_each_step_works_as_shown(tmp_path):
    refund, status = '/call refund {"number": 1042}', '/call find_order {"number": 1042}'
    with followed(tmp_path, Path(sys.executable).parent) as url:
        assert "<form" in httpx.get(url).text
        asked = turn(url, message=refund)
        assert turn(url, message=status)["answer"] == "The tool said: shipped"
        approved = turn(url, approval={"id": asked["pending"]["id"], "approved": True})
        afterwards = turn(url, message=status)
    page = [refund, asked["answer"], approved["answer"], status, afterwards["answer"]]
    assert "\n".join(["```text", *page, "```"]) in PAGE


def node_command(port, model_port):
    return [
        sys.executable,
        "-m",
        "astromesh_adk",
        "node",
        f"--port={port}",
        f"--model-port={model_port}",
    ]


def test_the_node_command_says_where_it_is_and_stops_at_ctrl_c():
    port, model_port = reserved_port(), reserved_port()
    with subprocess.Popen(
        node_command(port, model_port), stdout=subprocess.PIPE, text=True
    ) as node:
        said = "".join(node.stdout.readline() for _ in range(3))
        node.send_signal(signal.SIGINT)
    assert said.replace(str(port), "8700").replace(str(model_port), "8701") in PAGE
    assert said.startswith("The node is at")
    assert node.returncode == 130
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", port))


def test_the_node_command_ends_when_its_node_dies():
    command = node_command(reserved_port(), reserved_port())
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as ours:
        try:
            ours.stdout.readline()
            [node] = psutil.Process(ours.pid).children()
            node.kill()
            _, said = ours.communicate(timeout=30)
        finally:
            ours.terminate()
    assert ours.returncode == 1
    assert b"The node has stopped, with status -9" in said
    assert b"Uvicorn running" in said


@pytest.mark.parametrize("taken", ["port", "model_port"])
def test_the_node_command_names_a_port_that_is_taken(taken):
    ports = {"port": reserved_port(), "model_port": reserved_port()}
    with socket.create_server(("127.0.0.1", ports[taken])):
        done = subprocess.run(node_command(**ports), capture_output=True, text=True)
    assert done.returncode == 1
    assert str(ports[taken]) in done.stderr
    assert "address already in use" in done.stderr.lower()
