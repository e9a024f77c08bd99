"""Answers each request from the cassette, or refuses it."""

import asyncio
from collections import deque
from collections.abc import AsyncGenerator, Awaitable, Callable

from mitmproxy import connection, http, tls

from ..replay.cassette.model import Exchange, Request, Response, header
from ..replay.diagnosis import refusal_message
from ..replay.findings import Finding
from ..replay.matching import jsonrpc
from ..replay.matching.jsonrpc import Piece
from ..replay.matching.order import last_byte
from ..replay.replayer import Replayer
from .call import ID_HEADER, call_of, error_response, whole_response, wire_headers
from .gate import Gate
from .player import BrokenOff, Player, Script


class Replay:
    def __init__(
        self, replayer: Replayer, player: Player, on_refusal: Callable[[Finding], None]
    ) -> None:
        self._replayer = replayer
        self._player = player
        self._on_refusal = on_refusal
        self._gate = Gate(replayer)
        self._departures: dict[str, asyncio.Future[None]] = {}

    def client_connected(self, client: connection.Client) -> None:
        self._departures[client.id] = asyncio.get_running_loop().create_future()

    def client_disconnected(self, client: connection.Client) -> None:
        self._departures.pop(client.id).set_result(None)

    def unroutable(self, request: Request, reason: str) -> None:
        self._refused(self._replayer.refuse(request, reason))

    def tls_failed_client(self, data: tls.TlsData) -> None:
        host, port = data.context.server.address or ("?", 0)
        reason = "broke off at the TLS handshake: its client must trust the file in $SSL_CERT_FILE"
        request = Request("CONNECT", f"https://{host}:{port}/")
        if not self._replayer.aside(request):
            self.unroutable(request, reason)

    async def request(self, flow: http.HTTPFlow) -> None:
        call = call_of(flow)
        if call is None or flow.response:
            return
        if local := self._replayer.aside(call.request):
            flow.response = whole_response(local.status, wire_headers(local.headers), local.body)
            return
        index = self._replayer.ask(call.request)
        if isinstance(index, Finding):
            self._refused(index)
            flow.response = _refusal(call.request, index)
            return
        self._gate.asked(index)
        exchange = self._replayer.cassette.exchanges[index]
        if not await self._unless_client_leaves(flow, self._until_due(index, exchange)):
            self._replayer.withdraw(index)
            flow.kill()
            return
        response = self._replayer.serve(index)
        if response and self._is_streamed(index, exchange):
            self._stream(flow, index, exchange, response)
            return
        self._gate.answered(index, last_byte(exchange))
        if response:
            flow.response = _whole(exchange, response)
            return
        if exchange.ending == "open":  # It had no answer for as long as its client waited.
            await self._unless_client_leaves(flow, self._gate.until_finding())
        flow.kill()

    def responseheaders(self, flow: http.HTTPFlow) -> None:
        if flow.response and flow.response.raw_content is None:
            flow.response.stream = True

    def _refused(self, finding: Finding) -> None:
        self._gate.notify()
        self._on_refusal(finding)

    async def _until_due(self, index: int, exchange: Exchange) -> None:
        response = exchange.response
        is_unanswered = response is None and exchange.ending == "open"
        if is_unanswered or index in self._replayer.schedule.standing:
            return
        if response and self._is_streamed(index, exchange):
            await self._gate.wait(index, response.at)
            return
        await self._gate.wait(index, last_byte(exchange))
        await self._gate.space(index, last_byte(exchange))

    async def _unless_client_leaves(self, flow: http.HTTPFlow, wait: Awaitable[None]) -> bool:
        waiting = asyncio.ensure_future(wait)  # Tasks are eager, so most are done at once.
        departure = self._departures.get(flow.client_conn.id)
        if not waiting.done() and departure:
            await asyncio.wait([waiting, departure], return_when=asyncio.FIRST_COMPLETED)
        if waiting.done():
            waiting.result()
            return True
        waiting.cancel()
        return False

    def _stream(
        self, flow: http.HTTPFlow, index: int, exchange: Exchange, response: Response
    ) -> None:
        assert self._player.address
        if index in self._replayer.schedule.standing:
            chunks = self._standing_chunks(index, exchange)
        else:
            chunks = self._chunks(index, exchange, response)
        path = self._player.ticket(Script(response.status, _headers(exchange, response), chunks))
        version = flow.request.http_version
        flow.request = http.Request.make(
            "GET", "http://{}:{}{}".format(*self._player.address, path)
        )
        flow.request.http_version = version

    async def _chunks(
        self, index: int, exchange: Exchange, response: Response
    ) -> AsyncGenerator[bytes]:
        final = last_byte(exchange)
        try:
            for data, at in response.pieces():
                await self._gate.wait(index, at)
                if at == final:
                    await self._gate.space(index, at)
                yield data
        finally:
            self._gate.answered(index, final)
        await self._end(exchange)

    async def _standing_chunks(self, index: int, exchange: Exchange) -> AsyncGenerator[bytes]:
        pending, since = deque(self._replayer.schedule.pieces[index]), exchange.start or 0
        if exchange.ending != "open":  # Its end has a cause too, such as the end of the session.
            pending.append(Piece(b"", exchange.end))
        while pending:
            piece = await self._gate.next_piece(index, pending, since)
            if piece is None:
                raise BrokenOff
            since = piece.at or since
            if piece.data:
                yield self._replayer.piece(piece, index)
        await self._end(exchange)

    async def _end(self, exchange: Exchange) -> None:
        if exchange.ending == "open":
            # After a finding the agent may wait here for ever, for an answer that was refused.
            await self._gate.until_finding()
        if exchange.ending != "complete":
            raise BrokenOff

    def _is_streamed(self, index: int, exchange: Exchange) -> bool:
        response = exchange.response
        if response is None or exchange.request.method == "HEAD" or response.status in (204, 304):
            return False
        if index in self._replayer.schedule.standing and response.status == 200:
            return True
        return bool(response.chunks) or exchange.ending != "complete"


def _refusal(request: Request, finding: Finding) -> http.Response:
    message = refusal_message(finding)
    return error_response("replay_mismatch", message, instead=jsonrpc.error_reply(request, message))


def _headers(exchange: Exchange, response: Response) -> list[tuple[bytes, bytes]]:
    return wire_headers((*response.headers, (ID_HEADER, exchange.id)))


def _whole(exchange: Exchange, response: Response) -> http.Response:
    if exchange.request.method != "HEAD":
        return whole_response(response.status, _headers(exchange, response), response.body)
    whole = whole_response(response.status, _headers(exchange, response), b"")
    if (length := header(response.headers, "content-length")).isdecimal():
        whole.headers["content-length"] = length
    return whole
