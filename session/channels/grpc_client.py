"""The client of a gRPC call: what it sends, and what it is told."""

import asyncio
from collections import deque
from contextlib import suppress

from ...traffic.cassette import grpc
from ...traffic.cassette.model import Headers, header
from ...traffic.wire.grpc_frames import FrameReader, GrpcFrame, framed
from .duplex import Duplex, End, Head, Lost

NOT_RETRIED = "FAILED_PRECONDITION"
"""The status of a refusal. gRPC defines it as one that must not be tried again."""


class Client:
    """Reading raises `ValueError` or `LimitError` for what is no gRPC message."""

    def __init__(self, duplex: Duplex, headers: Headers) -> None:
        self._duplex = duplex
        self._content_type = ("content-type", header(headers, "content-type"))
        self._frames = FrameReader(header(headers, "grpc-encoding"))
        self._ready = deque[GrpcFrame | End | Lost]()
        self._has_head = False
        self.is_finished = False

    async def first_message(self, patience: float | None) -> GrpcFrame | None:
        """Take the first message, unless the client ends its side or keeps silent for this long."""
        with suppress(TimeoutError):
            async with asyncio.timeout(patience):
                await self._fill()
        first = self._ready[0] if self._ready else None
        if not isinstance(first, GrpcFrame):
            return None
        self._ready.popleft()
        return first

    async def read(self) -> GrpcFrame | End | Lost:
        await self._fill()
        return self._ready.popleft()

    def send_head(self, metadata: Headers) -> None:
        self._duplex.to_client(Head((self._content_type, *grpc.wire_metadata(metadata))))
        self._has_head = True

    def send(self, message: bytes) -> None:
        if not self._has_head:
            self.send_head(())
        self._duplex.to_client(framed(message))

    def finish(self, trailers: Headers) -> None:
        """Send the status, unless one has been sent."""
        if self.is_finished:
            return
        trailers = grpc.wire_metadata(trailers)
        self.is_finished = True
        if self._has_head:
            self._duplex.to_client(End(trailers))
        else:
            self._duplex.to_client(Head((self._content_type, *trailers), is_all=True))

    def refuse(self, message: str) -> None:
        self.finish(grpc.status(NOT_RETRIED, message))

    async def _fill(self) -> None:
        while not self._ready:
            part = await self._duplex.from_client.get()
            if isinstance(part, bytes):
                self._ready += self._frames.feed(part)
            elif not isinstance(part, Head):
                if isinstance(part, End):
                    self._frames.end()
                self._ready.append(part)
