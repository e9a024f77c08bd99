"""HTTP/1.1 trailers and interim replies. These also guard `mitm/http1_extras.py`."""

import socket
import threading

import pytest

from harness import secrets
from harness.cli import script

EXCHANGE = r"""
    import socket
    from urllib.parse import urlsplit
    proxy, url = urlsplit(os.environ["HTTP_PROXY"]), os.environ["UPSTREAM"]
    with socket.create_connection((proxy.hostname, proxy.port), 10) as link:
        head = f"POST {url}/ HTTP/1.1\r\nhost: {url[7:]}\r\nconnection: close\r\n"
        body = f"2\r\nhi\r\n0\r\nx-total: {os.environ.get('TOTAL', 5)}\r\n\r\n"
        link.sendall(f"{head}transfer-encoding: chunked\r\n\r\n{body}".encode())
        reply = link.makefile("rb").read().decode()
    print(reply.split()[1], repr(reply.rpartition("\r\n0\r\n")[2]))
"""


@pytest.mark.parametrize("kind", ["text/plain", "text/event-stream"])
def test_trailers_pass_both_ways_and_replay(cli, kind):
    token, seen = secrets.token(), []
    reply = (
        f"HTTP/1.1 200 OK\r\ncontent-type: {kind}\r\ntransfer-encoding: chunked\r\n\r\n"
        f"2\r\nok\r\n0\r\nx-rows: 7\r\nx-auth-token: {token}\r\n\r\n"
    )

    def serve():
        with listener.accept()[0] as link, link.makefile("rb") as lines:
            for _ in ("head", "body"):
                seen.extend(iter(lines.readline, b"\r\n"))
            link.sendall(reply.encode())

    with socket.create_server(("127.0.0.1", 0)) as listener:
        cli.env["UPSTREAM"] = f"http://127.0.0.1:{listener.getsockname()[1]}"
        threading.Thread(target=serve, daemon=True).start()
        recorded = cli.record(script(EXCHANGE))
    assert seen[-1] == b"x-total: 5\r\n"
    assert recorded.out.startswith(rf"200 'x-rows: 7\r\nx-auth-token: {token}")
    assert token not in cli.cassette.read_text()
    replayed = cli.replay(script(EXCHANGE))
    assert replayed.code == 0, replayed.err
    assert replayed.out.startswith(r"200 'x-rows: 7\r\nx-auth-token: ")
    changed = cli.replay(script(EXCHANGE), env={"TOTAL": "500"})
    assert changed.report["findings"][0]["differences"][0]["path"] == "trailers.x-total"


def test_interim_replies_are_skipped(cli, upstream):
    @upstream.on("/slow")
    def slow(handler):
        handler.head(102)
        handler.head(103, link="</a.css>; rel=preload")
        handler.reply(b"done")

    assert (
        cli.round_trip(script("print(call('/slow'), call('/slow'))")).out == "200 done 200 done\n"
    )
