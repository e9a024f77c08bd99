"""One gRPC call, from its opening to its status. `traffic/cassette/grpc.py` says how it is stored.

The wire does not tell a unary call from a stream, so there is one way for all. The server's side is
live or replayed, and both are recorded alike.
"""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from dataclasses import replace

from ...traffic.cassette import channel, grpc
from ...traffic.cassette.channel import Message
from ...traffic.cassette.model import Headers, Request, header
from ...traffic.errors import LimitError
from ...traffic.text import plural
from ...traffic.wire import jsontree, protobuf
from ...traffic.wire.grpc_frames import FrameReader, GrpcFrame
from ..connections import address
from ..own_servers import LoopbackWay
from ..playing.playback import Answer, BrokenOff
from .channel import Channel, RefusedMessage
from .duplex import Duplex, End, Head, Lost
from .grpc_client import Client

_BROKEN = grpc.status("UNAVAILABLE", "wiretape: the connection to the server failed")
_LEFT = "wiretape: the run has left the recording"
_NOT_METADATA = ("content-type", "grpc-encoding", channel.NUMBER_HEADER)
_STATUS_FOR_HTTP = {
    400: "INTERNAL",
    401: "UNAUTHENTICATED",
    403: "PERMISSION_DENIED",
    404: "UNIMPLEMENTED",
    **dict.fromkeys((429, 502, 503, 504), "UNAVAILABLE"),
}
"""As gRPC's own clients read an answer that is not gRPC."""


class GrpcCall(ABC):
    def __init__(self, client: Client, link: Channel, first: GrpcFrame | None) -> None:
        self._client, self._link = client, link
        self._count = 1 if first else 0
        self._has_sent_all = False

    async def run(self) -> None:
        """Carry the call until the server has ended it, or the client has left."""
        self._link.accept(200)
        sides = [asyncio.create_task(self._serve()), asyncio.create_task(self._listen())]
        try:
            done, _ = await asyncio.wait(sides, return_when=asyncio.FIRST_COMPLETED)
            for side in done:
                side.result()
        finally:
            for side in sides:
                side.cancel()
            self._link.end("open")

    @abstractmethod
    async def _serve(self) -> None:
        """Give the client the server's side."""

    @abstractmethod
    async def _take(self, part: GrpcFrame | End | Lost) -> str | None:
        """Take the client's next part. Return the message that refuses it, if it is refused."""

    async def _listen(self) -> None:
        link = self._link
        while True:
            try:
                part = await self._client.read()
            except (ValueError, LimitError) as error:
                link.session.report_unreadable(link.opening, unreadable(error))
                self._client.refuse(f"wiretape: this call {unreadable(error)}")
                return
            if self._client.is_finished:
                return
            if refusal := await self._take(part):
                self._client.refuse(refusal)
            if refusal or isinstance(part, Lost):
                return

    def _as_request(self, frame: GrpcFrame) -> Request:
        return grpc.sent(self._link.opening, self._link.number, self._count + 1, frame.message)

    def _advance(self, part: GrpcFrame | End) -> None:
        """Note how far the client has come, since what the server says next may depend on it."""
        if isinstance(part, End):
            self._has_sent_all = True
            self._record(grpc.ALL_SENT)
        else:
            self._count += 1
            self._record(Message(b"%d" % self._count, "client"))

    def _record(self, event: Message) -> None:
        if not self._client.is_finished:
            self._link.from_server(event)

    def _send_head(self, headers: Headers) -> None:
        metadata = _metadata(headers)
        if (pending := self._link.call.pending) and pending.head:
            pending.head = replace(pending.head, headers=metadata + pending.head.headers)
        self._record(Message(b"", "head"))
        self._client.send_head(metadata)

    def _finish(self, trailers: Headers) -> None:
        if self._link.call.pending:
            self._link.call.pending.trailers = _metadata(trailers)
        self._record(Message(b"", "close"))
        self._client.finish(_metadata(trailers))

    def _break_off(self, reason: str) -> None:
        self._link.end("failed", reason)
        self._client.finish(_BROKEN)


