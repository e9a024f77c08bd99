"""One connection to the service for each request, over HTTP or as a WebSocket.

h11 and wsproto only parse. So nothing is added to a request, and no proxy variable is followed.
"""

import asyncio
import ssl
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from urllib.parse import urlsplit

import h11
import wsproto
from wsproto import events
from wsproto.utilities import ProtocolError

from ...replay.inbound.replies import Reply
from ...traffic.cassette.channel import Message
from ...traffic.cassette.model import Ending, Headers, Request, Response, header
from ...traffic.limits import BODY_BYTES
from ...traffic.wire import utf8
from ..call import AgentCall
from ..channels.channel import Channel
from ..playing.headers import OF_THE_CONNECTION, wire_headers

_NOT_SENT = ("accept-encoding", "expect", "upgrade", "sec-websocket-version")


class Client:
    """Holds the reply as far as it has come, and has it recorded if the run records."""

    def __init__(self, call: AgentCall, port: int, on_news: Callable[[], None]) -> None:
        self.call, self._port, self._on_news = call, port, on_news
        self.ending: Ending | None = None
        self._head: Response | None = None
        self._body = bytearray()
        self._cuts: list[int] = []
        self._began = time.monotonic()
        self._seconds: float | None = None

    @property
    def reply(self) -> Reply:
        response = self._head and replace(self._head, body=bytes(self._body))
        seconds = self._seconds or time.monotonic() - self._began
        return Reply(response, self.ending or "open", seconds, tuple(self._cuts))

    async def run(self) -> None:
        """Send the request, and read until the reply ends or this is cancelled."""
        try:
            reader, self._writer = await _connect(self.call.request.url, self._port)
            try:
                await self._talk(reader)
            finally:
                self._writer.close()
        except (OSError, h11.ProtocolError, ProtocolError) as error:
            self.end("failed", str(error))
        self.end("failed", "the connection was lost")

    def end(self, ending: Ending, error: str | None = None) -> None:
        if self.ending is None:
            self.ending, self._seconds = ending, time.monotonic() - self._began
            self.call.end(ending, error)
            self._on_news()

    async def _talk(self, reader: asyncio.StreamReader) -> None:
        request, parser = self.call.request, h11.Connection(h11.CLIENT)
        content, headers = request.content, _headers_to_send(request)
        headers.append((b"host", _host_of(request).encode("latin-1")))
        if content or request.method not in ("GET", "HEAD"):
            headers.append((b"content-length", b"%d" % len(content)))
        opening = h11.Request(method=request.method, target=_target_of(request), headers=headers)
        for part in (opening, h11.Data(content), h11.EndOfMessage()):
            self._writer.write(parser.send(part) or b"")
        while self.ending is None:
            event = parser.next_event()
            if event is h11.NEED_DATA:
                parser.receive_data(await reader.read(1 << 16))
            elif isinstance(event, h11.Response):
                self._take_head(event.status_code, list(event.headers))
            elif isinstance(event, h11.Data):
                self._take(bytes(event.data))
            elif isinstance(event, h11.EndOfMessage):
                self.end("complete")
            elif not isinstance(event, h11.InformationalResponse):
                return

    def _take_head(self, status: int, fields: list[tuple[bytes, bytes]]) -> None:
        headers = _decoded(fields)
        kept = tuple(pair for pair in headers if pair[0] not in OF_THE_CONNECTION)
        self._head = Response(status, kept)
        self.call.head(self._head, sized=bool(header(headers, "content-length")))
        self._on_news()

    def _take(self, data: bytes) -> None:
        if len(self._body) + len(data) > BODY_BYTES:
            raise OSError("the reply is too large")
        self._body += data
        self.call.chunk(data)
        self._on_news()


class SocketClient(Client):
    def __init__(self, link: Channel, port: int, on_news: Callable[[], None]) -> None:
        super().__init__(link.call, port, on_news)
        self._link = link
        self._frames = wsproto.WSConnection(wsproto.ConnectionType.CLIENT)
        self._received = 0
        self._unfinished = b""

    def send(self, message: Request) -> None:
        self._cuts.append(self._received)
        if self.ending is None and self.reply.is_socket:
            self._link.record(message)
            if "frame=binary" in message.url:
                self._write(events.BytesMessage(bytearray(message.content)))
            else:
                self._write(events.TextMessage(utf8.decode(message.content)))

    def end(self, ending: Ending, error: str | None = None) -> None:
        if ending == "open" and self.ending is None and self.reply.is_socket:
            self._write(events.CloseConnection(1000))
        super().end(ending, error)

    async def _talk(self, reader: asyncio.StreamReader) -> None:
        request = self.call.request
        offered = header(request.headers, "sec-websocket-protocol").replace(",", " ").split()
        others = [each for each in _headers_to_send(request) if b"websocket" not in each[0]]
        self._write(events.Request(_host_of(request), _target_of(request), [], others, offered))
        while self.ending is None and (data := await reader.read(1 << 16)):
            self._frames.receive_data(data)
            for event in self._frames.events():
                self._hear(event)

    def _hear(self, event: events.Event) -> None:
        if isinstance(event, events.AcceptConnection):
            self._head = Response(101, _decoded(list(event.extra_headers)))
            self._link.accept(101, self._head.headers)
            self._on_news()
        elif isinstance(event, events.RejectConnection):
            self._take_head(event.status_code, list(event.headers))
            if not event.has_body:
                self.end("complete")
        elif isinstance(event, events.RejectData):
            self._take(event.data)
            if event.body_finished:
                self.end("complete")
        elif isinstance(event, events.Ping):
            self._write(event.response())
        elif isinstance(event, events.CloseConnection):
            self._take(Message.closing(event.code, event.reason or "").event)
            self.end("complete")
        elif isinstance(event, events.TextMessage | events.BytesMessage):
            data = event.data
            self._unfinished += data.encode() if isinstance(data, str) else data
            if event.message_finished:
                whole, self._unfinished = self._unfinished, b""
                self._received += 1
                self._take(Message(whole, "text" if isinstance(data, str) else "binary").event)

    def _write(self, event: events.Event) -> None:
        self._writer.write(self._frames.send(event))


async def _connect(url: str, port: int) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
    """Connect to the run's own service, wherever the recorded one was."""
    tls = None
    if url.startswith(("https", "wss")):
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
    with suppress(ConnectionRefusedError):
        return await asyncio.open_connection("127.0.0.1", port, ssl=tls)
    return await asyncio.open_connection("::1", port, ssl=tls)


def _headers_to_send(request: Request) -> list[tuple[bytes, bytes]]:
    return wire_headers(tuple(pair for pair in request.headers if pair[0] not in _NOT_SENT))


def _host_of(request: Request) -> str:
    return header(request.headers, "host") or urlsplit(request.url).netloc


def _target_of(request: Request) -> str:
    return "/" + request.url.partition("//")[2].partition("/")[2]


def _decoded(fields: list[tuple[bytes, bytes]]) -> Headers:
    return tuple((name.decode("latin-1"), value.decode("latin-1")) for name, value in fields)
