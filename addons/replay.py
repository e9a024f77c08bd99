"""Answers each request from the cassette, or refuses it."""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable

from mitmproxy import connection, http, tls

from ..replay.cassette.model import Exchange, Request, Response, header
from ..replay.diagnosis import refusal_message
from ..replay.findings import Finding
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
        self.unroutable(Request("CONNECT", f"https://{host}:{port}"), reason)

    async def request(self, flow: http.HTTPFlow) -> None:
        call = call_of(flow)
        if call is None or flow.response:
            return
        index = self._replayer.ask(call.request)
        if isinstance(index, Finding):
            self._refused(index)
            flow.response = error_response("replay_mismatch", refusal_message(index))
            return
        self._gate.asked(index)
        exchange = self._replayer.cassette.exchanges[index]
        if not await self._unless_client_leaves(flow, self._until_due(index, exchange)):
            self._replayer.withdraw(index)
            flow.kill()
            return
        self._replayer.serve(index)
        response = exchange.response
        if response and _is_streamed(exchange, response):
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
        if response is None and exchange.ending == "open":
            return
        if response and _is_streamed(exchange, response):
            if index not in self._replayer.schedule.standing:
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
        previous, final = response.at or 0, last_byte(exchange)
        try:
            for data, at in response.pieces():
                if not await self._gate.wait(index, at, (at or 0) - previous):
                    raise BrokenOff
                if at == final:
                    await self._gate.space(index, at)
                previous = at or 0
                yield data
        finally:
            self._gate.answered(index, final)
        if exchange.ending == "open":
            # After a finding the agent may wait here for ever, for an answer that was refused.
            await self._gate.until_finding()
        elif index in self._replayer.schedule.standing:
            await self._gate.wait(index, exchange.end, (exchange.end or 0) - previous)
        if exchange.ending != "complete":
            raise BrokenOff


def _is_streamed(exchange: Exchange, response: Response) -> bool:
    has_body = exchange.request.method != "HEAD" and response.status not in (204, 304)
    return has_body and (bool(response.chunks) or exchange.ending != "complete")


def _headers(exchange: Exchange, response: Response) -> list[tuple[bytes, bytes]]:
    return wire_headers((*response.headers, (ID_HEADER, exchange.id)))


def _whole(exchange: Exchange, response: Response) -> http.Response:
    if exchange.request.method != "HEAD":
        return whole_response(response.status, _headers(exchange, response), response.body)
    whole = whole_response(response.status, _headers(exchange, response), b"")
    if (length := header(response.headers, "content-length")).isdecimal():
        whole.headers["content-length"] = length
    return whole
