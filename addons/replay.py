"""Answers each request from the cassette, refuses it, or clears it to go live."""

from collections.abc import AsyncGenerator
from dataclasses import replace

from mitmproxy import http

from ..mitm.call import call_of, is_upgrade, whole_response
from ..mitm.http2_streams import is_taken_over
from ..mitm.origin import current_client
from ..replay.rewriting.fork import has_needless_cookie
from ..session.playing.headers import ID_HEADER, announced, as_spelled, wire_headers
from ..session.playing.stream_server import Script, StreamServer
from ..traffic.cassette.model import Response, header
from .websocket import WebSockets


class Replay:
    def __init__(self, streams: StreamServer, sockets: WebSockets) -> None:
        self._sockets = sockets
        self._streams = streams

    def client_disconnected(self, _: object) -> None:
        current_client.get().gone.set_result(None)

    async def request(self, flow: http.HTTPFlow) -> None:
        call = call_of(flow)
        if call is None or flow.response or flow.error or call.direct or is_taken_over(flow):
            return
        answer = await call.ask(current_client.get().gone)
        if answer is None:
            if has_needless_cookie(call.request):
                del flow.request.headers["cookie"]
            return
        # A flow is in a cycle of references, and would hold its body until the collector runs.
        flow.request.raw_content = b""
        if answer.response is None:
            flow.kill()
            return
        response = answer.response
        if response.status == 101 and is_upgrade(flow.request):
            self._sockets.play(flow, call, answer)
            return
        if answer.exchange:
            response = replace(response, headers=(*response.headers, (ID_HEADER, answer.exchange)))
        if answer.chunks:
            self._stream(flow, response, answer.chunks)
        elif flow.request.method == "HEAD":
            flow.response = whole_response(replace(response, body=b""))
            if (length := header(response.headers, "content-length")).isdecimal():
                flow.response.headers["content-length"] = length
        else:
            flow.response = whole_response(response)

    def responseheaders(self, flow: http.HTTPFlow) -> None:
        if flow.response and flow.response.raw_content is None and not flow.response.stream:
            flow.response.stream = flow.response.status_code != 101

    def _stream(
        self, flow: http.HTTPFlow, response: Response, chunks: AsyncGenerator[bytes]
    ) -> None:
        assert self._streams.address
        host, port = self._streams.address
        trailers = wire_headers(response.trailers)
        fields = wire_headers(response.headers) + announced(trailers)
        fields = as_spelled(fields, response.header_names)
        path = self._streams.ticket(Script(response.status, fields, chunks, trailers))
        version = flow.request.http_version
        flow.request = http.Request.make("GET", f"http://{host}:{port}{path}")
        flow.request.http_version = version
