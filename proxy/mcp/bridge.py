"""Carries a stdio server's messages through the run, which records or answers them.

The control API gives a loopback port and a ticket. On that connection each line starts with a mark:

    >  a message from the client     <  a message from the server
    .  the client closed its end     !  the server ended: its exit code, and maybe a reason

We send what we read, and act only on what comes back. So the run sees each message before its
receiver does, and a refused one reaches no server.
"""

import http.client
import json
import os
import socket
import subprocess
import sys
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import closing, suppress
from queue import SimpleQueue

from ...traffic.errors import WiretapeError
from ...traffic.text import printable
from ...traffic.wire import utf8
from .address import Address


def relay(run: Address, name: str, command: Sequence[str]) -> int:
    """Carry messages until the server ends. Return its exit code, live or as recorded."""
    is_live, displaced, connection = _connect(run, name)
    lock = threading.Lock()

    def send(mark: bytes, data: bytes = b"") -> None:
        with lock, suppress(OSError):
            connection.sendall(mark + data + b"\n")

    def forward(mark: bytes, lines: Iterable[bytes]) -> None:
        for line in lines:
            if line.strip():
                send(mark, line.rstrip(b"\r\n"))

    def from_client() -> None:
        # Not sys.stdin: Python cannot exit while a thread holds that one's lock.
        with open(0, "rb", closefd=False) as lines:
            forward(b">", lines)
        send(b".")

    def from_server(server: subprocess.Popen[bytes]) -> None:
        forward(b"<", server.stdout or ())
        code = server.wait()
        send(b"!", b"%d" % (128 - code if code < 0 else code))

    inbox = SimpleQueue[bytes | None]()
    server = _start(command, run, displaced) if is_live else None
    if server:
        _in_background(lambda: from_server(server))
        _in_background(lambda: _feed(server, inbox))
    _in_background(from_client)
    try:
        return _obey(connection.makefile("rb"), inbox)
    finally:
        if server:
            server.terminate()


def cannot_run(command: Sequence[str], error: OSError) -> WiretapeError:
    return WiretapeError(f"cannot run {command[0]}: {error.strerror}")


def _obey(lines: Iterable[bytes], inbox: SimpleQueue[bytes | None]) -> int:
    with suppress(ConnectionResetError):
        for line in lines:
            mark, data = line[:1], line[1:]
            if mark == b"<":
                sys.stdout.buffer.write(data)
                sys.stdout.buffer.flush()
            elif mark == b"!":
                code, _, reason = utf8.decode(data).strip().partition(" ")
                if reason:
                    print(
                        "wiretape:", printable(reason.removeprefix("wiretape: ")), file=sys.stderr
                    )
                return int(code) if code.isdecimal() else 1
            else:
                inbox.put(data if mark == b">" else None)
    raise WiretapeError("the run ended while this server was in use")


def _connect(run: Address, name: str) -> tuple[bool, dict[str, str], socket.socket]:
    try:
        with closing(http.client.HTTPConnection(run.url.removeprefix("http://"))) as control:
            headers = {"authorization": f"Bearer {run.token}"}
            body = json.dumps({"name": name, "pid": os.getpid()})
            control.request("POST", "/_wiretape/mcp", body, headers)
            response = control.getresponse()
            reply = json.load(response)
        if response.status != 200:
            raise WiretapeError(reply["message"].removeprefix("wiretape: "))
        connection = socket.create_connection(("127.0.0.1", reply["port"]))
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        connection.sendall(f"GET {reply['path']} HTTP/1.1\r\n\r\n".encode())
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise WiretapeError(
            f"the run at {run.url} does not answer, so {name} was not started: {error}"
        ) from None
    return reply["live"], reply["displaced"], connection


def _start(
    command: Sequence[str], run: Address, displaced: Mapping[str, str]
) -> subprocess.Popen[bytes]:
    """Start the server. Its own calls go past the proxy: on replay, nothing would make them."""
    restored = os.environ | {name: displaced[name] for name in displaced if name in os.environ}
    kept = {k: v for k, v in restored.items() if not f"{v}/".startswith(f"{run.url}/")}
    kept.pop("WIRETAPE_TOKEN", None)
    try:
        return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=kept)
    except OSError as error:
        raise cannot_run(command, error) from None


def _feed(server: subprocess.Popen[bytes], inbox: SimpleQueue[bytes | None]) -> None:
    assert server.stdin
    with suppress(OSError), server.stdin:
        while (line := inbox.get()) is not None:
            server.stdin.write(line)
            server.stdin.flush()


def _in_background(work: Callable[[], None]) -> None:
    threading.Thread(target=work, daemon=True).start()
