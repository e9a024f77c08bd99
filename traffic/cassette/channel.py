"""How a cassette holds a channel: a WebSocket, or the pipes of a stdio MCP server.

    GET  wss://host/path   101   stays open; its body is the server's messages
    SEND wss://host/path   202   one message from the client
    GET  mcp://NAME/       200
    POST mcp://NAME/       202

The body is an event stream, with one event for each message. Only LF ends a line in it and nothing
is escaped, so that any bytes fit and redaction sees them as they were sent.

`event: binary` marks a binary frame, and `event: close` the end. A client's message has
`frame=binary` in its query if it is binary, and `connection=N` from the second connection on.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from ..wire import utf8
from .model import Exchange, Request, Response, header, parse_body

type Kind = Literal["text", "binary", "close", "head", "client"]
"""The last two are of gRPC alone."""

NUMBER_HEADER = "x-wiretape-connection"
CONTENT_TYPE = ("content-type", "text/event-stream")
_KINDS: dict[bytes, Kind] = {
    b"binary": "binary",
    b"close": "close",
    b"head": "head",
    b"client": "client",
}


@dataclass(frozen=True, slots=True)
class Message:
    data: bytes
    """For `close`: the close code or exit code, then a space and the reason if there is one."""
    kind: Kind = "text"

    @classmethod
    def closing(cls, code: int, reason: str = "") -> "Message":
        return cls(utf8.encode(f"{code} {reason}".removesuffix(" ")), "close")

    @classmethod
    def of(cls, event: bytes) -> "Message":
        """Read a message from the event that stores it."""
        data: list[bytes] = []
        event_names: list[bytes] = []
        for line in event.split(b"\n"):
            field, _, value = line.partition(b":")
            if field == b"data":
                data.append(value.removeprefix(b" "))
            elif field == b"event":
                event_names.append(value.strip())
        if not event_names:
            return cls(b"\n".join(data))
        return cls(b"\n".join(data), _KINDS.get(event_names[0], "text"))

    @property
    def event(self) -> bytes:
        """Return the event that stores this message."""
        data = b"data: " + self.data.replace(b"\n", b"\ndata: ") + b"\n\n"
        if self.kind == "text":
            return data
        return b"event: %s\n" % self.kind.encode() + data


def is_opening(exchange: Exchange) -> bool:
    """Tell whether this exchange opens a channel."""
    request, response = exchange.request, exchange.response
    if request.method != "GET" or response is None:
        return False
    return response.status == 101 or request.url.startswith("mcp://")


def number_of(response: Response) -> int:
    """Return which connection to its address this is, counted from 1."""
    number = header(response.headers, NUMBER_HEADER)
    if number.isdecimal() and len(number) < 10:
        return int(number)
    return 1


def sent(opening: Request, number: int, message: Message) -> Request:
    """Return the request that stores a client's message.

    The connection's number and the kind of frame go in the query, so that they are matched.
    """
    query: list[str] = []
    if number > 1:
        query.append(f"connection={number}")
    if message.kind == "binary":
        query.append("frame=binary")
    url = opening.url.partition("?")[0]
    if query:
        url += "?" + "&".join(query)
    method = "POST" if url.startswith("mcp://") else "SEND"
    return Request(method, url, body=parse_body(message.data), route=opening.route)


def was_sent_on(opening: Exchange, request: Request) -> bool:
    """Tell whether the request is a message on the channel that this exchange opened."""
    number = number_of(opening.response) if opening.response else 1
    kinds = (Message(b""), Message(b"", "binary"))
    return any(request.url == sent(opening.request, number, kind).url for kind in kinds)


def messages_by_socket(exchanges: Sequence[Exchange]) -> dict[int, list[int]]:
    """Map the index of each exchange that opens a channel to those of its client's messages."""
    found: dict[int, list[int]] = {}
    by_address: dict[tuple[str | None, str], list[int]] = {}
    for index, exchange in enumerate(exchanges):
        if exchange.response and is_opening(exchange):
            found[index] = []
            for kind in (Message(b""), Message(b"", "binary")):
                url = sent(exchange.request, number_of(exchange.response), kind).url
                by_address[exchange.replica, url] = found[index]
        elif (address := (exchange.replica, exchange.request.url)) in by_address:
            if exchange.request.method != "GET":
                by_address[address].append(index)
    return found


def events(response: Response) -> list[tuple[bytes, float | None]]:
    """Return each whole event and its time, even if an edit has left the chunk sizes wrong."""
    found = [part + b"\n\n" for part in response.body.split(b"\n\n") if part.strip()]
    times = [chunk.at for chunk in response.chunks] or [response.at]
    times += times[-1:] * (len(found) - len(times))
    return list(zip(found, times, strict=False))
