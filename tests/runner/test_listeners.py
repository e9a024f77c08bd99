"""Whose server a port is. Each test runs with Linux's socket tables, and without, as on macOS."""

import os
import signal
import socket
import subprocess
import sys

import pytest

from wiretape.runner.surroundings import listeners
from wiretape.runner.surroundings.listeners import listener_at, listener_on, listens_below

SERVER = """
import signal, socket
server = socket.create_server(("127.0.0.1", 0), reuse_port=True)
print(server.getsockname()[1], flush=True)
signal.pause()
"""


@pytest.fixture(autouse=True, params=["with tables", "without"])
def system(request, monkeypatch, tmp_path):
    if request.param == "without":
        monkeypatch.setattr(listeners, "_TABLES", tmp_path / "missing")


@pytest.fixture
def run():
    """An agent that has started `(server &)`: the server's parent has ended."""
    starts = ["sh", "-c", '("$0" -Sc "$1" &); echo 0; read _', sys.executable, SERVER]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(starts, process_group=0, **pipes) as agent:
        yield agent.pid, max(int(agent.stdout.readline()) for _ in range(2))
        os.killpg(agent.pid, signal.SIGKILL)


def test_server_whose_parent_has_ended_is_the_runs_own(run):
    agent, port = run
    assert (listener_on(agent, port), listens_below(agent, port)) == ("run", True)
    assert listener_at(agent, "127.0.0.1", port) == "somebody"


@pytest.mark.parametrize(("its_run", "owner"), [("http://a", "run"), ("http://b", "other")])
def test_server_in_a_session_of_its_own_is_known_by_its_wiretape(its_run, owner):
    server = f"import os; os.setsid(); print(os.getpid()){SERVER}"
    line = f'(WIRETAPE_URL={its_run} "$0" -Sc "$1" &); echo 0 >&2; read _'
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    variables = {"WIRETAPE_URL": "http://a"}
    with subprocess.Popen(["sh", "-c", line, sys.executable, server], env=variables, **pipes) as sh:
        pid, port = (int(sh.stdout.readline()) for _ in range(2))
        sh.stderr.readline()
        found = listener_on(sh.pid, port)
        os.kill(pid, signal.SIGKILL)
    assert found == owner


def test_port_that_another_program_shares_is_not_the_runs_own(run):
    agent, port = run
    assert listener_on(agent, port) == "run"
    with socket.create_server(("127.0.0.1", port), reuse_port=True):
        assert listener_on(agent, port) == "other"


def test_port_of_wiretape_is_not_the_runs_own_and_is_nobodys_once_closed():
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
        assert listener_on(os.getpid(), port) == "other"
    assert listener_on(os.getpid(), port) == "nobody"
