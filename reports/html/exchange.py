"""Write a request and its response as they were recorded, for the viewer."""

import base64
import re

from ...traffic.cassette.model import Document, Exchange, Headers
from ...traffic.wire import utf8
from ...traffic.wire.jsontree import Json

# PNG, JPEG, GIF and WebP, by their first bytes. SVG is markup, so it is shown as text.
_PICTURE = re.compile(rb"\x89PNG\r\n\x1a\n|\xff\xd8\xff|GIF8[79]a|RIFF....WEBP", re.DOTALL)


def exchange_json(exchange: Exchange) -> dict[str, Json]:
    request, response = exchange.request, exchange.response
    return {
        "id": exchange.id,
        "method": request.method,
        "url": request.url,
        "ending": exchange.ending,
        "stale": exchange.stale,
        "stubbed": exchange.stubbed,
        "status": response and response.status,
        "chunks": response and len(response.chunks),
        "request": _headers_and_body(request.headers + request.trailers, request.body),
        "response": response
        and _headers_and_body(response.headers + response.trailers, response.body),
    }


def _headers_and_body(headers: Headers, body: Document | bytes) -> Json:
    fields: dict[str, Json] = {"headers": [[name, value] for name, value in headers]}
    if isinstance(body, Document):
        return fields | {"body": body.value}
    fields["bytes"] = len(body)
    if _PICTURE.match(body):
        return fields | {"picture": base64.b64encode(body).decode()}
    return fields | {"body": utf8.decode(body), "binary": b"\0" in body}