class LiveCall(GrpcCall):
    """A call that the real server answers."""

    def __init__(
        self, client: Client, link: Channel, first: GrpcFrame | None, duplex: Duplex
    ) -> None:
        super().__init__(client, link, first)
        self._duplex = duplex
        self._frames = FrameReader("")
        duplex.to_server(Head())
        if first:
            duplex.to_server(first.raw)

    async def _take(self, part: GrpcFrame | End | Lost) -> str | None:
        if isinstance(part, Lost):
            return None
        if isinstance(part, GrpcFrame) and (refusal := await self._clear(self._as_request(part))):
            return refusal.reason
        self._advance(part)
        self._duplex.to_server(part.raw if isinstance(part, GrpcFrame) else part)
        return None

    async def _clear(self, request: Request) -> RefusedMessage | None:
        return await self._link.send(request)

    async def _serve(self) -> None:
        session, where = self._link.session, address(self._link.opening)
        while not self._client.is_finished:
            part = await self._duplex.from_server.get()
            if isinstance(part, Lost):
                session.warn(f"{where} failed: {part.reason}")
                self._break_off(part.reason)
                return
            try:
                self._pass_on(part)
            except (ValueError, LimitError) as error:
                # What cannot be read cannot be redacted, and so is not kept.
                session.fail(f"the reply to {where} {unreadable(error)}")
                self._break_off(str(error))

    def _pass_on(self, part: Head | bytes | End) -> None:
        if isinstance(part, bytes):
            for frame in self._frames.feed(part):
                self._record(Message(jsontree.dumps(protobuf.decode(frame.message))))
                self._client.send(frame.message)
        elif isinstance(part, End):
            self._frames.end()
            self._finish(grpc.stored_metadata(part.trailers))
        elif part.is_all and header(part.headers, "grpc-status"):
            self._finish(grpc.stored_metadata(part.headers))
        elif part.status == 200 and grpc.is_grpc(part.headers):
            self._frames = FrameReader(header(part.headers, "grpc-encoding"))
            self._send_head(grpc.stored_metadata(part.headers))
        else:
            name = _STATUS_FOR_HTTP.get(part.status, "UNKNOWN")
            self._finish(grpc.status(name, f"the server answered HTTP {part.status}, not gRPC"))


class PassedCall(LiveCall):
    """A call to a host that `--pass` names. Nothing in it is checked."""

    async def _clear(self, request: Request) -> RefusedMessage | None:
        return None


class CallToOwnServer(LiveCall):
    """A call to a server that the run started, while a cassette is replayed."""

    def __init__(
        self,
        client: Client,
        link: Channel,
        first: GrpcFrame | None,
        duplex: Duplex,
        way_for: Callable[[Request], LoopbackWay],
    ) -> None:
        super().__init__(client, link, first, duplex)
        self._check, self._way_for = link.call.check, way_for

    async def _clear(self, request: Request) -> RefusedMessage | None:
        if self._way_for(request).to != "server":
            return await super()._clear(request)
        self._link.record(request)
        return None

    def _record(self, event: Message) -> None:
        if self._check:
            self._check.body(event.event)
        super()._record(event)

    def _finish(self, trailers: Headers) -> None:
        recorded = self._check and self._check.recorded
        if self._check and recorded and not grpc.error_in(recorded.trailers):
            if error := grpc.error_in(trailers):
                self._check.failed(error)
        if self._check:
            self._check.body(b"")
        super()._finish(trailers)

    def _break_off(self, reason: str) -> None:
        if self._check:
            self._check.failed("no answer")
        super()._break_off(reason)


