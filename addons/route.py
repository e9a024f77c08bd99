"""Works out each request's real URL, whether it came by base URL or by forward proxy."""

import base64
import time
from collections.abc import Sequence
from urllib.parse import unquote_to_bytes, urlsplit

from mitmproxy import http
from mitmproxy.net.http.url import hostport, parse_authority

from ..mitm.call import (
    address_of,
    call_of,
    is_own,
    session_of,
    set_call,
    target_of,
    text_headers,
    whole_response,
)
from ..mitm.origin import current_client, current_origin
from ..mitm.request import request_of
from ..replay.answering import made_up
from ..session.call import AgentCall
from ..session.connections import address
from ..session.session import ActiveSession, Session
from ..traffic.cassette.model import Request, parse_body
from ..traffic.errors import LimitError
from ..traffic.limits import TOO_LARGE
from ..traffic.passing import passing_entry

_LONGEST_HANDSHAKE = 1.0
_TOO_LARGE = f"is refused, as {TOO_LARGE}"
_REFUSED_BY_ENGINE = ("Request body exceeds", "Received ", "Invalid request scheme")


class Route:
    def __init__(self, active: ActiveSession, port: int, passed: Sequence[str]) -> None:
        self._passed = passed
        self._active = active
        self._port = port

    def requestheaders(self, flow: http.HTTPFlow) -> None:
        """Give a caught request the host that it would have had through the proxy."""
        if names := current_origin.get().names:
            host = parse_authority(flow.request.host_header or "", check=False)[0].lower()
            if host in names:
                flow.request.data.host = host

    def error(self, flow: http.HTTPFlow) -> None:
        """Report a request that never got to the `request` hook: oversize, malformed or cut off."""
        message = flow.error.msg if flow.error else ""
        live, session = flow.request, session_of(flow, self._active)
        was_arriving = session.arriving.pop(flow.id, None) is not None
        if call_of(flow) or flow.response or flow.id in session.cut_off:
            return
        if not was_arriving and not message.startswith(_REFUSED_BY_ENGINE):
            return
        reason = f"is malformed: {message.partition(', refusing')[0]}"
        if "body_size_limit" in message:
            reason = _TOO_LARGE
        elif was_arriving:
            reason = "was malformed, or broke off before all of it was sent"
        session.report_unreadable(address_of(live, session, self._port), reason)

    def request(self, flow: http.HTTPFlow) -> None:
        if flow.response:
            current_client.get().has_made_a_call = True
            return
        live, session = flow.request, session_of(flow, self._active)
        if session.has_ended and not session.mode.is_offline:
            session = self._active.session
        target = target_of(live)
        host = f"[{live.host}]" if ":" in live.host else live.host
        url, route = f"{live.scheme}://{hostport(live.scheme, host, live.port)}{target}", None
        agent = text_headers(live).pop("x-wiretape-agent", None)
        parent = text_headers(live).pop("x-wiretape-parent", None)
        parse = session.mode.playback.parsed if session.mode.playback else parse_body
        try:
            if is_own(live, self._port):
                url, route = self._redirect(live, target, session)
            request = request_of(live, url, route, parse)
        except (ValueError, LimitError) as error:
            if isinstance(error, LimitError) and session.mode.is_always_on:
                request = Request(live.method, url)
                if not session.plan.settings.side_traffic(request):
                    session.mode.lose_call(f"{address(request)}: {TOO_LARGE}")
                set_call(flow, AgentCall(session, request, may_be_recorded=False))
                return
            reason = _TOO_LARGE if isinstance(error, LimitError) else str(error)
            session.report_unreadable(Request(live.method, url), reason)
            flow.response = whole_response(
                made_up.error("wiretape_error", f"wiretape: this request {reason}")
            )
            return
        is_late = session.has_ended or self._active.agent_has_ended
        if is_late and not passing_entry(self._passed, live.host, live.port):
            self._refuse_late(flow, request, session)
            return
        set_call(flow, AgentCall(session, request, agent, parent, self._age(flow)))

    def _refuse_late(self, flow: http.HTTPFlow, request: Request, session: Session) -> None:
        reason = "began in a replayed test, and arrived after that test had ended"
        if not session.has_ended:
            reason = "came from a process that the agent left running, after the agent had ended"
            session.report_unreadable(request, reason)
        elif flow.id not in session.cut_off and session.mode.replays:
            # That cassette's verdict has been given, so it is the run that has to fail.
            if not session.plan.settings.side_traffic(request):
                self._active.fail(session.mode.redact(f"{address(request)} {reason}"))
        message = f"wiretape: this request {reason}"
        flow.response = whole_response(made_up.error("wiretape_error", message))

    def _redirect(
        self, live: http.Request, target: str, session: Session
    ) -> tuple[str, str | None]:
        resolved = session.routes.resolve(target)
        if resolved is None:
            known = ", ".join([*session.routes.prefixes, "/to/https/HOST"])
            raise ValueError(f"is on no route. The routes are {known}; add one with --route")
        parts = urlsplit(resolved[0])
        credentials, _, host = parts.netloc.rpartition("@")
        if not parts.hostname:
            raise ValueError("names no host")
        # Not through `live.url`, which refuses hosts such as an imported `<AWS_REGION>.example`.
        live.data.scheme, live.data.host = parts.scheme.encode(), parts.hostname
        live.data.port = parts.port or (443 if parts.scheme == "https" else 80)
        live.host_header = host
        live.path = resolved[0].partition(parts.netloc)[2] or "/"
        if is_own(live, self._port):
            raise ValueError("is on a route that leads back to wiretape itself")
        if credentials and "authorization" not in live.headers:
            token = base64.b64encode(unquote_to_bytes(credentials)).decode()
            live.headers["authorization"] = f"Basic {token}"
        return resolved

    def _age(self, flow: http.HTTPFlow) -> float:
        """Return its age. A first call counts from its handshake, which may hide an overlap."""
        began, opened = flow.request.timestamp_start, flow.client_conn.timestamp_start
        client = current_client.get()
        if not client.has_made_a_call and began - opened < _LONGEST_HANDSHAKE:
            began = opened
        client.has_made_a_call = True
        return max(time.time() - began, 0)
