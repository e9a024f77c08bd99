"""Makes each request of a service's client a call, and points it at the service."""

import time
from dataclasses import replace

from mitmproxy import http

from ..mitm.call import set_call, target_of, whole_response
from ..mitm.request import request_of
from ..session.call import AgentCall
from ..session.connections import address
from ..session.session import ActiveSession
from ..traffic.cassette.model import Request, Response
from ..traffic.errors import LimitError
from ..traffic.inbound import Inbound
from ..traffic.limits import TOO_LARGE

_IS_LATE = "wiretape.late"
_STOPPING = Response(
    503, (("content-type", "text/plain"), ("retry-after", "1")), b"wiretape: it is stopping\n"
)


class InboundCalls:
    def __init__(self, active: ActiveSession, inbound: Inbound) -> None:
        self._active, self._inbound = active, inbound

    def requestheaders(self, flow: http.HTTPFlow) -> None:
        live, service = flow.request, self._inbound
        live.data.scheme = service.url.partition(":")[0].encode()
        live.data.host, live.data.port = service.service_host, service.service_port
        flow.metadata[_IS_LATE] = self._active.is_stopping

    def request(self, flow: http.HTTPFlow) -> None:
        if flow.response:
            return
        if flow.metadata[_IS_LATE] and not flow.request.stream:  # It came on a kept connection.
            flow.response = whole_response(_STOPPING)
            flow.response.headers["connection"] = "close"
            return
        live, session = flow.request, self._active.session
        url = self._url_of(live)
        try:
            request = request_of(live, url)
        except LimitError as error:  # The service may make more of it.
            if not session.plan.settings.side_traffic(Request(live.method, url)):
                session.mode.lose_call(f"{address(Request(live.method, url))}: {error}")
            return
        if live.host_header:  # A service may check it, or build links from it.
            request = replace(request, headers=(("host", live.host_header), *request.headers))
        age = max(time.time() - live.timestamp_start, 0)
        set_call(flow, AgentCall(session, request, age=age, is_inbound=True))

    def responseheaders(self, flow: http.HTTPFlow) -> None:
        """Pass a response on as it comes, also one that is not recorded."""
        if flow.response and flow.response.status_code != 101:
            flow.response.stream = True

    def error(self, flow: http.HTTPFlow) -> None:
        """Report a request that mitmproxy refused for its size, as it does for a single file."""
        if flow.error and flow.error.msg.startswith("Request body exceeds"):
            request = Request(flow.request.method, self._url_of(flow.request))
            self._active.session.report_unreadable(request, f"is refused, as {TOO_LARGE}")

    def _url_of(self, live: http.Request) -> str:
        return self._inbound.url + target_of(live)
