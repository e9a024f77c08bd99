"""A loopback server inside the proxy that plays streamed answers.

mitmproxy sends a response made by an addon in one piece. To keep a stream's chunks, its pace and
the way it ended, the flow is pointed here instead. A ticket is good for one request.
"""

import asyncio
import secrets
from collections.abc import AsyncGenerator, Awaitable, Callable, Sequence
from contextlib import aclosing, suppress
from dataclasses import dataclass
from http import HTTPStatus

from ...traffic.limits import BODY_BYTES
from .playback import BrokenOff

type Takeover = Callable[[asyncio.StreamReader, asyncio.StreamWriter], Awaitable[None]]
"""Has the connection to itself from the end of the request's head, as a WebSocket does."""


@dataclass(frozen=True)
class Script:
    status: int
    headers: list[tuple[bytes, bytes]]
    chunks: AsyncGenerator[bytes]
    trailers: Sequence[tuple[bytes, bytes]] = ()


class StreamServer:
    def __init__(self) -> None:
        self.address: tuple[str, int] | None = None
        self._server: asyncio.Server | None = None
        self._scripts: dict[bytes, Script | Takeover] = {}

    async def start(self) -> None:
        self._server = await asyncio.start_server(
            self._serve, "127.0.0.1", 0, backlog=1024, limit=BODY_BYTES
        )
        self.address = self._server.sockets[0].getsockname()

    def close(self) -> None:
        if self._server:
            self._server.close()

    def ticket(self, script: Script | Takeover) -> str:
        """Return the path at which the script is played."""
        path = f"/{secrets.token_hex(16)}"
        self._scripts[path.encode()] = script
        return path

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        playing: asyncio.Task[None] | None = None
        try:
            # Reading on while a script plays is how a client that has left is noticed.
            while True:
                head = await reader.readuntil(b"\r\n\r\n")
                script = self._scripts.pop(head.split()[1])
                if not isinstance(script, Script):
                    await script(reader, writer)
                    return
                playing = asyncio.create_task(_play(script, writer))
        except (OSError, EOFError, LookupError, asyncio.LimitOverrunError, asyncio.CancelledError):
            pass
        finally:
            if playing:
                playing.cancel()
            writer.close()


async def _play(script: Script, writer: asyncio.StreamWriter) -> None:
    reason = HTTPStatus(script.status).phrase if script.status in HTTPStatus else ""
    lines = [f"HTTP/1.1 {script.status} {reason}".encode(), b"transfer-encoding: chunked"]
    writer.write(b"\r\n".join([*lines, *map(b": ".join, script.headers), b"\r\n"]))
    with suppress(BrokenOff, OSError):
        async with aclosing(script.chunks) as chunks:
            async for chunk in chunks:
                writer.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))
                await writer.drain()
        writer.write(b"\r\n".join([b"0", *map(b": ".join, script.trailers), b"\r\n"]))
        return
    writer.close()
