"""What the addons know about a flow, and the translation between mitmproxy's types and ours."""

import time
from collections.abc import Iterable, MutableMapping
from typing import cast
from urllib.parse import quote

from mitmproxy import http
from mitmproxy.net.http import status_codes

from ..session.call import AgentCall
from ..session.playing.headers import OF_THE_CONNECTION, announced, as_spelled, wire_headers
from ..session.session import ActiveSession, Session
from ..traffic.cassette.model import Headers, Request, Response

CONTROL_PREFIX = "/_wiretape/"
OF_THE_HANDSHAKE = ("sec-websocket-key", "sec-websocket-accept", "sec-websocket-extensions")
"""Made anew for each WebSocket, so not stored."""
_ASCII = bytes(range(0x21, 0x7F))


def call_of(flow: http.HTTPFlow) -> AgentCall | None:
    return flow.metadata.get("wiretape.call")


def set_call(flow: http.HTTPFlow, call: AgentCall) -> None:
    flow.metadata["wiretape.call"] = call


def set_session(flow: http.HTTPFlow, session: Session) -> None:
    flow.metadata["wiretape.session"] = session


def session_of(flow: http.HTTPFlow, active: ActiveSession) -> Session:
    """Return the session that was in use when the request began."""
    return flow.metadata.get("wiretape.session") or active.session


def is_direct(flow: http.HTTPFlow) -> bool:
    call = call_of(flow)
    return call is not None and call.direct is not None


def text_headers(message: http.Message) -> MutableMapping[str, str]:
    """mitmproxy's headers, which come without types."""
    return cast(MutableMapping[str, str], message.headers)


def stored_headers(headers: http.Headers, without: Iterable[str] = ()) -> Headers:
    skipped = OF_THE_CONNECTION.union(without)
    pairs = ((name.decode("latin-1").lower(), value) for name, value in headers.fields)
    return tuple((name, value.decode("latin-1")) for name, value in pairs if name not in skipped)


def stored_trailers(message: http.Message) -> Headers:
    return stored_headers(message.trailers) if message.trailers else ()


def head_of(response: http.Response, headers: Headers) -> Response:
    """Return the head of an answer, with these of its headers."""
    names = tuple(dict.fromkeys(name.decode("latin-1") for name, _ in response.headers.fields))
    has_capitals = any(name != name.lower() for name in names)
    return Response(response.status_code, headers, header_names=names if has_capitals else ())


def whole_response(response: Response) -> http.Response:
    fields = wire_headers(response.headers)
    if trailers := wire_headers(response.trailers):
        fields += [(b"transfer-encoding", b"chunked"), *announced(trailers)]
    elif response.status not in (204, 304):
        fields.append((b"content-length", b"%d" % len(response.body)))
    now = time.time()
    return http.Response(
        http_version=b"HTTP/1.1",
        status_code=response.status,
        reason=status_codes.RESPONSES.get(response.status, "").encode(),
        headers=tuple(as_spelled(fields, response.header_names)),
        content=response.body,
        trailers=tuple(trailers) or None,
        timestamp_start=now,
        timestamp_end=now,
    )


def target_of(live: http.Request) -> str:
    """Return its path and query, for a URL. That of `OPTIONS *` would run into the port."""
    return "/" + quote(live.data.path, safe=_ASCII).removeprefix("/")


def is_own(live: http.Request, port: int) -> bool:
    """Tell whether it is addressed to the proxy itself."""
    return live.port == port and live.host in ("127.0.0.1", "localhost", "::1")


def is_upgrade(message: http.Message) -> bool:
    return text_headers(message).get("upgrade", "").lower() == "websocket"


def address_of(live: http.Request, session: Session, port: int) -> Request:
    """Return the method and real URL of a request that could not be read to its end."""
    resolved = session.routes.resolve(live.path) if is_own(live, port) else None
    return Request(live.method, resolved[0] if resolved else live.url)
