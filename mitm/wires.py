"""The work below HTTP for which mitmproxy has no documented API."""

import re
from collections.abc import Generator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from mitmproxy import connection, ctx
from mitmproxy.proxy import commands, events
from mitmproxy.proxy.context import Context
from mitmproxy.proxy.layers.http import _http1  # pyright: ignore[reportPrivateUsage]

REQUEST_LINE = re.compile(rb"[\w!#$%&'*+.^`|~-]+[ \t]+\S+[ \t]+HTTP/\d\.\d[ \t]*\r?")
_START_OF_ONE = re.compile(rb"[A-Za-z][\w-]*(?:[ \t][^\x00-\x08\n]*)?")
_NOT_HTTP = "wiretape: this is not an HTTP request that can be read"


def _may_be_http(data: bytes) -> bool:
    """Tell whether these bytes start with a request line, or with a part of one."""
    line, newline, _ = data.lstrip(b"\r\n").partition(b"\n")
    if newline:
        return REQUEST_LINE.fullmatch(line) is not None
    return not line or _START_OF_ONE.fullmatch(line) is not None


def hang_up(client: connection.Client) -> None:
    """Close a client's connection. `flow.kill()` leaves a WebSocket open."""
    with suppress(KeyError):
        _handler(client).transports[client].writer.close()


def _handler(client: connection.Client) -> Any:
    master: Any = ctx.master
    return master.addons.get("proxyserver").connections[client.id]


@dataclass
class UnreadableHeadHook(commands.StartHook):
    """A client sent something that is no request head. mitmproxy would only log that, or wait."""

    blocking = False
    context: Context


_read_head: Any = _http1.Http1Server.read_headers


def _read_head_or_tell(self: Any, event: events.Event) -> Generator[Any, Any]:
    data = bytes(self.buf)
    if isinstance(event, events.ConnectionClosed):
        if data.strip():
            yield UnreadableHeadHook(self.context)
    elif not _may_be_http(data):
        yield UnreadableHeadHook(self.context)
        yield commands.SendData(self.conn, _http1.make_error_response(400, _NOT_HTTP))
        yield commands.CloseConnection(self.conn)
        self.state = self.done
        return
    elif blank := len(data) - len(data.lstrip(b"\r\n")):
        self.buf.maybe_extract_at_most(blank)  # mitmproxy would stall at an empty first line.
    for command in _read_head(self, event):
        if _has_no_destination(self, command):
            yield UnreadableHeadHook(self.context)
        yield command
    if self.state == self.done and self.request is None:
        yield UnreadableHeadHook(self.context)


def _has_no_destination(server: Any, command: Any) -> bool:
    request = getattr(getattr(command, "event", None), "request", None)
    if request is None or server.context.server.address:
        return False
    return not request.host and not request.host_header


setattr(_http1.Http1Server, "read_headers", _read_head_or_tell)  # noqa: B010
