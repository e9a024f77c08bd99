"""Answers the tools of a run in which only model calls may go live.

The cassette answers in any order and as often as it is asked, and then a `[[stub]]` does.
"""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import replace

from ...replay.answering.stubs import how_to_stub, stub_for, stubbed_answer
from ...replay.matching import jsonrpc
from ...traffic.cassette import channel
from ...traffic.cassette.channel import Message
from ...traffic.cassette.model import Request, Response
from ..playing.playback import Answer, Playback

_ACCEPTED = Response(202)
_LONG_SECONDS = 60
_STUB_SECONDS = 0.1
"""So that calls which the agent makes side by side overlap in the new cassette too."""


class OfflineTools:
    def __init__(self, playback: Playback) -> None:
        self._replayer, self._gate = playback.replayer, playback.gate
        self._exchanges = self._replayer.cassette.exchanges
        self._stubs = self._replayer.settings.stubs
        self._extras: dict[int, asyncio.Queue[bytes]] = {}
        """For each open stream that carries an MCP server's results, those to add to it."""
        self.stubs_used: set[str] = set()

    def replayed(self, index: int, answer: Answer) -> Answer:
        """Pass on an answer of the cassette. An MCP stream gets room for more results."""
        if answer.is_stubbed and (stub := stub_for(self._exchanges[index].request, self._stubs)):
            self.stubs_used.add(str(stub))
        if answer.chunks is None or not jsonrpc.carries_results(self._exchanges[index]):
            return answer
        self._extras[index] = asyncio.Queue()
        chunks, response = answer.chunks, answer.response
        # In JSON-RPC, each result waits for the request with its ID.
        if response and response.status == 101 and b'"jsonrpc"' not in response.body:
            chunks = self._when_asked(index, chunks)
        return replace(answer, chunks=_merged(chunks, self._extras[index]))

    async def _when_asked(self, index: int, chunks: AsyncGenerator[bytes]) -> AsyncGenerator[bytes]:
        """Hold each message of a socket until the client has sent the one before it, or a later.

        A replay's schedule does so, but it leaves out the calls that may come in any order.
        """
        exchanges, was_asked = self._exchanges, self._replayer.schedule.was_asked
        sent = {
            each: exchanges[each].start or 0
            for each in channel.messages_by_socket(exchanges)[index]
            if not self._replayer.settings.side_traffic(exchanges[each].request)
        }
        times = (at for _, at in jsonrpc.stream_events(exchanges[index]))
        async with aclosing(chunks):
            async for data in chunks:
                at = next(times, None) or 0
                if earlier := [each for each, start in sent.items() if start < at]:
                    while not any(was_asked(each) for each in sent if each >= earlier[-1]):
                        await self._gate.next_change(_LONG_SECONDS)
                yield data

    def claim_again(self, request: Request) -> int | None:
        """Return the used exchange that this request asks for once more."""
        index = self._replayer.repeated(request)
        if index is None or jsonrpc.carries_results(self._exchanges[index]):
            return None  # A second stream would begin with all the results of the first.
        self._replayer.withdraw(index)
        index = self._replayer.claim(request)
        if index is not None and (stream := self._stream_for(request)) is not None:
            for piece in jsonrpc.stream_pieces(self._exchanges, stream):
                if piece.answers == index:
                    self._extras[stream].put_nowait(self._replayer.piece(piece, stream))
        return index

    async def stub(self, request: Request) -> Answer | None:
        stub = stub_for(request, self._stubs)
        if stub is None:
            return None
        self.stubs_used.add(str(stub))
        await asyncio.sleep(_STUB_SECONDS)
        response = stubbed_answer(stub, request)
        if (stream := self._stream_for(request)) is not None:
            self._extras[stream].put_nowait(Message(response.body).event)
            response = _ACCEPTED
        return Answer(response, is_stubbed=True)

    def cure(self, request: Request) -> str | None:
        """Say how a call that got no answer can be given one."""
        cure = how_to_stub(request, self._stubs)
        return cure and self._replayer.redact(cure)

    def _stream_for(self, request: Request) -> int | None:
        """Find the open stream on which the result of this request has to come."""
        if not jsonrpc.calls(request):
            return None
        streams = reversed(self._extras)
        return next((i for i in streams if jsonrpc.same_session(self._exchanges[i], request)), None)


async def _merged(
    chunks: AsyncGenerator[bytes], extras: asyncio.Queue[bytes]
) -> AsyncGenerator[bytes]:
    recorded = asyncio.ensure_future(anext(chunks, None))
    extra = asyncio.ensure_future(extras.get())
    try:
        while True:
            await asyncio.wait([recorded, extra], return_when=asyncio.FIRST_COMPLETED)
            if extra.done():
                yield extra.result()
                extra = asyncio.ensure_future(extras.get())
            elif (data := recorded.result()) is not None:
                yield data
                recorded = asyncio.ensure_future(anext(chunks, None))
            else:
                return
    finally:
        extra.cancel()
        if not recorded.cancel() and not recorded.cancelled():
            recorded.exception()  # Else asyncio logs that nobody has seen it.
