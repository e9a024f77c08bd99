"""What the modules that write a reply share. Each `*_reply.py` writes one API's."""

import hashlib
from collections.abc import Iterable

from ..cassette.model import Response
from ..wire import jsontree, utf8
from .shapes import Object, text
from .step import Reply, ToolCall


def whole(body: jsontree.Json) -> Response:
    return Response(200, (("content-type", "application/json"),), jsontree.dumps(body))


def stream(events: Iterable[Object], *, named: bool = False, end: bytes = b"") -> Response:
    """Write server-sent events. `named` gives each the name of its `type`."""
    lines: list[bytes] = []
    for event in events:
        if named:
            lines.append(f"event: {text(event, 'type')}\n".encode())
        lines.append(b"data: %s\n\n" % jsontree.dumps(event))
    return Response(200, (("content-type", "text/event-stream"),), b"".join(lines) + end)


def made_up_id(prefix: str, reply: Reply, number: int = 0) -> str:
    """Make an ID that the API requires and the reply lacks. It is the same on every run."""
    return prefix + hashlib.sha256(utf8.encode(f"{reply!r} {number}")).hexdigest()[:24]


def calls_with_ids(reply: Reply, prefix: str) -> list[ToolCall]:
    calls = reply.message.tool_calls if reply.message else ()
    return [
        ToolCall(call.id or made_up_id(prefix, reply, number), call.name, call.arguments)
        for number, call in enumerate(calls)
    ]


def without_unknown(fields: Object) -> Object:
    return {key: value for key, value in fields.items() if value is not None}
