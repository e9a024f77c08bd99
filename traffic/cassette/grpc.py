"""How a cassette holds a gRPC call: as a channel, whose first message is in the opening request.

    POST https://host/shop.Orders/Get              200   the client's first message
    SEND https://host/shop.Orders/Get?message=2    202   each later one

So a unary call is one exchange. Every message is JSON, as `wire/protobuf.py` reads it. The opening
response has the server's metadata as its headers and the status in its trailers. Its events are:

    client   the client had sent this many messages, or `end`: all of them
    head     the server sent its metadata
    (none)   a message from the server
    close    the server sent its trailers

The opening request is empty if the client sent nothing, or waited for the server. Replay waits at
each `client` event. With no `head`, the answer is trailers only. Binary metadata (`NAME-bin`) is
stored as the text of such JSON, and `grpc-message` unescaped.
"""

import base64
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple
from urllib.parse import quote, unquote

from ..wire import jsontree, protobuf, utf8
from ..wire.jsontree import Json
from . import channel
from .channel import Message
from .model import Document, Exchange, Headers, Request, Response, header

CONTENT_TYPE = ("content-type", "application/grpc")
ALL_SENT = Message(b"end", "client")
STATUSES = (
    *("OK", "CANCELLED", "UNKNOWN", "INVALID_ARGUMENT", "DEADLINE_EXCEEDED", "NOT_FOUND"),
    *("ALREADY_EXISTS", "PERMISSION_DENIED", "RESOURCE_EXHAUSTED", "FAILED_PRECONDITION"),
    *("ABORTED", "OUT_OF_RANGE", "UNIMPLEMENTED", "INTERNAL", "UNAVAILABLE", "DATA_LOSS"),
    "UNAUTHENTICATED",
)
"""By their codes."""
_STATUS_OF = {str(code): name for code, name in enumerate(STATUSES)}

_GRPC = re.compile(r"application/grpc(?:[+;]|$)")
_COUNT = re.compile(rb"^event: client\ndata: (\d{1,9})$", re.MULTILINE)
_MESSAGE = re.compile(rb"(?<=^data: )\{.*", re.MULTILINE)
_UNESCAPED = bytes(range(0x20, 0x7F)).replace(b"%", b"")


class ClientSide(NamedTuple):
    """What the client of a recorded call did."""

    later_messages: int
    """The position of the last message that is an exchange of its own, or 0."""
    has_ended: bool


def is_grpc(headers: Headers) -> bool:
    """Tell whether a message with these headers is gRPC. gRPC-Web is plain HTTP."""
    return _GRPC.match(header(headers, "content-type")) is not None


def is_call(exchange: Exchange) -> bool:
    """Tell whether this exchange opens a gRPC call."""
    if exchange.response is None or not is_grpc(exchange.request.headers):
        return False
    return has_events(exchange.response)


def has_events(response: Response) -> bool:
    return bool(header(response.headers, channel.NUMBER_HEADER))


def sent(opening: Request, number: int, position: int, message: bytes) -> Request:
    """Return the request that stores a later message. Its position in the call is matched too."""
    request = channel.sent(opening, number, Message(b""))
    url = f"{request.url}{'&' if '?' in request.url else '?'}message={position}"
    body = Document(protobuf.decode(message))
    return replace(request, url=url, headers=(CONTENT_TYPE,), body=body)


def client_side(response: Response) -> ClientSide:
    last = max(map(int, _COUNT.findall(response.body)), default=0)
    return ClientSide(last, ALL_SENT.event in response.body)


def replies(response: Response) -> list[str]:
    """List the server's messages, as JSON."""
    return [utf8.decode(text) for text in _MESSAGE.findall(response.body)]


def with_replies(body: bytes, change: Callable[[Json], Json]) -> bytes:
    """Return a call's events, after `change` has had each of the server's messages."""

    def changed(found: re.Match[bytes]) -> bytes:
        old = jsontree.container(found[0])
        return found[0] if old is None or (new := change(old)) == old else jsontree.dumps(new)

    return _MESSAGE.sub(changed, body)


def status(name: str, message: str = "") -> Headers:
    """Return the trailers that give this status."""
    return (("grpc-status", str(STATUSES.index(name))), ("grpc-message", message))


def error_in(trailers: Headers) -> str | None:
    """Describe the status, unless it is OK or there is none."""
    code, message = header(trailers, "grpc-status"), header(trailers, "grpc-message")
    if code in ("", "0"):
        return None
    return f"gRPC {_STATUS_OF.get(code, code)}: {message}".removesuffix(": ")


def says_the_server_failed(trailers: Headers) -> bool:
    """Tell whether the status is one of those that HTTP spells 429 or 5xx."""
    names = ("RESOURCE_EXHAUSTED", "INTERNAL", "UNAVAILABLE", "UNKNOWN", "DATA_LOSS")
    return _STATUS_OF.get(header(trailers, "grpc-status")) in names


def stored_metadata(headers: Headers) -> Headers:
    """Undo the encodings of metadata, so that redaction can read it."""
    return tuple((name, _stored(name, value)) for name, value in headers)


def wire_metadata(headers: Headers) -> Headers:
    return tuple((name, _on_the_wire(name, value)) for name, value in headers)


def _stored(name: str, value: str) -> str:
    if name == "grpc-message":
        return unquote(value.encode("latin-1"))
    if name.endswith("-bin"):
        with suppress(ValueError):
            data = base64.b64decode(value + "=" * (-len(value) % 4), validate=True)
            return jsontree.text(protobuf.decode(data))
    return value


def _on_the_wire(name: str, value: str) -> str:
    if name == "grpc-message":
        return quote(value, _UNESCAPED, errors="replace")
    if name.endswith("-bin"):
        fields = jsontree.container(value)
        # One that was masked as a whole is its stand-in.
        data = value.encode() if fields is None else protobuf.encode(fields)
        return base64.b64encode(data).decode().rstrip("=")
    return value
