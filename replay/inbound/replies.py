"""Reduce a service's reply to what it means, as one JSON tree that is compared whole.

    {"status": 200, "headers": {…}, "$": …}

`$` is a JSON body, or the list of a stream's events. For a WebSocket it holds one such list for
what came before the client's first message, and one for what followed each. Any other body is
under `body`.
"""

import re
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from ...traffic.bookkeeping import is_bookkeeping
from ...traffic.cassette import channel
from ...traffic.cassette.channel import Message
from ...traffic.cassette.editing import without_checksums
from ...traffic.cassette.model import Chunk, Ending, Exchange, Response, header
from ...traffic.redaction.stand_ins import PLACEHOLDER
from ...traffic.wire import forms, jsontree, sse, utf8
from ...traffic.wire.jsontree import Json
from .streams import joined

type ReplyView = dict[str, Json]

_OF_THE_SERVER = re.compile(
    r"server|x-powered-by|etag|last-modified|expires|age|vary|alt-svc|x-wiretape-.*|content-length"
    r"|.*-(time|timing|duration|latency|runtime)(-ms)?|(x-)?rate-?limit.*|x-(served-by|pod.*)"
)
"""These tell which server answered, when and how quickly, or follow from the body."""
_COOKIE = "set-cookie"
_EXPIRY = re.compile(r"(?i)expires=(?![^;]*1970)[^;]*")
"""A date in 1970 deletes the cookie. Any other follows the clock."""
_LOGIN_PAGE = re.compile(r"(?i)log_?-?in|sign_?-?in")
_JSON_LINES = re.compile(r"ndjson|jsonl")


@dataclass(frozen=True)
class Reply:
    response: Response | None
    ending: Ending = "complete"
    seconds: float = 0
    cuts: tuple[int, ...] = ()
    """On a WebSocket, how many messages the service had sent at each of the client's."""

    @property
    def is_socket(self) -> bool:
        return self.response is not None and self.response.status == 101

    @property
    def is_a_failure(self) -> bool:
        return self.response is None or self.response.status >= 500 or self.ending == "failed"

    @property
    def is_a_refusal(self) -> bool:
        """Whether it turns the client away, or sends it to a login page."""
        if self.response is None:
            return False
        is_sent_away = _LOGIN_PAGE.search(header(self.response.headers, "location"))
        return self.response.status in (401, 403) or bool(is_sent_away)

    def rounds(self) -> list[list[Json]] | None:
        """Return its events as they were cut, between the client's messages. `None`: no stream."""
        if self.response is None:
            return None
        if self.is_socket:
            values = [_of_message(Message.of(event)) for event, _ in channel.events(self.response)]
            return [values[start:end] for start, end in pairwise([0, *self.cuts, None])]
        kind = header(self.response.headers, "content-type").lower()
        if "event-stream" in kind:
            return [[_of_event(event) for event in sse.events(self.response.body)]]
        if _JSON_LINES.search(kind):
            return [[_value_of(line) for line in self.response.body.splitlines() if line.strip()]]
        return None

    def events(self) -> list[Json]:
        """Return all that it has streamed, joined. Any other body is one text."""
        rounds = self.rounds()
        if rounds is None:
            return [utf8.decode(self.response.body)] if self.response else []
        return joined([event for each in rounds for event in each])

    def view(self) -> ReplyView:
        if self.response is None:
            return {"status": None}
        view: ReplyView = {"status": self.response.status, "headers": _headers_of(self.response)}
        body, rounds = self.response.body, self.rounds()
        if self.is_socket:
            view["$"] = [joined(each) for each in rounds or ()]
        elif rounds is not None:
            view["$"] = joined(rounds[0])
        elif (document := jsontree.container(body)) is not None:
            view["$"] = document
        elif body:
            view["body"] = forms.content(body)
        if self.ending == "failed":
            view["ending"] = "it broke off"
        return view

    def outcome(self) -> Json:
        """Return what `--expect` is held to. The events of a stream are merged into one object."""
        if self.rounds() is None:
            view = self.view()
            return view.get("$", view.get("body"))
        merged: dict[str, Json] = {}
        for event in self.events():
            if isinstance(event, dict) and event.keys() == {"event", "data"}:
                event = {str(event["event"]): event["data"]}
            if event != "[DONE]":
                merged |= event if isinstance(event, dict) else {"text": event}
        return merged


