"""Gives a replayed answer when it is due, whole or as its stream."""

import asyncio
from collections import deque
from collections.abc import AsyncGenerator, Awaitable, Callable
from dataclasses import dataclass, replace
from functools import cached_property

from ...replay.answering import made_up
from ...replay.matching.jsonrpc import Piece, carries_results, stream_events, stream_pieces
from ...replay.matching.order import Schedule, last_byte
from ...replay.replayer import Replayer
from ...replay.rewriting.accepting import Acceptor
from ...replay.rewriting.fork import Fault, faulty
from ...traffic.cassette import grpc
from ...traffic.cassette.model import Document, Ending, Exchange, Request, Response, parse_body
from ...traffic.wire import jsontree
from ..plan import Mode, Plan, RunContext
from .gate import Gate

type ClientGone = asyncio.Future[None] | None
"""Resolves when the client has left."""

_LONGEST_TIMEOUT = 30
"""Seconds for which an injected timeout keeps a client that has no timeout of its own."""
_SHORT_CALL, _OVERLAPPING_CALL = 0.1, 0.5
"""Seconds that an answer out of turn may take."""


class BrokenOff(Exception):
    """Ends a stream by dropping its connection."""


@dataclass(frozen=True)
class Answer:
    response: Response | None
    """`None` drops the connection."""
    exchange: str | None = None
    chunks: AsyncGenerator[bytes] | None = None
    """The body, if it is streamed."""
    counts: bool = True
    """False for a refusal, and for a request that was given up while it was held."""
    ending: Ending = "complete"
    """How its stream ended in the recording."""
    is_stale: bool = False
    is_stubbed: bool = False


def replayer_for(plan: Plan, context: RunContext, acceptor: Acceptor | None = None) -> Replayer:
    # In the other modes a difference is accepted, or decides where the run goes live.
    keep_going = plan.settings.keep_going and plan.mode is Mode.REPLAY and not plan.lenient
    return Replayer(
        plan.cassette,
        replace(plan.settings, keep_going=keep_going),
        context.known_values,
        evidence=context.evidence,
        lenient=plan.lenient,
        fork=plan.fork,
        acceptor=acceptor,
        hurries=plan.hurries,
        picker=plan.picker,
    )


