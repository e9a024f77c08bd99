"""The proxy's end of `wiretape mcp`. `proxy/mcp/bridge.py` is the other end."""

import asyncio
import os
import re
from contextlib import suppress

from ...session.call import AgentCall
from ...session.channels.channel import Channel, Channels, reason_in
from ...session.playing.playback import Answer
from ...session.playing.stream_server import StreamServer
from ...traffic.cassette import channel
from ...traffic.cassette.channel import Message
from ...traffic.cassette.model import Request
from ...traffic.errors import WiretapeError
from ...traffic.routes import PROVIDERS
from ...traffic.wire.jsontree import Json
from .api import Endpoint

_LAST_WORDS = 1.0
"""Seconds to wait, once the client has closed its end, for recorded messages to fall due."""
_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]*")


class Stdio:
    def __init__(self, channels: Channels, streams: StreamServer) -> None:
        self._channels, self._streams = channels, streams
        self.endpoints: dict[str, Endpoint] = {"POST mcp": self._open}

    async def _open(self, body: dict[str, Json]) -> Json:
        assert self._streams.address
        if not isinstance(name := body.get("name"), str) or not _NAME.fullmatch(name):
            raise WiretapeError("a server's name takes letters, digits, and inside it _ . and -")
        call = AgentCall(self._channels.active.session, Request("GET", f"mcp://{name.lower()}/"))
        call.begin()
        answer = await call.ask()
        response = answer.response if answer else None
        if answer and (response is None or response.status != 200 or answer.chunks is None):
            call.discard()
            raise WiretapeError(reason_in(response, call.session).removeprefix("wiretape: "))
        link = self._channels.open(call, response)
        link.accept(200)
        bridge = body.get("pid")
        pipes = _Pipes(link, answer, bridge if isinstance(bridge, int) and link.is_live else None)
        path = self._streams.ticket(pipes.serve)
        port = self._streams.address[1]
        return {"live": answer is None, "port": port, "path": path, "displaced": _displaced()}


def _displaced() -> Json:
    """Return the user's own values of the variables that point an agent at the proxy."""
    names = [name for p in PROVIDERS.values() for name in (p.variable, *p.aliases)]
    names += ["HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY"]
    return {name: value for name, value in os.environ.items() if name.upper() in names}


class _Pipes:
    def __init__(self, link: Channel, answer: Answer | None, live_bridge: int | None) -> None:
        """`live_bridge` is the process that starts the real server, if there is to be one."""
        self._link, self._live_bridge = link, live_bridge
        if live_bridge:
            link.session.context.seal.left_alone.add(live_bridge)
        self._chunks = answer.chunks if answer else None
        self._owed = len(channel.events(answer.response)) if answer and answer.response else 0
        self._all_delivered = asyncio.Event()
        self._writer: asyncio.StreamWriter | None = None

    async def serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        link, self._writer, has_left = self._link, writer, False
        link.spawn(self._play())
        try:
            while (line := await reader.readline()).endswith(b"\n"):
                mark, data = line[:1], line[1:-1]
                if mark == b">":
                    link.spawn(self._receive(Message(data)))
                elif mark == b"<":
                    self._deliver(Message(data))
                elif mark == b"!":
                    if has_left:  # Then its exit is the client's doing, and no message.
                        link.end("open")
                    self._deliver(Message(data, "close"))
                elif link.is_live:
                    has_left = True
                    self._write(b".")
                else:
                    await self._end_of_stderr()
        except ValueError:
            link.session.fail(f"a message of {link.opening.url} is larger than the limit")
        finally:
            link.session.context.seal.left_alone.discard(self._live_bridge or 0)
            link.end("open")
            for task in list(link.tasks):
                task.cancel()

    async def _receive(self, message: Message) -> None:
        refusal = await self._link.from_client(message)
        if refusal is None:
            if self._link.is_live:
                self._write(b">", message.data)
        elif refusal.reply:
            self._write(b"<", refusal.reply.data)
        else:
            self._write(b"!", Message.closing(1, refusal.reason).data)

    async def _play(self) -> None:
        if self._chunks and not await self._link.play(self._chunks, self._deliver):
            self._write(b"!", b"1 wiretape: the run has left the recording")
        elif self._chunks:
            self._write(b"!", b"0")

    async def _end_of_stderr(self) -> None:
        if self._owed > 0:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._all_delivered.wait(), _LAST_WORDS)
        self._write(b"!", b"0")

    def _deliver(self, message: Message) -> None:
        self._link.from_server(message)
        self._write(b"!" if message.kind == "close" else b"<", message.data)
        self._owed -= 1
        if self._owed == 0:
            self._all_delivered.set()

    def _write(self, mark: bytes, data: bytes = b"") -> None:
        if self._writer and not self._writer.is_closing():
            self._writer.write(mark + data.replace(b"\n", b" ") + b"\n")
