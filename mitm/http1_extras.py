"""Teaches mitmproxy the two parts of HTTP/1.1 that it lacks: trailers, and interim replies.

It has no documented API for either. `tests/addons/test_trailers.py` guards these patches.
"""

import re
from collections.abc import Callable, Generator
from functools import cache
from typing import Any

import h11
from mitmproxy import http
from mitmproxy.proxy import commands, events
from mitmproxy.proxy.layers import http as layers
from mitmproxy.proxy.layers.http import _http1  # pyright: ignore[reportPrivateUsage]

type _Commands = Generator[Any, Any]

_INTERIM = re.compile(rb"HTTP/1\.[01] +1(?!01)\d\d\b")
_LAST_CHUNK = b"0\r\n\r\n"

_engine: Any = layers  # It does not export its events.
_read_body: Any = _http1.Http1Connection.read_body
_read_reply_head: Any = _http1.Http1Client.read_headers


class _ChunkReader(_http1.ChunkedReader):  # pyright: ignore[reportPrivateImportUsage]
    """Keeps a body's trailers aside, as mitmproxy raises an error at the sight of them."""

    trailers: http.Headers | None = None

    def __call__(self, buf: Any) -> Any:
        event = super().__call__(buf)
        if isinstance(event, h11.EndOfMessage) and event.headers:
            self.trailers = http.Headers(event.headers)
            return h11.EndOfMessage()
        return event


def _read_body_and_trailers(self: Any, event: events.Event) -> _Commands:
    reader = self.body_reader
    if not isinstance(reader, _ChunkReader):
        yield from _read_body(self, event)
        return
    for command in _read_body(self, event):
        if trailers := reader.trailers:
            reader.trailers = None
            is_request = isinstance(self, _http1.Http1Server)
            kind = _engine.RequestTrailers if is_request else _engine.ResponseTrailers
            yield _engine.ReceiveHttp(kind(self.stream_id, trailers))
        yield command


def _with_trailers(send: Any) -> Callable[[Any, Any], _Commands]:
    """Wrap a `send`, so that trailers go out after the last chunk. Only a chunked body has one."""

    def send_with_trailers(self: Any, event: Any) -> _Commands:
        if isinstance(event, _engine.RequestTrailers | _engine.ResponseTrailers):
            self.unsent_trailers = bytes(event.trailers)
            return
        trailers, self.unsent_trailers = getattr(self, "unsent_trailers", None), None
        for command in send(self, event):
            if trailers and isinstance(command, commands.SendData) and command.data == _LAST_CHUNK:
                command.data = b"0\r\n%s\r\n" % trailers
            yield command

    return send_with_trailers


def _read_final_head(self: Any, event: events.Event) -> _Commands:
    """Skip replies such as 102 and 103, as mitmproxy does in HTTP/2. It took them for the last."""
    while isinstance(event, events.DataReceived) and _INTERIM.match(bytes(self.buf)):
        if not self.buf.maybe_extract_lines():
            return
    yield from _read_reply_head(self, event)


@cache
def install() -> None:
    """Patch mitmproxy, the first time that it is called."""
    patches: list[tuple[Any, str, Any]] = [
        (_http1, "ChunkedReader", _ChunkReader),
        (_http1.Http1Connection, "read_body", _read_body_and_trailers),
        (_http1.Http1Server, "send", _with_trailers(_http1.Http1Server.send)),
        (_http1.Http1Client, "send", _with_trailers(_http1.Http1Client.send)),
        (_http1.Http1Client, "read_headers", _read_final_head),
    ]
    for owner, name, patched in patches:
        setattr(owner, name, patched)
