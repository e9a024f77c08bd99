"""Passes each answer on as it arrives, and gives the recorder a copy."""

from mitmproxy import http
from mitmproxy.flow import Error

from ..mitm.answer_copy import AnswerCopy, UntouchedCopy
from ..mitm.call import call_of, is_upgrade
from ..mitm.http2_streams import is_taken_over
from ..session.connections import address
from ..traffic.limits import TOO_LARGE

_CLIENT_LEFT = ("Client disconnected", "stream reset by client")
_COPY = "wiretape.copy"


class Record:
    def request(self, flow: http.HTTPFlow) -> None:
        call = call_of(flow)
        if call and not is_taken_over(flow):
            call.begin()
            if call.pending:
                is_untouched = call.is_inbound or call.session.mode.is_always_on
                copier = UntouchedCopy if is_untouched else AnswerCopy
                flow.metadata[_COPY] = copier(call, call.pending)

    def responseheaders(self, flow: http.HTTPFlow) -> None:
        copy = _copy_of(flow)
        if copy is None or flow.response is None:
            return
        if flow.response.status_code == 101 and is_upgrade(flow.response):
            del flow.metadata[_COPY]  # `WebSockets` records the rest.
            return
        # mitmproxy reads the upstream by the original, so the client gets a copy.
        flow.response = flow.response.copy()
        copy.take_head(flow.request, flow.response)

    def response(self, flow: http.HTTPFlow) -> None:
        if (copy := _copy_of(flow)) and flow.response:
            del flow.metadata[_COPY]
            if not copy.take_end(flow.response):
                flow.kill()

    def error(self, flow: http.HTTPFlow) -> None:
        copy = _copy_of(flow)
        if copy is None or flow.error is None:
            return
        call, reason = copy.call, flow.error.msg
        if "body_size_limit" in reason:
            copy.give_up(TOO_LARGE)
        elif not flow.client_conn.connected or reason.startswith(_CLIENT_LEFT):
            call.end("open")
        else:
            call.end("failed", reason)
            if call.is_live or (call.is_inbound and not call.session.mode.replays):
                call.session.warn(f"{address(call.request)} failed: {reason}")
            if call.is_inbound and flow.response is None:
                return  # A service's clients expect a 502 of what stands in front of it.
            # The agent would have met a broken connection, not a proxy's 502 page.
            flow.error = Error(Error.KILLED_MESSAGE)


def _copy_of(flow: http.HTTPFlow) -> AnswerCopy | None:
    """Return it, unless the call has been left out of the recording since, as a refused one is."""
    copy: AnswerCopy | None = flow.metadata.get(_COPY)
    return copy if copy and copy.call.pending else None
