"""Splits a response's body into JSON objects, in any of the forms that providers stream in."""

from base64 import b64decode

from ..wire import eventstream, jsontree, sse
from .shapes import Object, obj, string, text


def events_of(body: bytes) -> list[Object]:
    """Return the objects of a stream, or the one object of a plain answer."""
    frames, _ = eventstream.split(body)
    if frames:
        return [_event_of_aws_frame(frame) for frame in frames]
    return sse.objects(body)


def with_pieces(item: Object, pieces: dict[str, list[str]]) -> Object:
    """Complete an item with the texts that were streamed for its keys."""
    return item | {key: "".join(texts) for key, texts in pieces.items()}


def _event_of_aws_frame(frame: eventstream.Frame) -> Object:
    headers = eventstream.text_headers(frame)
    payload = obj(jsontree.container(frame.payload))
    if failure := headers.get(":exception-type") or headers.get(":error-code"):
        return {"error": string(payload, "message") or headers.get(":error-message") or failure}
    name = headers.get(":event-type", "")
    if name != "chunk":
        return {name: payload}
    try:
        return obj(jsontree.container(b64decode(text(payload, "bytes"))))
    except ValueError:
        return {}
