"""Reads an inbound exchange as a turn: what the user said, and what the service answered.

A service's API is its own, so the message is found by the names that such fields usually have.
"""

import math
import re
from collections.abc import Iterator, Sequence
from urllib.parse import parse_qsl, urlsplit

from ...traffic.cassette import channel
from ...traffic.cassette.model import Document, Exchange, Request, header
from ...traffic.providers.decode import Decoder
from ...traffic.wire import jsontree, sse, utf8, walk
from ...traffic.wire.jsontree import Json, JsonPath
from ..model import Turn

_MESSAGE_FIELD = re.compile(
    r"(?i)(?:^|_|(?<=[a-z])(?=(?-i:[A-Z])))"
    r"(?:message|msg|text|content|prompt|query|question|input|utterance|^q"
    r"|reply|answer|response|output|delta|token|chunk)$"
)
_MOST_FIELDS = 32


def read_turns(exchanges: Sequence[Exchange]) -> dict[int, Turn]:
    """Return the turn of each inbound exchange, by its index."""
    inbound = [index for index, exchange in enumerate(exchanges) if exchange.inbound]
    decoder = Decoder()
    turns = {index: _plain_turn(exchanges[index], decoder) for index in inbound}
    for opening, messages in channel.messages_by_socket(exchanges).items() if inbound else ():
        if opening in turns:
            indexes = [opening, *messages]
            on_socket = _socket_turns([exchanges[index] for index in indexes])
            turns.update(zip(indexes, on_socket, strict=True))
    return turns


def _plain_turn(exchange: Exchange, decoder: Decoder) -> Turn:
    fields = _fields(exchange.request)
    said = _said(fields)
    body = exchange.response.body if exchange.response else b""
    answered = _answered(_pieces(body))
    # A service may speak a model's API itself.
    if (step := decoder.step(exchange)) and step.is_conversation:
        spoken = [each.text for each in step.prompt.messages if each.role == "user" and each.text]
        said = spoken[-1] if spoken else said
        answered = (step.reply.message and step.reply.message.text) or answered
    return Turn(said, answered, fields, exchange.end)


def _socket_turns(exchanges: list[Exchange]) -> Iterator[Turn]:
    """Give the opening and each message what the service sent before the next message came."""
    opening = exchanges[0]
    assert opening.response
    waiting = channel.events(opening.response)[::-1]
    limits = [each.start or 0 for each in exchanges[1:]] + [math.inf]
    for exchange, limit in zip(exchanges, limits, strict=True):
        pieces: list[Json] = []
        end = None
        while waiting and (waiting[-1][1] or 0) < limit:
            event, at = waiting.pop()
            if (message := channel.Message.of(event)).kind == "text":
                pieces.append(_piece(message.data))
                end = at
        if end is None:  # With no answer, work on a message may go on while the socket is open.
            end = exchange.start if exchange is opening else opening.end
        fields = _fields(exchange.request)
        is_opening = exchange is opening
        yield Turn("" if is_opening else _said(fields), _answered(pieces), fields, end, is_opening)


def _fields(request: Request) -> tuple[tuple[str, str], ...]:
    """List the names and texts in a request's query and body."""
    fields = parse_qsl(urlsplit(request.url).query)
    kind = header(request.headers, "content-type").lower()
    if isinstance(request.body, Document):
        fields += _latest_texts(request.body.value)
    elif "urlencoded" in kind:
        fields += parse_qsl(utf8.decode(request.body))
    elif request.body and (not kind or kind.startswith("text/")):
        fields.append(("text", utf8.decode(request.body)))
    return tuple(fields[-_MOST_FIELDS:])


def _latest_texts(document: Json) -> Iterator[tuple[str, str]]:
    """Take only the last object of a list, since a client may send the whole history again."""
    stack: list[tuple[str, Json]] = [("", document)]
    while stack:
        name, node = stack.pop()
        if isinstance(node, str) and node.strip():
            yield name, node
        elif isinstance(node, dict):
            stack += reversed(node.items())
        elif isinstance(node, list) and node:
            items = node[-1:] if isinstance(node[-1], dict) else node
            stack += [(name, item) for item in reversed(items)]


def _said(fields: Sequence[tuple[str, str]]) -> str:
    """Pick the longest field that is named like a message, or else the longest that has words."""
    named = [text for name, text in fields if _MESSAGE_FIELD.search(name)]
    return max(named or [text for _, text in fields if " " in text], key=len, default="")


def _pieces(body: bytes) -> list[Json]:
    """Split a response into its events, each as JSON or as text."""
    if (whole := jsontree.container(body)) is not None:
        return [whole]
    if events := sse.events(body):
        return [_piece(event.data) for event in events if event.data != b"[DONE]"]
    return [*sse.objects(body)] or [utf8.decode(body)]


def _piece(data: bytes) -> Json:
    try:
        value = jsontree.loads(data)
    except ValueError:
        return utf8.decode(data)
    return value if isinstance(value, dict | list | str) else utf8.decode(data)


def _answered(pieces: list[Json]) -> str:
    """Join each field over all events, and pick the one that holds the message."""
    by_field: dict[JsonPath, list[str]] = {}
    for piece in pieces:
        for path, text in walk.texts(piece):
            by_field.setdefault(path, []).append(text)
    named = [
        "".join(texts)
        for path, texts in by_field.items()
        if not path or _MESSAGE_FIELD.search(str(path[-1]))
    ]
    return max(named, key=len) if named else " ".join(map(jsontree.text, pieces))
