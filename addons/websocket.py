"""WebSockets. mitmproxy relays the frames; on replay its server is the stream server."""

from mitmproxy import http

from ..mitm.call import (
    OF_THE_HANDSHAKE,
    call_of,
    is_direct,
    is_upgrade,
    stored_headers,
    text_headers,
)
from ..mitm.wires import hang_up
from ..session.call import AgentCall
from ..session.channels.channel import Channel, Channels
from ..session.playing.headers import ID_HEADER
from ..session.playing.playback import Answer
from ..session.playing.stream_server import StreamServer
from ..session.playing.websocket_server import ReplayedWebSocket
from ..traffic.cassette.channel import Message
from ..traffic.wire import utf8

_NO_CLOSE_FRAME = 1006


class WebSockets:
    def __init__(self, channels: Channels, streams: StreamServer) -> None:
        self._channels, self._streams = channels, streams
        self._links: dict[str, Channel] = {}
        self._replayed: dict[str, ReplayedWebSocket] = {}

    def play(self, flow: http.HTTPFlow, call: AgentCall, answer: Answer) -> None:
        """Point the upgrade at the stream server."""
        assert self._streams.address
        assert answer.response
        link = self._channels.open(call, answer.response)
        key = text_headers(flow.request).get("sec-websocket-key", "")
        server = ReplayedWebSocket(link, answer, utf8.encode(key))
        self._links[flow.id], self._replayed[flow.id] = link, server
        host, port = self._streams.address
        url = f"http://{host}:{port}{self._streams.ticket(server.serve)}"
        flow.request = http.Request.make("GET", url, headers={"sec-websocket-version": "13"})

    def responseheaders(self, flow: http.HTTPFlow) -> None:
        """Take over the recording of an exchange that has become a WebSocket."""
        call, response = call_of(flow), flow.response
        if call and call.pending and response and response.status_code == 101:
            if is_upgrade(response):
                headers = stored_headers(response.headers, [*OF_THE_HANDSHAKE, ID_HEADER])
                self._link_of(flow, call).accept(101, headers)

    def websocket_start(self, flow: http.HTTPFlow) -> None:
        if (call := call_of(flow)) and not call.direct:
            self._link_of(flow, call)

    async def websocket_message(self, flow: http.HTTPFlow) -> None:
        assert flow.websocket
        live = flow.websocket.messages.pop()
        if is_direct(flow):
            return
        link = self._links[flow.id]
        message = Message(live.content, "text" if live.is_text else "binary")
        if not live.from_client:
            link.from_server(message)
            return
        live.dropped = not link.call.is_inbound  # Stands if anything below raises.
        if server := self._replayed.get(flow.id):
            link.spawn(server.receive(message))
        elif await link.from_client(message):
            hang_up(flow.client_conn)
        else:
            live.dropped = False

    def websocket_end(self, flow: http.HTTPFlow) -> None:
        assert flow.websocket
        if is_direct(flow):
            return
        link, ended = self._links.pop(flow.id), flow.websocket
        self._replayed.pop(flow.id, None)
        if ended.closed_by_client:
            link.end("open")
        elif ended.close_code in (None, _NO_CLOSE_FRAME):
            link.end("failed", "the connection was lost")
        else:
            link.from_server(Message.closing(int(ended.close_code or 0), ended.close_reason or ""))

    def _link_of(self, flow: http.HTTPFlow, call: AgentCall) -> Channel:
        if flow.id not in self._links:  # It is live.
            self._links[flow.id] = self._channels.open(call)
        return self._links[flow.id]
