"""Reads one of mitmproxy's requests as a cassette holds it."""

from collections.abc import Callable

from mitmproxy import http

from ..traffic.cassette.model import Document, Request, parse_body
from ..traffic.errors import LimitError
from ..traffic.limits import BODY_BYTES, TOO_LARGE
from ..traffic.wire import compression
from .call import OF_THE_HANDSHAKE, is_upgrade, stored_headers, stored_trailers, text_headers


def request_of(
    live: http.Request,
    url: str,
    route: str | None = None,
    parse: Callable[[bytes], Document | bytes] = parse_body,
) -> Request:
    """Raise `LimitError` if its body is too large."""
    raw = live.raw_content or b""
    if live.stream or len(raw) > BODY_BYTES:  # mitmproxy streams a request only for its size.
        raise LimitError(TOO_LARGE)
    body = compression.inflate(raw, text_headers(live).get("content-encoding", ""))
    headers = stored_headers(live.headers, () if body is raw else ("content-encoding",))
    if is_upgrade(live):
        url = "ws" + url.removeprefix("http")
        headers = stored_headers(live.headers, OF_THE_HANDSHAKE)
    return Request(live.method, url, headers, parse(body), route, stored_trailers(live))
