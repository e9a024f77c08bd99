"""One connection that carries messages both ways, whatever its transport.

It is live or replayed as a whole. `traffic/cassette/channel.py` says how it is stored.
"""

import asyncio
from collections.abc import AsyncGenerator, Callable, Coroutine
from contextlib import aclosing
from dataclasses import dataclass
from typing import Any
from weakref import WeakKeyDictionary

from ...replay.matching import jsonrpc
from ...traffic.cassette import channel
from ...traffic.cassette.channel import Message
from ...traffic.cassette.model import Ending, Headers, Request, Response
from ...traffic.errors import LimitError
from ...traffic.providers.shapes import string
from ...traffic.wire import jsontree
from ..call import AgentCall
from ..connections import address
from ..playing.playback import BrokenOff
from ..session import ActiveSession, Session

_ACCEPTED = Response(202)
_MOST_ADDRESSES = 10_000
_OUTLIVED = "was sent on a connection that was opened before this cassette was started"


@dataclass(frozen=True)
class RefusedMessage:
    reason: str
    reply: Message | None
    """The JSON-RPC error, if the message was a request."""

    @classmethod
    def of(cls, request: Request, reason: str) -> "RefusedMessage":
        reply = jsonrpc.error_reply(request, reason)
        return cls(reason, Message(jsontree.dumps(reply)) if reply else None)


class Channel:
    def __init__(
        self, active: ActiveSession, call: AgentCall, number: int, *, is_live: bool
    ) -> None:
        """`call` is the one that opened it. The server's messages are its answer."""
        self._active, self.call, self.number, self.is_live = active, call, number, is_live
        self.session, self.opening = call.session, call.request
        self.tasks: set[asyncio.Task[None]] = set()

    def accept(self, status: int, headers: Headers = ()) -> None:
        """Record the head of the exchange that opened it."""
        own = (channel.CONTENT_TYPE, (channel.NUMBER_HEADER, str(self.number)))
        kept = tuple(pair for pair in headers if pair[0] not in dict(own))
        self.call.head(Response(status, kept + own), sized=False)

    async def from_client(self, message: Message) -> RefusedMessage | None:
        return await self.send(channel.sent(self.opening, self.number, message))

    async def send(self, request: Request) -> RefusedMessage | None:
        """Match or clear the request that stands for a client's message, and record it."""
        session = self.session
        if (current := self._active.session) is not session:
            current.report_unreadable(request, _OUTLIVED)
            passes = self.is_live and not current.mode.replays
            return (
                None
                if passes
                else RefusedMessage.of(request, f"wiretape: this message {_OUTLIVED}")
            )
        call = self._begin(request)
        answer = await call.ask()
        response = _ACCEPTED
        if answer:
            response = None if answer.chunks else answer.response
        elif not self.is_live:
            session.fail(
                f"{address(request)} cannot go live on a replayed connection. "
                "Fork at the step that opens it."
            )
            call.discard()
            response = None
        if response:
            call.end_with(response)
        else:
            call.end("failed")
        if response and response.status < 400:
            return None
        return RefusedMessage.of(request, reason_in(response, session))

    def record(self, request: Request) -> None:
        """Record a client's message that has been matched elsewhere."""
        self._begin(request).end_with(_ACCEPTED)

    def from_server(self, message: Message) -> None:
        try:
            self.call.chunk(message.event)
        except LimitError as error:
            self.call.discard()
            self.session.mode.lose_call(f"the messages of {address(self.opening)}: {error}")
        if message.kind == "close":
            self.end("complete")

    def end(self, ending: Ending, error: str | None = None) -> None:
        if self._active.session is self.session:
            self.call.end(ending, error)

    async def play(self, chunks: AsyncGenerator[bytes], deliver: Callable[[Message], None]) -> bool:
        """Deliver the recorded messages as they fall due. False if the stream broke off."""
        try:
            async with aclosing(chunks):
                async for event in chunks:
                    deliver(Message.of(event))
        except BrokenOff:
            return False
        return True

    def spawn(self, work: Coroutine[Any, Any, None]) -> None:
        """Do it in a task, so that a held message does not hold up the one that it waits for."""
        task = asyncio.create_task(work)
        self.tasks.add(task)
        task.add_done_callback(self._finished)

    def _begin(self, request: Request) -> AgentCall:
        call = AgentCall(self.session, request, self.call.agent, is_inbound=self.call.is_inbound)
        if self.call.pending:
            call.begin()
        return call

    def _finished(self, task: asyncio.Task[None]) -> None:
        self.tasks.discard(task)
        if not task.cancelled() and (error := task.exception()):
            self.session.fail(f"internal error: {error!r}")


class Channels:
    """Opens channels, and numbers those to one address so that their messages stay apart."""

    def __init__(self, active: ActiveSession) -> None:
        self.active = active
        self._opened = WeakKeyDictionary[Session, dict[str, int]]()

    def open(self, call: AgentCall, replayed: Response | None = None) -> Channel:
        opened, where = self._opened.setdefault(call.session, {}), address(call.request)
        number = channel.number_of(replayed) if replayed else opened.get(where, 0) + 1
        opened[where] = max(number, opened.pop(where, 0))
        if len(opened) > _MOST_ADDRESSES:  # A service may have one for each user.
            del opened[next(iter(opened))]
        return Channel(self.active, call, number, is_live=replayed is None)


def reason_in(response: Response | None, session: Session) -> str:
    said = string(jsontree.container(response.body), "error", "message") if response else None
    return said or f"wiretape: {session.seen.failure or 'the cassette has no answer to this'}"
