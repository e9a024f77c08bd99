"""Replaces mitmproxy's error page for a service's clients. It would tell them inner addresses."""

from functools import cache
from http import HTTPStatus
from typing import Any

from mitmproxy.proxy.layers.http import _http1  # pyright: ignore[reportPrivateUsage]

from .origin import current_origin

_mitmproxys_page: Any = _http1.make_error_response


def _page(status: int, message: str = "") -> bytes:
    if not current_origin.get().is_inbound:
        return _mitmproxys_page(status, message)
    phrase = HTTPStatus(status).phrase
    body = f"wiretape: {'the service did not answer' if status == 502 else phrase}\n"
    head = f"content-type: text/plain\r\ncontent-length: {len(body)}\r\nconnection: close"
    return f"HTTP/1.1 {status} {phrase}\r\n{head}\r\n\r\n{body}".encode()


@cache
def install() -> None:
    setattr(_http1, "make_error_response", _page)  # noqa: B010