def recorded_reply(exchange: Exchange, messages: Sequence[Exchange] = ()) -> Reply:
    """`messages` are those that the client sent, if the exchange opens a WebSocket."""
    response, seconds = exchange.response, (exchange.end or 0) - (exchange.start or 0)
    times = [at or 0 for _, at in channel.events(response)] if response and messages else []
    cuts = tuple(bisect_left(times, message.start or 0) for message in messages)
    return Reply(response, exchange.ending, seconds, cuts)


def response_with(
    view: ReplyView, recorded: Reply, live: Reply, times: Sequence[float | None]
) -> Response | None:
    """Return the live response, changed to give this view. `times` has one for each round."""
    response, status, headers = live.response, view["status"], view.get("headers")
    if response is None or not isinstance(status, int) or not isinstance(headers, dict):
        return None
    # Later requests send the recorded cookies and IDs back.
    old = (recorded.response or response).headers
    cookies = {value.partition("=")[0]: value for name, value in old if name == _COOKIE}
    fields = [pair for pair in old if not _is_compared(pair[0]) and pair[0] != _COOKIE]
    for name, value in headers.items():
        cookie = name.removeprefix(f"{_COOKIE} ")
        if cookie == name:
            fields.append((name, str(value)))
        else:
            held = cookies.get(cookie, f"{cookie}={PLACEHOLDER}").partition(";")[0]
            fields.append((_COOKIE, f"{held}; {value}".removesuffix("; ")))
    response = replace(response, status=status, headers=tuple(fields), at=times[0], chunks=())
    content, text = view.get("$"), view.get("body")
    if live.rounds() is None or not isinstance(content, list):
        if content is not None:
            return replace(response, body=jsontree.dumps(content))
        is_binary = text == forms.content(response.body)
        return response if is_binary else replace(response, body=utf8.encode(str(text or "")))
    rounds = content if live.is_socket else [content]
    pieces = [
        (_written(event, response), at)
        for events, at in zip(rounds, times, strict=False)
        for event in (events if isinstance(events, list) else ())
    ]
    chunks = tuple(Chunk(len(data), at) for data, at in pieces)
    return replace(response, body=b"".join(data for data, _ in pieces), chunks=chunks)


def _written(event: Json, response: Response) -> bytes:
    if response.status == 101:
        if isinstance(event, dict) and event.keys() == {"(closed)"}:
            return Message(utf8.encode(str(event["(closed)"])), "close").event
        return Message(_spelled(event)).event
    if _JSON_LINES.search(header(response.headers, "content-type").lower()):
        return _spelled(event) + b"\n"
    if isinstance(event, dict) and event.keys() == {"event", "data"}:
        return b"event: %s\n" % _spelled(event["event"]) + Message(_spelled(event["data"])).event
    return Message(_spelled(event)).event


def _spelled(value: Json) -> bytes:
    return utf8.encode(value) if isinstance(value, str) else jsontree.dumps(value)


def _headers_of(response: Response) -> dict[str, Json]:
    """Of a cookie, the name and the attributes count. Its value is a secret."""
    found: dict[str, Json] = {}
    for name, value in without_checksums(response.headers):
        if name == _COOKIE:
            attributes = _EXPIRY.sub("Expires=*", value.partition(";")[2].strip())
            found[f"{_COOKIE} {value.partition('=')[0]}"] = attributes
        elif _is_compared(name) and response.status != 101:
            found[name] = header(response.headers, name)
    return found


def _is_compared(name: str) -> bool:
    return not (name == _COOKIE or is_bookkeeping(name) or _OF_THE_SERVER.fullmatch(name))


def _of_event(event: sse.ServerEvent) -> Json:
    value = _value_of(event.data)
    return value if event.name == "message" else {"event": event.name, "data": value}


def _of_message(message: Message) -> Json:
    if message.kind == "close":
        return {"(closed)": utf8.decode(message.data)}
    return _value_of(message.data)


def _value_of(data: bytes) -> Json:
    document = jsontree.container(data)
    return forms.content(data) if document is None else document
