"""Who may use the proxy: never a web page, and from another address only with the run's token."""

import base64
import hmac

from mitmproxy import http

from ..mitm.call import CONTROL_PREFIX, is_own, text_headers, whole_response
from ..mitm.origin import current_client, current_origin
from ..replay.answering import made_up
from ..session.session import ActiveSession
from ..traffic.cassette.model import Request
from ..traffic.wire import utf8


class Access:
    def __init__(self, active: ActiveSession, port: int, token: str, *, guarded: bool) -> None:
        self._active, self._port, self._token, self._guarded = active, port, token, guarded
        self._basic = "Basic " + base64.b64encode(f"wiretape:{token}".encode()).decode()

    def admits(self, proxy_authorization: str | None) -> bool:
        """Tell whether a request for a tunnel may have it."""
        return not self._guarded or _same(proxy_authorization or "", self._basic)

    def http_connect(self, flow: http.HTTPFlow) -> None:
        """Judge one that is not its connection's first. The entrance takes the others."""
        if not self._has_proxy_token(flow.request):
            self._ask_for_token(flow)
        else:
            current_client.get().has_tunnel = True

    def request(self, flow: http.HTTPFlow) -> None:
        if flow.response:
            return  # The health route is for anyone.
        live = flow.request
        is_tunnelled = current_origin.get().is_for_elsewhere or current_client.get().has_tunnel
        if self._guarded:
            is_known = self._has_proxy_token(live) or is_tunnelled
            text_headers(live).pop("proxy-authorization", None)
            if not self._has_own_token(live) and not is_known:
                self._ask_for_token(flow)
        elif not is_tunnelled and (reason := self._is_from_a_page(live)):
            reason = f"is refused, as it may come from a web page: {reason}"
            message = f"wiretape: this request {reason}"
            flow.response = whole_response(made_up.error("forbidden", message, 403))
            # It may as well be the agent's, and then the replay must not pass.
            self._active.session.report_unreadable(Request(live.method, live.url), reason)

    def _is_from_a_page(self, live: http.Request) -> str | None:
        """Say why this may come from a web page, which can only address the port itself."""
        if not is_own(live, self._port):
            return "it names our port on another host" if live.port == self._port else None
        headers = text_headers(live)
        own = f"http://{live.host_header}"
        is_browser = "sec-fetch-site" in headers or headers.get("origin", own) != own
        return "it has an Origin or Sec-Fetch-Site header" if is_browser else None

    def _has_proxy_token(self, live: http.Request) -> bool:
        return self.admits(text_headers(live).get("proxy-authorization"))

    def _has_own_token(self, live: http.Request) -> bool:
        """Tell whether a base URL or a control call has our token. If so, it is for us."""
        first, slash, rest = live.path[1:].partition("/")
        bearer = text_headers(live).get("authorization", "")
        if _same(first, f"~{self._token}"):
            live.path = (slash + rest) or "/"
        elif not (live.path.startswith(CONTROL_PREFIX) and _same(bearer, f"Bearer {self._token}")):
            return False
        live.data.host, live.data.port = "127.0.0.1", self._port
        return True

    def _ask_for_token(self, flow: http.HTTPFlow) -> None:
        message = "this proxy needs its token: use the URLs that `wiretape serve` printed"
        # No finding: some clients always try without it first, and so do health checks.
        self._active.session.mode.note("a request that came without the token was refused")
        flow.response = whole_response(made_up.error("wrong_token", f"wiretape: {message}", 407))
        flow.response.headers["proxy-authenticate"] = 'Basic realm="wiretape"'


def _same(given: str, expected: str) -> bool:
    return hmac.compare_digest(utf8.encode(given), expected.encode())