class Playback:
    def __init__(self, replayer: Replayer, warn: Callable[[str], None]) -> None:
        self.replayer, self._warn = replayer, warn
        self.gate = Gate(replayer)
        self._has_refused = False

    def parsed(self, body: bytes) -> Document | bytes:
        """Parse a request's body, unless it is the one that comes next, byte for byte.

        Writing the recorded JSON takes a tenth of the time of parsing and comparing the live one.
        """
        expected = self.replayer.next_body
        if isinstance(expected, Document) and jsontree.dumps(expected.value) == body:
            return expected
        return parse_body(body)

    def refuse(
        self, request: Request, reason: str | None = None, hint: str | None = None
    ) -> Answer:
        """`reason` is why the request could not be compared."""
        finding = self.replayer.refuse(request, reason, hint=hint)
        self.gate.notify()
        if not self._has_refused:  # The verdict may be long in coming, if the agent carries on.
            self._warn(f"refused a request: {finding.headline}")
        self._has_refused = True
        return Answer(made_up.refusal(request, finding), counts=False)

    def report_unreadable(self, request: Request, reason: str) -> None:
        if not self.replayer.answer_side_traffic(request):
            self.refuse(request, reason)

    async def wait_until_due(self, index: int, client_gone: ClientGone) -> bool:
        """Return False if the client left first. The exchange is then unused again."""
        self.gate.asked(index)
        exchange = self.replayer.cassette.exchanges[index]
        if await _unless(client_gone, self._until_due(index, exchange)):
            return True
        self.replayer.withdraw(index)
        return False

    def forget_the_order(self) -> None:
        """Hold no answer for another call from now on, and take no order for a finding."""
        self.replayer.judges_order = False
        self.gate.stop_holding()

    async def wait_out_of_turn(self, index: int, client_gone: ClientGone) -> bool:
        """Wait as `wait_until_due` does, for an answer that has no place in the order.

        The new cassette's order is read from its times. If such answers came at once, calls that
        the agent makes side by side would seem to be a sequence, and a replay would insist on it.
        """
        exchange, schedule = self.replayer.cassette.exchanges[index], self._whole_schedule
        lasted = (last_byte(exchange) or 0) - (exchange.start or 0)
        seconds = min(max(lasted, _SHORT_CALL), _OVERLAPPING_CALL)
        if index in schedule.alone:
            seconds = min(lasted, _SHORT_CALL)
        if self.replayer.keeps_pace(index) or self._is_long_lived(index, exchange):
            seconds = 0
        if await _unless(client_gone, asyncio.sleep(seconds)):
            return await self.wait_until_due(index, client_gone)
        self.replayer.withdraw(index)
        return False

    @cached_property
    def _whole_schedule(self) -> Schedule:
        return Schedule(self.replayer.cassette.exchanges, set(), enforced=True)

    async def answer(self, index: int, client_gone: ClientGone) -> Answer:
        exchange = self.replayer.cassette.exchanges[index]
        spared_before = self.replayer.waits.seconds
        response = self.replayer.serve(index)
        self.gate.spared(self.replayer.waits.seconds - spared_before)
        answer = Answer(response, exchange.id, is_stale=exchange.stale, is_stubbed=exchange.stubbed)
        if response and self._is_streamed(index, exchange):
            if self._is_long_lived(index, exchange):
                chunks = self._long_lived_chunks(index, exchange)
            else:
                chunks = self._chunks(index, exchange, response)
            return replace(answer, chunks=chunks, ending=exchange.ending)
        self.gate.answered(index, last_byte(exchange))
        if response is None and exchange.ending == "open" and client_gone:
            # It had no answer for as long as its client waited.
            await _unless(client_gone, self.gate.until_over())
        return answer

    async def fault(
        self, index: int, fault: Fault, client_gone: ClientGone, *, again: bool
    ) -> Answer:
        """Answer with a fault. `again` leaves the exchange for the agent's retry."""
        exchange = self.replayer.cassette.exchanges[index]
        if again:
            self.replayer.withdraw(index)
        else:
            self.replayer.serve(index)
            self.gate.answered(index, last_byte(exchange))
        response = faulty(exchange, fault)
        if fault == "timeout":
            await _unless(client_gone, asyncio.sleep(_LONGEST_TIMEOUT))
        chunks = _cut(response.body) if response and fault == "cut" else None
        return Answer(response, exchange.id, chunks)

    async def _until_due(self, index: int, exchange: Exchange) -> None:
        await self.gate.let_others_catch_up(index)
        response = exchange.response
        is_unanswered = response is None and exchange.ending == "open"
        if is_unanswered or index in self.replayer.schedule.long_lived:
            return
        if response and self._is_streamed(index, exchange):
            await self.gate.wait(index, response.at)
            return
        await self.gate.wait(index, last_byte(exchange))
        await self.gate.space(index, last_byte(exchange))

    async def _chunks(
        self, index: int, exchange: Exchange, response: Response
    ) -> AsyncGenerator[bytes]:
        final = last_byte(exchange)
        # A later message of a gRPC call may bring a live value, which its reply has to repeat.
        is_call = grpc.is_call(exchange)
        pieces = stream_events(exchange) if is_call else response.pieces()
        try:
            for data, at in pieces:
                await self.gate.wait(index, at)
                if at == final:
                    await self.gate.space(index, at)
                yield self.replayer.piece(Piece(data, at), index) if is_call else data
        finally:
            self.gate.answered(index, final)
        await self._end(exchange)

    async def _long_lived_chunks(self, index: int, exchange: Exchange) -> AsyncGenerator[bytes]:
        pieces = self.replayer.schedule.pieces.get(index)
        if pieces is None:  # A channel that the schedule does not take for long-lived.
            pieces = stream_pieces(self.replayer.cassette.exchanges, index)
            self.gate.answered(index, last_byte(exchange))
        pending, since = deque(pieces), exchange.start or 0
        if exchange.ending != "open":  # Its end has a cause too, such as the end of the session.
            pending.append(Piece(b"", exchange.end))
        while pending:
            piece = await self.gate.next_piece(index, pending, since)
            if piece is None:
                raise BrokenOff
            since = piece.at or since
            if piece.data:
                yield self.replayer.piece(piece, index)
        await self._end(exchange)

    async def _end(self, exchange: Exchange) -> None:
        if exchange.ending == "open":
            # After a finding the agent may wait here for ever, for an answer that was refused.
            await self.gate.until_over()
        if exchange.ending != "complete":
            raise BrokenOff

    def _is_long_lived(self, index: int, exchange: Exchange) -> bool:
        return index in self.replayer.schedule.long_lived or carries_results(exchange)

    def _is_streamed(self, index: int, exchange: Exchange) -> bool:
        response = exchange.response
        if response is None or exchange.request.method == "HEAD" or response.status in (204, 304):
            return False
        if self._is_long_lived(index, exchange) and response.status in (101, 200):
            return True
        return bool(response.chunks) or exchange.ending != "complete"


async def _cut(half: bytes) -> AsyncGenerator[bytes]:
    if half:
        yield half
    raise BrokenOff


async def _unless(client_gone: ClientGone, wait: Awaitable[None]) -> bool:
    """Wait, unless the client leaves first. Return whether the wait ran to its end."""
    if client_gone is None:
        await wait
        return True
    waiting = asyncio.ensure_future(wait)  # Tasks are eager, so most are done at once.
    if not waiting.done():
        await asyncio.wait([waiting, client_gone], return_when=asyncio.FIRST_COMPLETED)
    if waiting.done():
        waiting.result()
        return True
    waiting.cancel()
    return False
