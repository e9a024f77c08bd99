"""Sends a call straight on if `--pass` names its host, or if the run itself started its server."""

from collections.abc import Iterable

from mitmproxy import http

from ..mitm.call import call_of, is_upgrade, stored_headers
from ..session.own_servers import AnswerCheck, LiveServers, way_for
from ..traffic.passing import passing_entry


class Direct:
    def __init__(self, servers: LiveServers) -> None:
        self._servers = servers

    def request(self, flow: http.HTTPFlow) -> None:
        call, live = call_of(flow), flow.request
        if call is None or flow.response:
            return
        if entry := passing_entry(self._servers.passed, live.host, live.port):
            call.session.mode.count_passed(entry)
            call.direct, call.may_be_recorded = "passed", False
            return
        way = way_for(
            call.session, call.request, self._servers.owner_of, is_socket=is_upgrade(live)
        )
        call.is_to_own_server = way.is_to_own_server
        if way.to == "server":
            call.direct, call.check, call.may_be_recorded = "own", way.check, way.is_recorded
        elif way.to == "nowhere":
            call.may_be_recorded = False
            flow.kill()


class OwnAnswers:
    """Shows each answer of the run's own server to its check. It comes after the recorder."""

    def responseheaders(self, flow: http.HTTPFlow) -> None:
        check = _take_check(flow)
        if check is None or flow.response is None:
            return
        check.head(flow.response.status_code, stored_headers(flow.response.headers))
        onward = flow.response.stream

        def tap(data: bytes) -> bytes | Iterable[bytes]:
            check.body(data)
            if callable(onward):
                return onward(data)
            return [data] if data else []  # An empty chunk would end a chunked body.

        flow.response.stream = tap

    def error(self, flow: http.HTTPFlow) -> None:
        check = _take_check(flow)
        if check and flow.client_conn.connected:
            check.failed("no answer")


def _take_check(flow: http.HTTPFlow) -> AnswerCheck | None:
    """Return it to the first hook that asks: an answer either begins or fails."""
    call = call_of(flow)
    if call is None:
        return None
    check, call.check = call.check, None
    return check
