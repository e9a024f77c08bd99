"""gRPC. It takes over each call's stream, and does for it what `Record` and `Replay` do."""

import asyncio
from dataclasses import replace
from functools import partial

from mitmproxy import http

from ..mitm.call import call_of, session_of, stored_headers
from ..mitm.http2_streams import NextOrder, take_over
from ..session.call import AgentCall
from ..session.channels.channel import Channels, reason_in
from ..session.channels.duplex import Duplex
from ..session.channels.grpc_call import (
    CallToOwnServer,
    GrpcCall,
    LiveCall,
    PassedCall,
    ReplayedCall,
    record_status,
    unreadable,
)
from ..session.channels.grpc_client import NOT_RETRIED, Client
from ..session.own_servers import LiveServers, way_for
from ..session.playing.playback import Answer
from ..session.session import Session
from ..traffic.cassette import grpc
from ..traffic.cassette.model import Headers, Request, Response
from ..traffic.errors import LimitError, reason_for
from ..traffic.wire import jsontree, protobuf
from ..traffic.wire.grpc_frames import GrpcFrame

_SILENCE = 0.5
"""Seconds after which a client that has sent no message is taken to wait for its server."""
_STATUS_FOR_FAULT = {429: "RESOURCE_EXHAUSTED", 500: "INTERNAL"}


class _Opening:
    """What has been settled about a call by the time that every addon has seen it."""

    def __init__(self, duplex: Duplex) -> None:
        self.duplex = duplex
        self.task: asyncio.Task[None] | None = None
        self.answer: Answer | None = None


class Grpc:
    def __init__(self, channels: Channels, servers: LiveServers) -> None:
        self._channels, self._servers = channels, servers
        self._calls: dict[str, _Opening] = {}

    def requestheaders(self, flow: http.HTTPFlow) -> None:
        live = flow.request
        if live.is_http2 and not flow.error and grpc.is_grpc(stored_headers(live.headers)):
            opening = self._calls[flow.id] = _Opening(take_over(flow))
            opening.task = asyncio.create_task(self._carry(flow, opening))

    async def next_order(self, waiting: NextOrder) -> None:
        await waiting.wait()

    def error(self, flow: http.HTTPFlow) -> None:
        """Let go of a call that mitmproxy gave up before it could be taken over."""
        if (opening := self._calls.get(flow.id)) and opening.task:
            opening.task.cancel()

    async def request(self, flow: http.HTTPFlow) -> None:
        opening, call = self._calls.get(flow.id), call_of(flow)
        if opening is None or call is None or flow.response or flow.error:
            return
        call.request = replace(call.request, headers=grpc.stored_metadata(call.request.headers))
        call.begin()
        if not call.direct:
            opening.answer = await call.ask(opening.duplex.client_gone)

    async def _carry(self, flow: http.HTTPFlow, opening: _Opening) -> None:
        session = session_of(flow, self._channels.active)
        client = Client(opening.duplex, stored_headers(flow.request.headers))
        try:
            if call := await self._open(flow, opening, client, session):
                await call.run()
        except Exception as error:
            session.fail(reason_for(error))
            client.refuse("wiretape: an error of its own, which it names when the run ends")
        finally:
            del self._calls[flow.id]
            opening.duplex.close()

    async def _open(
        self, flow: http.HTTPFlow, opening: _Opening, client: Client, session: Session
    ) -> GrpcCall | None:
        """Show the addons the call with its first message. Return it, unless it is over by then."""
        live = flow.request
        try:
            first = await _first_message(client, session, live.path)
        except (ValueError, LimitError) as error:
            session.arriving.pop(flow.id, None)
            session.report_unreadable(Request(live.method, live.url), unreadable(error))
            client.refuse(f"wiretape: this call {unreadable(error)}")
            return None
        live.raw_content = jsontree.dumps(protobuf.decode(first.message)) if first else b""
        await opening.duplex.ask()

        call = call_of(flow) or AgentCall(session, Request(live.method, live.url))
        answer, session = opening.answer, call.session
        if answer and answer.response and grpc.has_events(answer.response):
            return ReplayedCall(client, self._channels.open(call, answer.response), first, answer)
        if answer or flow.response or flow.error:
            status = _status_for(answer.response if answer else _own_answer(flow), session)
            if call.pending and answer:  # A fault that was asked for.
                record_status(self._channels.open(call), status)
            else:
                call.discard()
            if not grpc.error_in(status):
                client.send(b"")  # Side traffic. An empty message is a valid one of any type.
            client.finish(status)
            return None
        link = self._channels.open(call)
        if call.direct == "passed":
            return PassedCall(client, link, first, opening.duplex)
        if call.direct == "own":
            ways = partial(way_for, session, owner_of=self._servers.owner_of, is_socket=False)
            return CallToOwnServer(client, link, first, opening.duplex, ways)
        return LiveCall(client, link, first, opening.duplex)


async def _first_message(client: Client, session: Session, path: str) -> GrpcFrame | None:
    """Take the message that opens the call. On replay the cassette says whether one does."""
    playback = session.mode.playback
    recorded = playback.replayer.next_call_to(path) if playback else None
    if recorded and not recorded.body:
        return None
    return await client.first_message(None if recorded and session.mode.is_offline else _SILENCE)


def _own_answer(flow: http.HTTPFlow) -> Response | None:
    response = flow.response
    return response and Response(response.status_code, body=response.raw_content or b"")


def _status_for(response: Response | None, session: Session) -> Headers:
    """Say in gRPC what wiretape itself has answered in HTTP."""
    if response is None:
        return grpc.status("UNAVAILABLE", "wiretape: the call got no answer")
    if response.status < 400:
        return grpc.status("OK")
    name = _STATUS_FOR_FAULT.get(response.status, NOT_RETRIED)
    return grpc.status(name, reason_in(response, session))
