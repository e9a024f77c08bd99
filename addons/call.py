"""What the addons know about a flow, and the translation between mitmproxy's types and ours."""

from collections.abc import Iterable, MutableMapping
from dataclasses import dataclass
from typing import cast

from mitmproxy import http

from ..replay.cassette.model import Headers, Request
from ..replay.wire import jsontree
from ..replay.wire.jsontree import Json

ID_HEADER = "x-wiretape-id"

_OF_THE_CONNECTION = frozenset(
    {
        "connection",
        "content-length",
        "host",
        "keep-alive",
        "proxy-authorization",
        "proxy-connection",
        "te",
        "trailer",
        "transfer-encoding",
    }
)


@dataclass(frozen=True)
class Call:
    """A request from the agent, with its real URL and its labels."""

    request: Request
    age: float
    """Seconds since the client began to make it."""
    agent: str | None
    parent: str | None


def call_of(flow: http.HTTPFlow) -> Call | None:
    return flow.metadata.get("wiretape.call")


def set_call(flow: http.HTTPFlow, call: Call) -> None:
    flow.metadata["wiretape.call"] = call


def text_headers(message: http.Message) -> MutableMapping[str, str]:
    """mitmproxy's headers, which come without types."""
    return cast(MutableMapping[str, str], message.headers)


def stored_headers(headers: http.Headers, without: Iterable[str] = ()) -> Headers:
    skipped = _OF_THE_CONNECTION.union(without)
    pairs = ((name.decode("latin-1").lower(), value) for name, value in headers.fields)
    return tuple((name, value.decode("latin-1")) for name, value in pairs if name not in skipped)


def wire_headers(headers: Headers) -> list[tuple[bytes, bytes]]:
    """A cassette may be edited or imported, and no value in it may start a header of its own."""
    return [
        (_on_one_line(name).replace(b":", b""), _on_one_line(value).strip())
        for name, value in headers
        if name not in _OF_THE_CONNECTION and name.strip(": ") and " " not in name
    ]


def whole_response(
    status: int, headers: Iterable[tuple[bytes, bytes]], body: bytes
) -> http.Response:
    response = http.Response.make(status)
    response.headers = http.Headers(headers)
    response.raw_content = body
    if status not in (204, 304):
        response.headers["content-length"] = str(len(body))
    return response


def error_response(
    code: str, message: str, status: int = 400, instead: Json = None
) -> http.Response:
    """An error that no SDK retries, in a shape from which each of them shows the message."""
    error: Json = {"type": code, "code": code, "message": message}
    headers = [
        (b"content-type", b"application/json"),
        (b"x-should-retry", b"false"),
        (b"x-amzn-errortype", code.title().replace("_", "").encode()),
    ]
    body = jsontree.dumps(instead or {"type": "error", "error": error, "message": message})
    return whole_response(status, headers, body)


def _on_one_line(text: str) -> bytes:
    return text.encode("latin-1", "replace").translate(None, b"\r\n\0")
