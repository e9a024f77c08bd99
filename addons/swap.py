"""Changes the model of a call, before it is recorded or sent."""

from urllib.parse import urlsplit

from mitmproxy import http

from ..mitm.call import call_of, text_headers, whole_response
from ..replay.answering import made_up
from ..session.playing.headers import wire_headers
from ..traffic.cassette.model import Request
from ..traffic.errors import WiretapeError


class Swap:
    def request(self, flow: http.HTTPFlow) -> None:
        call = call_of(flow)
        if call is None or flow.response or call.is_inbound or not call.session.plan.swap:
            return
        session, asked = call.session, call.request
        try:
            call.request = call.session.plan.swap.applied_to(asked, session.context.environment)
        except WiretapeError as error:
            session.fail(str(error))
            call.may_be_recorded = False
            flow.response = whole_response(made_up.error("wiretape_error", f"wiretape: {error}"))
        if call.request is not asked:
            _rewrite(flow.request, call.request)


def _rewrite(live: http.Request, request: Request) -> None:
    url = urlsplit(request.url)
    live.headers = http.Headers(wire_headers(request.headers))
    live.data.scheme, live.data.host = url.scheme.encode(), url.hostname or ""
    live.data.port = url.port or (443 if url.scheme == "https" else 80)
    live.host_header = url.netloc
    live.path = request.url.partition(url.netloc)[2]
    live.raw_content = request.content
    text_headers(live)["content-length"] = str(len(request.content))