class ReplayedCall(GrpcCall):
    """A call that the cassette answers.

    Each reply waits for all that the client had sent before it, the end of its side too. Otherwise
    the call could be over before a message too many had been sent.
    """

    def __init__(
        self, client: Client, link: Channel, first: GrpcFrame | None, answer: Answer
    ) -> None:
        assert answer.response
        super().__init__(client, link, first)
        self._answer, self._response = answer, answer.response
        self._recorded = grpc.client_side(answer.response)
        self._has_advanced = asyncio.Event()

    async def _take(self, part: GrpcFrame | End | Lost) -> str | None:
        if isinstance(part, GrpcFrame):
            if self._is_past_the_error():
                return None
            if refusal := await self._link.send(self._as_request(part)):
                return refusal.reason
        elif change := self._other_ending(part):
            return self._refuse(change)
        if not isinstance(part, Lost):
            self._advance(part)
            self._has_advanced.set()
        return None

    def _is_past_the_error(self) -> bool:
        """Tell whether the recorded server had failed the call by now, with the client still on."""
        recorded = self._recorded
        if recorded.has_ended or self._count < recorded.later_messages:
            return False
        if not grpc.error_in(self._response.trailers):
            return False
        replayer = self._link.session.replayer
        note = "got an error while its client was sending, so later messages were not checked"
        replayer.note(replayer.redact(f"{address(self._link.opening)} {note}"))
        return True

    def _other_ending(self, part: End | Lost) -> str | None:
        """Say how the end of the client's side differs from the recorded one."""
        recorded, ending = self._recorded, self._answer.ending
        if self._answer.chunks is None:  # It is no part of the trajectory.
            return None
        if isinstance(part, Lost):
            if recorded.has_ended and not self._has_sent_all and ending == "complete":
                return "was cancelled, and in the recording the client finished it"
        elif self._count < recorded.later_messages:
            sent = plural(self._count, "message")
            return f"ended after {sent}, and had {recorded.later_messages} in the recording"
        elif not recorded.has_ended and ending == "open":
            return "was finished by the client, which in the recording left it open"
        return None

    def _refuse(self, change: str) -> str:
        session, opening = self._link.session, self._link.opening
        if session.mode.records:
            session.fail(f"{address(opening)} {change}. Fork at the step that opens it.")
        elif not session.has_ended:
            session.report_unreadable(opening, change)
        return session.mode.redact(f"wiretape: trajectory mismatch: {address(opening)} {change}")

    async def _serve(self) -> None:
        session = self._link.session
        try:
            async with aclosing(self._answer.chunks or _whole(self._response.body)) as chunks:
                async for chunk in chunks:
                    for event in chunk.split(b"\n\n")[:-1]:
                        await self._play(Message.of(event))
        except BrokenOff:
            if session.replayer.has_left_the_recording:
                self._client.refuse(_LEFT)
        except ValueError as error:
            where = address(self._link.opening)
            session.fail(f"the cassette's reply to {where} is no protobuf message: {error}")
            self._client.refuse(f"wiretape: {session.seen.failure}")
        if not self._client.is_finished:
            self._break_off("it broke off in the cassette")

    async def _play(self, event: Message) -> None:
        if event.kind == "client":
            while not self._has_reached(event):
                self._has_advanced.clear()
                await self._has_advanced.wait()
        elif event.kind == "head":
            self._send_head(self._response.headers)
        elif event.kind == "close":
            self._finish(self._response.trailers)
        else:
            self._client.send(protobuf.encode(jsontree.loads(event.data)))
            self._record(event)

    def _has_reached(self, mark: Message) -> bool:
        return self._has_sent_all or (mark != grpc.ALL_SENT and self._count >= int(mark.data))


def record_status(link: Channel, trailers: Headers) -> None:
    """Record a call whose whole answer is this status."""
    link.accept(200)
    if link.call.pending:
        link.call.pending.trailers = trailers
    link.from_server(Message(b"", "close"))


def unreadable(error: Exception) -> str:
    return f"cannot be read as gRPC: {error}"


def _metadata(headers: Headers) -> Headers:
    return tuple(pair for pair in headers if pair[0] not in _NOT_METADATA)


async def _whole(body: bytes) -> AsyncGenerator[bytes]:
    yield body
