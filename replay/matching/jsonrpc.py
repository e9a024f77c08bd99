"""Handle JSON-RPC's IDs, as in MCP: matching ignores them, and answers get the live ones."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from urllib.parse import urlsplit

from ...traffic.cassette import channel, grpc
from ...traffic.cassette.model import Document, Exchange, Request, header
from ...traffic.wire import jsontree
from ...traffic.wire.jsontree import Json
from ...traffic.wire.late_regex import late_regex

type Ids = dict[tuple[str, bytes], Json]
"""Live values, by the name and the recorded spelling of an `id` or a `progressToken`."""

type _Requests = dict[tuple[str, bytes], list[int]]
"""Exchanges, by the name and the spelling of an ID that their request holds."""

_SUBSCRIPTION = "io.modelcontextprotocol/subscriptionId"
_ANY_ID = "(any)"
_PER_CALL_META = ("progressToken", "traceparent", "tracestate", "baggage")
_LINE = late_regex(rb"^(data: ?|)([{\[].*?)(?=\r?$)", re.MULTILINE)
_ENDPOINT = late_regex(rb"^event: ?endpoint\r?$", re.MULTILINE)
_EVENT_END = late_regex(rb"\r?\n\r?\n|(?<=\})\r?\n(?=\{|\Z)")


@dataclass(frozen=True, slots=True)
class Piece:
    """Part of a stream that stays open."""

    data: bytes
    at: float | None
    answers: int | None = None
    """The exchange whose request it is the result of, where that is known."""
    subscription: int | None = None
    """The `subscriptions/listen` that it names. Unlike a result, it keeps its place in the run."""


def messages(value: Json) -> list[dict[str, Json]]:
    """List the JSON-RPC messages in a body, which is one message or a batch."""
    batch = value if isinstance(value, list) else [value]
    return [item for item in batch if isinstance(item, dict) and "jsonrpc" in item]


def calls(request: Request) -> list[dict[str, Json]]:
    """List the requests and notifications in a body, without the replies."""
    body = request.body.value if isinstance(request.body, Document) else None
    return [message for message in messages(body) if "method" in message]


def without_ids(value: Json) -> Json:
    """Return a copy in which every ID that the client chooses has one fixed value."""
    if isinstance(value, list) and messages(value[:1]):
        return [without_ids(item) for item in value]
    if not isinstance(value, dict) or "jsonrpc" not in value or "method" not in value:
        return value  # A reply to the server has to keep the server's own ID.
    message = dict(value)
    if "id" in message:
        message["id"] = _ANY_ID
    if isinstance(params := value.get("params"), dict):
        params = message["params"] = dict(params)
        if isinstance(meta := params.get("_meta"), dict):
            params["_meta"] = meta | {key: _ANY_ID for key in _PER_CALL_META if key in meta}
        if value["method"] == "notifications/cancelled":
            params["requestId"] = _ANY_ID
    return message


def live_ids(recorded: Request, live: Request) -> Ids:
    """Return the IDs of the live request that differ from the recorded ones."""
    ids: Ids = {}
    for old, new in zip(calls(recorded), calls(live), strict=False):
        for (name, then), (_, now) in zip(_ids(old), _ids(new), strict=True):
            if not jsontree.identical(then, now):
                ids[name, jsontree.dumps(then)] = now
    return ids


def with_ids(body: bytes, ids: Ids) -> bytes:
    """Put the live IDs in a body: one JSON value, or a stream with one on each line."""
    if not ids:
        return body
    if jsontree.container(body) is not None:
        return _with_ids(body.rstrip(), ids) + body[len(body.rstrip()) :]
    return _LINE.sub(lambda line: line[1] + _with_ids(line[2], ids), body)


def error_reply(request: Request, message: str) -> dict[str, Json] | None:
    """Return an error with the request's ID, as an MCP client shows no other."""
    asked = [call for call in calls(request) if "id" in call]
    if len(asked) != 1:
        return None
    return {"jsonrpc": "2.0", "id": asked[0]["id"], "error": {"code": -32000, "message": message}}


def stream_events(stream: Exchange) -> list[tuple[bytes, float | None]]:
    """List a channel's events, or else a stream's chunks, each with its time."""
    if stream.response is None:
        return []
    if channel.is_opening(stream) or grpc.is_call(stream):
        return channel.events(stream.response)
    return stream.response.pieces()


