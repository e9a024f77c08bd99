"""The work on HTTP/2 for which mitmproxy has no documented API: two-way streams, and no TLS.

mitmproxy either reads a request whole, or passes it on before an addon can answer it. A stream that
an addon takes over is relayed through a `Duplex`. `tests/addons/test_grpc.py` guards all this.
"""

from collections.abc import Callable, Generator
from dataclasses import dataclass
from typing import Any

from mitmproxy import http
from mitmproxy.proxy import commands, events
from mitmproxy.proxy.context import Context
from mitmproxy.proxy.layers import http as layers

from ..session.channels.duplex import Duplex, End, Head, Lost, Order, Part
from ..session.playing.headers import wire_headers
from .call import stored_headers

type _Commands = Generator[Any, Any]

_DUPLEX = "wiretape.duplex"
_engine: Any = layers  # It does not export its events.


def take_over(flow: http.HTTPFlow) -> Duplex:
    """Relay this stream by hand. Call it from `requestheaders`.

    Only the hook `request` is called for it after that, and only when the duplex asks.
    """
    flow.metadata[_DUPLEX] = duplex = Duplex()
    return duplex


def is_taken_over(flow: http.HTTPFlow) -> bool:
    return _DUPLEX in flow.metadata


@dataclass
class NextOrder:
    duplex: Duplex
    order: Order = "close"

    async def wait(self) -> None:
        self.order = await self.duplex.orders.get()


@dataclass
class NextOrderHook(commands.StartHook):
    """A relayed stream waits for its next order. The end of a hook is what wakes a stream."""

    waiting: NextOrder


class _Relay:
    """Handles the events of one of mitmproxy's streams, in its place."""

    def __init__(self, stream: Any, duplex: Duplex) -> None:
        self._stream, self._duplex = stream, duplex
        self._server: Any = None

    def start(self) -> _Commands:
        self._stream._handle_event = self._handle
        yield self._in_background(NextOrderHook(NextOrder(self._duplex)))

    def _in_background(self, hook: Any) -> Any:
        hook.blocking = self._stream  # Its end is reported to the stream, which is not paused.
        return hook

    def _handle(self, event: Any) -> _Commands:
        if not isinstance(event, events.HookCompleted):
            self._receive(event)
        elif isinstance(event.command, NextOrderHook):
            yield from self._obey(event.command.waiting.order)
        else:
            self._duplex.was_asked.set()

    def _receive(self, event: Any) -> None:
        duplex = self._duplex
        if isinstance(event, _engine.RequestData):
            duplex.from_client.put_nowait(event.data)
        elif isinstance(event, _engine.RequestEndOfMessage):
            duplex.from_client.put_nowait(End())
        elif isinstance(event, _engine.RequestProtocolError):
            duplex.from_client.put_nowait(Lost(event.message))
            if not duplex.client_gone.done():
                duplex.client_gone.set_result(None)
        elif isinstance(event, _engine.ResponseHeaders):
            headers, status = stored_headers(event.response.headers), event.response.status_code
            duplex.from_server.put_nowait(Head(headers, status, event.end_stream))
        elif isinstance(event, _engine.ResponseData):
            duplex.from_server.put_nowait(event.data)
        elif isinstance(event, _engine.ResponseTrailers):
            duplex.from_server.put_nowait(End(stored_headers(event.trailers)))
        elif isinstance(event, _engine.ResponseEndOfMessage):
            duplex.from_server.put_nowait(End())
        elif isinstance(event, _engine.ResponseProtocolError):
            duplex.from_server.put_nowait(Lost(event.message))

    def _obey(self, order: Order) -> _Commands:
        stream, orders = self._stream, self._duplex.orders
        while order != "close":
            if order == "ask":
                yield self._in_background(_engine.HttpRequestHook(stream.flow))
            elif order[0] == "client":
                for event in self._for_client(order[1]):
                    yield _engine.SendHttp(event, stream.context.client)
            else:
                yield from self._to_server(order[1])
            if orders.empty():
                yield self._in_background(NextOrderHook(NextOrder(self._duplex)))
                return
            order = orders.get_nowait()
        yield from self._to_server(Lost("the call is over"))
        stream.flow.live = False
        yield _engine.DropStream(stream.stream_id)

    def _for_client(self, part: Part) -> list[Any]:
        number = self._stream.stream_id
        match part:
            case Head(headers, status, is_all):
                response = http.Response.make(status)
                response.headers = http.Headers(wire_headers(headers))
                return [_engine.ResponseHeaders(number, response, is_all)]
            case End(trailers):
                fields = http.Headers(wire_headers(trailers))
                last = [_engine.ResponseTrailers(number, fields)] if trailers else []
                return [*last, _engine.ResponseEndOfMessage(number)]
            case Lost(reason):
                return [_engine.ResponseProtocolError(number, reason, _engine.ErrorCode.KILL)]
            case _:
                return [_engine.ResponseData(number, part)]

    def _to_server(self, part: Part) -> _Commands:
        number, flow = self._stream.stream_id, self._stream.flow
        match part:
            case Head():
                live = flow.request
                self._server, error = yield _engine.GetHttpConnection(
                    (live.host, live.port), live.scheme == "https", flow.server_conn.via
                )
                if error:
                    self._duplex.from_server.put_nowait(Lost(error))
                event = _engine.RequestHeaders(number, live, False)
            case End():
                event = _engine.RequestEndOfMessage(number)
            case Lost(reason):
                event = _engine.RequestProtocolError(number, reason, _engine.ErrorCode.CANCEL)
            case _:
                event = _engine.RequestData(number, part)
        if self._server:
            yield _engine.SendHttp(event, self._server)


_read_head: Any = layers.HttpStream.state_wait_for_request_headers


def _read_head_or_hand_over(stream: Any, event: Any) -> _Commands:
    yield from _read_head(stream, event)
    if is_taken_over(stream.flow) and stream.client_state != stream.state_errored:
        yield from _Relay(stream, stream.flow.metadata[_DUPLEX]).start()


setattr(layers.HttpStream, "state_wait_for_request_headers", _read_head_or_hand_over)  # noqa: B010


class PlainHttp2Layer(layers.HttpLayer):
    """Speaks HTTP/2 with no TLS. mitmproxy would wait for a handshake to name the protocol."""

    def __init__(self, context: Context, speaks_it: Callable[[Any], bool]) -> None:
        """`speaks_it` tells whether the server at an address is to be spoken to in the same way."""
        context.client.alpn = b"h2"
        super().__init__(context, layers.HTTPMode.transparent)
        self._speaks_it = speaks_it

    def event_to_child(self, child: Any, event: events.Event) -> _Commands:
        servers: Any = self.waiting_for_establishment
        for server in servers:
            if not server.tls and self._speaks_it(server.address):
                server.alpn = b"h2"
        return super().event_to_child(child, event)
