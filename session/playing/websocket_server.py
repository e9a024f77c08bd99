"""The server's end of a replayed WebSocket. It runs on the stream server."""

import asyncio

from wsproto import ConnectionType, events
from wsproto.connection import Connection, ConnectionState
from wsproto.utilities import generate_accept_token

from ...traffic.cassette.channel import Message
from ...traffic.wire import utf8
from ..channels.channel import Channel
from .headers import ID_HEADER, wire_headers
from .playback import Answer

_REFUSED = 1008
_LONGEST_REASON = 123
_LEFT = "wiretape: the run has left the recording"


class ReplayedWebSocket:
    def __init__(self, link: Channel, answer: Answer, key: bytes) -> None:
        self._link, self._answer, self._key = link, answer, key
        self._frames = Connection(ConnectionType.SERVER)
        self._writer: asyncio.StreamWriter | None = None

    async def serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        assert self._answer.response
        self._writer = writer
        own = {
            "upgrade": "websocket",
            "sec-websocket-accept": generate_accept_token(self._key).decode(),
            ID_HEADER: self._answer.exchange or "",
        }
        headers = {**dict(self._answer.response.headers), **own}
        headers.pop("sec-websocket-extensions", None)
        lines = map(b": ".join, wire_headers(tuple(headers.items())))
        head = [b"HTTP/1.1 101 Switching Protocols", b"connection: Upgrade", *lines, b"\r\n"]
        writer.write(b"\r\n".join(head))
        self._link.spawn(self._play(writer))
        try:
            while data := await reader.read(1 << 16):
                self._frames.receive_data(data)
                for event in self._frames.events():
                    if isinstance(event, events.Ping):
                        self._send(event.response())
        finally:
            for task in list(self._link.tasks):
                task.cancel()

    async def receive(self, message: Message) -> None:
        if refusal := await self._link.from_client(message):
            if refusal.reply:
                self._deliver(refusal.reply)
            self._deliver(Message.closing(_REFUSED, refusal.reason))

    async def _play(self, writer: asyncio.StreamWriter) -> None:
        chunks, replayer = self._answer.chunks, self._link.session.replayer
        if chunks is None or await self._link.play(chunks, self._deliver):
            self._deliver(Message.closing(1000))
        elif replayer.has_left_the_recording:
            self._deliver(Message.closing(_REFUSED, _LEFT))
        else:
            writer.close()

    def _deliver(self, message: Message) -> None:
        if message.kind == "binary":
            self._send(events.BytesMessage(bytearray(message.data)))
        elif message.kind == "text":
            self._send(events.TextMessage(utf8.decode(message.data)))
        else:
            code, _, reason = message.data.partition(b" ")
            number = int(code) if code.isdigit() and len(code) == 4 else 1000
            text = reason[:_LONGEST_REASON].decode(errors="ignore")
            self._send(events.CloseConnection(number, text or None))

    def _send(self, event: events.Event) -> None:
        if self._writer and self._frames.state is ConnectionState.OPEN:
            self._writer.write(self._frames.send(event))
