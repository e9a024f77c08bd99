"""The control API's transport: JSON under /_wiretape/ on the proxy's port, behind a token."""

import hmac
from collections.abc import Awaitable, Callable

from mitmproxy import http

from ..mitm.call import CONTROL_PREFIX, is_own, text_headers, whole_response
from ..replay.answering import made_up
from ..traffic.cassette.model import Response
from ..traffic.wire import utf8

_WRONG_TOKEN = "wiretape: send `Authorization: Bearer $WIRETAPE_TOKEN`"


class Control:
    def __init__(
        self, port: int, token: str, call: Callable[[str, bytes], Awaitable[Response]]
    ) -> None:
        """`call` takes an endpoint's name, as in `POST state`, and a body."""
        self._port, self._token, self._call = port, token, call

    async def request(self, flow: http.HTTPFlow) -> None:
        live = flow.request
        if not flow.response and is_own(live, self._port) and live.path.startswith(CONTROL_PREFIX):
            # Stands if anything raises, so that the request is never taken for the agent's.
            flow.response = whole_response(made_up.INTERNAL_ERROR)
            flow.response = whole_response(await self._respond(live))

    async def _respond(self, live: http.Request) -> Response:
        given = utf8.encode(text_headers(live).get("authorization", ""))
        if not hmac.compare_digest(given, f"Bearer {self._token}".encode()):
            return made_up.error("wrong_token", _WRONG_TOKEN, 401)
        name = f"{live.method} {live.path.removeprefix(CONTROL_PREFIX).partition('?')[0]}"
        return await self._call(name, live.raw_content or b"{}")
