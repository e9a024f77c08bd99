"""Turn a cassette into the lines of its file."""

import base64
import hashlib
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict
from typing import Any

from ..wire import forms, jsontree
from .delta import BodyEncoder
from .model import (
    FORMAT_VERSION,
    Cassette,
    Closing,
    Document,
    Event,
    Exchange,
    Header,
    Headers,
    Response,
)

type _Fields = dict[str, Any]


def cassette_lines(cassette: Cassette) -> Iterator[bytes]:
    """Yield each line without its line end. The last one's hash covers every byte before it."""
    digest = hashlib.sha256()
    for line in _content_lines(cassette):
        digest.update(line + b"\n")
        yield line
    if closing := cassette.closing:
        yield closing_line(closing, digest)


def closing_line(closing: Closing, digest: "hashlib._Hash") -> bytes:  # pyright: ignore[reportPrivateUsage]
    """`digest` has had every line before this one."""
    opening = _line(
        type="end",
        exit_code=closing.exit_code,
        judged=closing.judged,
        duration=closing.duration,
        credentials=list(closing.credentials) or None,
        lookups={name: list(found) for name, found in sorted(closing.lookups.items())} or None,
        unreachable=list(closing.unreachable) or None,
        local_ports=None if closing.local_ports is None else list(closing.local_ports),
    )[:-1]
    digest.update(opening)
    return opening + b',"sha256":"%s"}' % digest.hexdigest().encode()


def header_line(header: Header, *, partial: bool) -> bytes:
    stored = _without_empty(asdict(header))
    if header.recorded_at:
        stored["recorded_at"] = header.recorded_at.isoformat()
    if header.machine:
        stored["machine"] = _without_empty(stored["machine"])
    return _line(type="header", wiretape=FORMAT_VERSION, partial=partial or None, **stored)


def exchange_line(exchange: Exchange, encoder: BodyEncoder) -> bytes:
    request = exchange.request
    return _line(
        type="exchange",
        id=exchange.id,
        agent=exchange.agent,
        parent=exchange.parent,
        stale=exchange.stale or None,
        stubbed=exchange.stubbed or None,
        from_child=exchange.from_child or None,
        inbound=exchange.inbound or None,
        conversation=exchange.conversation,
        request=_without_none(
            method=request.method,
            url=request.url,
            route=request.route,
            **_request_body(exchange, encoder),
            headers=_headers(request.headers),
            trailers=_headers(request.trailers),
        ),
        response=exchange.response and _response(exchange.response),
        ending=None if exchange.ending == "complete" else exchange.ending,
        error=exchange.error,
        start=exchange.start,
        end=exchange.end,
    )


def event_line(event: Event) -> bytes:
    return _line(
        type="event",
        kind=event.kind,
        name=event.name,
        agent=event.agent,
        data=event.data,
        at=event.at,
    )


def _content_lines(cassette: Cassette) -> Iterator[bytes]:
    yield header_line(cassette.header, partial=cassette.closing is None)
    encoder = BodyEncoder()
    events = deque(sorted(cassette.events, key=lambda event: event.at or 0))
    for exchange in cassette.exchanges:
        while events and (events[0].at or 0) < (exchange.start or 0):
            yield event_line(events.popleft())
        yield exchange_line(exchange, encoder)
    yield from map(event_line, events)


def _request_body(exchange: Exchange, encoder: BodyEncoder) -> _Fields:
    """Store the body as changes to an earlier one if that is smaller, and else whole."""
    request = exchange.request
    stored: _Fields
    if isinstance(request.body, Document):
        stored = {"json": request.body.value}
    else:
        stored = _content(request.body)
    value = stored.get("json", stored.get("text"))
    if delta := encoder.encode(exchange.id, request.url, value):
        base, changes = delta
        stored = {"base": base, "changes": changes}
    if not jsontree.is_standard(stored):  # With `NaN` in it, the line would not be valid JSON.
        return _content(request.content)
    return stored


def _response(response: Response) -> _Fields:
    return _without_none(
        status=response.status,
        **_content(response.body),
        headers=_headers(response.headers),
        header_names=list(response.header_names) or None,
        trailers=_headers(response.trailers),
        at=response.at,
        chunks=[[chunk.at, chunk.size] for chunk in response.chunks] or None,
    )


def _content(data: bytes) -> _Fields:
    """Store a body as text if it is text, and else as base64."""
    if not data:
        return {}
    if b"\0" not in data:
        with suppress(UnicodeDecodeError):
            return {"text": data.decode()}
    return {"base64": jsontree.Spelled(b'"%s"' % base64.b64encode(data))}


def _headers(headers: Headers) -> _Fields | None:
    return forms.by_name(headers) or None


def _without_empty(fields: _Fields) -> _Fields:
    return {name: value for name, value in fields.items() if value}


def _without_none(**fields: Any) -> _Fields:
    return {name: value for name, value in fields.items() if value is not None}


def _line(**fields: Any) -> bytes:
    line = jsontree.dumps(_without_none(**fields))
    if not line.isascii():
        # Valid inside a JSON string, but many tools take each for the end of a line.
        for mark in "\x85\u2028\u2029":
            line = line.replace(mark.encode(), b"\\u%04x" % ord(mark))
    return line
