"""The offline guard: nothing goes upstream that was not expressly cleared to.

When a hook raises, mitmproxy logs the error and sends the request upstream. So this addon comes
last, and refuses by default. In a plain replay only two things are cleared, each for
its one address: a host that `--pass` names, and a server that the run itself started.
"""

from mitmproxy import http
from mitmproxy.proxy import server_hooks

from ..mitm.call import call_of, whole_response
from ..mitm.origin import current_client
from ..replay.answering import made_up
from ..session.playing.stream_server import StreamServer

_REFUSED = "wiretape: this request was neither answered nor cleared to go upstream"


class OfflineGuard:
    def __init__(self, streams: StreamServer, *, may_connect: bool) -> None:
        self._streams = streams
        self._may_connect = may_connect

    def request(self, flow: http.HTTPFlow) -> None:
        """Refuse it here too, as a connection that a live call opened is reused without asking."""
        call = call_of(flow)
        if call and call.direct:
            via = flow.server_conn.via
            address = via[1] if via else (flow.request.host, flow.request.port)
            current_client.get().cleared_addresses.add(address)
        elif self._may_connect and call and call.is_live:
            current_client.get().may_connect = True
        elif (flow.request.host, flow.request.port) != self._streams.address:
            if not flow.response and not flow.error:
                flow.response = whole_response(made_up.error("wiretape_error", _REFUSED))

    def server_connect(self, data: server_hooks.ServerConnectionHookData) -> None:
        data.server.error = _REFUSED
        address, client = data.server.address, current_client.get()
        is_stream_server = address is not None and address == self._streams.address
        if is_stream_server or address in client.cleared_addresses or client.may_connect:
            data.server.error = None
