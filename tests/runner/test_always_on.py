"""A service is recorded through real sockets. tests/session/test_folder.py has the finer points."""

import gzip
import re
import shlex
import signal
import socket
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from http.client import HTTPConnection

import httpx
import pytest
from websockets.sync.client import connect

from harness.cli import ROOT
from wiretape.traffic.cassette.folder import read_recording
from wiretape.traffic.conversation_ids import conversation_ids
from wiretape.traffic.limits import BODY_BYTES

SERVICE = ROOT / "tests/agents/chat_service.py"
COOKIE, TICKET = "c" + "9Xq2LmT7vB4nR8sK1dW5", "t" + "4Hj8PzQ1wE6rY3uN9aS7"
PASSWORD, IN_PROTOCOL = "hunter2" + "Zq81", "p" + "7Gd3KxV9bM2cF5hL8jT4"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as bound:
        return bound.getsockname()[1]


def wait_until(is_so):
    deadline = time.monotonic() + 60
    while not is_so():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def takes_connections(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def ask(port, target, method="GET", body=None, **headers):
    """Return the status, headers and body as they came."""
    with closing(HTTPConnection("127.0.0.1", port, timeout=60)) as connection:
        connection.request(method, target, body, headers)
        reply = connection.getresponse()
        return reply.status, [h for h in reply.getheaders() if h[0] != "Date"], reply.read()


def health(port):
    return httpx.get(f"http://127.0.0.1:{port}/_wiretape/health", trust_env=False, timeout=60)


def all_bytes(folder):
    return b"".join(file.read_bytes() for file in folder.iterdir())


@contextmanager
def running(cli, *words, **how):
    process = cli.start(*words, **how)
    try:
        yield process
    finally:
        process.terminate()
        process.wait(60)


def test_service_is_recorded_with_no_secret_and_its_last_turn_finishes(cli, upstream):
    front, own, folder = free_port(), free_port(), cli.folder / "staging"
    may_plan = threading.Event()
    upstream.on("/plan")(lambda handler: (may_plan.wait(60), handler.reply({})))
    upstream.on("/answer")(lambda handler: handler.stream(["data: a\n\n", "data: b\n\n"]))
    flags = ["--inbound", f"{front}=http://127.0.0.1:{own}", "--ignore", "/healthz"]
    how = {"trust_env": False, "timeout": 60, "limits": httpx.Limits(keepalive_expiry=None)}
    client, kept = (httpx.Client(base_url=f"http://127.0.0.1:{front}", **how) for _ in range(2))
    command = ["record", "staging/", *flags, "--", sys.executable, SERVICE, own]
    with (
        running(cli, *command) as process,
        client,
        kept,
        ThreadPoolExecutor() as pool,
        ExitStack() as stack,
    ):
        wait_until(lambda: takes_connections(own))
        assert kept.get("/healthz").json() == "ok"
        login = client.post("/login", json={"user": "ann", "password": PASSWORD})
        assert (login.json()["ticket"], login.cookies["session"]) == (TICKET, COOKIE)
        protocols = ["bearer", IN_PROTOCOL]
        opening = connect(f"ws://127.0.0.1:{front}/ws", subprotocols=protocols, proxy=None)
        talk = stack.enter_context(opening)
        talk.send("hello")
        assert talk.recv() == "HELLO"
        headers = {"authorization": f"Bearer {TICKET}", "x-correlation-id": "conv-1"}
        turn = pool.submit(client.post, "/chat", json={"q": "hi"}, headers=headers)
        wait_until(lambda: upstream.seen)
        assert read_recording(folder).exchanges, "the folder is read while it is written"
        for secret in (TICKET, COOKIE, PASSWORD, IN_PROTOCOL):
            assert secret.encode() not in all_bytes(folder)

        process.send_signal(signal.SIGTERM)
        wait_until(lambda: not takes_connections(front))
        wait_until(lambda: kept.get("/healthz").status_code == 503)
        may_plan.set()
        assert turn.result().text == "data: a\n\ndata: b\n\n"
        result = cli.finish(process)

    assert result.code == 0, result.err
    assert f"call http://127.0.0.1:{front}" in result.err
    assert "recorded 6 exchanges to staging/" in result.err
    exchanges = read_recording(folder).exchanges
    assert [(e.request.method, e.request.url.rpartition("/")[2], e.inbound) for e in exchanges] == [
        ("POST", "login", True),
        ("GET", "ws", True),
        ("SEND", "ws", True),
        ("POST", "chat", True),
        ("POST", "plan", False),
        ("POST", "answer", False),
    ]
    assert (exchanges[1].ending, exchanges[1].response.body) == ("open", b"data: HELLO\n\n")
    assert (exchanges[3].ending, bool(exchanges[3].response.chunks)) == ("complete", True)
    assert conversation_ids(exchanges)[3] == "conv-1"
    assert cli("verify", *folder.iterdir()).code == 0
    for secret in (TICKET, COOKIE, PASSWORD, IN_PROTOCOL):
        assert secret.encode() not in all_bytes(folder)


@pytest.fixture
def served(cli, upstream):
    """The manual's command, in front of `upstream` and of a service that is down."""
    page = (ROOT / "docs/reference/services.md").read_text()
    [command] = re.findall(r"(?m)^wiretape (serve record .*)", page)[:1]
    front, down, port = free_port(), free_port(), free_port()
    words = shlex.split(command.replace("8080=http://127.0.0.1:8000", f"{front}={upstream.url}"))
    words += ["--inbound", f"{down}=http://127.0.0.1:{free_port()}"]
    words += ["--host", "127.0.0.1", "--port", port]
    with running(cli, *words, env={"WIRETAPE_TOKEN": "t" * 16}) as process:
        assert "listening on" in process.stderr.readline()
        yield process, front, down, port


def test_inbound_port_changes_nothing_and_leads_only_to_its_service(cli, upstream, served):
    process, front, down, port = served
    packed = gzip.compress(b"plain words")
    upstream.on("/zip")(lambda handler: handler.reply(packed, Content_Encoding="gzip"))
    upstream.on("/endless")(lambda handler: handler.stream(["data: 1\n\n"], end="never"))
    sent = {"Host": "shop.test", "X-Wiretape-Agent": "a", "Cookie": "lang=en"}
    direct = ask(upstream.server_port, "/zip?a=%20b", "POST", b"{ }", **sent)
    assert ask(front, "/zip?a=%20b", "POST", b"{ }", **sent) == direct
    assert upstream.seen[0] == upstream.seen[1]

    for target in (f"http://127.0.0.1:{port}/_wiretape/state", "/_wiretape/state"):
        ask(front, target, "POST", b"{}", Authorization="Bearer " + "t" * 16)
        assert upstream.seen[-1].target == target
    with pytest.raises((ConnectionError, AssertionError)):
        assert ask(front, f"127.0.0.1:{port}", "CONNECT")[0] == 200

    status, _, body = ask(down, "*", "OPTIONS")
    assert (status, b"127.0.0.1" in body) == (502, False)
    with httpx.stream("GET", f"http://127.0.0.1:{front}/endless", trust_env=False) as reply:
        next(reply.iter_bytes())
    wait_until(lambda: health(front).json()["recorded"] == 5)
    assert health(port).json() == health(front).json()
    assert health(port).json()["recording"] is True

    process.kill()
    exchanges = read_recording(cli.folder / "staging").exchanges
    assert exchanges[0].response.body == b"plain words"
    assert [each.ending for each in exchanges] == [*["complete"] * 3, "failed", "open"]


def test_calls_go_through_while_recording_fails(cli, upstream, served):
    process, front, _, port = served
    folder = cli.folder / "staging"
    by_proxy = f"/~{'t' * 16}/to/{upstream.url.replace('://', '/')}/call"
    folder.rmdir()
    folder.write_text("a file is in the way")
    assert [ask(front, "/a")[0], ask(port, by_proxy)[0], ask(front, "/a")[0]] == [200] * 3
    wait_until(lambda: health(front).json()["lost"] == 3)
    assert (health(front).status_code, health(front).json()["status"]) == (200, "failing")

    folder.unlink()
    wait_until(lambda: health(front).json()["recording"])
    large = bytes(BODY_BYTES + 1)
    upstream.on("/large")(lambda handler: handler.reply(large))
    assert len(ask(front, "/large")[2]) == len(large)
    assert ask(port, by_proxy)[0] == 200

    process.terminate()
    result = cli.finish(process)
    assert result.code == 2
    assert result.err.count("RECORDING FAILS") == result.err.count("works again") == 1
    assert "recorded 1 exchange to staging/, and LOST 4 calls" in result.err
    assert len(read_recording(folder).exchanges) == 1
