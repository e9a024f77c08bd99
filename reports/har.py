"""A cassette as HAR 1.2.

HAR requires times, so unknown ones are written as 1970 and zero. The true values, and what HAR has
no place for, go in the custom field `_wiretape`, from which an import restores them.
"""

import base64
from datetime import UTC, datetime, timedelta
from http.client import responses
from importlib.metadata import version
from urllib.parse import parse_qsl, urlsplit

from ..traffic.cassette.model import Cassette, Exchange, Headers, Request, Response, header
from ..traffic.errors import WiretapeError
from ..traffic.wire.jsontree import Json

type _Object = dict[str, Json]

_NO_DATE = datetime.fromtimestamp(0, UTC)


def har(cassette: Cassette) -> Json:
    head = cassette.header
    origin = head.recorded_at or _NO_DATE
    return {
        "log": {
            "version": "1.2",
            "creator": {"name": "wiretape", "version": version("wiretape")},
            "entries": [_entry(exchange, origin) for exchange in cassette.exchanges],
            "_wiretape": {
                "recorded_at": head.recorded_at.isoformat() if head.recorded_at else None,
                "via": head.via,
                "routes": {**head.routes},
                "partial": cassette.closing is None,
            },
        }
    }


def _entry(exchange: Exchange, origin: datetime) -> _Object:
    response, start, end = exchange.response, exchange.start, exchange.end
    at = response.at if response else None
    total = _milliseconds(start, end)
    receive = min(_milliseconds(at, end), total)
    try:
        started = origin + timedelta(seconds=start or 0)
    except OverflowError:
        raise WiretapeError(f"exchange {exchange.id} starts after the year 9999") from None
    entry: _Object = {
        "startedDateTime": started.isoformat(timespec="milliseconds"),
        "time": total,
        "request": _request(exchange.request),
        "response": _response(response or Response(0)),
        "cache": {},
        "timings": {"send": 0, "wait": round(total - receive, 3), "receive": receive},
        "_wiretape": {
            "id": exchange.id,
            "start": start,
            "end": end,
            "ending": exchange.ending,
            "error": exchange.error,
            "agent": exchange.agent,
            "parent": exchange.parent,
            "route": exchange.request.route,
            "stale": exchange.stale,
            "stubbed": exchange.stubbed,
            "from_child": exchange.from_child,
            "inbound": exchange.inbound,
            "conversation": exchange.conversation,
            "request_trailers": _pairs(exchange.request.trailers),
            "response_trailers": _pairs(response.trailers if response else ()),
            "at": at,
            "chunks": [[chunk.at, chunk.size] for chunk in response.chunks] if response else [],
        },
    }
    if start is None or end is None:
        entry["comment"] = "Its timing is unknown."
    return entry


def _request(request: Request) -> _Object:
    body = request.content
    query = tuple(parse_qsl(urlsplit(request.url).query, keep_blank_values=True))
    fields: _Object = {"method": request.method, "url": request.url, "queryString": _pairs(query)}
    if body:
        # HAR gives only a response's body an `encoding`.
        fields["postData"] = _body(body, request.headers, "_encoding")
    return fields | _message(request.headers, body)


def _response(response: Response) -> _Object:
    content = _body(response.body, response.headers, "encoding")
    fields: _Object = {
        "status": response.status,
        "statusText": responses.get(response.status, ""),
        "content": {"size": len(response.body), **content},
        "redirectURL": header(response.headers, "location"),
    }
    return fields | _message(response.headers, response.body)


def _message(headers: Headers, body: bytes) -> _Object:
    return {
        "httpVersion": "HTTP/1.1",
        "cookies": [],
        "headers": _pairs(headers),
        "headersSize": -1,
        "bodySize": len(body),
    }


def _body(body: bytes, headers: Headers, encoding_key: str) -> _Object:
    kind = header(headers, "content-type")
    try:
        return {"mimeType": kind, "text": body.decode()}
    except UnicodeDecodeError:
        return {"mimeType": kind, "text": base64.b64encode(body).decode(), encoding_key: "base64"}


def _pairs(pairs: Headers) -> Json:
    return [{"name": name, "value": value} for name, value in pairs]


def _milliseconds(start: float | None, end: float | None) -> float:
    if start is None or end is None:
        return 0
    return round(max(end - start, 0) * 1000, 3)