def stream_pieces(exchanges: Sequence[Exchange], index: int) -> list[Piece]:
    """Split a long-lived stream into its chunks, or into whole events if it carries JSON-RPC."""
    stream = exchanges[index]
    if stream.response is None:
        return []
    chunks = stream_events(stream)
    if b'"jsonrpc"' not in stream.response.body:
        return [Piece(data, at) for data, at in chunks]
    asked = _requests_of_session(exchanges, index)
    pieces: list[Piece] = []
    unfinished, at = b"", None
    for data, at in chunks:
        unfinished += data
        while end := _EVENT_END.search(unfinished):
            event, unfinished = unfinished[: end.end()], unfinished[end.end() :]
            answers = _request_named_by(event, at, asked, exchanges, _references)
            subscription = _request_named_by(event, at, asked, exchanges, _subscriptions)
            pieces.append(Piece(event, at, answers, subscription))
    if unfinished:
        pieces.append(Piece(unfinished, at))
    return pieces


def _requests_of_session(exchanges: Sequence[Exchange], stream: int) -> _Requests:
    """Collect the requests whose results may come on this stream."""
    requests: _Requests = {}
    for index, exchange in enumerate(exchanges):
        its_calls = calls(exchange.request)
        if (
            index == stream
            or not its_calls
            or not same_session(exchanges[stream], exchange.request)
        ):
            continue
        for call in its_calls:
            for name, value in _ids(call):
                requests.setdefault((name, jsontree.dumps(value)), []).append(index)
    return requests


def _request_named_by(
    event: bytes,
    at: float | None,
    asked: _Requests,
    exchanges: Sequence[Exchange],
    find: Callable[[dict[str, Json]], list[tuple[dict[str, Json], str]]],
) -> int | None:
    """Find the latest earlier request whose ID the event names."""
    for line in _LINE.finditer(event):
        for message in messages(jsontree.container(line[2])):
            for holder, name in find(message):
                for index in reversed(asked.get(_id_key(holder, name), [])):
                    if at is None or (exchanges[index].start or 0) < at:
                        return index
    return None


def carries_results(stream: Exchange) -> bool:
    """Tell whether it is a channel, or the stream of MCP's older transport."""
    if stream.request.method != "GET" or stream.response is None:
        return False
    return channel.is_opening(stream) or bool(_ENDPOINT.search(stream.response.body[:1024]))


def same_session(stream: Exchange, other: Request) -> bool:
    if channel.is_opening(stream):
        return channel.was_sent_on(stream, other)
    ours, theirs = urlsplit(stream.request.url), urlsplit(other.url)
    sessions = {header(each.headers, "mcp-session-id") for each in (stream.request, other)}
    # The older transport names its session in the URL that the stream's first event gives.
    opening = stream.response.body[:2000] if stream.response else b""
    is_named = b"endpoint" not in opening or theirs.query.encode() in opening
    return ours.netloc == theirs.netloc and len(sessions) == 1 and is_named


def _ids(call: dict[str, Json]) -> list[tuple[str, Json]]:
    token = jsontree.value_at(call, ("params", "_meta", "progressToken"))
    return [("id", call.get("id")), ("progressToken", token)]


def _references(message: dict[str, Json]) -> list[tuple[dict[str, Json], str]]:
    """Find where a server's message names a client's request: the object, and the key in it."""
    if "method" not in message:
        holder, key = message, "id"
    else:
        holder, key = message.get("params"), "progressToken"
    if isinstance(holder, dict) and holder.get(key) is not None:
        return [(holder, key)]
    return []


def _subscriptions(message: dict[str, Json]) -> list[tuple[dict[str, Json], str]]:
    """Find where a message names a subscription, which it does by its request's ID."""
    meta = jsontree.value_at(message, ("params" if "method" in message else "result", "_meta"))
    if isinstance(meta, dict) and meta.get(_SUBSCRIPTION) is not None:
        return [(meta, _SUBSCRIPTION)]
    return []


def _id_key(holder: dict[str, Json], name: str) -> tuple[str, bytes]:
    return "id" if name == _SUBSCRIPTION else name, jsontree.dumps(holder[name])


def _with_ids(text: bytes, ids: Ids) -> bytes:
    value, changed = jsontree.container(text), False
    for message in messages(value):
        for holder, name in _references(message) + _subscriptions(message):
            if (key := _id_key(holder, name)) in ids:
                holder[name], changed = ids[key], True
    return jsontree.dumps(value) if changed else text
